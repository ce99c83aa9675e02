#include "worker/seat.h"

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

static uint64_t time_since(const qn_seat *seat, uint64_t then_ms)
{
    return seat->crew->clock.now_ms - then_ms;
}

static void enter(qn_seat *seat, qn_seat_state state)
{
    seat->state = state;
    seat->state_since_ms = seat->heard_ms = seat->crew->clock.now_ms;
}

static bool is_talking(const qn_seat *seat)
{
    return seat->state > QN_SEAT_EMPTY && seat->state < QN_SEAT_LEAVING;
}

static uint32_t beat_ms(const qn_launcher *launcher)
{
    uint32_t patience_ms = launcher->patience_ms ? launcher->patience_ms : UINT32_MAX;
    return (uint32_t)qn_min(launcher->silence_ms, patience_ms) / BEATS_IN_SILENCE;
}

static void report(const qn_seat *seat, qn_report news)
{
    news.worker = seat->worker;
    if (seat->crew->handler)
        seat->crew->handler(seat->crew->context, &news);
}

/* "worker on HOST WHAT: WHY: the end of its stderr". */
static void describe(const qn_seat *seat, const char *what, const char *why, quern_error *text)
{
    const char *name = seat->host[0] ? seat->host : seat->command.items[0];
    quern_bytes said = qn_tail_text(&seat->errors);
    qn_error_format(text, "worker %s%s%s: %s%s%.*s", seat->host[0] ? "on " : "", name, what, why,
                    said.size ? ": " : "", (int)said.size, said.data);
}

static void tell_user(const qn_seat *seat, const char *what, const char *why)
{
    quern_error text;
    describe(seat, what, why, &text);
    if (seat->crew->launcher.is_cluster && !seat->crew->refused)
        report(seat, (qn_report){.kind = QN_WORKER_NOTICE, .text = text.message});
}

/* ---- Leaving ---- */

static void send_next_signal(qn_seat *seat)
{
    qn_child_signal(&seat->child, --seat->signals_left ? SIGTERM : SIGKILL);
    qn_child_signal(&seat->child, SIGCONT);
    enter(seat, QN_SEAT_LEAVING);
}

static void dismiss(qn_seat *seat, const char *why)
{
    if (!is_talking(seat))
        return;
    if (seat->state == QN_SEAT_UP && time_since(seat, seat->state_since_ms) >= SETTLED_MS)
        seat->false_starts = 0;
    (void)snprintf(seat->why_leaving, sizeof seat->why_leaving, "%.*s",
                   (int)sizeof seat->why_leaving - 1, why);
    qn_pipe_close(&seat->child.in);
    seat->signals_left = 1 + (seat->crew->launcher.is_cluster ? CLUSTER_SIGTERMS : 1);
    enter(seat, QN_SEAT_LEAVING);
}

/* For a worker that is not reading its stdin. */
static void evict(qn_seat *seat, const char *why)
{
    dismiss(seat, why);
    send_next_signal(seat);
}

static void refuse(qn_seat *seat, quern_status status, const char *why)
{
    qn_crew *crew = seat->crew;
    seat->errors = (qn_tail){0}; /* it has said why */
    crew->status = status;
    describe(seat, "", why, &crew->error);
    crew->refused = seat->is_last_worker = true;
    dismiss(seat, why);
}

static void close_seat(qn_seat *seat, const char *why)
{
    qn_crew *crew = seat->crew;
    if (!crew->refused) {
        crew->status = QUERN_SYSTEM;
        describe(seat, seat->was_up ? "" : " did not start", why, &crew->error);
    }
    /* The last seat's end is the job's error. */
    if (--crew->open_seats && !seat->was_up)
        tell_user(seat, " did not start", why);
    enter(seat, QN_SEAT_CLOSED);
}

