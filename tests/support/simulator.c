#include "simulator.h"

#include "base/memory.h"
#include "testing.h"

#include <inttypes.h>
#include <stdlib.h>

#define SPLIT_BYTES 100
#define MOST_TICKS 1000000

struct sim_message {
    uint64_t due_ms, number;
    qn_sched_event event;
    uint64_t progress_ms, started_ms, duration_ms; /* PROGRESS: what the next one is made from */
};

static bool is_before(const sim_message *a, const sim_message *b)
{
    return a->due_ms != b->due_ms ? a->due_ms < b->due_ms : a->number < b->number;
}

static void post(simulation *sim, sim_message message)
{
    quern_error err;
    assert_ok(qn_array_reserve(&sim->mail, &sim->mail_capacity, sim->mail_count + 1, sizeof message,
                               &err));
    message.number = sim->mail_sent++;
    size_t hole = sim->mail_count++;
    for (; hole > 0 && is_before(&message, &sim->mail[(hole - 1) / 2]); hole = (hole - 1) / 2)
        sim->mail[hole] = sim->mail[(hole - 1) / 2];
    sim->mail[hole] = message;
}

static sim_message take_earliest(simulation *sim)
{
    sim_message earliest = sim->mail[0], last = sim->mail[--sim->mail_count];
    size_t hole = 0;
    for (size_t child = 1; child < sim->mail_count; hole = child, child = 2 * hole + 1) {
        child += child + 1 < sim->mail_count && is_before(&sim->mail[child + 1], &sim->mail[child]);
        if (!is_before(&sim->mail[child], &last))
            break;
        sim->mail[hole] = sim->mail[child];
    }
    sim->mail[hole] = last;
    return earliest;
}

bool sim_chance(simulation *sim, uint32_t percent)
{
    return percent > 0 && random_below(&sim->random, 100) < percent;
}

void sim_send(simulation *sim, uint64_t after_ms, qn_sched_event event)
{
    do {
        after_ms += random_below(&sim->random, sim->most_delay_ms + 1);
        post(sim, (sim_message){.due_ms = sim->now_ms + after_ms, .event = event});
    } while (sim_chance(sim, sim->repeat_percent));
}

uint32_t sim_add_worker(simulation *sim, uint64_t after_ms, uint32_t slots)
{
    qn_sched_event up = {.kind = QN_ON_WORKER_UP, .worker = sim->workers_made, .slots = slots};
    sim_send(sim, after_ms, up);
    return sim->workers_made++;
}

void sim_fail(sim_fate *fate, qn_failure failure)
{
    fate->report.kind = QN_ON_FAILURE;
    fate->report.failure = failure;
}

static void trace_event(const simulation *sim, const qn_sched_event *event)
{
    static const char *const kinds[] = {"tick", "task",     "limit",   "drop",    "up",
                                        "lost", "progress", "success", "failure", "revoke"};
    if (sim->trace && event->kind != QN_ON_TICK)
        print_message("%6" PRIu64 " on %-8s attempt %u task %u worker %u failure %d begin %" PRIu64
                      "\n",
                      sim->now_ms, kinds[event->kind], event->attempt, event->task, event->worker,
                      event->failure, event->begin);
}

static void trace_action(const simulation *sim, const qn_action *action)
{
    static const char *const kinds[] = {"start",  "cancel", "keep",   "discard",
                                        "accept", "retire", "give up"};
    if (sim->trace)
        print_message("       do %-8s attempt %u task %u worker %u slots %u\n", kinds[action->kind],
                      action->attempt, action->task, action->worker, action->slots);
}

static void step(simulation *sim, qn_sched_event event)
{
    quern_error err;
    trace_event(sim, &event);
    referee_see_event(&sim->referee, sim->now_ms, &event);
    assert_ok(qn_sched_step(sim->sched, sim->now_ms, &event, &err));
}

static uint32_t end_of_stage(const simulation *sim, uint32_t stage)
{
    return sim->tasks[stage] + (stage > 0 ? end_of_stage(sim, stage - 1) : 0);
}

static uint64_t cost_of(const simulation *sim, uint32_t task)
{
    return sim->costs ? sim->costs[task] : SIM_COST;
}

static void add_tasks(simulation *sim)
{
    uint32_t left = sim->tasks_per_tick ? sim->tasks_per_tick : UINT32_MAX;
    for (uint32_t stage = 0; stage < SIM_STAGES; stage++) {
        for (; left > 0 && sim->referee.task_count < end_of_stage(sim, stage); left--) {
            bool continues = sim->splits_continue && stage == 0 && sim->referee.task_count > 0;
            step(sim, (qn_sched_event){.kind = QN_ON_TASK,
                                       .stage = stage,
                                       .cost = cost_of(sim, sim->referee.task_count),
                                       .continues = continues,
                                       .may_back_up = sim->may_back_up[stage]});
        }
    }
}

static void move_limit(simulation *sim)
{
    if (sim->window)
        step(sim, (qn_sched_event){.kind = QN_ON_LIMIT, .task = sim->high_water + sim->window});
}

