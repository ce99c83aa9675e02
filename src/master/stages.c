#include "master/task_graph.h"

#include "master/failures.h"
#include "master/turns.h"
#include "shuffle/slices.h"

#include <stdlib.h>

/* Results leave in order, so small pieces let their memory be used again while it is warm. */
#define PIECE_BYTES (8 * QN_MIB)
#define LEAST_PART_BYTES (16 * QN_MIB)
#define LEAST_MEASURED_BYTES (256 * QN_KIB)
#define PART_BYTES (256 * QN_MIB)
#define MERGE_RESERVE_BYTES (3 * QN_MIB / 2) /* for an index and for writing */
enum { MAX_RANGES = 8192, SAMPLE_KEYS = 32768, MAX_SAMPLE_KEYS = 262144, MAX_BUNDLED_PIECES = 256 };

quern_status qn_add_stage(qn_task_graph *graph, size_t link, quern_phase phase, quern_error *err)
{
    QN_TRY(qn_array_reserve(&graph->stages, &graph->stage_capacity, graph->stage_count + 1,
                            sizeof *graph->stages, err));
    graph->stages[graph->stage_count++] =
        (qn_stage){link, phase, .first_task = (uint32_t)graph->task_count};
    if (phase == QUERN_MAP) {
        qn_sample_release(&graph->sample);
        qn_sample_init(&graph->sample,
                       qn_clamp(graph->workers->slots * 64, SAMPLE_KEYS, MAX_SAMPLE_KEYS));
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
    if (qn_link_of(graph, stage)->job.pure || options->backups)
        return true;
    if (stage->phase == QUERN_MAP)
        return options->map_backups;
    return stage->phase != QUERN_REDUCE || options->reduce_backups;
}

/* Copies what `task` points at. Its `key` stands for its input so far. */
static quern_status add_task(qn_task_graph *graph, qn_planned_task task, bool guesses,
                             quern_error *err)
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
    return add_task(graph, task, planned->guesses, err);
}

/* A task that reads the last stage's inputs from `first` to before `end`. */
static qn_planned_task task_over(const qn_task_graph *graph, size_t first, size_t end)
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
    uint64_t split_bytes = graph->plan->options.split_bytes;
    if (!split_bytes)
        split_bytes =
            qn_split_bytes_for(qn_link_of(graph, stage),
                               task_over(graph, 0, stage->input_count).cost, graph->workers->slots);
    for (size_t first = 0, end = 0; first < stage->input_count; first = end) {
        uint64_t bytes = 0;
        for (; end < stage->input_count && end - first < MAX_BUNDLED_PIECES && bytes < split_bytes;
             end++)
            bytes += task_over(graph, end, end + 1).cost;
        QN_TRY(add_task(graph, task_over(graph, first, end), false, err));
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
    return QUERN_OK;
}

static size_t merge_cost(const qn_task_graph *graph, size_t input)
{
    return graph->plan->tuning.fan_in
               ? 1
               : qn_slices_cost(qn_run_of(graph, qn_last_stage(graph)->inputs[input]),
                                qn_link_of(graph, qn_last_stage(graph))->job.fold);
}

/* What one task can spend on reading runs. With very long pairs it will be given every slot. */
static size_t merge_allowance(const qn_task_graph *graph)
{
    const qn_stage *stage = qn_last_stage(graph);
    if (graph->plan->tuning.fan_in)
        return graph->plan->tuning.fan_in;
    size_t largest = 0;
    for (size_t i = 0; i < stage->input_count; i++)
        largest = qn_max(largest, merge_cost(graph, i));
    size_t reserve =
        MERGE_RESERVE_BYTES + 2 * largest + qn_compressor_cost(qn_link_of(graph, stage)->codec);
    size_t bytes = graph->workers->smallest.slot_bytes;
    if (bytes < reserve + 4 * largest + QN_MIB)
        bytes *= graph->workers->smallest.limits.slots;
    return qn_min(bytes / 8 * 7 - qn_min(bytes / 8 * 7, reserve), QN_MAX_SLICES_COST);
}

/* Merges no more than will bring the cost of the rest within the allowance, in tasks for every
 * slot. */
static quern_status plan_merges(qn_task_graph *graph, size_t excess, size_t allowance,
                                quern_error *err)
{
    qn_stage *stage = qn_last_stage(graph);
    stage->phase = QUERN_MERGE;
    size_t slots = graph->workers->slots;
    size_t goal =
        qn_divide_up(excess, qn_round_up(qn_divide_up(excess, qn_max(allowance, 1)), slots));
    for (size_t first = 0, end = 0; excess && first + 1 < stage->input_count; first = end) {
        size_t cost = 0, largest = 0; /* the merged run costs as much as its largest part */
        for (; end < stage->input_count; end++) {
            size_t next = merge_cost(graph, end);
            if (end - first >= 2 && (cost + next > allowance || cost - largest >= goal))
                break;
            cost += next;
            largest = qn_max(largest, next);
        }
        QN_TRY(add_task(graph, task_over(graph, first, end), false, err));
        excess -= qn_min(excess, cost - largest);
    }
    return QUERN_OK;
}

