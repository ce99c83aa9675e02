#include "master/stages.h"

#include "master/failures.h"
#include "master/turns.h"

#include <stdlib.h>

enum { MAX_BUNDLED_PIECES = 256 };

/* The smallest ranges of a cluster are a small part of a slot's work, and need keys enough too. */
static size_t count_sample_keys(const qn_workers *workers)
{
    enum { LEAST_KEYS = 32768, MOST_FREE_KEYS = 262144 };
    return qn_max(
        qn_clamp(workers->slots * 64, LEAST_KEYS, MOST_FREE_KEYS),
        qn_min(workers->slots * 1024, workers->local.notes_bytes / 2 / QN_SAMPLE_KEY_COST));
}

quern_status qn_add_stage(qn_task_graph *graph, size_t link, quern_phase phase, quern_error *err)
{
    QN_TRY(qn_array_reserve(&graph->stages, &graph->stage_capacity, graph->stage_count + 1,
                            sizeof *graph->stages, err));
    graph->stages[graph->stage_count++] =
        (qn_stage){link, phase, .first_task = (uint32_t)graph->task_count};
    if (phase == QUERN_MAP) {
        qn_sample_release(&graph->sample);
        qn_sample_init(&graph->sample, count_sample_keys(graph->workers));
    }
    return QUERN_OK;
}

static quern_status add_input(const qn_task_graph *graph, qn_stage *stage, qn_input_ref input,
                              quern_error *err)
{
    QN_TRY(qn_pager_reserve(graph->pager, &stage->inputs, &stage->input_capacity,
                            stage->input_count + 1, sizeof *stage->inputs, err));
    stage->inputs[stage->input_count++] = input;
    return QUERN_OK;
}

static void announce(const qn_task_graph *graph, uint32_t task)
{
    const qn_stage *stage = qn_last_stage(graph);
    qn_wire text = {0};
    if (graph->plan->options.on_event)
        qn_describe_task(graph, task, &text);
    qn_tell_user(graph->events,
                 (quern_event){QUERN_EVENT_TASK, .link = (unsigned)stage->link,
                               .phase = stage->phase, .task = task, .stage = graph->stage_count - 1,
                               .bytes = graph->tasks[task].cost,
                               .text = text.data ? text.data : ""});
    qn_wire_release(&text);
}

/* A backup repeats a task's side effects though nothing has failed. Only map and reduce have any.
 */
static bool may_back_up(const qn_task_graph *graph, const qn_stage *stage)
{
    const quern_options *options = &graph->plan->options;
    bool is_pure = qn_link_of(graph, stage)->job.pure &&
                   (stage != graph->stages || qn_first_runtime(graph->runtime)->links->job.pure);
    if (is_pure || options->backups)
        return true;
    if (stage->phase == QUERN_MAP)
        return options->map_backups;
    return stage->phase != QUERN_REDUCE || options->reduce_backups;
}

quern_status qn_add_task(qn_task_graph *graph, qn_planned_task task, bool guesses, quern_error *err)
{
    const qn_stage *stage = qn_last_stage(graph);
    QN_TRY(qn_pager_keep(graph->pager, &task.split, err));
    QN_TRY(qn_pager_keep(graph->pager, &task.lower, err));
    QN_TRY(qn_pager_keep(graph->pager, &task.upper, err));
    QN_TRY(qn_pager_reserve(graph->pager, &graph->tasks, &graph->task_capacity,
                            graph->task_count + 1, sizeof *graph->tasks, err));
    const uint64_t position[] = {graph->plan->identity.low,
                                 graph->plan->identity.high,
                                 stage->link,
                                 stage->phase,
                                 graph->task_count - stage->first_task,
                                 task.bounded};
    task.key = qn_digest_add(task.key, qn_bytes(position, sizeof position));
    task.key = qn_digest_add(task.key, task.lower);
    task.key = qn_digest_add(task.key, task.upper);
    task.stage = (uint32_t)graph->stage_count - 1;
    graph->tasks[graph->task_count++] = task;
    announce(graph, (uint32_t)graph->task_count - 1);
    return qn_tell_scheduler(graph,
                             (qn_sched_event){QN_ON_TASK, .stage = task.stage, .cost = task.cost,
                                              .continues = guesses,
                                              .may_back_up = may_back_up(graph, stage)},
                             err);
}

