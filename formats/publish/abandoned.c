#include "formats/publish/abandoned.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "formats/objectstore/bucket.h"
#include "formats/publish/publication.h"
#include "os/files/directory.h"
#include "os/log.h"

/* Many cluster file systems show a lock only on the host that holds it. */
enum { OTHER_HOSTS_SECONDS = 7 * 24 * 3600 };

static const char lock_name[] = "command";

static struct long_text host_name(void)
{
    struct long_text host = {""};
    gethostname(host.text, sizeof host.text - 1);
    return host;
}

/* The host's name goes in last, so a draft that has it and is not locked has been abandoned. */
struct status draft_claim(const char *draft, int *fd)
{
    struct file file;
    struct long_text host = host_name();
    struct status status = path_join(draft, lock_name, file.path);
    if (failed(status))
        return status;
    /* On a file system without locks, drafts stay unclaimed, and so are never removed. */
    if (failed(file_lock(file.path, fd)))
        return status;
    file.fd = *fd;
    return file_write_at(&file, host.text, strlen(host.text), 0);
}

/* Locks a draft if it has been abandoned. Returns the lock's descriptor, or -1. */
static int take_over(const char *draft)
{
    char path[PATH_MAX];
    struct long_text host = {""};
    struct stat about;
    int fd = failed(path_join(draft, lock_name, path)) ? -1 : open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return fd;
    if (fstat(fd, &about) == 0 && about.st_uid == geteuid() && read(fd, host.text, sizeof host.text - 1) > 0 &&
        (strcmp(host.text, host_name().text) == 0 || time(NULL) - about.st_mtime > OTHER_HOSTS_SECONDS) &&
        flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd;
    close(fd);
    return -1;
}

struct settling {
    const char *path;
    struct status status;
};

/* Whether the publication has changed only part of its target. A single file never counts: it is replaced in one step,
 * and may have been rewritten since. */
static bool is_halfway(const struct publication *publication)
{
    const struct move *first = publication->moves.items;
    if (publication->state != PUBLICATION_COMMITTED)
        return false;
    if (first->kind == MOVE_FILE && publication->moves.count == 1)
        return false;
    char aside[PATH_MAX + 16];
    struct stat about;
    snprintf(aside, sizeof aside, "%s.replaced", first->from);
    return is_bucket_uri(publication->target) || path_exists(aside) || lstat(first->from, &about) != 0 ||
           (int64_t)about.st_ino != first->inode;
}

static struct status settle(struct publication *publication, const char *path)
{
    struct status status = status_ok();
    bool concerned = path_is_within(path, publication->target) || path_is_within(publication->target, path);
    /* Another bucket may need other credentials. */
    if (!concerned && (is_halfway(publication) || is_bucket_uri(publication->target)))
        return status;
    if (is_halfway(publication)) {
        log_event(LOG_WARNING, "finishing an interrupted export to \"%s\"", publication->target);
        status = publication_apply(publication, cancel_token_current());
    }
    if (failed(status) && publication->state != PUBLICATION_STAGED)
        return status;
    publication_discard(publication);
    return status_ok();
}

static bool settle_entry(const char *draft, const char *name, void *context)
{
    struct settling *settling = context;
    int lock =
        strncmp(name, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) == 0 && !failed(settling->status) ? take_over(draft) : -1;
    if (lock < 0)
        return false;
    struct publication *publication = NULL;
    if (!failed(publication_load(draft, &publication)) && !publication)
        path_remove(draft);
    if (publication)
        settling->status = settle(publication, settling->path);
    publication_free(publication);
    close(lock);
    return false;
}

struct status drafts_settle(const char *folder, const char *path)
{
    struct settling settling = {path, status_ok()};
    directory_prune(folder, settle_entry, &settling);
    return settling.status;
}