static size_t count_ranges(const qn_task_graph *graph, uint64_t bytes)
{
    const qn_stage *stage = qn_last_stage(graph);
    const qn_link *link = qn_link_of(graph, stage);
    size_t slots = graph->workers->slots, block_bytes = graph->workers->local.limits.block_bytes;
    if (stage->phase == QUERN_MEASURE)
        return qn_clamp(bytes / LEAST_MEASURED_BYTES, 1, qn_min(slots, MAX_RANGES));
    if (link->partitions)
        return link->partitions;
    if (link->whole_pieces && !link->job.then)
        return qn_clamp(
            qn_max(qn_divide_up(bytes, PART_BYTES), qn_min(slots, bytes / LEAST_PART_BYTES)), 1,
            MAX_RANGES);
    /* Each range reads an index and wastes about a block of every run. */
    size_t worthwhile = bytes / (8 * block_bytes * qn_max(stage->input_count, 1));
    size_t wanted = qn_max(bytes / PIECE_BYTES, 8 * slots);
    return qn_clamp(qn_max(qn_min(wanted, worthwhile), qn_min(slots, bytes / block_bytes / 2)),
                    qn_clamp(graph->plan->options.partitions, 1, MAX_RANGES), MAX_RANGES);
}

static quern_status add_ranges(qn_task_graph *graph, qn_planned_task whole,
                               const quern_bytes *bounds, size_t count, quern_error *err)
{
    const qn_stage *stage = qn_last_stage(graph);
    bool are_parts = stage->phase == QUERN_REDUCE && qn_link_of(graph, stage)->partitions;
    quern_bytes lower = {"", 0};
    for (size_t i = 0; i < count; i++) {
        qn_planned_task task = whole;
        task.cost /= count;
        task.bounded = i + 1 < count;
        if (task.bounded && !are_parts && quern_equal(lower, bounds[i]))
            continue;
        task.lower = lower;
        if (task.bounded)
            task.upper = lower = bounds[i];
        QN_TRY(add_task(graph, task, false, err));
    }
    return QUERN_OK;
}

static quern_status plan_ranges(qn_task_graph *graph, quern_error *err)
{
    const qn_stage *stage = qn_last_stage(graph);
    qn_planned_task whole = task_over(graph, 0, stage->input_count);
    size_t count = count_ranges(graph, whole.cost);
    quern_bytes *bounds = calloc(count, sizeof *bounds + QN_PARTITION_BYTES);
    if (!bounds)
        return qn_error_oom(err);
    quern_status st = QUERN_OK;
    if (qn_link_of(graph, stage)->hashes_keys) {
        char *prefix = (char *)(bounds + count);
        for (size_t i = 0; i + 1 < count; i++, prefix += QN_PARTITION_BYTES) {
            qn_partition_prefix(prefix, i + 1);
            bounds[i] = qn_bytes(prefix, QN_PARTITION_BYTES);
        }
    } else if (stage[-1].phase == QUERN_MEASURE) {
        st = qn_key_ranks_bounds(&graph->key_ranks, bounds, err);
    } else if (count > 1) {
        st = qn_sample_bounds(&graph->sample, count, bounds, err);
    }
    if (st == QUERN_OK)
        st = add_ranges(graph, whole, bounds, count, err);
    free(bounds);
    return st;
}

/* The sample follows the splits and the memory, so it may not decide what the user sees: the parts
 * of --partitions. Their bounds come from a pass over all the pairs. */
static quern_status plan_measuring(qn_task_graph *graph, quern_error *err)
{
    qn_stage *stage = qn_last_stage(graph);
    stage->phase = QUERN_MEASURE;
    qn_key_ranks_release(&graph->key_ranks);
    qn_key_ranks_init(&graph->key_ranks, qn_link_of(graph, stage)->partitions);
    return plan_ranges(graph, err);
}

static quern_status plan_measured_parts(qn_task_graph *graph, quern_error *err)
{
    QN_TRY(qn_add_stage(graph, qn_last_stage(graph)->link, QUERN_REDUCE, err));
    qn_stage *stage = qn_last_stage(graph);
    for (size_t i = 0; i < stage[-1].input_count; i++)
        QN_TRY(add_input(graph, stage, stage[-1].inputs[i], err));
    return plan_ranges(graph, err);
}

quern_status qn_plan_next_stage(qn_task_graph *graph, quern_error *err)
{
    if (qn_last_stage(graph)->phase == QUERN_MEASURE)
        return plan_measured_parts(graph, err);
    if (qn_stage_makes_pieces(graph, qn_last_stage(graph)))
        return plan_next_link(graph, err);
    QN_TRY(qn_add_stage(graph, qn_last_stage(graph)->link, QUERN_REDUCE, err));
    QN_TRY(gather_runs(graph, err));
    size_t count = qn_last_stage(graph)->input_count, cost = 0, allowance = merge_allowance(graph);
    for (size_t i = 0; i < count; i++)
        cost += merge_cost(graph, i);
    if (cost > allowance && count > 2)
        return plan_merges(graph, cost - allowance, allowance, err);
    const qn_link *link = qn_link_of(graph, qn_last_stage(graph));
    return link->partitions > 1 && !link->hashes_keys ? plan_measuring(graph, err)
                                                      : plan_ranges(graph, err);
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
    graph->runtime = runtime;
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
