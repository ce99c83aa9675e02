#include "worker/worker_link.h"

#include "base/memory.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

enum {
    BEATS_IN_SILENCE = 8,
    GRACE_MS = 1000,       /* between closing stdin, SIGTERM, SIGKILL and giving up on it */
    MOST_FALSE_STARTS = 6, /* in a row: a worker may be killed by chance as it starts */
    SETTLED_MS = 1000,     /* a worker that was up for this long was no false start */
    ERROR_READ_BYTES = 64 << 10,

    /* On a cluster */
    MOST_FIRST_STARTS = 3, /* more refused logins could get the user banned */
    RELAUNCH_MS = 250,     /* doubles with each false start */
    /* srun needs time to give its job up, and can miss a signal that comes as it asks for one. */
    CLUSTER_SIGTERMS = 3,
    WITHDRAWAL_MS = 30 * 1000,
    DELAY_NOTICE_MS = 5000,
};

enum { ITS_STDIN, ITS_STDOUT, ITS_STDERR };

static uint64_t time_since(const qn_worker_link *self, uint64_t then_ms)
{
    return self->setup->clock.now_ms - then_ms;
}

static void enter(qn_worker_link *self, qn_worker_link_state state)
{
    self->state = state;
    self->state_since_ms = self->heard_ms = self->setup->clock.now_ms;
}

static bool is_talking(const qn_worker_link *self)
{
    return self->state > QN_WORKER_LINK_EMPTY && self->state < QN_WORKER_LINK_LEAVING;
}

static uint32_t beat_ms(const qn_launcher *launcher)
{
    uint32_t patience_ms = launcher->patience_ms ? launcher->patience_ms : UINT32_MAX;
    return (uint32_t)qn_min(launcher->silence_ms, patience_ms) / BEATS_IN_SILENCE;
}

static void report(const qn_worker_link *self, qn_report news)
{
    news.worker = self->worker;
    if (self->setup->handler)
        self->setup->handler(self->setup->context, &news);
}

/* "worker on HOST WHAT: WHY: the end of its stderr". */
static void describe(const qn_worker_link *self, const char *what, const char *why,
                     quern_error *text)
{
    const char *name = self->host[0] ? self->host : self->command.items[0];
    quern_bytes said = qn_tail_text(&self->errors);
    qn_error_format(text, "worker %s%s%s: %s%s%.*s", self->host[0] ? "on " : "", name, what, why,
                    said.size ? ": " : "", (int)said.size, said.data);
}

static void tell_user(const qn_worker_link *self, const char *what, const char *why)
{
    quern_error text;
    describe(self, what, why, &text);
    if (self->setup->launcher.is_cluster && !self->setup->refused)
        report(self, (qn_report){.kind = QN_WORKER_NOTICE, .text = text.message});
}

/* ---- Leaving ---- */

static void send_next_signal(qn_worker_link *self)
{
    qn_child_signal(&self->child, --self->signals_left ? SIGTERM : SIGKILL);
    qn_child_signal(&self->child, SIGCONT);
    enter(self, QN_WORKER_LINK_LEAVING);
}

static void dismiss(qn_worker_link *self, const char *why)
{
    if (!is_talking(self))
        return;
    if (self->state == QN_WORKER_LINK_UP && time_since(self, self->state_since_ms) >= SETTLED_MS)
        self->failed_starts = 0;
    (void)snprintf(self->why_leaving, sizeof self->why_leaving, "%.*s",
                   (int)sizeof self->why_leaving - 1, why);
    qn_pipe_close(&self->child.in);
    self->signals_left = 1 + (self->setup->launcher.is_cluster ? CLUSTER_SIGTERMS : 1);
    enter(self, QN_WORKER_LINK_LEAVING);
}

/* For a worker that is not reading its stdin. */
static void evict(qn_worker_link *self, const char *why)
{
    dismiss(self, why);
    send_next_signal(self);
}

static void refuse(qn_worker_link *self, quern_status status, const char *why)
{
    qn_worker_setup *setup = self->setup;
    self->errors = (qn_tail){0}; /* it has said why */
    setup->status = status;
    describe(self, "", why, &setup->error);
    setup->refused = self->is_last_worker = true;
    dismiss(self, why);
}

