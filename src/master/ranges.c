/* Cuts the keys of a stage into ranges, and gives each to a task with the runs that may hold it. */
#include "master/stages.h"

/* Results leave in order, so small pieces let their memory be used again while it is warm. */
#define PIECE_BYTES (8 * QN_MIB)
#define LEAST_PART_BYTES (16 * QN_MIB)
#define LEAST_MEASURED_BYTES (256 * QN_KIB)
#define PART_BYTES (256 * QN_MIB)
enum { MAX_RANGES = 8192, PROBED_RANGES = 16 };

/* ---- How many ---- */

static bool makes_files(const qn_link *link)
{
    return link->whole_pieces && !link->job.then;
}

static size_t count_for_one_machine(const qn_task_graph *graph, qn_shuffle_size size)
{
    size_t block_bytes = graph->workers->local.limits.block_bytes;
    if (makes_files(qn_link_of(graph, qn_last_stage(graph))))
        return qn_min(qn_max(qn_divide_up(size.bytes, PART_BYTES),
                             qn_min(size.slots, size.bytes / LEAST_PART_BYTES)),
                      MAX_RANGES);
    /* Each range wastes about a block of every run. */
    size_t worthwhile = size.bytes / (8 * block_bytes * qn_max(size.runs, 1));
    size_t wanted = qn_max(size.bytes / PIECE_BYTES, 8 * size.slots);
    return qn_min(
        qn_max(qn_min(wanted, worthwhile), qn_min(size.slots, size.bytes / block_bytes / 2)),
        MAX_RANGES);
}

size_t qn_count_ranges(const qn_task_graph *graph, qn_shuffle_size size)
{
    const qn_link *link = qn_link_of(graph, qn_last_stage(graph));
    if (link->partitions)
        return link->partitions;
    size_t count = count_for_one_machine(graph, size);
    if (qn_reads_are_dear(graph)) {
        /* The last ranges are about a quarter of the average. */
        size_t least_bytes = 4 * (makes_files(link) ? LEAST_PART_BYTES : 256 * QN_KIB);
        size_t tapered = qn_min(qn_tapered_ranges(size.slots), size.bytes / least_bytes);
        count = qn_affordable_ranges(size, qn_max(count, tapered));
    }
    size_t asked = makes_files(link) ? 1 : graph->plan->options.partitions;
    return qn_clamp(count, qn_clamp(asked, 1, MAX_RANGES), QN_MAX_PARTITIONS);
}

/* ---- Where they end ---- */

typedef struct cuts {
    size_t count;
    double *weights; /* of the ranges; they add up to 1 */
    quern_bytes *bounds;
    qn_region memory; /* of those two, and then the bounds of hashed keys */
} cuts;

static void cuts_release(cuts *self)
{
    qn_region_release(&self->memory);
}

static quern_status cut_keys(const qn_task_graph *graph, size_t count, size_t waves, cuts *made,
                             quern_error *err)
{
    const qn_stage *stage = qn_last_stage(graph);
    const qn_link *link = qn_link_of(graph, stage);
    size_t range_bytes = sizeof *made->weights + sizeof *made->bounds + QN_PARTITION_BYTES;
    QN_TRY(qn_region_zero(&made->memory, count * range_bytes, err));
    made->count = count;
    made->weights = (void *)made->memory.data;
    made->bounds = (void *)(made->weights + count);
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += made->weights[i] = qn_tapered_weight(i, count, link->hashes_keys ? 1 : waves);
    for (size_t i = 0; i < count; i++)
        made->weights[i] /= total;

    for (size_t i = 0; link->hashes_keys && i + 1 < count; i++) {
        char *prefix = (char *)(made->bounds + count) + i * QN_PARTITION_BYTES;
        qn_partition_prefix(prefix, (i + 1) * link->partitions / count);
        made->bounds[i] = qn_bytes(prefix, QN_PARTITION_BYTES);
    }
    if (link->hashes_keys || count == 1)
        return QUERN_OK;
    return stage[-1].phase == QUERN_MEASURE
               ? qn_key_ranks_bounds(&graph->key_ranks, made->bounds, err)
               : qn_sample_bounds(&graph->sample, count, made->weights, made->bounds, err);
}

static qn_range range_at(const cuts *self, size_t index)
{
    bool bounded = index + 1 < self->count;
    return (qn_range){index ? self->bounds[index - 1] : quern_text(""),
                      bounded ? self->bounds[index] : quern_text(""), bounded};
}

