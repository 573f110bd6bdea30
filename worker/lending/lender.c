#include "worker/lending/lender.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/array/array_fields.h"
#include "core/base/fields.h"
#include "core/base/json.h"
#include "core/ops/request_json.h"
#include "os/net/acceptor.h"
#include "os/net/unix_socket.h"
#include "os/random.h"
#include "os/shared_memory.h"
#include "worker/lending/windows.h"

enum { LONGEST_REQUEST = 1024 };

struct borrower {
    struct lender *lender;
    int fd;
    bool admitted;
    struct loan *loan;
    void *window;
    /* The request in hand, and what goes into its answer. */
    struct fields request;
    json_t *answer;
    int fds[MOST_FDS_IN_PACKET];
    size_t fd_count;
};

static struct device *device_of(const struct borrower *borrower)
{
    return borrower->lender->loans.memory->device;
}

static int64_t read_integer(struct borrower *borrower, const char *name, int64_t least, int64_t most)
{
    return field_integer(field_require(&borrower->request, name, "1"), least, least, most);
}

/* Reads one number for each of the last axes, and gives their count. */
static int read_index(struct borrower *borrower, const char *name, int64_t least, int64_t index[MAX_AXES])
{
    struct field list = field_require(&borrower->request, name, "[4, 5]");
    size_t count = json_array_size(list.value);
    if (count < 1 || count > MAX_AXES) {
        field_fail(list, "%s is %s; give a list of 1 to %d numbers", name, field_shown(list).text, MAX_AXES);
        return 0;
    }
    for (size_t i = 0; i < count; i++)
        index[MAX_AXES - count + i] = field_integer(field_item(list, i), least, least, INT64_C(1) << 48);
    return (int)count;
}

static json_t *describe_index(const struct shape *shape, const int64_t index[MAX_AXES])
{
    json_t *list = json_array();
    for (int axis = shape_first_axis(shape); axis < MAX_AXES; axis++)
        json_array_append_new(list, json_integer(index[axis]));
    return list;
}

static struct status describe_loan(struct borrower *borrower)
{
    const struct loan *loan = borrower->loan;
    const struct shape *shape = &loan->layout.shape;
    char memory[64] = "";
    text_append(memory, sizeof memory, "%" PRIxPTR "-%" PRId64 "-%" PRId64, (uintptr_t)loan->pages.start,
                loan->pages.count, loan->pages.version);
    borrower->answer =
        json_pack("{so so so sI sI ss sb}", "start", describe_index(shape, loan->cells.region.start), "stop",
                  describe_index(shape, loan->cells.region.stop), "strides", describe_index(shape, loan->cells.stride),
                  "pages", (json_int_t)loan->pages.count, "page_bytes", (json_int_t)loan->pages.page_bytes, "memory",
                  memory, "in_place", loan->shard != NULL);
    return borrower->answer ? status_ok() : status_no_memory();
}

static struct status find_shard(struct borrower *borrower, struct shard **shard)
{
    struct lender *lender = borrower->lender;
    struct shard_ref ref = {.key = (uint64_t)read_integer(borrower, "array", 1, INT64_MAX)};
    if (failed(borrower->request.status))
        return borrower->request.status;
    return failed(shard_table_find(lender->shards, lender->loans.memory, &ref, 0, shard)) ? shard_gone_error()
                                                                                          : status_ok();
}

static struct status borrow_array(struct borrower *borrower)
{
    struct shard *shard = NULL;
    struct status status = find_shard(borrower, &shard);
    if (!failed(status))
        status = loan_of_shard(&borrower->lender->loans, shard, &borrower->loan);
    shard_release(shard);
    return failed(status) ? status : describe_loan(borrower);
}