quern_status qn_add_split(qn_task_graph *graph, const qn_planned_split *planned, quern_error *err)
{
    qn_planned_task task = {.cost = planned->bytes,
                            .key = planned->identity,
                            .split = planned->split,
                            .continues = planned->continues,
                            .has_chunk = planned->has_chunk,
                            .chunk = planned->chunk};
    if (graph->takes_turns) {
        task.turn = qn_next_turn(graph);
        const uint64_t before[] = {task.turn.records_before, task.turn.results_before};
        task.key = qn_digest_add(task.key, qn_bytes(before, sizeof before));
    }
    return qn_add_task(graph, task, planned->guesses, err);
}

qn_planned_task qn_task_over(const qn_task_graph *graph, size_t first, size_t end)
{
    const qn_stage *stage = qn_last_stage(graph);
    qn_planned_task task = {.first_input = (uint32_t)first, .input_count = (uint32_t)(end - first)};
    for (size_t i = first; i < end; i++) {
        const qn_planned_task *maker = &graph->tasks[stage->inputs[i].task];
        bool is_piece = stage->phase == QUERN_MAP;
        const qn_run *run = is_piece ? NULL : qn_run_of(graph, stage->inputs[i]);
        task.cost +=
            is_piece ? qn_result_of(graph, stage->inputs[i].task).piece.size : run->block_bytes;
        task.key =
            qn_digest_add(task.key, is_piece ? qn_bytes(&maker->content, sizeof maker->content)
                                             : qn_bytes(&run->digest, sizeof run->digest));
    }
    return task;
}

static quern_status plan_next_link(qn_task_graph *graph, quern_error *err)
{
    uint32_t first_maker = qn_last_stage(graph)->first_task,
             makers_end = (uint32_t)graph->task_count;
    QN_TRY(qn_add_stage(graph, qn_last_stage(graph)->link + 1, QUERN_MAP, err));
    qn_stage *stage = qn_last_stage(graph);
    for (uint32_t maker = first_maker; maker < makers_end; maker++)
        QN_TRY(add_input(graph, stage, (qn_input_ref){maker, 0}, err));
    stage->bytes = qn_task_over(graph, 0, stage->input_count).cost;
    uint64_t split_bytes = graph->plan->options.split_bytes;
    if (!split_bytes)
        split_bytes = qn_split_bytes_for(qn_link_of(graph, stage), stage->bytes,
                                         graph->workers->slots, &graph->workers->smallest);
    for (size_t first = 0, end = 0; first < stage->input_count; first = end) {
        uint64_t bytes = 0;
        for (; end < stage->input_count && end - first < MAX_BUNDLED_PIECES && bytes < split_bytes;
             end++)
            bytes += qn_task_over(graph, end, end + 1).cost;
        QN_TRY(qn_add_task(graph, qn_task_over(graph, first, end), false, err));
    }
    return QUERN_OK;
}

static quern_status add_runs_of(const qn_task_graph *graph, qn_stage *stage, uint32_t task,
                                quern_error *err)
{
    size_t count = qn_visit_task(graph, task)->run_count;
    for (uint32_t run = 0; run < count; run++)
        QN_TRY(add_input(graph, stage, (qn_input_ref){task, run}, err));
    return QUERN_OK;
}

/* The runs that the stage before the last has left: its tasks', and those that it did not merge.
 * Merges take runs from the front, so these are in input order. */
