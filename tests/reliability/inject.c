/* Preloaded, this fails one allocation, write or sync of halod's processes: the one that a shared file counts down to.
 * Allocations count if halod, jansson or SQLite asks for them; UCX and the C library give up at a failure.
 * It can also end the server before a sync or after a rename, and it keeps a copy of each file as it was last synced.
 */
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum kind { OWN_ALLOCATION, LIBRARY_ALLOCATION, WRITE, SYNC, CRASH, SLOW_WRITE, KINDS };

/* The file. A kind's call fails when it takes `left` from 1 to 0, or while `stuck` is set. */
struct counters {
    _Atomic int64_t left[KINDS], stuck[KINDS];
};

struct code {
    uintptr_t start, stop;
    enum kind kind;
};

static struct counters *counters;
static struct code codes[8];
static size_t code_count;

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

static int note_code(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    bool own = !object->dlpi_name[0];
    bool library = strstr(object->dlpi_name, "libjansson") || strstr(object->dlpi_name, "libsqlite3");
    for (int i = 0; i < object->dlpi_phnum && (own || library) && code_count < 8; i++) {
        const ElfW(Phdr) *part = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && part->p_flags & PF_X)
            codes[code_count++] =
                (struct code){start, start + part->p_memsz, own ? OWN_ALLOCATION : LIBRARY_ALLOCATION};
    }
    return 0;
}

__attribute__((constructor)) static void begin(void)
{
    const char *path = getenv("HALOD_FAULT_COUNTERS");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        abort();
    dl_iterate_phdr(note_code, NULL);
    counters = mmap(NULL, sizeof *counters, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

static bool fails(enum kind kind, int error)
{
    if (!counters || (atomic_fetch_sub(&counters->left[kind], 1) != 1 && !counters->stuck[kind]))
        return false;
    errno = error;
    return true;
}

static bool allocation_fails(const void *caller)
{
    for (size_t i = 0; i < code_count; i++)
        if ((uintptr_t)caller >= codes[i].start && (uintptr_t)caller < codes[i].stop)
            return fails(codes[i].kind, ENOMEM);
    return false;
}

void *malloc(size_t size)
{
    return allocation_fails(__builtin_return_address(0)) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return allocation_fails(__builtin_return_address(0)) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    return allocation_fails(__builtin_return_address(0)) ? NULL : __libc_realloc(memory, size);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    /* Its `stuck` is bytes a second, and `left` counts them down. */
    int64_t speed = counters ? counters->stuck[SLOW_WRITE] : 0;
    if (speed > 0) {
        usleep((useconds_t)((double)size * 1e6 / (double)speed));
        counters->left[SLOW_WRITE] -= (int64_t)size;
    }
    return fails(WRITE, ENOSPC) ? -1 : syscall(SYS_pwrite64, fd, bytes, size, offset);
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
    return pwrite(fd, bytes, size, offset);
}

/* The whole group goes, so that a worker's step ends the server too. */
static int may_crash(long result)
{
    int error = errno;
    if (fails(CRASH, 0))
        kill(0, SIGKILL);
    errno = error;
    return (int)result;
}

/* Closing a second descriptor would drop SQLite's locks, so one that can be read serves as it is. */
static void keep_copy(int fd)
{
    struct stat about;
    char path[4096], own[64];
    if (fstat(fd, &about) != 0 || !S_ISREG(about.st_mode) || about.st_size > (8 << 20))
        return;
    snprintf(path, sizeof path, "%s/%ju", getenv("HALOD_SYNCED_COPIES"), (uintmax_t)about.st_ino);
    snprintf(own, sizeof own, "/proc/self/fd/%d", fd);
    bool readable = (fcntl(fd, F_GETFL) & O_ACCMODE) != O_WRONLY;
    int from = readable ? fd : open(own, O_RDONLY | O_CLOEXEC), to = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    off_t size = 0;
    if (sendfile(to, from, &size, (size_t)about.st_size) < 0 || ftruncate(to, size) != 0)
        abort();
    close(to);
    if (!readable)
        close(from);
}

static int sync_file(long call, int fd)
{
    if (fails(SYNC, EIO))
        return -1;
    may_crash(0);
    keep_copy(fd);
    return (int)syscall(call, fd);
}

int fsync(int fd)
{
    return sync_file(SYS_fsync, fd);
}

int fdatasync(int fd)
{
    return sync_file(SYS_fdatasync, fd);
}

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    return may_crash(syscall(SYS_renameat2, from_folder, from, to_folder, to, flags));
}

int rename(const char *from, const char *to)
{
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}