static struct layout read_layout(struct borrower *borrower)
{
    struct fields *request = &borrower->request;
    struct array_info info = {.shape.extent = {1, 1, 1, 1, 1}};
    info.shape.ndim = read_index(borrower, "shape", 1, info.shape.extent);
    info.dtype = (enum dtype)field_choice(field_require(request, "dtype", "\"float32\""), 0, dtype_names);
    if (!failed(request->status))
        field_check(field_get(request, "shape"), array_size_check(&info.shape, info.dtype));
    if (failed(request->status))
        return (struct layout){.ranks = 1};
    return (struct layout){info.shape, info.dtype,
                           field_axis(field_get(request, "split_axis"), layout_default_axis(&info.shape), &info),
                           read_integer(borrower, "ranks", 1, INT32_MAX)};
}

/* A worker that would hold no cells of the layout makes no buffer, and answers with nothing. */
static struct status create_buffer(struct borrower *borrower)
{
    uint64_t id = (uint64_t)read_integer(borrower, "buffer", 1, INT64_MAX);
    struct layout layout = read_layout(borrower);
    int64_t rank = read_integer(borrower, "rank", 0, layout.ranks - 1);
    if (failed(borrower->request.status))
        return borrower->request.status;
    struct region slab = layout_slab(&layout, rank);
    if (region_empty(&slab))
        return status_ok();
    struct status status = loan_of_new_buffer(&borrower->lender->loans, id, &layout, rank, &borrower->loan);
    return failed(status) ? status : describe_loan(borrower);
}

static struct status join_buffer(struct borrower *borrower)
{
    uint64_t id = (uint64_t)read_integer(borrower, "buffer", 1, INT64_MAX);
    struct status status = borrower->request.status;
    if (!failed(status))
        status = loan_of_buffer(&borrower->lender->loans, id, &borrower->loan);
    return failed(status) ? status : describe_loan(borrower);
}

static struct status export_pages(struct borrower *borrower)
{
    struct device *device = device_of(borrower);
    const struct loan *loan = borrower->loan;
    int64_t first = read_integer(borrower, "first", 0, loan->pages.count - 1);
    struct status status = borrower->request.status;
    for (int64_t page = first; page < min64(first + MOST_FDS_IN_PACKET, loan->pages.count) && !failed(status); page++) {
        status = device->ops->export_page(device, loan->pages.start + page * loan->pages.page_bytes, loan->is_buffer,
                                          &borrower->fds[borrower->fd_count]);
        borrower->fd_count += !failed(status);
    }
    return status;
}

static struct status open_window(struct borrower *borrower)
{
    struct status status = borrower->window ? status_ok() : window_take(device_of(borrower), &borrower->window);
    if (!failed(status))
        status = shared_memory_export(borrower->window, true, &borrower->fds[0]);
    borrower->fd_count = !failed(status);
    borrower->answer = json_pack("{si}", "bytes", WINDOW_BYTES);
    return status;
}

/* The window as a view of the request's region, which has to lie in `slab`. */
static struct status view_window(struct borrower *borrower, const struct region *slab, int64_t cell_size,
                                 struct view *view)
{
    struct region region = {.stop = {1, 1, 1, 1, 1}};
    read_index(borrower, "start", 0, region.start);
    read_index(borrower, "stop", 1, region.stop);
    if (failed(borrower->request.status))
        return borrower->request.status;
    if (!borrower->window)
        return status_invalid("op", "the connection has no window; ask for one first");
    if (region_empty(&region) || !region_contains(slab, &region) || region_cells(&region) * cell_size > WINDOW_BYTES)
        return status_invalid("stop",
                              "the region is empty, leaves the slab or overfills the window; give a smaller one");
    *view = view_dense(borrower->window, &region, cell_size);
    return status_ok();
}

static struct status write_from_window(struct borrower *borrower)
{
    struct device *device = device_of(borrower);
    const struct loan *loan = borrower->loan;
    if (!loan->is_buffer || loan->adopted)
        return status_invalid("op", "an array never changes; write to a buffer");
    struct copy copy;
    struct status status = view_window(borrower, &loan->cells.region, loan->cells.cell_size, &copy.from);
    if (failed(status))
        return status;
    copy.to = view_part(&loan->cells, &copy.from.region);
    return device->ops->copy(device, COPY_WITHIN_DEVICE, &copy, 1);
}