/* If the input is nearly sorted, a range lies in few of the runs. */
quern_status qn_size_of_shuffle(const qn_task_graph *graph, qn_shuffle_size *size, quern_error *err)
{
    const qn_stage *stage = qn_last_stage(graph);
    size_t parts = qn_link_of(graph, stage)->partitions;
    *size = (qn_shuffle_size){stage->bytes, stage->input_count, graph->workers->slots};
    if (!qn_reads_are_dear(graph))
        return QUERN_OK;
    QN_SCOPED(cuts) probes = {0};
    QN_TRY(cut_keys(graph, parts ? parts : qn_max(size->slots, PROBED_RANGES), 1, &probes, err));
    size_t visits = 0;
    for (size_t i = 0; i < stage->input_count; i++) {
        const qn_run *run = qn_search_run(graph, stage->inputs[i]);
        for (size_t probe = 0; probe < PROBED_RANGES; probe++) {
            qn_range range = range_at(&probes, probe * probes.count / PROBED_RANGES);
            qn_run share = qn_run_share(run, &range);
            visits += qn_run_wanted_bytes(&share) > 0;
        }
    }
    size->runs = qn_divide_up(visits, PROBED_RANGES);
    return QUERN_OK;
}

/* ---- Their tasks ---- */

static bool is_empty(qn_range range)
{
    return range.bounded && quern_equal(range.lower, range.upper);
}

static quern_status add_range(qn_task_graph *graph, qn_planned_task task, qn_range range,
                              double cost, quern_error *err)
{
    task.cost = (uint64_t)cost;
    task.lower = range.lower;
    task.upper = range.upper;
    task.bounded = range.bounded;
    return qn_add_task(graph, task, false, err);
}

/* Moves `task` on to the inputs that may hold keys of `range`. After a first level, those are the
 * runs of the wide ranges that it overlaps; else all. */
static void find_inputs(const qn_task_graph *graph, qn_range range, qn_planned_task *task)
{
    const qn_stage *stage = qn_last_stage(graph);
    size_t first = task->first_input, end = first + task->input_count;
    for (; end < stage->input_count; end++) {
        const qn_planned_task *maker = qn_visit_task(graph, stage->inputs[end].task);
        if (range.bounded && maker->lower.size && quern_compare(maker->lower, range.upper) >= 0)
            break;
    }
    for (; first < end; first++) {
        const qn_planned_task *maker = qn_visit_task(graph, stage->inputs[first].task);
        if (!maker->bounded || quern_compare(maker->upper, range.lower) > 0)
            break;
    }
    if (first != task->first_input || end - first != task->input_count)
        *task = qn_task_over(graph, first, end);
}

static size_t count_waves(const qn_task_graph *graph, size_t tasks)
{
    size_t slots = graph->workers->slots;
    return qn_reads_are_dear(graph) ? (tasks + slots / 2) / slots : 1;
}

quern_status qn_plan_ranges(qn_task_graph *graph, quern_error *err)
{
    const qn_stage *stage = qn_last_stage(graph);
    size_t parts = stage->phase == QUERN_REDUCE ? qn_link_of(graph, stage)->partitions : 0;
    size_t count = parts;
    if (stage->phase == QUERN_MEASURE) {
        count = qn_clamp(stage->bytes / LEAST_MEASURED_BYTES, 1,
                         qn_min(graph->workers->slots, MAX_RANGES));
    } else if (!parts) {
        qn_shuffle_size size;
        QN_TRY(qn_size_of_shuffle(graph, &size, err));
        count = qn_count_ranges(graph, size);
    }
    QN_SCOPED(cuts) ranges = {0};
    QN_TRY(cut_keys(graph, count, parts ? 1 : count_waves(graph, count), &ranges, err));
    qn_planned_task task = {0};
    for (size_t i = 0; i < count; i++) {
        qn_range range = range_at(&ranges, i);
        if (!parts && is_empty(range))
            continue;
        find_inputs(graph, range, &task);
        QN_TRY(add_range(graph, task, range, (double)stage->bytes * ranges.weights[i], err));
    }
    return QUERN_OK;
}

/* The runs that these tasks write are in order of range, and within one range in input order. */
quern_status qn_plan_groups(qn_task_graph *graph, size_t ranges, size_t groups, quern_error *err)
{
    qn_stage *stage = qn_last_stage(graph);
    stage->phase = QUERN_MERGE;
    stage->is_first_level = true;
    QN_SCOPED(cuts) wide = {0};
    QN_TRY(cut_keys(graph, ranges, count_waves(graph, ranges * groups), &wide, err));
    for (size_t i = 0; i < ranges; i++) {
        qn_range range = range_at(&wide, i);
        for (size_t group = 0; group < groups && !is_empty(range); group++) {
            qn_planned_task task = qn_task_over(graph, group * stage->input_count / groups,
                                                (group + 1) * stage->input_count / groups);
            QN_TRY(add_range(graph, task, range, (double)task.cost * wide.weights[i], err));
        }
    }
    return QUERN_OK;
}