static void read_errors(qn_seat *seat)
{
    char block[ERROR_READ_BYTES];
    size_t size = qn_pipe_read(&seat->child.errors, block, sizeof block);
    qn_tail_add(&seat->errors, qn_bytes(block, size));
}

static void report_loss(qn_seat *seat, const char *why)
{
    if (!seat->announced)
        return;
    seat->announced = false;
    tell_user(seat, seat->is_last_worker ? " is set aside" : " is lost", why);
    report(seat, (qn_report){.kind = QN_WORKER_LOST,
                             .text = why,
                             .output = qn_tail_text(&seat->errors),
                             .blameless = seat->crew->clock.now_ms < seat->crew->excused_until_ms});
}

static void clear(qn_seat *seat)
{
    qn_child_release(&seat->child);
    qn_channel_release(&seat->channel);
    seat->attempt_count = 0;
}

static void note_end(qn_seat *seat)
{
    read_errors(seat);
    if (!seat->why_leaving[0])
        (void)snprintf(seat->why_leaving, sizeof seat->why_leaving, "%s",
                       qn_describe_status(seat->child.status).text);
}

static void vacate(qn_seat *seat)
{
    report_loss(seat, seat->why_leaving);
    bool is_doubtful = seat->crew->launcher.is_cluster && !seat->has_served;
    if (seat->is_last_worker ||
        ++seat->false_starts >= (is_doubtful ? MOST_FIRST_STARTS : MOST_FALSE_STARTS))
        close_seat(seat, seat->why_leaving);
    else
        enter(seat, QN_SEAT_EMPTY);
    clear(seat);
}

/* An srun that cannot reach its node must be killed, and its job then stays in the queue. */
static bool begin_withdrawal(qn_seat *seat)
{
    qn_child_spec spec = {.argv = qn_roster_items(&seat->withdrawal),
                          .errors = QN_CHILD_PIPE,
                          .group = QN_CHILD_OWN_SESSION};
    qn_child withdrawal;
    quern_error unused;
    if (!seat->withdrawal.count || WIFEXITED(seat->child.status) ||
        qn_child_start(&withdrawal, &spec, &unused) != QUERN_OK)
        return false;
    report_loss(seat, seat->why_leaving);
    clear(seat);
    seat->child = withdrawal;
    enter(seat, QN_SEAT_WITHDRAWING);
    return true;
}

static void see_off(qn_seat *seat)
{
    if (qn_child_has_ended(&seat->child)) {
        note_end(seat);
        if (!begin_withdrawal(seat))
            vacate(seat);
    } else if (time_since(seat, seat->state_since_ms) < GRACE_MS) {
        return;
    } else if (seat->signals_left) {
        /* Its tasks need not wait: the launcher's end would prove nothing of the worker. */
        if (seat->crew->launcher.is_cluster)
            report_loss(seat, seat->why_leaving[0] ? seat->why_leaving : "its link has ended");
        send_next_signal(seat);
    } else {
        /* It is stuck in the kernel, as on a dead file server, and so would we be if we waited. */
        seat->child.ended = true;
        seat->child.status = QN_STATUS_UNKNOWN;
    }
}

/* ---- Listening ---- */

static void hear_greeting(qn_seat *seat, quern_bytes line)
{
    if (qn_starts_with(line, quern_text(QN_HOST_LINE)) && !seat->is_host_fixed) {
        quern_bytes host = qn_skip(qn_bytes(line.data, line.size - 1), strlen(QN_HOST_LINE));
        (void)snprintf(seat->host, sizeof seat->host, "%s", qn_excerpt_of(host).text);
    }
    if (!qn_starts_with(line, quern_text(QN_GREETING)))
        return;
    quern_bytes version = qn_skip(qn_bytes(line.data, line.size - 1), strlen(QN_GREETING));
    if (quern_equal(version, quern_text(QN_PROTOCOL_VERSION))) {
        enter(seat, QN_SEAT_GREETED);
        return;
    }
    quern_error why;
    qn_error_format(&why, "it is quern %s, and the master is " QN_PROTOCOL_VERSION,
                    qn_excerpt_of(version).text);
    refuse(seat, QUERN_USAGE, why.message);
}

