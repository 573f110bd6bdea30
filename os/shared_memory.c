/* A private page in front of the memory holds the memory's file descriptor. */
#include "os/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/error.h"

struct status shared_memory_create(size_t size, void **memory)
{
    size_t page = (size_t)getpagesize();
    char *start = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return status_no_memory();
    /* The seals keep other processes from cutting it short, which would crash this one. */
    int fd = memfd_create("halod", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, (off_t)size) != 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0 ||
        mmap(start + page, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED) {
        struct status status = status_from_errno(errno, "cannot make shared memory");
        if (fd >= 0)
            close(fd);
        munmap(start, page + size);
        return status;
    }
    *memory = start + page;
    ((int *)*memory)[-1] = fd;
    madvise(*memory, size, MADV_DONTDUMP);
    return status_ok();
}

void shared_memory_destroy(void *memory, size_t size)
{
    size_t page = (size_t)getpagesize();
    close(((int *)memory)[-1]);
    munmap((char *)memory - page, page + size);
}

struct status shared_memory_export(const void *memory, bool writable, int *fd)
{
    int own = ((const int *)memory)[-1];
    if (!writable)
        fcntl(own, F_ADD_SEALS, F_SEAL_FUTURE_WRITE);
    *fd = fcntl(own, F_DUPFD_CLOEXEC, 0);
    return *fd >= 0 ? status_ok() : status_from_errno(errno, "cannot share memory");
}
