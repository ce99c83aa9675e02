/* The life of a task:
 *
 *     OPEN --first to finish--> DONE or FAILED --all earlier accepted--> ACCEPTED, or give up
 *       ^------- wrong guess --------'                                       |
 *       ^----------------------------- result lost --------------------------'
 *
 * An event only changes state and queues what follows from it at once. Accepting and starting are
 * decided one action at a time, as the driver drains. Queueing those too would be simpler, but the
 * driver's answer to one (a drop, a limit, a result from the journal) can make the next wrong. */
#include "master/scheduler_state.h"

#include "base/memory.h"

#include <assert.h>
#include <stdlib.h>

qn_sched *qn_sched_new(const qn_sched_config *config)
{
    assert(config->attempts > 0);
    qn_sched *sched = malloc(sizeof *sched);
    if (sched)
        *sched = (qn_sched){.config = *config, .limit = QN_NONE, .pager.folder = config->folder};
    return sched;
}

void qn_sched_free(qn_sched *sched)
{
    if (!sched)
        return;
    qn_pager_release(&sched->pager);
    free(sched->workers);
    free(sched->stages);
    free(sched->actions);
    qn_bitset_release(&sched->unaccepted);
    qn_bitset_release(&sched->waiting);
    qn_bitset_release(&sched->doomed);
    qn_bitset_release(&sched->stragglers);
    qn_bitset_release(&sched->running);
    qn_bitset_release(&sched->vacant);
    free(sched);
}

static void tell(qn_sched *sched, qn_action_kind kind, uint32_t attempt)
{
    uint32_t task = sched->attempts[attempt].task;
    qn_sched_queue(sched, (qn_action){.kind = kind, .attempt = attempt, .task = task});
}

/* Tasks */

static quern_status reserve_task(qn_sched *sched, uint32_t id, uint32_t stage, quern_error *err)
{
    QN_TRY(qn_bitset_reserve(&sched->unaccepted, id, err));
    QN_TRY(qn_bitset_reserve(&sched->waiting, id, err));
    QN_TRY(qn_bitset_reserve(&sched->doomed, id, err));
    QN_TRY(qn_bitset_reserve(&sched->stragglers, id, err));
    QN_TRY(qn_array_reserve(&sched->stages, &sched->stage_capacity, stage + 1,
                            sizeof *sched->stages, err));
    return qn_pager_reserve(&sched->pager, &sched->tasks, &sched->task_capacity, id + 1,
                            sizeof *sched->tasks, err);
}

static quern_status add_task(qn_sched *sched, const qn_sched_event *event, quern_error *err)
{
    uint32_t id = sched->task_count, stage = 0;
    bool opens_stage = true;
    if (id > 0) {
        stage = sched->tasks[id - 1].stage;
        assert(event->stage >= sched->stages[stage].number);
        opens_stage = event->stage > sched->stages[stage].number;
        stage += opens_stage;
    }
    QN_TRY(reserve_task(sched, id, stage, err));
    if (opens_stage)
        sched->stages[stage] = (sched_stage){.number = event->stage};
    sched->tasks[sched->task_count++] = (sched_task){
        .stage = stage,
        .cost = event->cost,
        .continues = event->continues && id > 0,
        .may_back_up = event->may_back_up,
        .width = 1,
        .first = QN_NONE,
        .rival = QN_NONE,
        .last_failure = QN_NONE,
    };
    qn_sched_refile(sched, id);
    return QUERN_OK;
}

static void set_state(qn_sched *sched, uint32_t task, sched_task_state state)
{
    sched->tasks[task].state = state;
    qn_sched_refile(sched, task);
}

static void reopen(qn_sched *sched, uint32_t task)
{
    tell(sched, QN_DO_DISCARD, sched->tasks[task].kept);
    set_state(sched, task, TASK_OPEN);
}

static void drop_tasks(qn_sched *sched, uint32_t from)
{
    while (sched->task_count > from) {
        uint32_t id = --sched->task_count;
        const sched_task *task = &sched->tasks[id];
        qn_sched_cancel(sched, task->rival, false);
        qn_sched_cancel(sched, task->first, false);
        if (task->state != TASK_OPEN)
            tell(sched, QN_DO_DISCARD, task->kept);
        qn_sched_refile(sched, id);
    }
}

/* `witness` is the attempt to name if this is one loss too many. */
static void revoke_result(qn_sched *sched, uint32_t id, uint32_t witness)
{
    sched_task *task = &sched->tasks[id];
    if (task->state != TASK_ACCEPTED && task->state != TASK_DONE)
        return;
    if (++task->losses >= sched->config.attempts)
        qn_sched_give_up(sched, id, witness, QN_REASON_LOST);
    task->backups = 0;
    reopen(sched, id);
}

static bool began_wrong(const qn_sched *sched, uint32_t id)
{
    const sched_attempt *attempt = &sched->attempts[id];
    return qn_sched_begin_known(sched, attempt->task) &&
           attempt->begin != sched->tasks[attempt->task - 1].end;
}