static void hear_of_start(qn_seat *seat, const qn_message *message)
{
    if (message->kind == QN_SAY_GOODBYE && message->status != QUERN_OK) {
        refuse(seat, message->status, message->text);
    } else if (message->kind == QN_SAY_READY) {
        enter(seat, QN_SEAT_UP);
        seat->announced = seat->was_up = seat->has_served = true;
        seat->worker = seat->crew->next_worker++;
        if (seat->crew->launcher.is_cluster)
            seat->errors = (qn_tail){0}; /* a login's banner explains no later loss */
        uint32_t most = seat->crew->launcher.slots;
        report(seat,
               (qn_report){.kind = QN_WORKER_UP,
                           .slots = (uint32_t)qn_clamp(message->slots, 1, most ? most : UINT16_MAX),
                           .memory_bytes = qn_message_number(message),
                           .text = seat->host});
    }
}

static uint32_t *find_attempt(const qn_seat *seat, uint32_t attempt)
{
    for (size_t i = 0; i < seat->attempt_count; i++)
        if (seat->attempts[i] == attempt)
            return &seat->attempts[i];
    return NULL;
}

static void hear_of_attempt(qn_seat *seat, const qn_message *message, qn_report_kind kind)
{
    uint32_t *running = find_attempt(seat, message->attempt);
    if (!running)
        return;
    if (kind == QN_ATTEMPT_RETURNED || kind == QN_ATTEMPT_CRASHED)
        *running = seat->attempts[--seat->attempt_count];
    qn_report news = {.kind = kind,
                      .attempt = message->attempt,
                      .done_bytes = message->done_bytes,
                      .text = message->text,
                      .extent = message->extent,
                      .record_offset = message->record_offset,
                      .own_fault = message->own_fault};
    *(kind == QN_ATTEMPT_CRASHED ? &news.output : &news.result) = message->bytes;
    report(seat, news);
}

static void hear_line(qn_seat *seat, quern_bytes line)
{
    qn_message message;
    quern_error why;
    if (seat->state == QN_SEAT_LAUNCHED)
        hear_greeting(seat, line);
    else if (qn_channel_decode(&seat->channel, line, &message, &why) != QUERN_OK)
        dismiss(seat, why.message);
    else if (seat->state == QN_SEAT_GREETED)
        hear_of_start(seat, &message);
    else if (message.kind == QN_SAY_ALIVE)
        hear_of_attempt(seat, &message, QN_ATTEMPT_ALIVE);
    else if (message.kind == QN_SAY_PRINTED)
        hear_of_attempt(seat, &message, QN_ATTEMPT_PRINTED);
    else if (message.kind == QN_SAY_RETURNED)
        hear_of_attempt(seat, &message, QN_ATTEMPT_RETURNED);
    else if (message.kind == QN_SAY_CRASHED)
        hear_of_attempt(seat, &message, QN_ATTEMPT_CRASHED);
    else if (message.kind == QN_SAY_GOODBYE)
        dismiss(seat, message.text);
}

/* Returns whether anything came. */
static bool listen_once(qn_seat *seat)
{
    if (!qn_channel_fill(&seat->channel, &seat->child.out))
        return false;
    seat->heard_ms = seat->crew->clock.now_ms;
    for (quern_bytes line; qn_channel_next_line(&seat->channel, &line);)
        if (is_talking(seat))
            hear_line(seat, line);
    return true;
}

