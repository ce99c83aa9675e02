/* quern_serve: the supervisor of a worker process. It has one thread, runs no user code but
 * `prepare`, and forks a child for each attempt. Running attempts on threads would save the fork,
 * but user code would have to be thread-safe, a crash would take the innocent attempts with it, and
 * a hung one could not be ended. */
#include "worker/serve.h"

#include "base/abi.h"
#include "base/machine.h"
#include "base/thread.h"
#include "store/remote.h"
#include "worker/forked.h"
#include "worker/orphans.h"
#include "worker/shared_fs_check.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { SPARE_DESCRIPTORS = 16, GOODBYE_PATIENCE_MS = 1000 };

/* Places in the poll set. Those of each slot follow. */
enum { POLL_FROM_MASTER, POLL_TO_MASTER, POLL_CHILDREN, POLL_SLOTS };
enum { POLL_OUTPUT, POLL_LINK, POLLS_PER_SLOT };

typedef struct supervisor {
    int from_master, to_master;
    int child_signals; /* a signalfd */
    pid_t parent;      /* whose death is to be ours, or 0 */
    qn_channel channel;
    char *folder;
    qn_workdir *own_work; /* if the master works in a depot; else its folder is ours too */
    uint32_t beat_ms, patience_ms;
    qn_job_finder finder;
    uint32_t step; /* of the session */
    qn_runtime *runtime;

    bool children_stay;
    qn_forked *slots;
    uint32_t slot_count;
    struct pollfd *polled;
    qn_print_allowance allowance;

    qn_awake_clock clock;
    uint64_t heard_ms, watched_ms;
} supervisor;

static struct pollfd *polls_of_slot(const supervisor *self, uint32_t slot)
{
    return &self->polled[POLL_SLOTS + (size_t)slot * POLLS_PER_SLOT];
}

/* From here on, stdin is empty and stdout is stderr. */
static quern_status take_control_descriptors(supervisor *self, quern_error *err)
{
    self->from_master = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    self->to_master = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    bool moved = self->from_master >= 0 && self->to_master >= 0 && nothing >= 0 &&
                 dup2(nothing, STDIN_FILENO) >= 0 && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0;
    quern_status st = moved ? QUERN_OK : qn_error_errno(err, "taking over stdin and stdout");
    qn_pipe_close(&nothing);
    return st;
}

static pid_t parent_to_die_with(void)
{
    int number = 0;
    return prctl(PR_GET_PDEATHSIG, &number) == 0 && number != 0 ? getppid() : 0;
}

/* We must go with the master even when we are stopped or the host program catches signals. While
 * its code runs, that takes SIGKILL. While ours does, we watch for ourselves so as to end the
 * orphans first, and SIGCONT is enough. */
static void set_death_signal(const supervisor *self, int number)
{
    if (self->parent)
        (void)prctl(PR_SET_PDEATHSIG, number);
}

static bool has_master(const supervisor *self)
{
    return self->from_master >= 0 && (!self->parent || getppid() == self->parent);
}

static uint32_t slots_that_descriptors_allow(uint32_t wanted, bool children_stay)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return wanted;
    uint64_t usable = limit.rlim_cur - qn_min(limit.rlim_cur, SPARE_DESCRIPTORS);
    uint64_t each = children_stay ? QN_STAYING_DESCRIPTORS : QN_FORKED_DESCRIPTORS;
    return (uint32_t)qn_clamp(usable / each, 1, wanted);
}

static quern_status find_folder(supervisor *self, const char *work, quern_error *err)
{
    if (qn_file_remote_of(work)) {
        QN_TRY(qn_workdir_join(&self->own_work, work, err));
        QN_TRY(qn_workdir_fetch_step(self->own_work, self->step, err));
        work = qn_workdir_path_if_made(self->own_work);
        self->channel.sends_parts = true;
    }
    /* Loading the job changes the working directory. */
    self->channel.folder = self->folder = strcmp(work, ".") == 0 ? getcwd(NULL, 0) : strdup(work);
    return QUERN_OK;
}

