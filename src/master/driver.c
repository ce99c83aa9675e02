#include "master/driver.h"

#include "master/failures.h"
#include "master/missing_fields.h"
#include "master/turns.h"
#include "task/debug/trace.h"

enum { TICK_MS = 20, TASKS_AHEAD = 16384 };

typedef struct qn_attempt_record {
    uint32_t task, worker;
    unsigned link;
    quern_phase phase;
    bool is_running, is_cancelled, is_restored, is_backup, timed_out, was_accepted;
    qn_object_id object;
    qn_place place; /* where it was last heard from */
    quern_bytes result;
    qn_wire message; /* holds the result, unless the pager does */
} qn_attempt_record;

static void forget_result(qn_attempt_record *attempt)
{
    qn_wire_release(&attempt->message);
    attempt->result = quern_text("");
}

static void tell_of_attempt(const qn_master *master, quern_event_kind kind, uint32_t index,
                            uint64_t bytes, const char *text)
{
    const qn_attempt_record *attempt = &master->attempts[index];
    qn_tell_user(master->events,
                 (quern_event){kind, .link = attempt->link, .phase = attempt->phase,
                               .task = attempt->task, .attempt = index, .worker = attempt->worker,
                               .backup = attempt->is_backup, .bytes = bytes, .text = text});
}

/* ---- Reports from workers ---- */

static qn_sched_event judge(const qn_master *master, uint32_t index, const qn_outcome *outcome)
{
    const qn_attempt_record *attempt = &master->attempts[index];
    qn_sched_event event = {QN_ON_FAILURE,
                            .attempt = index,
                            .begin = outcome->begin,
                            .end = outcome->end,
                            .failure = QN_FAIL_CERTAIN,
                            .restored =
                                attempt->is_restored || outcome->cache_use == QN_CACHE_REUSED};
    if (attempt->is_cancelled || outcome->status == QUERN_SYSTEM ||
        outcome->status == QUERN_CANCELLED) {
        event.failure = QN_FAIL_CHANCE;
    } else if (outcome->status == QUERN_OK) {
        event.kind = QN_ON_SUCCESS;
    } else if (outcome->status == QUERN_NO_MEMORY) {
        event.failure = QN_FAIL_MEMORY;
    } else if (outcome->lost_input < master->graph->tasks[attempt->task].input_count) {
        size_t input = master->graph->tasks[attempt->task].first_input + outcome->lost_input;
        event.failure = QN_FAIL_INPUT;
        event.task = qn_stage_of(master->graph, attempt->task)->inputs[input].task;
    }
    return event;
}

/* The attempt has its result. Returns what the scheduler must hear. */
static qn_sched_event end_attempt(qn_master *master, uint32_t index)
{
    qn_attempt_record *attempt = &master->attempts[index];
    qn_outcome outcome = qn_outcome_of(attempt->result);
    attempt->is_running = false;
    master->cancelled_count -= attempt->is_cancelled;
    if (attempt->timed_out)
        tell_of_attempt(master, QUERN_EVENT_FAILED, index, 0, "it made no progress");
    else if (attempt->is_cancelled)
        tell_of_attempt(master, QUERN_EVENT_CANCELLED, index, 0, NULL);
    else if (outcome.status != QUERN_OK)
        tell_of_attempt(master, QUERN_EVENT_FAILED, index, 0, outcome.message);
    else
        tell_of_attempt(master, attempt->is_restored ? QUERN_EVENT_RESUMED : QUERN_EVENT_FINISHED,
                        index, outcome.piece.size, NULL);
    return judge(master, index, &outcome);
}

static quern_status hold_result(qn_attempt_record *attempt, quern_error *err)
{
    attempt->result = qn_wire_content(&attempt->message);
    return qn_wire_check(&attempt->message, err);
}

/* An attempt that died is given the result that it could not send. */
static quern_status make_result(qn_attempt_record *attempt, const qn_report *report,
                                quern_error *err)
{
    enum { SHOWN_OUTPUT_BYTES = 2048 };
    quern_bytes output = report->output;
    output = qn_skip(output, output.size - qn_min(output.size, SHOWN_OUTPUT_BYTES));
    while (output.size && output.data[output.size - 1] == '\n')
        output.size--;
    qn_error_format(err, "%s%s%.*s", attempt->timed_out ? "it was killed" : report->text,
                    output.size ? "; the end of its stderr:\n" : "", (int)output.size,
                    output.size ? output.data : "");
    qn_outcome outcome = {QUERN_SYSTEM,
                          err->message,
                          .has_place = report->own_fault && report->record_offset != QN_NO_RECORD,
                          .is_jobs_fault = true,
                          .place = {report->extent, 0, report->record_offset},
                          .lost_input = QN_NO_INPUT};
    qn_outcome_save(&outcome, &attempt->message);
    return hold_result(attempt, err);
}

