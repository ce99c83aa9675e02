/* Tasks start strictly in order: while the lowest waiting task finds no room, none passes it. Slots
 * then fall free until a wide task fits, with no reservations to keep. Only backups go ahead, and a
 * task has few of those. */
#include "master/scheduler_state.h"

#include "base/memory.h"

void qn_sched_queue(qn_sched *sched, qn_action action)
{
    if (sched->given_up || sched->status != QUERN_OK)
        return;
    sched->status = qn_array_reserve(&sched->actions, &sched->action_capacity,
                                     sched->action_count + 1, sizeof action, &sched->error);
    if (sched->status == QUERN_OK)
        sched->actions[sched->action_count++] = action;
}

void qn_sched_give_up(qn_sched *sched, uint32_t task, uint32_t attempt, qn_reason reason)
{
    qn_action action = {.kind = QN_DO_GIVE_UP, .attempt = attempt, .task = task, .reason = reason};
    qn_sched_queue(sched, action);
    sched->given_up = true;
}

bool qn_sched_begin_known(const qn_sched *sched, uint32_t task)
{
    return sched->tasks[task].continues && sched->tasks[task - 1].end_known;
}

void qn_sched_refile(qn_sched *sched, uint32_t id)
{
    const sched_task *task = &sched->tasks[id];
    bool exists = id < sched->task_count;
    bool guessed = task->continues && !qn_sched_begin_known(sched, id);
    qn_bitset_put(&sched->unaccepted, id, exists && task->state != TASK_ACCEPTED);
    qn_bitset_put(&sched->waiting, id,
                  exists && task->state == TASK_OPEN && task->first == QN_NONE);
    qn_bitset_put(&sched->doomed, id, exists && task->state == TASK_FAILED && !guessed);
    qn_bitset_put(&sched->stragglers, id, false);
}

static bool may_start(const qn_sched *sched, uint32_t task)
{
    return task < sched->limit && task < qn_bitset_next(&sched->doomed, 0) &&
           sched->tasks[task].stage == sched->tasks[qn_bitset_next(&sched->unaccepted, 0)].stage;
}

uint32_t qn_sched_next_task(const qn_sched *sched)
{
    uint32_t task = qn_bitset_next(&sched->waiting, 0);
    return task != QN_NONE && may_start(sched, task) ? task : QN_NONE;
}

static quern_status reserve_attempt(qn_sched *sched, quern_error *err)
{
    QN_TRY(qn_bitset_reserve(&sched->running, sched->attempt_count, err));
    return qn_pager_reserve(&sched->pager, &sched->attempts, &sched->attempt_capacity,
                            sched->attempt_count + 1, sizeof *sched->attempts, err);
}

/* Carries out a START that names its task, worker and slots. */
static void start(qn_sched *sched, qn_action action)
{
    if (sched->status == QUERN_OK)
        sched->status = reserve_attempt(sched, &sched->error);
    if (sched->status != QUERN_OK)
        return;
    sched_task *task = &sched->tasks[action.task];
    action.attempt = sched->attempt_count++;
    action.ordinal = task->starts++;
    action.backup = task->first != QN_NONE;
    action.begin_known = qn_sched_begin_known(sched, action.task);
    action.begin = action.begin_known ? sched->tasks[action.task - 1].end : 0;
    qn_sched_queue(sched, action);

    sched->attempts[action.attempt] = (sched_attempt){
        .task = action.task,
        .worker = action.worker,
        .slots = action.slots,
        .started_ms = sched->now_ms,
        .heard_ms = sched->now_ms,
        .advanced_ms = sched->now_ms,
        .begin = action.begin,
        .begin_known = action.begin_known,
        .backup = action.backup,
    };
    if (action.backup) {
        task->rival = action.attempt;
        task->backups++;
        sched->stages[task->stage].bets++;
    } else {
        task->first = action.attempt;
    }
    qn_sched_refile(sched, action.task);
    qn_bitset_put(&sched->running, action.attempt, true);
    qn_sched_set_busy(sched, action.worker, sched->workers[action.worker].busy + action.slots);
    sched->next_worker = action.worker + 1;
}

static bool try_to_start(qn_sched *sched, uint32_t id, bool work_waits)
{
    const sched_task *task = &sched->tasks[id];
    uint32_t slots = (uint32_t)qn_min(task->width, sched->widest);
    uint32_t worker = qn_sched_choose_worker(sched, task, slots, work_waits);
    if (worker == QN_NONE)
        return false;
    start(sched, (qn_action){.kind = QN_DO_START, .task = id, .worker = worker, .slots = slots});
    return true;
}

void qn_sched_start_next(qn_sched *sched)
{
    if (qn_bitset_next(&sched->vacant, 0) == QN_NONE)
        return;
    uint32_t next = qn_sched_next_task(sched);
    bool work_waits = next != QN_NONE;
    QN_FOR_MEMBERS (id, &sched->stragglers) {
        if (may_start(sched, id) && qn_sched_may_back_up(sched, &sched->tasks[id], work_waits) &&
            try_to_start(sched, id, work_waits))
            return;
    }
    if (work_waits)
        try_to_start(sched, next, true);
}

static void take_from_task(qn_sched *sched, uint32_t attempt)
{
    uint32_t id = sched->attempts[attempt].task;
    sched_task *task = &sched->tasks[id];
    if (task->first == attempt)
        task->first = task->rival;
    task->rival = QN_NONE;
    qn_sched_refile(sched, id);
}

void qn_sched_cancel(qn_sched *sched, uint32_t id, bool timed_out)
{
    if (id == QN_NONE)
        return;
    sched_attempt *attempt = &sched->attempts[id];
    attempt->state = ATTEMPT_CANCELLED;
    attempt->heard_ms = sched->now_ms;
    take_from_task(sched, id);
    qn_sched_queue(sched, (qn_action){.kind = QN_DO_CANCEL,
                                      .attempt = id,
                                      .task = attempt->task,
                                      .worker = attempt->worker,
                                      .timed_out = timed_out});
}

bool qn_sched_end(qn_sched *sched, uint32_t id)
{
    sched_attempt *attempt = &sched->attempts[id];
    bool live = attempt->state == ATTEMPT_LIVE;
    if (live)
        take_from_task(sched, id);
    attempt->state = ATTEMPT_ENDED;
    qn_bitset_put(&sched->running, id, false);
    qn_sched_set_busy(sched, attempt->worker,
                      sched->workers[attempt->worker].busy - attempt->slots);
    return live;
}

void qn_sched_review(qn_sched *sched, uint32_t id, bool work_waits)
{
    const sched_attempt *attempt = &sched->attempts[id];
    const sched_task *task = &sched->tasks[attempt->task];
    bool late = qn_sched_is_late(sched, attempt);
    if (task->rival == QN_NONE) {
        qn_bitset_put(&sched->stragglers, attempt->task,
                      late && qn_sched_may_back_up(sched, task, false));
    } else if (task->rival == id && late && work_waits) {
        bool ahead = attempt->done > sched->attempts[task->first].done;
        qn_sched_cancel(sched, ahead ? task->first : id, false);
    }
}