/* The task after `id` has learnt where it must begin. */
static void check_successor(qn_sched *sched, uint32_t id)
{
    if (id + 1 == sched->task_count)
        return;
    sched_task *next = &sched->tasks[id + 1];
    if (next->state != TASK_OPEN && began_wrong(sched, next->kept)) {
        next->width = 1; /* a wrong guess can make the rest of a file look like one record */
        reopen(sched, id + 1);
    }
}

/* Gives the verdict on the lowest task that is not accepted, if it has finished. */
static void confirm_next(qn_sched *sched)
{
    uint32_t id = qn_bitset_next(&sched->unaccepted, 0);
    if (id == QN_NONE)
        return;
    sched_task *task = &sched->tasks[id];
    if (task->state == TASK_FAILED) {
        qn_sched_give_up(sched, id, task->kept, QN_REASON_ERROR);
    } else if (task->state == TASK_DONE) {
        task->end = sched->attempts[task->kept].end;
        task->end_known = true;
        task->first_reader = sched->attempt_count;
        set_state(sched, id, TASK_ACCEPTED);
        check_successor(sched, id);
        tell(sched, QN_DO_ACCEPT, task->kept);
    }
}

/* How attempts end. A function that returns a bool says whether the attempt is kept. */

static bool keep(qn_sched *sched, const qn_sched_event *event, sched_task_state state)
{
    sched_attempt *attempt = &sched->attempts[event->attempt];
    sched_task *task = &sched->tasks[attempt->task];
    /* One that was told where to begin is believed: it may have failed before it could say. A
     * restored result was told nothing, and may be an earlier master's wrong guess. */
    if (!attempt->begin_known || event->restored)
        attempt->begin = event->begin;
    attempt->end = event->end;
    if (began_wrong(sched, event->attempt)) {
        task->width = 1;
        return false;
    }
    task->kept = event->attempt;
    set_state(sched, attempt->task, state);
    qn_sched_cancel(sched, task->first, false);
    return true;
}

static bool succeed(qn_sched *sched, const qn_sched_event *event)
{
    if (!keep(sched, event, TASK_DONE))
        return false;
    if (event->restored)
        return true;
    const sched_attempt *attempt = &sched->attempts[event->attempt];
    qn_sched_note_pace(sched, attempt);
    uint32_t bad_worker = qn_sched_credit_worker(sched, attempt);
    if (bad_worker != QN_NONE)
        qn_sched_queue(sched, (qn_action){.kind = QN_DO_RETIRE, .worker = bad_worker});
    sched->tasks[attempt->task].last_failure = QN_NONE;
    return true;
}

static void spend(qn_sched *sched, uint32_t id, qn_reason reason)
{
    const sched_attempt *attempt = &sched->attempts[id];
    sched_task *task = &sched->tasks[attempt->task];
    sched->workers[attempt->worker].failing = true;
    task->last_failure = id;
    if (++task->failures >= sched->config.attempts && task->first == QN_NONE)
        qn_sched_give_up(sched, attempt->task, id, reason);
}

static void miss_input(qn_sched *sched, uint32_t attempt, uint32_t input)
{
    uint32_t reader = sched->attempts[attempt].task;
    if (input >= reader || sched->tasks[input].stage == sched->tasks[reader].stage)
        spend(sched, attempt, QN_REASON_ATTEMPTS); /* not its input, so a rerun cannot be free */
    else if (sched->tasks[input].state == TASK_ACCEPTED &&
             attempt >= sched->tasks[input].first_reader)
        revoke_result(sched, input, attempt);
}

static bool fail(qn_sched *sched, const qn_sched_event *event)
{
    const sched_attempt *attempt = &sched->attempts[event->attempt];
    sched_task *task = &sched->tasks[attempt->task];
    bool may_rerun = sched->config.attempts > 1;
    switch (event->failure) {
    case QN_FAIL_CHANCE:
        /* The last failure waits for the earlier tasks, like a certain one, so that the user sees
         * the error that comes first in the input. */
        if (task->failures + 1 >= sched->config.attempts && task->first == QN_NONE)
            break;
        spend(sched, event->attempt, QN_REASON_ATTEMPTS);
        return false;
    case QN_FAIL_INPUT:
        miss_input(sched, event->attempt, event->task);
        return false;
    case QN_FAIL_MEMORY:
        if (!may_rerun || sched->config.is_queue ||
            (sched->workers_up > 0 && attempt->slots >= sched->widest))
            break;
        task->width = attempt->slots * 2;
        qn_sched_cancel(sched, task->first, false); /* it is no wider */
        return false;
    case QN_FAIL_MENDED:
        if (!may_rerun)
            break;
        task->failures = 0;
        task->last_failure = QN_NONE;
        qn_sched_cancel(sched, task->first, false); /* it started before the mending */
        return false;
    case QN_FAIL_CERTAIN:
        break;
    }
    return keep(sched, event, TASK_FAILED);
}

