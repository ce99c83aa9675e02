#include "task/attempt/attempt.h"

#include "store/remote.h"
#include "task/api/task.h"
#include "task/attempt/cached_map.h"

static bool makes_results(const qn_link *link, const qn_task_spec *spec)
{
    return !link->job.then && spec->phase == (qn_link_is_map_only(link) ? QUERN_MAP : QUERN_REDUCE);
}

/* So that the master need not carry every byte. Should this fail, it still can. */
static void send_part(qn_attempt *attempt)
{
    const qn_runtime *runtime = attempt->runtime;
    const qn_task_spec *spec = attempt->spec;
    if (!runtime->limits.sends_parts || !makes_results(attempt->link, spec) ||
        !qn_link_writes_files(attempt->link) || !qn_attempt_is_on(attempt) ||
        !attempt->outcome.piece.size)
        return;
    qn_remote_part part = {runtime->options.output_folder, spec->number, attempt->link->codec,
                           runtime->store, spec->object};
    qn_access access = qn_attempt_access(attempt);
    quern_error unused;
    if (qn_file_remote_of(part.name)->send_part(&part, &access, &unused) == QUERN_OK)
        qn_attempt_count(attempt, "quern.parts_uploaded_by_workers", 1);
    qn_access_release(&access);
}

static void save_outcome(qn_attempt *attempt, qn_cached_map *cached, qn_wire *result)
{
    qn_wire side_pieces = {0}, counters = {0};
    if (atomic_load(&attempt->progress->cancelled))
        qn_attempt_fail(attempt, QUERN_CANCELLED, "cancelled");
    for (size_t i = 0; i < attempt->runtime->side_output_count; i++) {
        qn_piece piece = qn_piece_finish(attempt->side_pieces ? attempt->side_pieces[i] : NULL);
        qn_piece_save(&piece, &side_pieces);
    }
    qn_trace_finish(&attempt->trace);
    qn_counters_save(&attempt->counters, &counters);
    if (side_pieces.failed || counters.failed || attempt->rejects.failed ||
        attempt->sample.failed || attempt->notes.failed || attempt->upstream_tallies.failed ||
        attempt->trace.notes.failed)
        qn_attempt_fail(attempt, QUERN_SYSTEM, "out of memory");

    qn_outcome *outcome = &attempt->outcome;
    outcome->status = attempt->status;
    outcome->rejects = qn_wire_content(&attempt->rejects);
    if (attempt->status == QUERN_OK) {
        outcome->runs = qn_wire_content(&attempt->runs);
        outcome->side_pieces = qn_wire_content(&side_pieces);
        outcome->counters = qn_wire_content(&counters);
        outcome->notes = qn_wire_content(&attempt->notes);
        outcome->upstream_tallies = qn_wire_content(&attempt->upstream_tallies);
        outcome->trace = qn_wire_content(&attempt->trace.notes);
        outcome->sample = qn_wire_content(&attempt->sample);
        for (qn_unwire runs = {outcome->runs, false}; runs.rest.size; outcome->run_count++)
            qn_run_load(&runs);
    } else {
        outcome->message = attempt->error.message;
    }
    qn_cached_map_store(cached, outcome);
    qn_outcome_save(outcome, result);
    qn_wire_release(&side_pieces);
    qn_wire_release(&counters);
}

/* A step that follows the main one only maps, whatever the task is for that. */
void qn_run_phase(qn_attempt *attempt)
{
    bool is_main = qn_main_runtime(attempt->runtime) == attempt->runtime;
    quern_phase phase = is_main ? attempt->spec->phase : QUERN_MAP;
    if (phase == QUERN_MAP)
        qn_run_map(attempt);
    else if (phase == QUERN_MERGE)
        qn_run_merge(attempt);
    else if (phase == QUERN_MEASURE)
        qn_run_measure(attempt);
    else
        qn_run_reduce(attempt);
}

void qn_attempt_run(const qn_runtime *last, quern_bytes message, qn_attempt_progress *progress,
                    qn_wire *result)
{
    const qn_runtime *runtime = qn_main_runtime(last);
    qn_task_spec spec;
    quern_error err;
    if (qn_task_spec_load(&spec, message, &err) != QUERN_OK || spec.link >= runtime->link_count) {
        qn_outcome_save(
            &(qn_outcome){QUERN_SYSTEM, .message = "the task specification is malformed"}, result);
        return;
    }
    qn_attempt attempt;
    qn_attempt_init(&attempt, makes_results(&runtime->links[spec.link], &spec) ? last : runtime,
                    &spec, progress);
    qn_depot *depot = runtime->store ? qn_store_depot(runtime->store) : NULL;
    if (depot && depot->is_guest) /* so this process has no other attempt */
        depot->beats = &progress->beats;
    qn_cached_map cached = {.attempt = &attempt};
    if (!qn_cached_map_reuse(&cached, result)) {
        qn_run_phase(&attempt);
        send_part(&attempt);
        if (runtime->limits.sends_parts)
            qn_store_drop_copy(runtime->store, spec.object);
        save_outcome(&attempt, &cached, result);
    }
    qn_cached_map_release(&cached);
    qn_attempt_release(&attempt);
}
