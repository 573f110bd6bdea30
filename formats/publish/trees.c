/* Lists and syncs what an export has written. */
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "formats/io/io_pool.h"
#include "formats/publish/moves.h"
#include "os/error.h"

static const char acl_name[] = "system.posix_acl_access";

struct status tree_list(const char *root, bool directories_too, struct name_list *entries)
{
    FTS *tree = fts_open((char *[]){(char *)root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    struct status status = tree ? status_ok() : status_no_memory();
    for (const FTSENT *entry; !failed(status) && (errno = 0, entry = fts_read(tree));) {
        const char *name = entry->fts_path + strlen(root) + (entry->fts_level > 0);
        if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
            status = status_from_errno(entry->fts_errno, "cannot list \"%s\"", entry->fts_path);
        else if ((entry->fts_info == FTS_F || (entry->fts_info == FTS_DP && directories_too)) &&
                 !name_list_add(entries, name))
            status = status_no_memory();
    }
    if (!failed(status) && errno)
        status = status_from_errno(errno, "cannot list \"%s\"", root);
    if (tree)
        fts_close(tree);
    return status;
}

struct rights {
    bool known;
    struct stat about;
    char acl[4096];
    ssize_t acl_size;
};

static void read_rights(const char *path, struct rights *rights)
{
    rights->known = stat(path, &rights->about) == 0;
    rights->acl_size = getxattr(path, acl_name, rights->acl, sizeof rights->acl);
}

/* If the old group cannot be kept, the new one gets only the rights of others. Errors are ignored, since some file
 * systems have no modes. */
static void give_rights(int fd, const struct rights *rights, bool is_directory)
{
    const struct stat *old = &rights->about;
    bool same_group = fchown(fd, old->st_uid, old->st_gid) == 0 || fchown(fd, (uid_t)-1, old->st_gid) == 0;
    if (rights->acl_size <= 0 || !same_group || fsetxattr(fd, acl_name, rights->acl, (size_t)rights->acl_size, 0) != 0)
        fremovexattr(fd, acl_name);
    mode_t mode = old->st_mode & (is_directory ? 03777 : 0777);
    /* Without the owner's rights, the draft could be neither moved nor removed. */
    mode |= is_directory ? S_IRWXU : 0;
    fchmod(fd, same_group ? mode : (mode & ~(mode_t)S_IRWXG) | (mode & S_IRWXO) << 3);
}

struct syncing {
    const char *root;
    struct name_list entries;
    struct rights of_files, of_directories;
};

static struct status sync_entry(void *context, size_t index, struct coder *coder)
{
    (void)coder;
    const struct syncing *syncing = context;
    const char *name = syncing->entries.names.items[index];
    char path[PATH_MAX];
    struct stat about;
    struct status status = *name ? path_join(syncing->root, name, path) : status_ok();
    const char *whole = *name ? path : syncing->root;
    int fd = failed(status) ? -1 : open(whole, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return failed(status) ? status : status_from_errno(errno, "cannot open \"%s\"", whole);
    bool is_directory = fstat(fd, &about) == 0 && S_ISDIR(about.st_mode);
    const struct rights *rights = is_directory ? &syncing->of_directories : &syncing->of_files;
    if (rights->known)
        give_rights(fd, rights, is_directory);
    if (fsync(fd) != 0 && !(is_directory && errno == EINVAL))
        status = status_from_errno(errno, "cannot write \"%s\"", whole);
    close(fd);
    return status;
}

/* A store's files get the rights of its old metadata. */
static void read_replaced_rights(const char *replaced, struct syncing *syncing)
{
    read_rights(replaced, &syncing->of_files);
    if (!syncing->of_files.known || !S_ISDIR(syncing->of_files.about.st_mode))
        return;
    syncing->of_directories = syncing->of_files;
    syncing->of_files.known = false;
    char path[PATH_MAX];
    for (const char *const *name = store_metadata_names; *name && !syncing->of_files.known; name++)
        if (!failed(path_join(replaced, *name, path)))
            read_rights(path, &syncing->of_files);
}

struct status tree_sync(const char *root, const char *replaced)
{
    struct syncing syncing = {.root = root};
    if (replaced)
        read_replaced_rights(replaced, &syncing);
    struct status status = tree_list(root, true, &syncing.entries);
    /* Many files are synced at once, so that they share the file system's commits. */
    if (!failed(status))
        status = io_pool_for_each(syncing.entries.names.count, sync_entry, &syncing);
    name_list_free(&syncing.entries);
    return status;
}
