/* A specification is written when its attempt starts, not when the task is planned: an input that
 * has been made again in between lies in a new object. */
#include "master/task_graph.h"

static void write_split(const qn_task_graph *graph, uint32_t task, qn_wire *out)
{
    const qn_planned_task *planned = &graph->tasks[task];
    const qn_input_ref *inputs = qn_stage_of(graph, task)->inputs;
    qn_wire_raw(out, planned->split);
    for (size_t i = planned->first_input; i < planned->first_input + planned->input_count; i++) {
        qn_outcome made = qn_result_of(graph, inputs[i].task);
        qn_extent extent = {QN_WHOLE_OBJECT, .input = {.path = "the previous job's results"},
                            .end = made.piece.size, .object = made.object,
                            .checksum = made.piece.checksum};
        qn_extent_save(&extent, out);
    }
}

static void write_runs(const qn_task_graph *graph, uint32_t task, qn_wire *out)
{
    const qn_planned_task *planned = &graph->tasks[task];
    const qn_input_ref *inputs = qn_stage_of(graph, task)->inputs;
    qn_range range = {planned->lower, planned->upper, planned->bounded};
    for (size_t i = planned->first_input; i < planned->first_input + planned->input_count; i++) {
        qn_run share = qn_run_share(qn_search_run(graph, inputs[i]), &range);
        qn_run_save(&share, out);
    }
}

/* A task reads about one gap more of each run than it needs, and the master keeps every entry. */
static uint64_t index_gap_bytes(const qn_stage *stage)
{
    enum { FEW_ENTRIES = 1 << 16, MOST_ENTRIES = 1 << 26 };
    return qn_max(qn_min(stage->bytes / FEW_ENTRIES, 48 * QN_KIB), stage->bytes / MOST_ENTRIES);
}

quern_status qn_write_task_spec(const qn_task_graph *graph, const qn_action *start, qn_wire *out,
                                quern_error *err)
{
    const qn_planned_task *task = &graph->tasks[start->task];
    const qn_stage *stage = qn_stage_of(graph, start->task);
    const qn_shares *shares = &graph->workers->by_number[start->worker];
    qn_task_spec spec = {
        .link = stage->link,
        .phase = stage->phase,
        .number = start->task - stage->first_task,
        .ordinal = start->ordinal,
        .task_id = task->key,
        .object = qn_object_of_attempt(graph, start->attempt),
        .memory_bytes = shares->slot_bytes * start->slots,
        .buffer_bytes = task->was_accepted ? task->buffer_bytes : shares->limits.buffer_bytes,
        .input_bytes = task->cost,
        .index_gap_bytes = index_gap_bytes(stage),
        .begin_known = start->begin_known,
        .begin = start->begin,
        .turn = task->turn,
        .skips = qn_wire_content(&task->skips),
        .range = {task->lower, task->upper, task->bounded},
    };
    /* Records that crash map are left out of this attempt only. */
    if (task->split.size && !task->skip_count)
        spec.cache = graph->cache->spec;
    qn_wire input = {0};
    if (stage->phase == QUERN_MAP) {
        write_split(graph, start->task, &input);
        spec.split = qn_wire_content(&input);
    } else {
        write_runs(graph, start->task, &input);
        spec.runs = qn_wire_content(&input);
        spec.run_count = task->input_count;
    }
    qn_task_spec_save(&spec, out);
    out->failed |= input.failed || task->skips.failed;
    qn_wire_release(&input);
    return qn_wire_check(out, err);
}
