#include "formats/write/merging.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "formats/io/cancel_token.h"
#include "formats/read/in_helper.h"
#include "os/files/file_alias.h"
#include "os/net/socket.h"
#include "os/process/helper.h"
#include "os/thread.h"

bool merge_is_due(const struct file_ref *target)
{
    const struct format *format = NULL;
    format_named(target->format, &format);
    return target->overwrite && target->keeps_others && format && format->merge;
}

void merge_progress(int64_t bytes)
{
    helper_limit_self(10 + (double)bytes / 1e6, (INT64_C(4) << 30) + 4 * bytes);
}

int merging_main(void)
{
    struct byte_source source = {.name = "the file", .file = {HELPER_FILE, "the file"}};
    struct merge merge;
    const struct format *format = NULL;
    if (failed(socket_receive(HELPER_SOCKET, &merge, sizeof merge)) || failed(file_size(&source.file, &source.size)) ||
        failed(format_named(merge.format, &format)))
        return EXIT_FAILURE;
    text_copy(merge.old, sizeof merge.old, file_alias(&source.file).text);
    isolated_begin(source.size);
    struct status status = format->merge(&source, &merge);
    socket_send(HELPER_SOCKET, &status, sizeof status, NULL, 0);
    _exit(EXIT_SUCCESS);
}

static struct status run_helper(const struct byte_source *source, const struct merge *merge)
{
    struct helper helper;
    struct status status = helper_start(&helper, MERGING_COMMAND, source->file.fd), answer = status;
    if (failed(status))
        return status;
    bool heard = !failed(socket_send(helper.socket, merge, sizeof *merge, NULL, 0));
    while (heard && !failed(status = cancel_token_check()) && !wait_readable(&helper.socket, 1, 0.05))
        continue;
    heard = heard && !failed(status) && !failed(socket_receive(helper.socket, &answer, sizeof answer));
    helper_stop(&helper);
    if (failed(status))
        return status;
    if (heard && !failed(answer))
        return answer;
    answer.message[sizeof answer.message - 1] = '\0';
    bool passing = heard && answer.code == STATUS_RESOURCE_EXHAUSTED;
    return status_error(
        passing ? answer.code : STATUS_FAILED_PRECONDITION,
        "cannot keep the other variables of \"%.110s\": %.190s; export under another name, or delete the file first",
        source->name, heard ? answer.message : "it is corrupt");
}

struct status merge_with_target(const char *draft, const char *path, const struct export_request *request,
                                char merged[PATH_MAX])
{
    const struct file_ref *target = request->target;
    struct merge merge = {0};
    struct byte_source source;
    const struct format *format = NULL;
    char head[FORMAT_HEAD_BYTES];
    text_copy(merge.format, sizeof merge.format, target->format);
    text_copy(merge.made, sizeof merge.made, path);
    text_copy(merge.replaced, sizeof merge.replaced, target->replaced);
    text_copy(merge.history, sizeof merge.history, request->history ? request->history : "");
    while ((request = request->next))
        merge.later_variables++;
    format_named(target->format, &format);
    struct status status = byte_source_open(target->path, &source);
    size_t size = (size_t)min64(source.size, sizeof head);
    if (!failed(status) && !failed(status = byte_source_read(&source, head, size, 0)) &&
        format->recognises(head, size) && !failed(status = path_join(draft, "merged", merge.merged)) &&
        !failed(status = byte_source_localise(&source)))
        status = run_helper(&source, &merge);
    byte_source_close(&source);
    text_copy(merged, PATH_MAX, *merge.merged && path_exists(merge.merged) ? merge.merged : "");
    return status;
}