static void post_progress(simulation *sim, sim_message progress)
{
    progress.due_ms = sim->now_ms + progress.progress_ms;
    uint64_t age_ms = progress.due_ms - progress.started_ms;
    if (progress.progress_ms == 0 || age_ms >= progress.duration_ms)
        return;
    uint32_t task = sim->referee.attempts[progress.event.attempt].start.task;
    progress.event.done = cost_of(sim, task) * age_ms / progress.duration_ms;
    post(sim, progress);
}

static void start_attempt(simulation *sim, const qn_action *start)
{
    sim->backups += start->backup;
    uint64_t begin = (uint64_t)start->task * SPLIT_BYTES;
    sim_fate fate = {.report = {.kind = QN_ON_SUCCESS,
                                .attempt = start->attempt,
                                .begin = start->begin_known ? start->begin : begin,
                                .end = begin + SPLIT_BYTES}};
    sim->decide(sim, start, &fate);
    if (fate.report.restored) {
        step(sim, fate.report);
    } else if (fate.duration_ms != SIM_NEVER) {
        sim_send(sim, fate.duration_ms, fate.report);
        post_progress(sim,
                      (sim_message){.event = {.kind = QN_ON_PROGRESS, .attempt = start->attempt},
                                    .progress_ms = fate.progress_ms,
                                    .started_ms = sim->now_ms,
                                    .duration_ms = fate.duration_ms});
    }
}

/* The attempt's own report stays in the mail, to arrive first, or late. */
static void cancel_attempt(simulation *sim, uint32_t attempt)
{
    if (sim->config.can_kill || !sim_chance(sim, 50))
        sim_send(sim, 1, (qn_sched_event){.kind = QN_ON_FAILURE, .attempt = attempt});
}

static void accept_result(simulation *sim, uint32_t task)
{
    if (task >= sim->high_water) {
        sim->high_water = task + 1;
    } else if (sim_chance(sim, sim->changed_percent)) {
        uint32_t later = end_of_stage(sim, sim->referee.tasks[task].stage);
        sim->drops += later < sim->referee.task_count;
        sim->high_water = (uint32_t)qn_min(sim->high_water, later);
        step(sim, (qn_sched_event){.kind = QN_ON_DROP, .task = later});
        add_tasks(sim);
    }
}

static void carry_out(simulation *sim, const qn_action *action)
{
    sim->actions[action->kind]++;
    if (action->kind == QN_DO_START)
        start_attempt(sim, action);
    else if (action->kind == QN_DO_CANCEL)
        cancel_attempt(sim, action->attempt);
    else if (action->kind == QN_DO_ACCEPT)
        accept_result(sim, action->task);
    else if (action->kind == QN_DO_RETIRE)
        sim_send(sim, 1, (qn_sched_event){.kind = QN_ON_WORKER_LOST, .worker = action->worker});
    else if (action->kind == QN_DO_GIVE_UP)
        sim->give_up = *action;
}

static void drain(simulation *sim)
{
    for (qn_action action; qn_sched_next_action(sim->sched, &action);) {
        trace_action(sim, &action);
        referee_see_action(&sim->referee, &action);
        carry_out(sim, &action);
    }
    referee_see_rest(&sim->referee, qn_sched_settled(sim->sched));
}

static void deliver(simulation *sim, const sim_message *message)
{
    sim->now_ms = message->due_ms;
    if (message->event.kind == QN_ON_TICK) {
        REQUIRE(&sim->referee, sim->now_ms / SIM_TICK_MS < MOST_TICKS);
        post(sim, (sim_message){.due_ms = sim->now_ms + SIM_TICK_MS});
        add_tasks(sim);
        move_limit(sim);
        if (sim->on_tick)
            sim->on_tick(sim);
    } else if (message->event.kind == QN_ON_PROGRESS &&
               !sim->referee.attempts[message->event.attempt].ended) {
        post_progress(sim, *message);
    }
    step(sim, message->event);
    drain(sim);
}

bool sim_run(simulation *sim)
{
    sim->random = sim->seed;
    sim->referee =
        (referee){.config = sim->config, .seed = sim->seed, .limit = NOBODY, .first_error = NOBODY};
    sim->sched = qn_sched_new(&sim->config);
    assert_non_null(sim->sched);
    post(sim, (sim_message){.event.kind = QN_ON_TICK});
    for (uint32_t i = 0; i < sim->workers; i++)
        sim_add_worker(sim, 0, sim->slots);

    uint32_t task_count = end_of_stage(sim, SIM_STAGES - 1);
    do {
        sim_message message = take_earliest(sim);
        deliver(sim, &message);
    } while (!sim->referee.given_up &&
             !(sim->referee.task_count == task_count && qn_sched_settled(sim->sched)));
    return !sim->referee.given_up;
}

void sim_release(simulation *sim)
{
    qn_sched_free(sim->sched);
    referee_release(&sim->referee);
    free(sim->mail);
}
