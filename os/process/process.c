#include "os/process/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/list.h"
#include "os/clock.h"
#include "os/error.h"
#include "os/net/socket.h"
#include "os/thread.h"

static bool overridden(const char *variable, char *const *variables)
{
    for (; *variables; variables++)
        if (strncmp(variable, *variables, strcspn(*variables, "=") + 1) == 0)
            return true;
    return false;
}

struct status process_spawn_self(char *const *arguments, char *const *variables, pid_t *pid)
{
    LIST(char *) environment = {0};
    bool listed = true;
    for (char *const *variable = variables; *variable; variable++)
        listed &= LIST_APPEND(environment, *variable);
    for (char **variable = environ; *variable; variable++)
        listed &= overridden(*variable, variables) || LIST_APPEND(environment, *variable);
    if (!listed || !LIST_APPEND(environment, NULL)) {
        free(environment.items);
        return status_no_memory();
    }

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    /* Libraries log to stdout, which belongs to the job that `halod run` prints. */
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    /* This path still leads to the running program after an upgrade has replaced its file. */
    int error = posix_spawn(pid, "/proc/self/exe", &actions, NULL, arguments, environment.items);
    posix_spawn_file_actions_destroy(&actions);
    free(environment.items);
    return error ? status_from_errno(error, "cannot start a worker process") : status_ok();
}

bool process_ended(pid_t pid, struct process_end *end)
{
    int result = 0;
    if (waitpid(pid, &result, WNOHANG) == 0)
        return false;
    end->exit_status = WIFEXITED(result) ? WEXITSTATUS(result) : -1;
    if (WIFSIGNALED(result))
        snprintf(end->how, sizeof end->how, "was killed by signal %d", WTERMSIG(result));
    else
        snprintf(end->how, sizeof end->how, "exited with status %d", WEXITSTATUS(result));
    return true;
}

void process_finish(pid_t pid, double grace)
{
    for (double deadline = clock_seconds() + grace; clock_seconds() < deadline; clock_sleep(0.001))
        if (waitpid(pid, NULL, WNOHANG) != 0)
            return;
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

bool process_run_in_child(void (*fill)(const void *question, void *result), const void *question, void *result,
                          size_t size, double seconds)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t child = fork();
    if (child == 0) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
        fill(question, result);
        _exit(failed(socket_send(ends[1], result, size, NULL, 0)));
    }
    close(ends[1]);
    socket_set_timeout(ends[0], seconds);
    bool answered = child > 0 && !failed(socket_receive(ends[0], result, size));
    close(ends[0]);
    /* A child that is stuck in a driver may not even die, so it is not waited for. */
    if (answered)
        waitpid(child, NULL, 0);
    else if (child > 0)
        kill(child, SIGKILL);
    return answered;
}

/* Under nohup, SIGHUP stays ignored. */
static sigset_t stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    struct sigaction on_hangup;
    if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    return signals;
}

void process_block_stop_signals(void)
{
    sigset_t signals = stop_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

bool process_await_stop_signal(double seconds)
{
    sigset_t signals = stop_signals();
    struct timespec most = clock_timespec(seconds);
    return sigtimedwait(&signals, NULL, &most) > 0;
}

static void *watch_stdin(void *unused)
{
    char ignored[256];
    for (ssize_t got = 1; got > 0 || (got < 0 && errno == EINTR);)
        got = read(STDIN_FILENO, ignored, sizeof ignored);
    kill(getpid(), SIGTERM);
    return unused;
}

struct status process_stop_with_stdin(void)
{
    return thread_start(NULL, "stdin", watch_stdin, NULL);
}

void process_block_drain_signal(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

void process_request_drain(pid_t pid)
{
    kill(pid, SIGUSR1);
}

bool process_drain_requested(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGUSR1);
}

void process_allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}