static void check_health(qn_seat *seat)
{
    const qn_launcher *launcher = &seat->crew->launcher;
    bool is_starting = seat->state != QN_SEAT_UP;
    bool is_queued = launcher->may_queue && seat->state == QN_SEAT_LAUNCHED;
    /* A worker sends no heartbeat before it is ready, but we can see whether it is stopped. */
    if (is_starting && !qn_child_is_stopped(&seat->child))
        seat->heard_ms = seat->crew->clock.now_ms;
    if (time_since(seat, seat->heard_ms) > launcher->silence_ms) {
        evict(seat, "went silent");
    } else if (is_starting && !is_queued && launcher->start_ms &&
               time_since(seat, seat->state_since_ms) > launcher->start_ms) {
        seat->is_last_worker = true;
        evict(seat, "it was not ready in time (see --task-timeout)");
    } else if (seat->crew->next_worker == 0 && !seat->crew->has_told_of_delay &&
               time_since(seat, seat->state_since_ms) > DELAY_NOTICE_MS) {
        seat->crew->has_told_of_delay = true;
        tell_user(seat, "", "waiting for it to start");
    }
}

/* ---- Speaking ---- */

/* A worker that takes no more orders may have said why, so its stdout decides what happens. */
static void flush(qn_seat *seat)
{
    quern_error unused;
    if (qn_channel_flush(&seat->channel, seat->child.in, &unused) != QUERN_OK)
        seat->channel.outgoing.size = 0;
}

static quern_status say(qn_seat *seat, const qn_message *message, quern_error *err)
{
    QN_TRY(qn_channel_send(&seat->channel, message, err));
    flush(seat);
    return QUERN_OK;
}

static quern_status launch(qn_seat *seat, quern_error *err)
{
    const qn_launcher *launcher = &seat->crew->launcher;
    char proof[sizeof(uint64_t)];
    qn_store64(proof, launcher->proof);
    qn_message hello = {.kind = QN_SAY_HELLO,
                        .bytes = {proof, sizeof proof},
                        .slots = launcher->slots,
                        .beat_ms = beat_ms(launcher),
                        .patience_ms = launcher->patience_ms,
                        .text = launcher->folder};
    seat->channel.folder = NULL; /* the worker does not know it yet */
    quern_status st = qn_channel_send(&seat->channel, &hello, err);
    QN_TRY(qn_error_wrap(err, st, "sending the path of the work folder"));
    seat->channel.folder = launcher->folder;
    qn_child_spec spec = {.argv = qn_roster_items(&seat->command),
                          .environment = (const char *const[]){QN_WORKER_VARIABLE "=1", NULL},
                          .in = QN_CHILD_PIPE,
                          .out = QN_CHILD_PIPE,
                          .errors = QN_CHILD_PIPE,
                          .group = QN_CHILD_OWN_SESSION,
                          .death_signal = SIGTERM};
    QN_TRY(qn_child_start(&seat->child, &spec, err));
    flush(seat);
    return QUERN_OK;
}

quern_status qn_seat_init(qn_seat *seat, qn_crew *crew, size_t index, quern_error *err)
{
    const qn_launcher *launcher = &crew->launcher;
    const char *host = launcher->hosts ? launcher->hosts[index] : NULL;
    *seat = (qn_seat){.crew = crew, .is_host_fixed = host || !launcher->is_cluster};
    crew->open_seats++;
    (void)snprintf(seat->host, sizeof seat->host, "%s", host ? host : "");
    qn_roster_add_all(&seat->command, launcher->commands[index]);
    qn_roster_add_all(&seat->withdrawal,
                      launcher->withdrawals ? launcher->withdrawals[index] : NULL);
    QN_TRY(qn_roster_check(&seat->withdrawal, err));
    return qn_roster_check(&seat->command, err);
}

bool qn_seat_is_due(const qn_seat *seat)
{
    bool backs_off = seat->crew->launcher.is_cluster && seat->false_starts;
    return seat->state == QN_SEAT_EMPTY &&
           time_since(seat, seat->state_since_ms) >=
               (backs_off ? (uint64_t)RELAUNCH_MS << seat->false_starts : 0);
}