static quern_status on_returned(qn_master *master, const qn_report *report, quern_error *err)
{
    qn_attempt_record *attempt = &master->attempts[report->attempt];
    qn_outcome outcome;
    if (qn_outcome_load(&outcome, report->result, err) == QUERN_OK)
        qn_wire_raw(&attempt->message, report->result);
    else
        QN_TRY(make_result(
            attempt, &(qn_report){.text = "its result is malformed", .output = {"", 0}}, err));
    QN_TRY(hold_result(attempt, err));
    return qn_tell_scheduler(master->graph, end_attempt(master, report->attempt), err);
}

static quern_status on_crashed(qn_master *master, const qn_report *report, quern_error *err)
{
    qn_attempt_record *attempt = &master->attempts[report->attempt];
    QN_TRY(make_result(attempt, report, err));
    qn_outcome outcome = qn_outcome_of(attempt->result);
    qn_sched_event event = end_attempt(master, report->attempt);
    if (outcome.has_place && !attempt->is_cancelled &&
        qn_suspect_record(master->graph, attempt->task, outcome.place))
        event.failure = QN_FAIL_MENDED;
    return qn_tell_scheduler(master->graph, event, err);
}

static quern_status on_worker_lost(qn_master *master, const qn_report *report, quern_error *err)
{
    for (uint32_t i = 0; i < master->attempt_count; i++) {
        qn_pager_touch(master->graph->pager, sizeof *master->attempts);
        if (master->attempts[i].is_running && master->attempts[i].worker == report->worker) {
            QN_TRY(make_result(&master->attempts[i], report, err));
            end_attempt(master, i);
        }
    }
    qn_tell_user(master->events, (quern_event){QUERN_EVENT_WORKER, .worker = report->worker});
    return qn_tell_scheduler(master->graph,
                             (qn_sched_event){QN_ON_WORKER_LOST, .worker = report->worker,
                                              .blameless = report->blameless},
                             err);
}

static quern_status on_printed(const qn_master *master, const qn_report *report, quern_error *err)
{
    qn_wire text = {0};
    qn_wire_raw(&text, report->result);
    quern_status st = qn_wire_check(&text, err);
    if (st == QUERN_OK)
        qn_tell_user(master->events, (quern_event){QUERN_EVENT_OUTPUT, .attempt = report->attempt,
                                                   .worker = report->worker, .bytes = text.size,
                                                   .text = text.data});
    qn_wire_release(&text);
    return st;
}

static quern_status on_worker_up(qn_master *master, const qn_report *report, quern_error *err)
{
    qn_sched_event event = {QN_ON_WORKER_UP, .worker = report->worker};
    QN_TRY(qn_workers_admit(master->workers, report, &event.slots, err));
    return qn_tell_scheduler(master->graph, event, err);
}

static quern_status on_report(qn_master *master, const qn_report *report, quern_error *err)
{
    if (report->kind == QN_WORKER_UP)
        return on_worker_up(master, report, err);
    if (report->kind == QN_WORKER_NOTICE) {
        qn_notify(master->events, report->text);
        return QUERN_OK;
    }
    if (report->kind == QN_WORKER_LOST)
        return on_worker_lost(master, report, err);
    if (report->kind == QN_ATTEMPT_PRINTED)
        return on_printed(master, report, err);
    if (report->attempt >= master->attempt_count || !master->attempts[report->attempt].is_running)
        return QUERN_OK;
    if (report->kind == QN_ATTEMPT_RETURNED)
        return on_returned(master, report, err);
    if (report->kind == QN_ATTEMPT_CRASHED)
        return on_crashed(master, report, err);
    master->attempts[report->attempt].place = (qn_place){report->extent, 0, report->record_offset};
    tell_of_attempt(master, QUERN_EVENT_PROGRESS, report->attempt, report->done_bytes, NULL);
    return qn_tell_scheduler(
        master->graph,
        (qn_sched_event){QN_ON_PROGRESS, .attempt = report->attempt, .done = report->done_bytes},
        err);
}

