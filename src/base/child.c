/* Another thread may hold any lock when we fork, so everything is made ready beforehand and the
 * child makes only async-signal-safe calls. It reports a failure through a close-on-exec pipe: an
 * empty pipe means that exec worked. posix_spawn would do, but cannot set a parent-death signal. */
#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STREAM_COUNT = 3, EXIT_CANNOT_RUN = 127, NUDGE_MS = 200 };

/* What the forked child needs. */
typedef struct launch {
    const qn_child_spec *spec;
    const char **environment;
    int streams[STREAM_COUNT]; /* to become 0, 1 and 2; -1 leaves one alone */
    int report[2];
    pid_t parent;
} launch;

typedef struct launch_failure {
    int number;
    int in_chdir;
} launch_failure;

static bool is_set_in(const char *const *settings, const char *setting)
{
    size_t name_size = strcspn(setting, "=") + 1;
    for (; settings && *settings; settings++)
        if (strncmp(*settings, setting, name_size) == 0)
            return true;
    return false;
}

static const char **merge_environment(const char *const *extra)
{
    const char *const *ours = (const char *const *)environ;
    const char **merged = calloc(qn_list_length(ours) + qn_list_length(extra) + 1, sizeof *merged);
    if (!merged)
        return NULL;
    size_t count = 0;
    for (; ours && *ours; ours++)
        if (!is_set_in(extra, *ours))
            merged[count++] = *ours;
    for (; extra && *extra; extra++)
        if (!is_set_in(extra + 1, *extra))
            merged[count++] = *extra;
    return merged;
}

/* If the host program has closed 0, 1 or 2, a new descriptor lands there, where the child's own
 * streams would overwrite it. */
static bool move_above_streams(int *fd)
{
    if (*fd >= STREAM_COUNT)
        return true;
    int moved = fcntl(*fd, F_DUPFD_CLOEXEC, STREAM_COUNT);
    if (moved < 0)
        return false;
    close(*fd);
    *fd = moved;
    return true;
}

static bool open_pipe(int *read_end, int *write_end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    *read_end = ends[0];
    *write_end = ends[1];
    return move_above_streams(read_end) && move_above_streams(write_end);
}

static bool open_stream(qn_child_stream kind, bool is_input, int *theirs, int *ours)
{
    if (kind == QN_CHILD_NULL) {
        *theirs = open("/dev/null", O_RDWR | O_CLOEXEC);
        return *theirs >= 0 && move_above_streams(theirs);
    }
    if (kind != QN_CHILD_PIPE)
        return true;
    return (is_input ? open_pipe(theirs, ours) : open_pipe(ours, theirs)) &&
           fcntl(*ours, F_SETFL, O_NONBLOCK) == 0;
}

static void reset_signals(void)
{
    const struct sigaction by_default = {.sa_handler = SIG_DFL};
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &by_default, NULL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool arrange_process(const launch *plan)
{
    const qn_child_spec *spec = plan->spec;
    if (spec->group == QN_CHILD_OWN_SESSION && setsid() < 0)
        return false;
    if (spec->group == QN_CHILD_OWN_GROUP && setpgid(0, 0) != 0)
        return false;
    /* A parent that died before the request sends nothing. */
    if (spec->death_signal &&
        (prctl(PR_SET_PDEATHSIG, spec->death_signal) != 0 || getppid() != plan->parent))
        return false;
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        if (plan->streams[fd] >= 0 && dup2(plan->streams[fd], fd) < 0)
            return false;
    return spec->errors != QN_CHILD_AS_STDOUT || dup2(STDOUT_FILENO, STDERR_FILENO) >= 0;
}

static _Noreturn void become_program(const launch *plan)
{
    const qn_child_spec *spec = plan->spec;
    launch_failure failure = {0};
    if (arrange_process(plan)) {
        reset_signals();
        failure.in_chdir = spec->folder && chdir(spec->folder) != 0;
        /* glibc searches the PATH on the stack, with no lock or allocation. */
        if (!failure.in_chdir)
            execvpe(spec->argv[0], (char *const *)spec->argv, (char *const *)plan->environment);
    }
    failure.number = errno;
    (void)!write(plan->report[1], &failure, sizeof failure);
    _exit(EXIT_CANNOT_RUN);
}

/* A child that was stopped before its exec would keep us here for ever, so it is continued. */
static void await_exec(int report, pid_t child)
{
    struct pollfd reported = {.fd = report, .events = POLLIN};
    while (TEMP_FAILURE_RETRY(poll(&reported, 1, NUDGE_MS)) == 0)
        kill(child, SIGCONT);
}

/* Signals are blocked across the fork, or the host program's handlers could run in the child. */
static launch_failure fork_and_exec(launch *plan, pid_t *pid)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t forked = fork();
    if (forked == 0)
        become_program(plan);
    launch_failure failure = {.number = forked < 0 ? errno : 0};
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (forked < 0)
        return failure;
    *pid = forked;
    qn_pipe_close(&plan->report[1]);
    await_exec(plan->report[0], forked);
    if (TEMP_FAILURE_RETRY(read(plan->report[0], &failure, sizeof failure)) < 0)
        failure.number = errno;
    return failure;
}

static void close_pipes(qn_child *child)
{
    qn_pipe_close(&child->in);
    qn_pipe_close(&child->out);
    qn_pipe_close(&child->errors);
}

