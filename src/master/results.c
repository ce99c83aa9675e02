#include "master/results.h"

#include "master/failures.h"

#include <stdlib.h>

static quern_status mark_unwanted(qn_results *results, qn_object_id object, quern_error *err)
{
    QN_TRY(qn_array_reserve(&results->unwanted, &results->unwanted_capacity,
                            results->unwanted_count + 1, sizeof *results->unwanted, err));
    results->unwanted[results->unwanted_count++] = object;
    return QUERN_OK;
}

quern_status qn_discard(qn_results *results, qn_object_id first_object, quern_error *err)
{
    for (size_t i = 0; i <= results->graph->runtime->side_output_count; i++)
        QN_TRY(mark_unwanted(results, first_object + i, err));
    return QUERN_OK;
}

void qn_delete_unwanted(qn_results *results)
{
    while (results->unwanted_count)
        qn_store_delete(results->graph->runtime->store,
                        results->unwanted[--results->unwanted_count]);
}

quern_status qn_drop_chunk(qn_results *results, qn_planned_task *task, quern_error *err)
{
    bool had_chunk = task->has_chunk;
    task->has_chunk = false;
    return had_chunk ? mark_unwanted(results, task->chunk, err) : QUERN_OK;
}

/* Once the last stage is done, its inputs are needed only to make a lost result again, and they can
 * be made again themselves. A measure stage leaves its inputs to the reduce stage. */
quern_status qn_drop_inputs(qn_results *results, quern_error *err)
{
    qn_task_graph *graph = results->graph;
    const qn_stage *stage = qn_last_stage(graph);
    if (stage->phase == QUERN_MEASURE || stage->first_task == graph->task_count)
        return QUERN_OK;
    const qn_planned_task *last = &graph->tasks[graph->task_count - 1];
    size_t read_count = last->first_input + last->input_count;
    for (size_t i = 0; i < read_count; i++) {
        uint32_t maker = stage->inputs[i].task;
        if (i + 1 == stage->input_count || stage->inputs[i + 1].task != maker)
            QN_TRY(mark_unwanted(results, qn_result_of(graph, maker).object, err));
    }
    return QUERN_OK;
}

static quern_status copy_to_pager(qn_results *results, const qn_wire *wire, quern_bytes *copy,
                                  quern_error *err)
{
    *copy = qn_wire_content(wire);
    QN_TRY(qn_wire_check(wire, err));
    return qn_pager_keep(results->graph->pager, copy, err);
}

/* Keeps the result with the task, and notes what later stages need of it. */
static quern_status take_result(qn_results *results, qn_planned_task *task, qn_outcome outcome,
                                quern_error *err)
{
    QN_SCOPED(qn_wire) runs = {0};
    QN_SCOPED(qn_wire) saved_again = {0};
    task->content = qn_digest_add((qn_digest){0}, qn_bytes(&outcome.piece, sizeof outcome.piece));
    task->content = qn_digest_add(task->content, outcome.side_pieces);
    qn_unwire saved = {outcome.runs, false};
    for (size_t i = 0; i < outcome.run_count; i++) {
        qn_run run = qn_run_load(&saved);
        QN_TRY(qn_pager_keep(results->graph->pager, &run.index, err));
        qn_wire_raw(&runs, qn_bytes(&run, sizeof run));
        task->content = qn_digest_add(task->content, qn_bytes(&run.digest, sizeof run.digest));
    }
    quern_bytes kept_runs;
    QN_TRY(copy_to_pager(results, &runs, &kept_runs, err));
    task->runs = (const void *)kept_runs.data;
    task->run_count = outcome.run_count;
    /* These are large, and used only once. */
    outcome.trace = outcome.sample = outcome.runs = quern_text("");
    outcome.run_count = 0;
    qn_outcome_save(&outcome, &saved_again);
    return copy_to_pager(results, &saved_again, &task->result, err);
}

quern_status qn_accept(qn_results *results, uint32_t index, quern_bytes result, bool *has_changed,
                       quern_error *err)
{
    qn_task_graph *graph = results->graph;
    qn_planned_task *task = &graph->tasks[index];
    qn_outcome outcome = qn_outcome_of(result);
    qn_digest before = task->content;
    bool is_first = !task->was_accepted;
    QN_TRY(take_result(results, task, outcome, err));
    task->is_accepted = task->was_accepted = true;
    task->lines_through = qn_lines_before(graph, index) + outcome.lines;
    results->accepted_end = (uint32_t)qn_max(results->accepted_end, index + 1);
    if (is_first) {
        qn_map_cache_note(graph->cache, &outcome);
        if (qn_stage_of(graph, index)->phase == QUERN_MEASURE)
            qn_key_ranks_add_saved(&graph->key_ranks, outcome.sample);
        else
            qn_sample_add_saved(&graph->sample, outcome.sample);
        QN_TRY(qn_count_skipped(graph, index, &outcome, &results->skipped_records, err));
    }
    /* A stream's chunk is kept for as long as what was made of it can be lost. */
    bool is_safe = !outcome.piece.size || qn_store_in_memory(graph->runtime->store, outcome.object);
    if (is_safe && !graph->runtime->side_output_count)
        QN_TRY(qn_drop_chunk(results, task, err));
    *has_changed = !is_first && !qn_digest_equal(before, task->content);
    return QUERN_OK;
}

quern_status qn_add_counters_of(const qn_task_graph *graph, const qn_runtime *runtime,
                                qn_counters *sums, quern_error *err)
{
    for (uint32_t i = 0; i < graph->task_count; i++)
        QN_TRY(qn_counters_add_saved(sums, qn_tally_in(graph, i, runtime).counters, err));
    return QUERN_OK;
}

quern_status qn_sum_counters(qn_results *results, const qn_listing *inputs, quern_error *err)
{
    qn_task_graph *graph = results->graph;
    static const char *const names[] = {"quern.map_tasks", "quern.merge_tasks",
                                        "quern.reduce_tasks", "quern.measure_tasks"};
    qn_counters *sums = &results->counters;
    qn_counters_release(sums);
    QN_TRY(qn_add_counters_of(graph, graph->last_runtime, sums, err));
    for (uint32_t i = 0; i < graph->task_count; i++)
        QN_TRY(qn_counters_add(sums, names[qn_stage_of(graph, i)->phase], 1, err));
    QN_TRY(qn_map_cache_add_counters(graph->cache, sums, err));
    QN_TRY(qn_counters_add(sums, "quern.input_files", (int64_t)inputs->count, err));
    QN_TRY(qn_counters_add(sums, "quern.hidden_files", (int64_t)inputs->hidden_count, err));
    return qn_counters_add(sums, "quern.skipped_records", (int64_t)results->skipped_records, err);
}

quern_status qn_drop_stages(qn_results *results, size_t first_stage, quern_error *err)
{
    qn_task_graph *graph = results->graph;
    uint32_t first_dropped = graph->stages[first_stage].first_task;
    for (uint32_t i = first_dropped; i < graph->task_count; i++)
        if (graph->tasks[i].was_accepted)
            results->skipped_records -= qn_result_of(graph, i).reject_count;
    qn_forget_stages(graph, first_stage);
    results->accepted_end = first_dropped;
    return qn_tell_scheduler(graph, (qn_sched_event){QN_ON_DROP, .task = first_dropped}, err);
}

void qn_results_release(qn_results *results)
{
    qn_counters_release(&results->counters);
    free(results->unwanted);
}