static void handle_report(void *context, const qn_report *report)
{
    qn_master *master = context;
    qn_read_clock(master->events);
    if (master->status == QUERN_OK)
        master->status = on_report(master, report, master->err);
}

/* ---- Actions of the scheduler ---- */

static quern_status start(qn_master *master, const qn_action *action, quern_error *err)
{
    QN_TRY(qn_pager_reserve(master->graph->pager, &master->attempts, &master->attempt_capacity,
                            action->attempt + 1, sizeof *master->attempts, err));
    master->attempt_count = action->attempt + 1;
    const qn_stage *stage = qn_stage_of(master->graph, action->task);
    qn_attempt_record *attempt = &master->attempts[action->attempt];
    *attempt = (qn_attempt_record){action->task,
                                   action->worker,
                                   (unsigned)stage->link,
                                   stage->phase,
                                   .is_running = true,
                                   .is_backup = action->backup,
                                   .object = qn_object_of_attempt(master->graph, action->attempt),
                                   .place.offset = QN_NO_RECORD};
    QN_TRY(qn_restore(master->resume, master->graph->runtime,
                      master->graph->tasks[action->task].key, &attempt->message,
                      &attempt->is_restored, err));
    QN_TRY(hold_result(attempt, err));
    if (attempt->is_restored) {
        attempt->object = qn_outcome_of(attempt->result).object;
        return qn_tell_scheduler(master->graph, end_attempt(master, action->attempt), err);
    }
    qn_wire spec = {0};
    quern_status st = qn_write_task_spec(master->graph, action, &spec, err);
    if (st == QUERN_OK)
        st = master->workers->pool->ops->start(master->workers->pool, action->worker,
                                               action->attempt, qn_wire_content(&spec), err);
    qn_wire_release(&spec);
    tell_of_attempt(master, QUERN_EVENT_STARTED, action->attempt, 0, NULL);
    return st;
}

static void cancel(qn_master *master, const qn_action *action)
{
    qn_attempt_record *attempt = &master->attempts[action->attempt];
    if (!attempt->is_running || attempt->is_cancelled)
        return;
    attempt->is_cancelled = true;
    attempt->timed_out = action->timed_out;
    master->cancelled_count++;
    if (action->timed_out && attempt->place.offset != QN_NO_RECORD)
        qn_suspect_record(master->graph, attempt->task, attempt->place);
    master->workers->pool->ops->cancel(master->workers->pool, action->attempt);
}

/* Results pile up behind a slow task, each with its sample of keys and its indexes. */
static bool must_wait_in_pager(const qn_master *master, uint32_t task, size_t result_bytes)
{
    size_t before = task - qn_min(task, master->results->accepted_end);
    return before > 4 * master->workers->slots || before * result_bytes > 8 * QN_MIB;
}

static quern_status keep(qn_master *master, const qn_action *action, quern_error *err)
{
    qn_attempt_record *attempt = &master->attempts[action->attempt];
    qn_planned_task *task = &master->graph->tasks[action->task];
    if (task->has_chunk && !task->was_done && master->inputs->split_queue)
        qn_split_queue_chunk_done(master->inputs->split_queue);
    task->was_done = true;
    if (must_wait_in_pager(master, action->task, attempt->result.size)) {
        QN_TRY(qn_pager_keep(master->graph->pager, &attempt->result, err));
        qn_wire_release(&attempt->message);
    }
    if (!master->resume->journal || attempt->is_restored ||
        qn_outcome_of(attempt->result).status != QUERN_OK)
        return QUERN_OK;
    return qn_journal_add(master->resume->journal, task->key, attempt->result, err);
}

static quern_status discard(qn_master *master, const qn_action *action, quern_error *err)
{
    qn_attempt_record *attempt = &master->attempts[action->attempt];
    if (attempt->was_accepted && action->task < master->graph->task_count)
        master->graph->tasks[action->task].is_accepted = false;
    forget_result(attempt);
    return qn_discard(master->results, attempt->object, err);
}