static void close_worker_link(qn_worker_link *self, const char *why)
{
    qn_worker_setup *setup = self->setup;
    if (!setup->refused) {
        setup->status = QUERN_SYSTEM;
        describe(self, self->was_up ? "" : " did not start", why, &setup->error);
    }
    /* The last worker link's end is the job's error. */
    if (--setup->open_links && !self->was_up)
        tell_user(self, " did not start", why);
    enter(self, QN_WORKER_LINK_CLOSED);
}

static void read_errors(qn_worker_link *self)
{
    char block[ERROR_READ_BYTES];
    size_t size = qn_pipe_read(&self->child.errors, block, sizeof block);
    qn_tail_add(&self->errors, qn_bytes(block, size));
}

static void report_loss(qn_worker_link *self, const char *why)
{
    if (!self->announced)
        return;
    self->announced = false;
    tell_user(self, self->is_last_worker ? " is set aside" : " is lost", why);
    report(self,
           (qn_report){.kind = QN_WORKER_LOST,
                       .text = why,
                       .output = qn_tail_text(&self->errors),
                       .blameless = self->setup->clock.now_ms < self->setup->excused_until_ms});
}

static void clear(qn_worker_link *self)
{
    qn_child_release(&self->child);
    qn_channel_release(&self->channel);
    self->attempt_count = 0;
}

static void note_end(qn_worker_link *self)
{
    read_errors(self);
    if (!self->why_leaving[0])
        (void)snprintf(self->why_leaving, sizeof self->why_leaving, "%s",
                       qn_describe_status(self->child.status).text);
}

static void vacate(qn_worker_link *self)
{
    report_loss(self, self->why_leaving);
    bool is_doubtful = self->setup->launcher.is_cluster && !self->has_served;
    if (self->is_last_worker ||
        ++self->failed_starts >= (is_doubtful ? MOST_FIRST_STARTS : MOST_FALSE_STARTS))
        close_worker_link(self, self->why_leaving);
    else
        enter(self, QN_WORKER_LINK_EMPTY);
    clear(self);
}

/* An srun that cannot reach its node must be killed, and its job then stays in the queue. */
static bool begin_withdrawal(qn_worker_link *self)
{
    qn_child_spec spec = {.argv = qn_string_list_items(&self->withdrawal),
                          .errors = QN_CHILD_PIPE,
                          .group = QN_CHILD_OWN_SESSION};
    qn_child withdrawal;
    quern_error unused;
    if (!self->withdrawal.count || WIFEXITED(self->child.status) ||
        qn_child_start(&withdrawal, &spec, &unused) != QUERN_OK)
        return false;
    report_loss(self, self->why_leaving);
    clear(self);
    self->child = withdrawal;
    enter(self, QN_WORKER_LINK_WITHDRAWING);
    return true;
}

static void see_off(qn_worker_link *self)
{
    if (qn_child_has_ended(&self->child)) {
        note_end(self);
        if (!begin_withdrawal(self))
            vacate(self);
    } else if (time_since(self, self->state_since_ms) < GRACE_MS) {
        return;
    } else if (self->signals_left) {
        /* Its tasks need not wait: the launcher's end would prove nothing of the worker. */
        if (self->setup->launcher.is_cluster)
            report_loss(self, self->why_leaving[0] ? self->why_leaving : "its link has ended");
        send_next_signal(self);
    } else {
        /* It is stuck in the kernel, as on a dead file server, and so would we be if we waited. */
        self->child.ended = true;
        self->child.status = QN_STATUS_UNKNOWN;
    }
}

/* ---- Listening ---- */

static void hear_greeting(qn_worker_link *self, quern_bytes line)
{
    if (qn_starts_with(line, quern_text(QN_HOST_LINE)) && !self->is_host_fixed) {
        quern_bytes host = qn_skip(qn_bytes(line.data, line.size - 1), strlen(QN_HOST_LINE));
        (void)snprintf(self->host, sizeof self->host, "%s", qn_excerpt_of(host).text);
    }
    if (!qn_starts_with(line, quern_text(QN_GREETING)))
        return;
    quern_bytes version = qn_skip(qn_bytes(line.data, line.size - 1), strlen(QN_GREETING));
    if (quern_equal(version, quern_text(QN_PROTOCOL_VERSION))) {
        enter(self, QN_WORKER_LINK_GREETED);
        return;
    }
    quern_error why;
    qn_error_format(&why, "it is quern %s, and the master is " QN_PROTOCOL_VERSION,
                    qn_excerpt_of(version).text);
    refuse(self, QUERN_USAGE, why.message);
}