static quern_status accept_hello(supervisor *self, const qn_message *hello, quern_error *err)
{
    self->step = hello->attempt;
    self->beat_ms = hello->beat_ms;
    self->patience_ms = hello->patience_ms;
    uint32_t slot_count = slots_that_descriptors_allow(
        hello->slots ? hello->slots : (uint32_t)qn_machine_cpus(), self->children_stay);
    QN_TRY(find_folder(self, hello->text, err));
    self->slots = calloc(slot_count, sizeof *self->slots);
    self->polled = calloc(POLL_SLOTS + (size_t)slot_count * POLLS_PER_SLOT, sizeof *self->polled);
    if (!self->folder || !self->slots || !self->polled)
        return qn_error_oom(err);
    self->slot_count = slot_count;
    if (fcntl(self->to_master, F_SETFL, O_NONBLOCK) != 0)
        return qn_error_errno(err, "stdout");
    uint64_t marker = qn_message_number(hello);
    return marker ? qn_shared_fs_check(marker, self->folder, err) : QUERN_OK;
}

static quern_status greet(supervisor *self, quern_error *err)
{
    char host[HOST_NAME_MAX + 1] = "";
    (void)gethostname(host, sizeof host - 1);
    qn_wire_printf(&self->channel.outgoing,
                   "\n" QN_HOST_LINE "%s\n" QN_GREETING QN_PROTOCOL_VERSION "\n", host);
    QN_TRY(qn_wire_check(&self->channel.outgoing, err));
    return qn_channel_flush(&self->channel, self->to_master, err);
}

/* The greeting answers any line, so that a master of another version can say what is wrong. */
static quern_status shake_hands(supervisor *self, quern_error *err)
{
    quern_bytes line;
    while (!qn_channel_next_line(&self->channel, &line)) {
        if (self->from_master < 0)
            return qn_error(err, QUERN_USAGE, "a worker must be started by a master");
        QN_TRY(qn_wait_for_fd(self->from_master, POLLIN, NULL, err));
        qn_channel_fill(&self->channel, &self->from_master);
    }
    QN_TRY(greet(self, err));
    qn_message hello;
    QN_TRY(qn_channel_decode(&self->channel, line, &hello, err));
    if (hello.kind != QN_SAY_HELLO)
        return qn_error(err, QUERN_DAMAGED, "the master did not say hello");
    return accept_hello(self, &hello, err);
}

static quern_status listen_for_children(supervisor *self, quern_error *err)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    /* If a launcher has left it ignored, exit statuses would be thrown away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    self->child_signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return self->child_signals < 0 ? qn_error_errno(err, "signalfd") : QUERN_OK;
}

static void close_descriptors(void *context)
{
    supervisor *self = context;
    qn_pipe_close(&self->from_master);
    qn_pipe_close(&self->to_master);
    qn_pipe_close(&self->child_signals);
    for (uint32_t i = 0; i < self->slot_count; i++)
        if (self->slots[i].child.pid)
            qn_forked_close_descriptors(&self->slots[i]);
}

static quern_status load_runtime(supervisor *self, quern_error *err)
{
    qn_runtime_free(self->runtime);
    self->runtime = NULL;
    return qn_runtime_load(&self->runtime, &self->finder, self->folder, self->step, err);
}

/* In a child, on its own copy of the supervisor. */
static quern_status find_runtime(void *context, uint32_t step, const qn_runtime **runtime,
                                 quern_error *err)
{
    supervisor *self = context;
    if (self->step != step) {
        self->step = step;
        QN_TRY(load_runtime(self, err));
    }
    *runtime = self->runtime;
    return QUERN_OK;
}

static quern_status start_attempt(supervisor *self, const qn_message *message, quern_error *err)
{
    qn_forked *slot = self->slots;
    while (slot < self->slots + self->slot_count && slot->is_busy)
        slot++;
    if (slot == self->slots + self->slot_count)
        return qn_error(err, QUERN_DAMAGED, "the master started more attempts than fit");
    slot->relay = (qn_relay){&self->channel, &self->allowance, .attempt = message->attempt};
    qn_fork_request request = {self->runtime,       message->bytes, close_descriptors, self,
                               self->children_stay, self->step,     find_runtime};
    if (qn_forked_start(slot, &request, self->clock.now_ms, err) == QUERN_OK)
        return QUERN_OK;
    qn_message crashed = {.kind = QN_SAY_CRASHED,
                          .attempt = message->attempt,
                          .record_offset = QN_NO_RECORD,
                          .text = err->message};
    return qn_channel_send(&self->channel, &crashed, err);
}

static void cancel_attempt(supervisor *self, uint32_t attempt)
{
    for (uint32_t i = 0; i < self->slot_count; i++)
        if (self->slots[i].is_busy && self->slots[i].relay.attempt == attempt)
            qn_forked_cancel(&self->slots[i]);
}

static void end_attempts(supervisor *self)
{
    for (uint32_t i = 0; i < self->slot_count; i++)
        if (self->slots[i].is_busy)
            qn_forked_release(&self->slots[i]);
}