void qn_seat_launch(qn_seat *seat)
{
    quern_error why;
    seat->was_up = false;
    if (!seat->is_host_fixed)
        seat->host[0] = '\0';
    seat->errors = (qn_tail){0};
    if (launch(seat, &why) == QUERN_OK)
        enter(seat, QN_SEAT_LAUNCHED);
    else
        close_seat(seat, why.message);
}

bool qn_seat_interest(const qn_seat *seat, struct pollfd polled[QN_SEAT_DESCRIPTORS])
{
    static const qn_child nobody = {.in = -1, .out = -1, .errors = -1};
    const qn_child *child = seat->child.pid ? &seat->child : &nobody;
    polled[ITS_STDIN] = (struct pollfd){seat->channel.outgoing.size ? child->in : -1, POLLOUT, 0};
    polled[ITS_STDOUT] = (struct pollfd){child->out, POLLIN, 0};
    polled[ITS_STDERR] = (struct pollfd){child->errors, POLLIN, 0};
    return seat->child.pid && !is_talking(seat) && child->errors < 0;
}

quern_status qn_seat_tend(qn_seat *seat, const struct pollfd polled[QN_SEAT_DESCRIPTORS],
                          quern_error *err)
{
    if (!seat->child.pid)
        return QUERN_OK;
    if (polled[ITS_STDERR].revents)
        read_errors(seat);
    /* In this order, all that a dead worker has said is heard before it is dismissed. */
    bool has_ended = qn_child_has_ended(&seat->child);
    if (seat->state == QN_SEAT_WITHDRAWING) {
        if (has_ended || time_since(seat, seat->state_since_ms) > WITHDRAWAL_MS)
            vacate(seat);
        return QUERN_OK;
    }
    if (!listen_once(seat) && (has_ended || seat->child.out < 0))
        dismiss(seat, "");
    if (is_talking(seat))
        check_health(seat);
    if (seat->state == QN_SEAT_LEAVING) {
        see_off(seat);
        return QUERN_OK;
    }
    if (seat->state == QN_SEAT_UP)
        QN_TRY(qn_channel_beat(&seat->channel, beat_ms(&seat->crew->launcher), err));
    flush(seat);
    return QUERN_OK;
}

quern_status qn_seat_start(qn_seat *seat, uint32_t attempt, quern_bytes description,
                           quern_error *err)
{
    if (seat->state != QN_SEAT_UP)
        return QUERN_OK;
    QN_TRY(qn_array_reserve(&seat->attempts, &seat->attempt_capacity, seat->attempt_count + 1,
                            sizeof *seat->attempts, err));
    qn_message order = {.kind = QN_SAY_START, .attempt = attempt, .bytes = description};
    QN_TRY(say(seat, &order, err));
    seat->attempts[seat->attempt_count++] = attempt;
    seat->false_starts = 0; /* from now on a loss spends an attempt, which bounds the retries */
    return QUERN_OK;
}

bool qn_seat_cancel(qn_seat *seat, uint32_t attempt)
{
    if (seat->state != QN_SEAT_UP || !find_attempt(seat, attempt))
        return false;
    quern_error why;
    if (say(seat, &(qn_message){.kind = QN_SAY_CANCEL, .attempt = attempt}, &why) != QUERN_OK)
        dismiss(seat, why.message);
    return true;
}

void qn_seat_retire(qn_seat *seat)
{
    seat->is_last_worker = true;
    if (seat->state == QN_SEAT_EMPTY)
        enter(seat, QN_SEAT_CLOSED);
    else if (seat->state == QN_SEAT_UP)
        dismiss(seat, "retired for failing tasks that others can do");
    else if (is_talking(seat))
        evict(seat, "retired");
}

void qn_seat_release(qn_seat *seat)
{
    clear(seat);
    qn_roster_release(&seat->command);
    qn_roster_release(&seat->withdrawal);
    free(seat->attempts);
}
