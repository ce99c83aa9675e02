#include "task/api/task.h"

#include <stdlib.h>

void qn_attempt_init(qn_attempt *attempt, const qn_runtime *runtime, const qn_task_spec *spec,
                     qn_attempt_progress *progress)
{
    bool is_traced = spec->number < QUERN_TRACED_TASKS || runtime->limits.traces_all_tasks;
    *attempt = (qn_attempt){
        .runtime = runtime,
        .link = &runtime->links[qn_main_runtime(runtime) == runtime ? spec->link : 0],
        .spec = spec,
        .progress = progress,
        .budget = {.limit_bytes = spec->memory_bytes},
        .trace = {.limit = is_traced ? runtime->options.trace : 0},
        .outcome = {.object = spec->object, .lost_input = QN_NO_INPUT},
    };
    attempt->outcome.depth = attempt->outcome.failed_depth = qn_depth_of(runtime);
}

void qn_attempt_release(qn_attempt *attempt)
{
    for (size_t i = 0; attempt->side_pieces && i < attempt->runtime->side_output_count; i++)
        qn_piece_free(attempt->side_pieces[i]);
    free(attempt->side_pieces);
    qn_counters_release(&attempt->counters);
    qn_wire_release(&attempt->runs);
    qn_wire_release(&attempt->rejects);
    qn_wire_release(&attempt->sample);
    qn_wire_release(&attempt->notes);
    qn_wire_release(&attempt->upstream_tallies);
    qn_wire_release(&attempt->trace.notes);
}

void qn_attempt_fail(qn_attempt *attempt, quern_status status, const char *format, ...)
{
    if (attempt->status != QUERN_OK)
        return;
    va_list arguments;
    va_start(arguments, format);
    qn_error_vformat(&attempt->error, format, arguments);
    va_end(arguments);
    attempt->status = status;
}

void qn_attempt_count(qn_attempt *attempt, const char *name, uint64_t amount)
{
    if (attempt->status == QUERN_OK)
        attempt->status =
            qn_counters_add(&attempt->counters, name, (int64_t)amount, &attempt->error);
}

void qn_attempt_finish_runs(qn_attempt *attempt, qn_run_writer *writer)
{
    if (qn_attempt_is_on(attempt))
        attempt->status = qn_run_writer_finish(writer, &attempt->runs, &attempt->error);
    if (qn_attempt_is_on(attempt))
        attempt->status = qn_object_writer_finish(writer->object, &attempt->error);
    attempt->outcome.piece.size = writer->object->size;
}

qn_cursor *qn_attempt_trace_pairs(qn_attempt *attempt, quern_step step, qn_cursor *pairs,
                                  qn_traced_cursor *room)
{
    const qn_link *link = attempt->link;
    if (!attempt->trace.limit)
        return pairs;
    *room = (qn_traced_cursor){
        .trace = &attempt->trace, step, link->job.fold, qn_link_prefix_bytes(link), pairs};
    return qn_trace_cursor(room);
}

qn_access qn_attempt_access(const qn_attempt *attempt)
{
    qn_depot *depot = attempt->runtime->store ? qn_store_depot(attempt->runtime->store) : NULL;
    return (qn_access){&attempt->runtime->options, &attempt->progress->cancelled,
                       .beats = &attempt->progress->beats, .reach = attempt->reach,
                       .depot = depot && depot->is_guest ? depot : NULL};
}

bool qn_task_check(quern_task *task, quern_status status, const quern_error *err)
{
    if (status == QUERN_FAILED && !task->attempt->is_preparing)
        quern_fail(task, "%s", err->message); /* which adds the record's place */
    else if (status != QUERN_OK)
        qn_attempt_fail(task->attempt, status, "%s", err->message);
    return status == QUERN_OK;
}

void qn_stop_reading(quern_task *task, bool whole_split)
{
    static const atomic_bool stopped = true;
    task->attempt->feed->cancelled = &stopped;
    task->attempt->has_read_enough = whole_split;
}