static void hear_of_start(qn_worker_link *self, const qn_message *message)
{
    if (message->attempt != self->setup->step) {
        /* It has not yet heard of this step. */
        if (message->kind == QN_SAY_GOODBYE)
            dismiss(self, message->text);
    } else if (message->kind == QN_SAY_GOODBYE && message->status != QUERN_OK) {
        refuse(self, message->status, message->text);
    } else if (message->kind == QN_SAY_READY) {
        enter(self, QN_WORKER_LINK_UP);
        self->announced = self->was_up = self->has_served = true;
        self->worker = self->setup->next_worker++;
        if (self->setup->launcher.is_cluster)
            self->errors = (qn_tail){0}; /* a login's banner explains no later loss */
        uint32_t most = self->setup->launcher.slots;
        report(self,
               (qn_report){.kind = QN_WORKER_UP,
                           .slots = (uint32_t)qn_clamp(message->slots, 1, most ? most : UINT16_MAX),
                           .memory_bytes = qn_message_number(message),
                           .text = self->host});
    }
}

static uint32_t *find_attempt(const qn_worker_link *self, uint32_t attempt)
{
    for (size_t i = 0; i < self->attempt_count; i++)
        if (self->attempts[i] == attempt)
            return &self->attempts[i];
    return NULL;
}

static void hear_of_attempt(qn_worker_link *self, const qn_message *message, qn_report_kind kind)
{
    uint32_t *running = find_attempt(self, message->attempt);
    if (!running)
        return;
    if (kind == QN_ATTEMPT_RETURNED || kind == QN_ATTEMPT_CRASHED)
        *running = self->attempts[--self->attempt_count];
    qn_report news = {.kind = kind,
                      .attempt = message->attempt,
                      .done_bytes = message->done_bytes,
                      .text = message->text,
                      .extent = message->extent,
                      .record_offset = message->record_offset,
                      .own_fault = message->own_fault};
    *(kind == QN_ATTEMPT_CRASHED ? &news.output : &news.result) = message->bytes;
    report(self, news);
}

static void hear_line(qn_worker_link *self, quern_bytes line)
{
    qn_message message;
    quern_error why;
    if (self->state == QN_WORKER_LINK_LAUNCHED)
        hear_greeting(self, line);
    else if (qn_channel_decode(&self->channel, line, &message, &why) != QUERN_OK)
        dismiss(self, why.message);
    else if (self->state == QN_WORKER_LINK_GREETED)
        hear_of_start(self, &message);
    else if (message.kind == QN_SAY_ALIVE)
        hear_of_attempt(self, &message, QN_ATTEMPT_ALIVE);
    else if (message.kind == QN_SAY_PRINTED)
        hear_of_attempt(self, &message, QN_ATTEMPT_PRINTED);
    else if (message.kind == QN_SAY_RETURNED)
        hear_of_attempt(self, &message, QN_ATTEMPT_RETURNED);
    else if (message.kind == QN_SAY_CRASHED)
        hear_of_attempt(self, &message, QN_ATTEMPT_CRASHED);
    else if (message.kind == QN_SAY_GOODBYE)
        dismiss(self, message.text);
}

/* Returns whether anything came. */
static bool listen_once(qn_worker_link *self)
{
    if (!qn_channel_fill(&self->channel, &self->child.out))
        return false;
    self->heard_ms = self->setup->clock.now_ms;
    for (quern_bytes line; qn_channel_next_line(&self->channel, &line);)
        if (is_talking(self))
            hear_line(self, line);
    return true;
}

