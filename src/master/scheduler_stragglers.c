/* An attempt is late when it has run 2.5 times as long as its stage's finished tasks suggest, and
 * is not about to end. Its backup then starts ahead of waiting tasks. The 2004 paper waits for the
 * end of the phase; but results are published in order, and on two slots a straggler takes half
 * the machine.
 *
 * Nothing tells a slow attempt from a heavy task except trying again. So a backup is a bet of
 * limited size: if it turns out late as well while work waits, whichever of the two is behind is
 * cancelled, and the task gets its second and last backup only from a slot that nothing else
 * wants. */
#include "master/scheduler_state.h"

#include "base/bytes.h"

#define LATE_FACTOR 2.5
#define JITTER_MS 50 /* what a busy machine may add to any task, however small */
#define MOST_BACKUPS 2
#define SURVEYS_PER_PERIOD 16

void qn_sched_note_pace(qn_sched *sched, const sched_attempt *success)
{
    const sched_task *task = &sched->tasks[success->task];
    sched_stage *stage = &sched->stages[task->stage];
    stage->samples++;
    stage->total_ms += (double)(sched->now_ms - success->started_ms);
    stage->total_cost += (double)task->cost;
}

static double mean_ms(const sched_stage *stage)
{
    return stage->samples ? stage->total_ms / stage->samples : 0;
}

/* A large task is given longer, but a small one no less: part of the time is overhead. */
static double expected_ms(const sched_stage *stage, uint64_t cost)
{
    double by_cost = stage->total_cost > 0 ? stage->total_ms * (double)cost / stage->total_cost : 0;
    return by_cost > mean_ms(stage) ? by_cost : mean_ms(stage);
}

/* A survey visits every running attempt, so long tasks are surveyed less often than ticks come. */
uint64_t qn_sched_survey_interval_ms(const qn_sched *sched)
{
    uint32_t front = qn_bitset_next(&sched->unaccepted, 0);
    if (front == QN_NONE)
        return 0;
    uint64_t period_ms = (uint64_t)mean_ms(&sched->stages[sched->tasks[front].stage]);
    return qn_min(period_ms, sched->config.timeout_ms) / SURVEYS_PER_PERIOD;
}

bool qn_sched_is_late(const qn_sched *sched, const sched_attempt *attempt)
{
    const sched_task *task = &sched->tasks[attempt->task];
    const sched_stage *stage = &sched->stages[task->stage];
    double expected = expected_ms(stage, task->cost);
    double age = (double)(sched->now_ms - attempt->started_ms);
    if (stage->samples == 0 || age <= LATE_FACTOR * expected + JITTER_MS)
        return false;
    bool stalled = (double)(sched->now_ms - attempt->advanced_ms) > expected + JITTER_MS;
    if (attempt->done == 0 || stalled)
        return true;
    double remaining = age * ((double)task->cost - (double)attempt->done) / (double)attempt->done;
    return remaining > expected;
}

bool qn_sched_may_back_up(const qn_sched *sched, const sched_task *task, bool work_waits)
{
    if (!sched->config.backups || sched->config.attempts == 1)
        return false;
    /* The first tasks to finish are the quickest. Beside a few of those, all the rest look late. */
    const sched_stage *stage = &sched->stages[task->stage];
    return stage->backups < stage->samples && task->backups < (work_waits ? 1 : MOST_BACKUPS);
}
