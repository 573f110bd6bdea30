#include "os/process/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/error.h"
#include "os/net/unix_socket.h"

enum { PASSED_FDS = 3 };

static int spawn(pid_t *pid, const char *command, const int passed[PASSED_FDS])
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    /* The descriptors are first copied above all the others, since one may now have another's final number. */
    int spare = HELPER_SOCKET + PASSED_FDS;
    for (int i = 0; i < PASSED_FDS; i++)
        spare = passed[i] >= spare ? passed[i] + 1 : spare;
    for (int i = 0; i < PASSED_FDS; i++)
        posix_spawn_file_actions_adddup2(&actions, passed[i], spare + i);
    for (int i = 0; i < PASSED_FDS; i++)
        posix_spawn_file_actions_adddup2(&actions, spare + i, HELPER_SOCKET + i);
    posix_spawn_file_actions_addclosefrom_np(&actions, HELPER_SOCKET + PASSED_FDS);
    /* What a library prints as it dies must stay out of the log. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    int error = posix_spawn(pid, "/proc/self/exe", &actions, NULL, (char *[]){"halod", (char *)command, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

struct status helper_start(struct helper *helper, const char *command, int file)
{
    int ends[2] = {-1, -1}, memory = memfd_create("halod-helper", MFD_CLOEXEC);
    pid_t pid = 0;
    int error = memory < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0
                    ? errno
                    : spawn(&pid, command, (int[]){ends[1], file < 0 ? memory : file, memory});
    close(ends[1]);
    if (error) {
        close(ends[0]);
        close(memory);
        return status_from_errno(error, "cannot start a helper process");
    }
    *helper = (struct helper){pid, ends[0], {.fd = memory}};
    return status_ok();
}

int helper_stop(struct helper *helper)
{
    if (!helper->pid)
        return 0;
    /* A dying process's signal is recorded before its socket closes, so this kill does not replace it. */
    char byte;
    ssize_t got = recv(helper->socket, &byte, 1, MSG_DONTWAIT);
    bool ended = got == 0 || (got < 0 && errno == ECONNRESET);
    int result = 0;
    kill(helper->pid, SIGKILL);
    while (waitpid(helper->pid, &result, 0) < 0 && errno == EINTR)
        continue;
    if (helper->memory.bytes)
        munmap(helper->memory.bytes, helper->memory.size);
    close(helper->memory.fd);
    close(helper->socket);
    *helper = (struct helper){0};
    return ended && WIFSIGNALED(result) ? WTERMSIG(result) : 0;
}

/* A descriptor travels with one byte. */
bool helper_send_file(const struct helper *helper, int file)
{
    return !failed(unix_socket_send(helper->socket, "", 1, &file, 1));
}

bool helper_receive_file(void)
{
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    int file;
    if (TEMP_FAILURE_RETRY(recvmsg(HELPER_SOCKET, &message, 0)) != 1 || !CMSG_FIRSTHDR(&message))
        return false;
    memcpy(&file, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof file);
    return dup2(file, HELPER_FILE) == HELPER_FILE && close(file) == 0;
}

bool helper_fork(void)
{
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
            _exit(EXIT_FAILURE);
        return true;
    }
    int result = 0;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &result, 0)) < 0)
        raise(SIGKILL); /* The parent takes SIGKILL for a lack of resources. */
    if (WIFSIGNALED(result))
        raise(WTERMSIG(result));
    if (result != 0)
        _exit(EXIT_FAILURE);
    return false;
}

struct status helper_memory_reserve(struct helper_memory *memory, size_t size)
{
    if (size <= memory->size)
        return status_ok();
    if (memory->bytes)
        munmap(memory->bytes, memory->size);
    *memory = (struct helper_memory){.fd = memory->fd};
    void *bytes = fallocate(memory->fd, 0, 0, (off_t)size) == 0
                      ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, memory->fd, 0)
                      : MAP_FAILED;
    if (bytes == MAP_FAILED)
        return status_no_memory();
    memory->bytes = bytes;
    memory->size = size;
    return status_ok();
}

void helper_limit_self(double seconds, int64_t bytes)
{
    /* UCX's handlers would keep a crashed process alive to print its stack. */
    static const int fatal[] = {SIGPROF, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    static bool prepared;
    for (size_t i = 0; !prepared && i < sizeof fatal / sizeof fatal[0]; i++) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, fatal[i]);
        sigprocmask(SIG_UNBLOCK, &one, NULL);
        signal(fatal[i], SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    }
    prepared = true;
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = (time_t)seconds}, NULL);
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
    (void)bytes; /* A sanitizer's shadow counts as terabytes of data. */
#else
    struct rlimit data;
    getrlimit(RLIMIT_DATA, &data);
    data.rlim_cur = (rlim_t)bytes < data.rlim_max ? (rlim_t)bytes : data.rlim_max;
    setrlimit(RLIMIT_DATA, &data);
#endif
}