static quern_status gather_runs(qn_task_graph *graph, quern_error *err)
{
    qn_stage *stage = qn_last_stage(graph);
    const qn_stage *before = stage - 1;
    size_t merged = 0;
    for (uint32_t task = before->first_task; task < stage->first_task; task++) {
        QN_TRY(add_runs_of(graph, stage, task, err));
        merged += graph->tasks[task].input_count;
    }
    for (size_t i = merged; before->phase == QUERN_MERGE && i < before->input_count; i++)
        QN_TRY(add_input(graph, stage, before->inputs[i], err));
    stage->bytes = qn_task_over(graph, 0, stage->input_count).cost;
    return QUERN_OK;
}

/* The sample follows the splits and the memory, so it may not decide what the user sees: the parts
 * of --partitions. Their bounds come from a pass over all the pairs. */
static quern_status plan_measuring(qn_task_graph *graph, quern_error *err)
{
    qn_stage *stage = qn_last_stage(graph);
    stage->phase = QUERN_MEASURE;
    qn_key_ranks_release(&graph->key_ranks);
    qn_key_ranks_init(&graph->key_ranks, qn_link_of(graph, stage)->partitions);
    return qn_plan_ranges(graph, err);
}

static quern_status plan_measured_parts(qn_task_graph *graph, quern_error *err)
{
    QN_TRY(qn_add_stage(graph, qn_last_stage(graph)->link, QUERN_REDUCE, err));
    qn_stage *stage = qn_last_stage(graph);
    for (size_t i = 0; i < stage[-1].input_count; i++)
        QN_TRY(add_input(graph, stage, stage[-1].inputs[i], err));
    stage->bytes = stage[-1].bytes;
    return qn_plan_ranges(graph, err);
}

quern_status qn_plan_next_stage(qn_task_graph *graph, quern_error *err)
{
    if (qn_last_stage(graph)->phase == QUERN_MEASURE)
        return plan_measured_parts(graph, err);
    if (qn_stage_makes_pieces(graph, qn_last_stage(graph)))
        return plan_next_link(graph, err);
    QN_TRY(qn_add_stage(graph, qn_last_stage(graph)->link, QUERN_REDUCE, err));
    QN_TRY(gather_runs(graph, err));
    QN_TRY(qn_plan_merges(graph, err));
    if (qn_last_stage(graph)->phase == QUERN_MERGE)
        return QUERN_OK;
    const qn_link *link = qn_link_of(graph, qn_last_stage(graph));
    return link->partitions > 1 && !link->hashes_keys ? plan_measuring(graph, err)
                                                      : qn_plan_ranges(graph, err);
}

void qn_forget_stages(qn_task_graph *graph, size_t first_stage)
{
    for (; graph->stage_count > first_stage; graph->stage_count--) {
        while (graph->task_count > qn_last_stage(graph)->first_task)
            qn_wire_release(&qn_visit_task(graph, --graph->task_count)->skips);
    }
}

quern_status qn_task_graph_open(qn_task_graph *graph, qn_runtime *runtime, quern_error *err)
{
    const quern_options *options = &graph->plan->options;
    qn_sched_config config = {options->attempts, (uint64_t)options->task_timeout_seconds * 1000,
                              graph->workers->pool->can_kill, .folder = graph->pager->folder,
                              .is_queue = graph->workers->pool->is_queue};
    graph->last_runtime = runtime;
    graph->runtime = qn_main_runtime(runtime);
    graph->pager->spare_bytes = graph->workers->local.notes_bytes / 2;
    graph->sched = qn_sched_new(&config);
    return graph->sched ? QUERN_OK : qn_error_oom(err);
}

void qn_task_graph_release(qn_task_graph *graph)
{
    qn_forget_stages(graph, 0);
    qn_sched_free(graph->sched);
    qn_sample_release(&graph->sample);
    qn_key_ranks_release(&graph->key_ranks);
    free(graph->stages);
}