static void tell_of_result(const qn_master *master, const qn_attempt_record *attempt)
{
    qn_outcome outcome = qn_outcome_of(attempt->result);
    quern_event tally = {QUERN_EVENT_TALLY, .link = attempt->link, .phase = attempt->phase,
                         .task = attempt->task};
    quern_event note = tally;
    for (qn_unwire notes = {outcome.trace, false}; qn_trace_next_event(&notes, &note);)
        qn_tell_user(master->events, note);
    for (qn_unwire saved = {qn_tally_of(outcome, qn_depth_of(master->graph->runtime)).counters,
                            false};
         qn_counters_next_saved(&saved, &tally.text, &tally.value);)
        qn_tell_user(master->events, tally);
}

static quern_status accept(qn_master *master, const qn_action *action, quern_error *err)
{
    qn_attempt_record *attempt = &master->attempts[action->attempt];
    attempt->was_accepted = true;
    qn_planned_task *task = &master->graph->tasks[action->task];
    if (!task->was_accepted) {
        task->buffer_bytes = master->workers->by_number[attempt->worker].limits.buffer_bytes;
        tell_of_result(master, attempt);
    }
    tell_of_attempt(master, QUERN_EVENT_ACCEPTED, action->attempt,
                    qn_outcome_of(attempt->result).piece.size, NULL);
    bool has_changed;
    QN_TRY(qn_accept(master->results, action->task, attempt->result, &has_changed, err));
    forget_result(attempt);
    return has_changed ? qn_start_over_after(master->feed, action->task, err) : QUERN_OK;
}

static quern_status give_up(qn_master *master, const qn_action *action, quern_error *err)
{
    /* A hung process has been killed, and the report of that brings the end of its stderr. */
    const qn_attempt_record *attempt = &master->attempts[action->attempt];
    while (attempt->timed_out && attempt->is_running && master->status == QUERN_OK &&
           master->workers->pool->ops->wait(master->workers->pool, -1, TICK_MS, handle_report,
                                            master, err) == QUERN_OK)
        continue;
    /* A resume must not take the damaged result for a whole one. */
    if (action->reason == QN_REASON_LOST)
        QN_TRY(qn_discard(master->results, qn_result_of(master->graph, action->task).object, err));
    qn_outcome outcome = qn_outcome_of(attempt->result);
    if (action->reason == QN_REASON_TIMEOUT)
        outcome.place = attempt->place;
    /* A crash or a hang is known to be one step's only if that was in a record of the split. */
    bool has_place = attempt->timed_out ? outcome.place.offset != QN_NO_RECORD : outcome.has_place;
    if (has_place || (outcome.status != QUERN_SYSTEM && !attempt->timed_out))
        master->failed_depth = has_place ? 0 : outcome.failed_depth;
    else
        master->failed_depth = QN_ANY_DEPTH;
    return qn_explain_giving_up(master->graph, action, outcome, &master->results->skipped_records,
                                err);
}

static quern_status carry_out(qn_master *master, const qn_action *action, quern_error *err)
{
    switch (action->kind) {
    case QN_DO_START:
        return start(master, action, err);
    case QN_DO_CANCEL:
        cancel(master, action);
        return QUERN_OK;
    case QN_DO_KEEP:
        return keep(master, action, err);
    case QN_DO_DISCARD:
        return discard(master, action, err);
    case QN_DO_ACCEPT:
        return accept(master, action, err);
    case QN_DO_RETIRE:
        master->workers->pool->ops->retire(master->workers->pool, action->worker);
        return QUERN_OK;
    default:
        return give_up(master, action, err);
    }
}

static quern_status drain(qn_master *master, quern_error *err)
{
    for (qn_action action; qn_sched_next_action(master->graph->sched, &action);)
        QN_TRY(carry_out(master, &action, err));
    return QUERN_OK;
}

/* ---- The loop ---- */

static quern_status take_splits(qn_master *master, quern_error *err)
{
    size_t end = master->results->accepted_end + TASKS_AHEAD + 4 * master->workers->slots;
    if (master->graph->takes_turns)
        end = master->results->accepted_end + 1;
    if (!master->inputs->split_queue ||
        (master->graph->task_count < end && qn_has_enough_results(master->graph)))
        return QUERN_OK;
    qn_planned_split planned;
    while (master->graph->task_count < end && qn_inputs_take_split(master->inputs, &planned))
        QN_TRY(qn_add_split(master->graph, &planned, err));
    master->graph->stages->bytes =
        qn_max(qn_inputs_expected_bytes(master->inputs), master->inputs->planned_bytes);
    return QUERN_OK;
}