static quern_status prepare_step(supervisor *self, quern_error *err)
{
    end_attempts(self);
    if (self->own_work && self->runtime) /* the first step's files have come with the hello */
        QN_TRY(qn_workdir_fetch_step(self->own_work, self->step, err));
    set_death_signal(self, SIGKILL);
    QN_TRY(load_runtime(self, err));
    (void)fflush(NULL); /* or every child would write what `prepare` left in a buffer */
    return QUERN_OK;
}

static quern_status say_ready(supervisor *self, quern_error *err)
{
    set_death_signal(self, SIGCONT);
    char memory[sizeof(uint64_t)];
    qn_store64(memory, qn_machine_memory_bytes());
    qn_message ready = {.kind = QN_SAY_READY,
                        .attempt = self->step,
                        .slots = self->slot_count,
                        .bytes = {memory, sizeof memory}};
    return qn_channel_send(&self->channel, &ready, err);
}

static quern_status obey_master(supervisor *self, quern_error *err)
{
    for (quern_bytes line; qn_channel_next_line(&self->channel, &line);) {
        qn_message message;
        QN_TRY(qn_channel_decode(&self->channel, line, &message, err));
        if (message.kind == QN_SAY_START)
            QN_TRY(start_attempt(self, &message, err));
        else if (message.kind == QN_SAY_CANCEL)
            cancel_attempt(self, message.attempt);
        if (message.kind != QN_SAY_NEXT)
            continue;
        self->step = message.attempt;
        QN_TRY(prepare_step(self, err));
        QN_TRY(say_ready(self, err));
    }
    return QUERN_OK;
}

static bool is_attempt(const void *context, pid_t pid)
{
    const supervisor *self = context;
    for (uint32_t i = 0; i < self->slot_count; i++)
        if (self->slots[i].child.pid == pid)
            return true;
    return false;
}

static quern_status tend_attempts(supervisor *self, quern_error *err)
{
    struct signalfd_siginfo signal_info;
    bool any_signal = self->polled[POLL_CHILDREN].revents &&
                      read(self->child_signals, &signal_info, sizeof signal_info) > 0;
    /* Pulses would pile up without end for a master that is not reading. */
    bool watch = self->clock.now_ms - self->watched_ms >= QN_PROGRESS_INTERVAL_MS &&
                 self->channel.outgoing.size == 0;
    if (watch)
        self->watched_ms = self->clock.now_ms;
    for (uint32_t i = 0; i < self->slot_count; i++) {
        qn_forked *slot = &self->slots[i];
        const struct pollfd *polled = polls_of_slot(self, i);
        if (polled[POLL_OUTPUT].revents)
            QN_TRY(qn_forked_drain(slot, err));
        bool has_news = any_signal || watch || polled[POLL_LINK].revents;
        if (slot->is_busy && has_news && qn_forked_has_ended(slot))
            QN_TRY(qn_forked_finish(slot, err));
        else if (slot->is_busy && watch)
            QN_TRY(qn_forked_watch(slot, self->clock.now_ms, err));
        if (slot->child.pid && !slot->is_busy && has_news && qn_child_has_ended(&slot->child))
            qn_forked_release(slot);
    }
    if (any_signal)
        qn_orphans_reap(is_attempt, self);
    return QUERN_OK;
}

static quern_status wait_for_anything(supervisor *self, quern_error *err)
{
    struct pollfd *polled = self->polled;
    int to_master = self->channel.outgoing.size ? self->to_master : -1;
    polled[POLL_FROM_MASTER] = (struct pollfd){self->from_master, POLLIN, 0};
    polled[POLL_TO_MASTER] = (struct pollfd){to_master, POLLOUT, 0};
    polled[POLL_CHILDREN] = (struct pollfd){self->child_signals, POLLIN, 0};
    for (uint32_t i = 0; i < self->slot_count; i++) {
        const qn_forked *slot = &self->slots[i];
        struct pollfd *own = polls_of_slot(self, i);
        own[POLL_OUTPUT] = (struct pollfd){slot->is_busy ? slot->child.out : -1, POLLIN, 0};
        own[POLL_LINK] = (struct pollfd){slot->is_busy ? slot->child.in : -1, POLLIN, 0};
    }
    nfds_t count = (nfds_t)(polls_of_slot(self, self->slot_count) - polled);
    if (poll(polled, count, QN_PROGRESS_INTERVAL_MS) < 0 && errno != EINTR)
        return qn_error_errno(err, "poll");
    qn_awake_advance(&self->clock);
    return QUERN_OK;
}