quern_status qn_child_start(qn_child *child, const qn_child_spec *spec, quern_error *err)
{
    *child = (qn_child){
        .in = -1, .out = -1, .errors = -1, .leads_group = spec->group != QN_CHILD_OUR_GROUP};
    launch plan = {spec, merge_environment(spec->environment), {-1, -1, -1}, {-1, -1}, getpid()};
    bool ready = plan.environment && open_stream(spec->in, true, &plan.streams[0], &child->in) &&
                 open_stream(spec->out, false, &plan.streams[1], &child->out) &&
                 open_stream(spec->errors, false, &plan.streams[2], &child->errors) &&
                 open_pipe(&plan.report[0], &plan.report[1]);
    launch_failure failure = ready ? fork_and_exec(&plan, &child->pid) : (launch_failure){errno, 0};
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        qn_pipe_close(&plan.streams[fd]);
    qn_pipe_close(&plan.report[0]);
    qn_pipe_close(&plan.report[1]);
    free(plan.environment);
    if (ready && !failure.number)
        return QUERN_OK;
    close_pipes(child);
    qn_child_release(child);
    errno = failure.number;
    if (failure.in_chdir)
        return qn_error_errno(err, "cannot run %s in %s", spec->argv[0], spec->folder);
    return qn_error_errno(err, "cannot run %s", spec->argv[0]);
}

void qn_child_signal(const qn_child *child, int signal_number)
{
    if (!child->pid || child->ended)
        return;
    /* A child that has only just been forked may have no group yet. */
    if (!child->leads_group || kill(-child->pid, signal_number) != 0)
        kill(child->pid, signal_number);
}

/* Looks without reaping. Returns 1 if the child is in the state that `options` asks for, 0 if it is
 * not, and -1 if it is not ours to wait for any more. */
static int peek(const qn_child *child, int options)
{
    siginfo_t info = {0};
    if (TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)child->pid, &info, options | WNOWAIT)) != 0)
        return -1;
    return info.si_pid != 0;
}

static bool reap(qn_child *child, int options)
{
    if (child->ended)
        return true;
    int found = peek(child, WEXITED | options);
    if (found == 0)
        return false;
    child->status = QN_STATUS_UNKNOWN;
    if (found > 0) {
        /* Until the leader is reaped, its number cannot pass to a stranger's group. */
        if (child->leads_group)
            kill(-child->pid, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(child->pid, &child->status, 0));
    }
    child->ended = true;
    return true;
}

bool qn_child_has_ended(qn_child *child)
{
    return reap(child, WNOHANG);
}

bool qn_child_has_exited(const qn_child *child)
{
    return child->ended || peek(child, WEXITED | WNOHANG) != 0;
}

bool qn_child_is_stopped(const qn_child *child)
{
    return !child->ended && peek(child, WSTOPPED | WNOHANG) > 0;
}

int qn_child_wait(qn_child *child)
{
    reap(child, 0);
    return child->status;
}

void qn_child_release(qn_child *child)
{
    if (!child->pid)
        return;
    close_pipes(child);
    qn_child_signal(child, SIGKILL);
    qn_child_wait(child);
    child->pid = 0;
}

qn_status_text qn_describe_status(int status)
{
    qn_status_text said = {"ended"};
    if (status == QN_STATUS_UNKNOWN)
        return said;
    if (WIFSIGNALED(status))
        (void)snprintf(said.text, sizeof said.text, "killed by signal %d (%s)", WTERMSIG(status),
                       strsignal(WTERMSIG(status)));
    else
        (void)snprintf(said.text, sizeof said.text, "exited with status %d", WEXITSTATUS(status));
    return said;
}

/* How SIGPIPE is handled is the host program's business, so we block it and take our own back. */
quern_status qn_pipe_write(int fd, quern_bytes *bytes, quern_error *err)
{
    sigset_t broken_pipe, before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    quern_status st = QUERN_OK;
    ssize_t written = write(fd, bytes->data, bytes->size);
    if (written >= 0) {
        *bytes = qn_skip(*bytes, (size_t)written);
    } else if (errno == EPIPE) {
        (void)TEMP_FAILURE_RETRY(sigtimedwait(&broken_pipe, NULL, &(struct timespec){0}));
        st = qn_error(err, QUERN_CLOSED, "write: the pipe is closed");
    } else if (errno != EAGAIN && errno != EINTR) {
        st = qn_error_errno(err, "write");
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return st;
}

size_t qn_pipe_read(int *fd, char *into, size_t size)
{
    if (*fd < 0)
        return 0;
    ssize_t count = TEMP_FAILURE_RETRY(read(*fd, into, size));
    if (count > 0)
        return (size_t)count;
    if (count == 0 || errno != EAGAIN)
        qn_pipe_close(fd);
    return 0;
}

void qn_pipe_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void qn_tail_add(qn_tail *tail, quern_bytes bytes)
{
    tail->cut |= tail->size + bytes.size > QN_TAIL_BYTES;
    if (bytes.size > QN_TAIL_BYTES)
        bytes = qn_skip(bytes, bytes.size - QN_TAIL_BYTES);
    size_t kept = qn_min(tail->size, QN_TAIL_BYTES - bytes.size);
    memmove(tail->data, tail->data + tail->size - kept, kept);
    qn_put(tail->data + kept, bytes);
    tail->size = kept + bytes.size;
}

quern_bytes qn_tail_text(const qn_tail *tail)
{
    quern_bytes text = qn_bytes(tail->data, tail->size);
    while (qn_ends_with(text, quern_text("\n")))
        text.size--;
    const char *line_end = tail->cut ? memchr(text.data, '\n', text.size) : NULL;
    return line_end ? qn_skip(text, (size_t)(line_end + 1 - text.data)) : text;
}