static struct status read_into_window(struct borrower *borrower)
{
    struct shard *shard = NULL;
    struct view window;
    struct status status = find_shard(borrower, &shard);
    if (shard && !failed(status = view_window(borrower, &shard->slab.region, shard->slab.cell_size, &window)))
        status = shard_read(shard, &window);
    shard_release(shard);
    return status;
}

static struct status execute(struct borrower *borrower)
{
    enum { NO_LOAN, LOAN, EITHER };
    static const char *const names[] = {"borrow", "create", "join", "pages", "window", "write", "read", NULL};
    static const struct {
        struct status (*run)(struct borrower *borrower);
        int needs;
    } ops[] = {{borrow_array, NO_LOAN}, {create_buffer, NO_LOAN},  {join_buffer, NO_LOAN},    {export_pages, LOAN},
               {open_window, EITHER},   {write_from_window, LOAN}, {read_into_window, EITHER}};
    struct fields *request = &borrower->request;
    const char *key = json_string_value(json_object_get(request->object, "key"));
    borrower->admitted |= key && secret_matches(key, borrower->lender->address.key);
    if (!borrower->admitted)
        return status_at("key",
                         status_error(STATUS_UNAUTHENTICATED, "the key is missing or wrong; the server gives it"));
    int op = field_choice(field_require(request, "op", "\"borrow\""), 0, names);
    if (failed(request->status))
        return request->status;
    if (ops[op].needs == (borrower->loan ? NO_LOAN : LOAN))
        return status_invalid("op", "%s needs a connection %s a loan", names[op], borrower->loan ? "without" : "with");
    return ops[op].run(borrower);
}

/* An error means that the connection can go no further. */
static struct status serve_request(struct borrower *borrower)
{
    char packet[LONGEST_REQUEST];
    size_t size = sizeof packet;
    struct status status = unix_socket_receive(borrower->fd, packet, &size);
    if (failed(status))
        return status;
    borrower->request = (struct fields){0};
    borrower->answer = NULL;
    borrower->fd_count = 0;
    struct status outcome = request_json_parse(packet, size, &borrower->request.object);
    if (!failed(outcome))
        outcome = execute(borrower);
    json_t *answer = json_pack("{ss* so* so*}", "proof", borrower->admitted ? borrower->lender->address.proof : NULL,
                               "error", failed(outcome) ? json_from_status(outcome) : NULL, "result", borrower->answer);
    char *text = answer ? json_text_format(answer) : NULL;
    status = text ? unix_socket_send(borrower->fd, text, strlen(text), borrower->fds,
                                     failed(outcome) ? 0 : borrower->fd_count)
                  : status_no_memory();
    for (size_t i = 0; i < borrower->fd_count; i++)
        close(borrower->fds[i]);
    free(text);
    json_decref(answer);
    json_decref(borrower->request.object);
    return borrower->admitted ? status : outcome;
}

static void serve_borrower(void *lender, int fd)
{
    struct borrower borrower = {.lender = lender, .fd = fd};
    socket_set_timeout(fd, SILENCE_SECONDS);
    struct status status = serve_request(&borrower);
    socket_set_timeout(fd, 0);
    while (!failed(status))
        status = serve_request(&borrower);
    loan_end(&borrower.lender->loans, borrower.loan);
    window_give_back(borrower.window);
}

struct status lender_start(struct lender *lender, struct memory *memory, struct shard_table *shards)
{
    struct lender_address *address = &lender->address;
    *lender = (struct lender){.address.socket = "halod-", .shards = shards, .loans.memory = memory};
    pthread_mutex_init(&lender->loans.mutex, NULL);
    random_hex(address->socket + strlen("halod-"), sizeof address->socket - strlen("halod-"));
    random_hex(address->key, sizeof address->key);
    random_hex(address->proof, sizeof address->proof);
    address->has_windows = memory->device->can_pin;
    int listener;
    struct status status = unix_socket_listen(address->socket, &listener);
    return failed(status) ? status : acceptor_start(listener, "borrower", serve_borrower, lender);
}