static quern_status supervise(supervisor *self, quern_error *err)
{
    while (has_master(self)) {
        QN_TRY(obey_master(self, err));
        QN_TRY(qn_channel_beat(&self->channel, self->beat_ms, err));
        QN_TRY(qn_channel_flush(&self->channel, self->to_master, err));
        QN_TRY(wait_for_anything(self, err));
        QN_TRY(tend_attempts(self, err));
        if (self->polled[POLL_FROM_MASTER].revents &&
            qn_channel_fill(&self->channel, &self->from_master))
            self->heard_ms = self->clock.now_ms;
        if (self->patience_ms && self->clock.now_ms - self->heard_ms > self->patience_ms)
            return qn_error(err, QUERN_SYSTEM, "heard nothing from the master");
    }
    return QUERN_OK;
}

static quern_status serve(supervisor *self, quern_error *err)
{
    QN_TRY(shake_hands(self, err));
    QN_TRY(prepare_step(self, err));
    QN_TRY(listen_for_children(self, err));
    QN_TRY(qn_orphans_adopt(err));
    QN_TRY(say_ready(self, err));
    return supervise(self, err);
}

static void say_goodbye(supervisor *self, quern_status status, const quern_error *why)
{
    char text[QN_SHORT_BYTES] = "";
    if (status != QUERN_OK)
        (void)snprintf(text, sizeof text, "%.*s", (int)sizeof text - 1, why->message);
    qn_message goodbye = {
        .kind = QN_SAY_GOODBYE, .attempt = self->step, .status = status, .text = text};
    struct pollfd link = {self->to_master, POLLOUT, 0};
    quern_error unheard;
    quern_status st = qn_channel_send(&self->channel, &goodbye, &unheard);
    while (st == QUERN_OK && self->channel.outgoing.size && poll(&link, 1, GOODBYE_PATIENCE_MS) > 0)
        st = qn_channel_flush(&self->channel, self->to_master, &unheard);
}

static void release_supervisor(supervisor *self)
{
    close_descriptors(self);
    qn_channel_release(&self->channel);
    if (self->runtime)
        qn_runtime_free(self->runtime);
    free(self->polled);
    free(self->slots);
    free(self->folder);
    qn_workdir_close(self->own_work, false);
}

/* Libraries that have travelled with this program are not for the commands that it runs. The
 * loader has read the variable already. */
static void restore_library_path(void)
{
    const char *own = getenv("QUERN_OWN_LIBRARY_PATH");
    if (own && *own)
        setenv("LD_LIBRARY_PATH", own, true);
    else if (own)
        unsetenv("LD_LIBRARY_PATH");
}

quern_status qn_serve(qn_job_finder finder, bool children_stay, quern_error *err)
{
    supervisor self = {.child_signals = -1,
                       .parent = parent_to_die_with(),
                       .finder = finder,
                       .children_stay = children_stay};
    sigset_t mask_before;
    sigprocmask(SIG_SETMASK, NULL, &mask_before);
    set_death_signal(&self, SIGKILL);
    unsetenv(QN_WORKER_VARIABLE);
    restore_library_path();
    qn_remotes_before_fork();
    quern_status st = take_control_descriptors(&self, err);
    if (st == QUERN_OK)
        st = serve(&self, err);
    for (uint32_t i = 0; i < self.slot_count; i++)
        if (self.slots[i].child.pid)
            qn_forked_release(&self.slots[i]);
    if (self.channel.last_flush_ms) /* the greeting has gone out */
        say_goodbye(&self, st, err);
    release_supervisor(&self);
    qn_orphans_end();
    set_death_signal(&self, SIGKILL);
    sigprocmask(SIG_SETMASK, &mask_before, NULL);
    return st;
}

quern_status quern_serve_jobs_sized(quern_job_finder *find, void *context, const quern_sizes *sizes,
                                    quern_error *error)
{
    return qn_serve((qn_job_finder){find, context, sizes}, false, error);
}

static const quern_job *the_only_job(quern_bytes name, void *job, quern_error *error)
{
    (void)name, (void)error;
    return job;
}

quern_status quern_serve_sized(const quern_job *job, const quern_sizes *sizes, quern_error *error)
{
    quern_job own_job;
    QN_TRY(qn_import_job(&own_job, job, sizes, error));
    return quern_serve_jobs_sized(the_only_job, &own_job, sizes, error);
}