static void check_health(qn_worker_link *self)
{
    const qn_launcher *launcher = &self->setup->launcher;
    bool is_starting = self->state != QN_WORKER_LINK_UP;
    bool is_queued = launcher->may_queue && self->state == QN_WORKER_LINK_LAUNCHED;
    /* A worker sends no heartbeat before it is ready, but we can see whether it is stopped. */
    if (is_starting && !qn_child_is_stopped(&self->child))
        self->heard_ms = self->setup->clock.now_ms;
    if (time_since(self, self->heard_ms) > launcher->silence_ms) {
        evict(self, "went silent");
    } else if (is_starting && !is_queued && launcher->start_ms &&
               time_since(self, self->state_since_ms) > launcher->start_ms) {
        self->is_last_worker = true;
        evict(self, "it was not ready in time (see --task-timeout)");
    } else if (self->setup->next_worker == 0 && !self->setup->has_told_of_delay &&
               time_since(self, self->state_since_ms) > DELAY_NOTICE_MS) {
        self->setup->has_told_of_delay = true;
        tell_user(self, "", "waiting for it to start");
    }
}

/* ---- Speaking ---- */

/* A worker that takes no more messages may have said why, so its stdout decides what happens. */
static void flush(qn_worker_link *self)
{
    quern_error unused;
    if (qn_channel_flush(&self->channel, self->child.in, &unused) != QUERN_OK)
        self->channel.outgoing.size = 0;
}

static quern_status say(qn_worker_link *self, const qn_message *message, quern_error *err)
{
    QN_TRY(qn_channel_send(&self->channel, message, err));
    flush(self);
    return QUERN_OK;
}

static quern_status launch(qn_worker_link *self, quern_error *err)
{
    const qn_launcher *launcher = &self->setup->launcher;
    char marker[sizeof(uint64_t)];
    qn_store64(marker, launcher->marker);
    qn_message hello = {.kind = QN_SAY_HELLO,
                        .attempt = self->setup->step,
                        .bytes = {marker, sizeof marker},
                        .slots = launcher->slots,
                        .beat_ms = beat_ms(launcher),
                        .patience_ms = launcher->patience_ms,
                        .text = launcher->depot ? launcher->depot : launcher->folder};
    self->channel.folder = NULL; /* the worker does not know it yet */
    quern_status st = qn_channel_send(&self->channel, &hello, err);
    QN_TRY(qn_error_wrap(err, st, "sending the path of the work folder"));
    self->channel.folder = launcher->folder;
    self->channel.sends_parts = launcher->depot != NULL;
    qn_child_spec spec = {.argv = qn_string_list_items(&self->command),
                          .environment = (const char *const[]){QN_WORKER_VARIABLE "=1", NULL},
                          .in = QN_CHILD_PIPE,
                          .out = QN_CHILD_PIPE,
                          .errors = QN_CHILD_PIPE,
                          .group = QN_CHILD_OWN_SESSION,
                          .death_signal = SIGTERM};
    QN_TRY(qn_child_start(&self->child, &spec, err));
    flush(self);
    return QUERN_OK;
}

quern_status qn_worker_link_init(qn_worker_link *self, qn_worker_setup *setup, size_t index,
                                 quern_error *err)
{
    const qn_launcher *launcher = &setup->launcher;
    const char *host = launcher->hosts ? launcher->hosts[index] : NULL;
    *self = (qn_worker_link){.setup = setup, .is_host_fixed = host || !launcher->is_cluster};
    setup->open_links++;
    (void)snprintf(self->host, sizeof self->host, "%s", host ? host : "");
    qn_string_list_add_all(&self->command, launcher->commands[index]);
    qn_string_list_add_all(&self->withdrawal,
                           launcher->withdrawals ? launcher->withdrawals[index] : NULL);
    QN_TRY(qn_string_list_check(&self->withdrawal, err));
    return qn_string_list_check(&self->command, err);
}

bool qn_worker_link_is_due(const qn_worker_link *self)
{
    bool backs_off = self->setup->launcher.is_cluster && self->failed_starts;
    return self->state == QN_WORKER_LINK_EMPTY &&
           time_since(self, self->state_since_ms) >=
               (backs_off ? (uint64_t)RELAUNCH_MS << self->failed_starts : 0);
}

void qn_worker_link_launch(qn_worker_link *self)
{
    quern_error why;
    self->was_up = false;
    if (!self->is_host_fixed)
        self->host[0] = '\0';
    self->errors = (qn_tail){0};
    if (launch(self, &why) == QUERN_OK)
        enter(self, QN_WORKER_LINK_LAUNCHED);
    else
        close_worker_link(self, why.message);
}