static void finish(qn_sched *sched, const qn_sched_event *event)
{
    uint32_t id = event->attempt;
    if (id >= sched->attempt_count || sched->attempts[id].state == ATTEMPT_ENDED)
        return;
    bool kept = qn_sched_end(sched, id) &&
                (event->kind == QN_ON_SUCCESS ? succeed(sched, event) : fail(sched, event));
    tell(sched, kept ? QN_DO_KEEP : QN_DO_DISCARD, id);
}

static void lose_worker(qn_sched *sched, uint32_t worker, bool blameless)
{
    if (worker >= sched->worker_capacity || sched->workers[worker].state == WORKER_UNSEEN)
        return;
    blameless |= sched->workers[worker].state == WORKER_RETIRED;
    bool for_free = blameless && sched->config.attempts > 1;
    qn_sched_remove_worker(sched, worker, WORKER_LOST);
    QN_FOR_MEMBERS (id, &sched->running) {
        if (sched->attempts[id].worker != worker)
            continue;
        if (qn_sched_end(sched, id) && !for_free)
            spend(sched, id, QN_REASON_ATTEMPTS);
        tell(sched, QN_DO_DISCARD, id);
    }
}

/* Time */

static void note_progress(qn_sched *sched, uint32_t id, uint64_t done)
{
    if (id >= sched->attempt_count || sched->attempts[id].state == ATTEMPT_ENDED)
        return;
    sched_attempt *attempt = &sched->attempts[id];
    attempt->heard_ms = sched->now_ms;
    if (done > attempt->done) {
        attempt->done = done;
        attempt->advanced_ms = sched->now_ms;
    }
}

static void survey(qn_sched *sched)
{
    if (sched->config.is_queue ||
        sched->now_ms - sched->surveyed_ms < qn_sched_survey_interval_ms(sched))
        return;
    sched->surveyed_ms = sched->now_ms;
    bool work_waits = qn_sched_next_task(sched) != QN_NONE;
    QN_FOR_MEMBERS (id, &sched->running) {
        const sched_attempt *attempt = &sched->attempts[id];
        bool hung = sched->now_ms - attempt->heard_ms >= sched->config.timeout_ms;
        if (hung && !sched->config.can_kill) {
            /* Even if it was cancelled: it holds slots that a wide task may be waiting for. */
            qn_sched_give_up(sched, attempt->task, id, QN_REASON_TIMEOUT);
        } else if (attempt->state == ATTEMPT_LIVE && hung) {
            qn_sched_cancel(sched, id, true);
            spend(sched, id, QN_REASON_TIMEOUT);
        } else if (attempt->state == ATTEMPT_LIVE) {
            qn_sched_review(sched, id, work_waits);
        }
    }
}

/* The driver's side */

static quern_status handle(qn_sched *sched, const qn_sched_event *event, quern_error *err)
{
    switch (event->kind) {
    case QN_ON_TASK:
        return add_task(sched, event, err);
    case QN_ON_WORKER_UP:
        return qn_sched_add_worker(sched, event->worker, event->slots, err);
    case QN_ON_TICK:
        sched->workers_are_due = event->workers_are_due;
        survey(sched);
        break;
    case QN_ON_LIMIT:
        sched->limit = event->task;
        break;
    case QN_ON_DROP:
        drop_tasks(sched, event->task);
        break;
    case QN_ON_WORKER_LOST:
        lose_worker(sched, event->worker, event->blameless);
        break;
    case QN_ON_PROGRESS:
        note_progress(sched, event->attempt, event->done);
        break;
    case QN_ON_SUCCESS:
    case QN_ON_FAILURE:
        finish(sched, event);
        break;
    case QN_ON_REVOKE:
        if (event->task < sched->task_count)
            revoke_result(sched, event->task, sched->tasks[event->task].kept);
        break;
    }
    return QUERN_OK;
}

quern_status qn_sched_step(qn_sched *sched, uint64_t now_ms, const qn_sched_event *event,
                           quern_error *err)
{
    assert(now_ms >= sched->now_ms);
    sched->now_ms = now_ms;
    if (!sched->given_up)
        QN_TRY(handle(sched, event, err));
    if (sched->status != QUERN_OK)
        *err = sched->error;
    return sched->status;
}

bool qn_sched_next_action(qn_sched *sched, qn_action *action)
{
    if (sched->actions_drained == sched->action_count && !sched->given_up) {
        sched->actions_drained = sched->action_count = 0;
        confirm_next(sched);
        if (sched->action_count == 0)
            qn_sched_start_next(sched);
    }
    if (sched->status != QUERN_OK || sched->actions_drained == sched->action_count)
        return false;
    *action = sched->actions[sched->actions_drained++];
    return true;
}

bool qn_sched_settled(const qn_sched *sched)
{
    return !sched->given_up && sched->status == QUERN_OK &&
           sched->actions_drained == sched->action_count &&
           qn_bitset_next(&sched->unaccepted, 0) == QN_NONE;
}