/* The planner's failure waits for the tasks before it, whose errors come first in the input. */
static quern_status advance_stages(qn_master *master, quern_error *err)
{
    while (qn_sched_settled(master->graph->sched)) {
        quern_status st = QUERN_OK;
        bool reads_on = master->inputs->split_queue && !qn_has_enough_results(master->graph);
        if (reads_on && !qn_split_queue_ended(master->inputs->split_queue, &st, err))
            break;
        if (st == QUERN_OK && reads_on)
            st = qn_check_missing_fields(master->graph, &master->inputs->listing, err);
        if (st != QUERN_OK) {
            master->failed_depth = 0;
            return st;
        }
        qn_split_queue_stop(master->inputs->split_queue);
        master->inputs->split_queue = NULL;
        if (qn_stage_is_final(master->graph, qn_last_stage(master->graph)))
            break;
        /* With a work folder, the inputs of the finished stage are kept for a resume. */
        QN_TRY(master->resume->journal ? qn_journal_sync(master->resume->journal, err)
                                       : qn_drop_inputs(master->results, err));
        QN_TRY(qn_plan_next_stage(master->graph, err));
        QN_TRY(drain(master, err));
    }
    return QUERN_OK;
}

static quern_status begin_round(qn_master *master, quern_error *err)
{
    const atomic_bool *stop = master->graph->plan->stop;
    qn_wakeup_clear(master->wakeup);
    qn_read_clock(master->events);
    return stop && atomic_load(stop) ? qn_error(err, QUERN_CANCELLED, "cancelled") : QUERN_OK;
}

void quern_cancel(quern_canceller *canceller)
{
    __atomic_store_n(&canceller->requested, true, __ATOMIC_RELAXED);
}

static void tick(const qn_master *master)
{
    qn_tell_user(master->events,
                 (quern_event){QUERN_EVENT_TICK, .bytes = qn_inputs_expected_bytes(master->inputs),
                               .awaits_input = master->inputs->split_queue &&
                                               qn_split_queue_is_open(master->inputs->split_queue),
                               .awaits_output = master->feed->output_lags});
}

static quern_status wait_for_reports(qn_master *master, int timeout_ms, quern_error *err)
{
    tick(master);
    QN_TRY(master->workers->pool->ops->wait(master->workers->pool, master->wakeup, timeout_ms,
                                            handle_report, master, err));
    return master->status;
}

/* An output that cannot be written is reported now, not after hours in a queue. */
quern_status qn_await_first_worker(qn_master *master, quern_error *err)
{
    while (!master->workers->arrivals) {
        QN_TRY(begin_round(master, err));
        QN_TRY(qn_publisher_ask(master->feed->publisher, &(qn_publisher_news){0}, err));
        QN_TRY(wait_for_reports(master, TICK_MS, err));
    }
    return QUERN_OK;
}

quern_status qn_drive(qn_master *master, quern_error *err)
{
    master->graph->takes_turns =
        qn_splits_take_turns(master->graph->runtime->links, &master->inputs->listing);
    QN_TRY(qn_tell_scheduler(master->graph, (qn_sched_event){QN_ON_LIMIT, .task = 0}, err));
    for (bool committed = false;;) {
        QN_TRY(begin_round(master, err));
        QN_TRY(qn_tell_scheduler(
            master->graph,
            (qn_sched_event){QN_ON_TICK, .workers_are_due = qn_workers_are_due(master->workers)},
            err));
        QN_TRY(take_splits(master, err));
        QN_TRY(drain(master, err));
        if (master->graph->takes_turns) /* an acceptance has just let the next split in */
            QN_TRY(take_splits(master, err));
        QN_TRY(advance_stages(master, err));
        QN_TRY(qn_publish(master->feed, &committed, err));
        if (committed)
            return QUERN_OK;
        size_t attempts_before = master->attempt_count;
        QN_TRY(drain(master, err));
        if (master->cancelled_count == 0)
            qn_delete_unwanted(master->results);
        /* An attempt that was restored from the journal has ended already, and will not wake us. */
        int timeout_ms = master->attempt_count == attempts_before ? TICK_MS : 0;
        QN_TRY(wait_for_reports(master, timeout_ms, err));
    }
}

void qn_master_release(qn_master *master)
{
    for (size_t i = 0; i < master->attempt_count; i++) {
        qn_pager_touch(master->graph->pager, sizeof *master->attempts);
        qn_wire_release(&master->attempts[i].message);
    }
}