bool qn_worker_link_prepare_poll(const qn_worker_link *self,
                                 struct pollfd polled[QN_WORKER_LINK_DESCRIPTORS])
{
    static const qn_child nobody = {.in = -1, .out = -1, .errors = -1};
    const qn_child *child = self->child.pid ? &self->child : &nobody;
    polled[ITS_STDIN] = (struct pollfd){self->channel.outgoing.size ? child->in : -1, POLLOUT, 0};
    polled[ITS_STDOUT] = (struct pollfd){child->out, POLLIN, 0};
    polled[ITS_STDERR] = (struct pollfd){child->errors, POLLIN, 0};
    return self->child.pid && !is_talking(self) && child->errors < 0;
}

quern_status qn_worker_link_step(qn_worker_link *self,
                                 const struct pollfd polled[QN_WORKER_LINK_DESCRIPTORS],
                                 quern_error *err)
{
    if (!self->child.pid)
        return QUERN_OK;
    if (polled[ITS_STDERR].revents)
        read_errors(self);
    /* In this order, all that a dead worker has said is heard before it is dismissed. */
    bool has_ended = qn_child_has_ended(&self->child);
    if (self->state == QN_WORKER_LINK_WITHDRAWING) {
        if (has_ended || time_since(self, self->state_since_ms) > WITHDRAWAL_MS)
            vacate(self);
        return QUERN_OK;
    }
    if (!listen_once(self) && (has_ended || self->child.out < 0))
        dismiss(self, "");
    if (is_talking(self))
        check_health(self);
    if (self->state == QN_WORKER_LINK_LEAVING) {
        see_off(self);
        return QUERN_OK;
    }
    if (self->state == QN_WORKER_LINK_UP)
        QN_TRY(qn_channel_beat(&self->channel, beat_ms(&self->setup->launcher), err));
    flush(self);
    return QUERN_OK;
}

quern_status qn_worker_link_start(qn_worker_link *self, uint32_t attempt, quern_bytes spec,
                                  quern_error *err)
{
    if (self->state != QN_WORKER_LINK_UP)
        return QUERN_OK;
    QN_TRY(qn_array_reserve(&self->attempts, &self->attempt_capacity, self->attempt_count + 1,
                            sizeof *self->attempts, err));
    qn_message start = {.kind = QN_SAY_START, .attempt = attempt, .bytes = spec};
    QN_TRY(say(self, &start, err));
    self->attempts[self->attempt_count++] = attempt;
    self->failed_starts = 0; /* from now on a loss spends an attempt, which bounds the retries */
    return QUERN_OK;
}

quern_status qn_worker_link_begin_step(qn_worker_link *self, quern_error *err)
{
    self->announced = false;
    self->attempt_count = 0;
    if (self->state == QN_WORKER_LINK_UP) {
        self->failed_starts = 0;
        enter(self, QN_WORKER_LINK_GREETED);
    }
    qn_message next = {.kind = QN_SAY_NEXT, .attempt = self->setup->step};
    return is_talking(self) ? say(self, &next, err) : QUERN_OK;
}

bool qn_worker_link_cancel(qn_worker_link *self, uint32_t attempt)
{
    if (self->state != QN_WORKER_LINK_UP || !find_attempt(self, attempt))
        return false;
    quern_error why;
    if (say(self, &(qn_message){.kind = QN_SAY_CANCEL, .attempt = attempt}, &why) != QUERN_OK)
        dismiss(self, why.message);
    return true;
}

void qn_worker_link_retire(qn_worker_link *self)
{
    self->is_last_worker = true;
    if (self->state == QN_WORKER_LINK_EMPTY)
        enter(self, QN_WORKER_LINK_CLOSED);
    else if (self->state == QN_WORKER_LINK_UP)
        dismiss(self, "retired for failing tasks that others can do");
    else if (is_talking(self))
        evict(self, "retired");
}

void qn_worker_link_release(qn_worker_link *self)
{
    clear(self);
    qn_string_list_release(&self->command);
    qn_string_list_release(&self->withdrawal);
    free(self->attempts);
}
