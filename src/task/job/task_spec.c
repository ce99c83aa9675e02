#include "task/job/task_spec.h"

void qn_task_spec_save(const qn_task_spec *spec, qn_wire *out)
{
    qn_wire_number(out, spec->link);
    qn_wire_number(out, spec->phase);
    qn_wire_number(out, spec->number);
    qn_wire_number(out, spec->ordinal);
    qn_wire_number(out, spec->task_id.low);
    qn_wire_number(out, spec->task_id.high);
    qn_wire_number(out, spec->object);
    qn_wire_number(out, spec->memory_bytes);
    qn_wire_number(out, spec->buffer_bytes);
    qn_wire_number(out, spec->input_bytes);
    qn_wire_number(out, spec->index_gap_bytes);
    qn_wire_bytes(out, spec->split);
    qn_wire_number(out, spec->begin_known);
    qn_wire_number(out, spec->begin);
    qn_wire_bytes(out, spec->skips);
    qn_wire_number(out, spec->turn.is_taken);
    qn_wire_number(out, spec->turn.records_before);
    qn_wire_number(out, spec->turn.results_before);
    qn_wire_text(out, spec->cache.folder);
    qn_wire_number(out, spec->cache.job.low);
    qn_wire_number(out, spec->cache.job.high);
    qn_wire_number(out, spec->cache.tells_inputs_apart);
    qn_wire_number(out, spec->cache.room_bytes);
    qn_wire_bytes(out, spec->runs);
    qn_wire_number(out, spec->run_count);
    qn_wire_bytes(out, spec->range.lower);
    qn_wire_bytes(out, spec->range.upper);
    qn_wire_number(out, spec->range.bounded);
}

quern_status qn_task_spec_load(qn_task_spec *spec, quern_bytes message, quern_error *err)
{
    qn_unwire in = {message, false};
    spec->link = qn_unwire_number(&in);
    spec->phase = (quern_phase)qn_unwire_number(&in);
    spec->number = qn_unwire_number(&in);
    spec->ordinal = (unsigned)qn_unwire_number(&in);
    spec->task_id.low = qn_unwire_number(&in);
    spec->task_id.high = qn_unwire_number(&in);
    spec->object = qn_unwire_number(&in);
    spec->memory_bytes = qn_unwire_number(&in);
    spec->buffer_bytes = qn_unwire_number(&in);
    spec->input_bytes = qn_unwire_number(&in);
    spec->index_gap_bytes = qn_unwire_number(&in);
    spec->split = qn_unwire_bytes(&in);
    spec->begin_known = qn_unwire_number(&in);
    spec->begin = qn_unwire_number(&in);
    spec->skips = qn_unwire_bytes(&in);
    spec->turn.is_taken = qn_unwire_number(&in);
    spec->turn.records_before = qn_unwire_number(&in);
    spec->turn.results_before = qn_unwire_number(&in);
    spec->cache.folder = qn_unwire_text(&in);
    spec->cache.job.low = qn_unwire_number(&in);
    spec->cache.job.high = qn_unwire_number(&in);
    spec->cache.tells_inputs_apart = qn_unwire_number(&in);
    spec->cache.room_bytes = qn_unwire_number(&in);
    spec->runs = qn_unwire_bytes(&in);
    spec->run_count = qn_unwire_number(&in);
    spec->range.lower = qn_unwire_bytes(&in);
    spec->range.upper = qn_unwire_bytes(&in);
    spec->range.bounded = qn_unwire_number(&in);
    in.failed |= spec->run_count > spec->runs.size;
    return qn_unwire_check(&in, err);
}

void qn_place_save(const qn_place *place, qn_wire *out)
{
    qn_wire_number(out, place->extent);
    qn_wire_number(out, place->line);
    qn_wire_number(out, place->offset);
}

qn_place qn_place_load(qn_unwire *in)
{
    qn_place place;
    place.extent = qn_unwire_number(in);
    place.line = qn_unwire_number(in);
    place.offset = qn_unwire_number(in);
    return place;
}

void qn_piece_save(const qn_piece *piece, qn_wire *out)
{
    qn_wire_number(out, piece->size);
    qn_wire_number(out, piece->checksum);
}

qn_piece qn_piece_load(qn_unwire *in)
{
    qn_piece piece;
    piece.size = qn_unwire_number(in);
    piece.checksum = qn_unwire_number(in);
    return piece;
}

void qn_tally_save(size_t depth, qn_tally tally, qn_wire *out)
{
    qn_wire_number(out, depth);
    qn_wire_bytes(out, tally.counters);
    qn_wire_bytes(out, tally.notes);
}

qn_tally qn_tally_of(qn_outcome outcome, size_t depth)
{
    qn_tally tally = {outcome.counters, outcome.notes};
    qn_unwire in = {outcome.upstream_tallies, false};
    for (size_t found = outcome.depth; found != depth;) {
        if (!in.rest.size || in.failed)
            return (qn_tally){quern_text(""), quern_text("")};
        found = qn_unwire_number(&in);
        tally.counters = qn_unwire_bytes(&in);
        tally.notes = qn_unwire_bytes(&in);
    }
    return tally;
}

void qn_outcome_save(const qn_outcome *outcome, qn_wire *out)
{
    qn_wire_number(out, outcome->status);
    qn_wire_text(out, outcome->message);
    qn_wire_number(out, outcome->has_place);
    qn_wire_number(out, outcome->is_rejection);
    qn_wire_number(out, outcome->is_jobs_fault);
    qn_place_save(&outcome->place, out);
    qn_wire_number(out, outcome->lost_input);
    qn_wire_number(out, outcome->begin);
    qn_wire_number(out, outcome->end);
    qn_wire_number(out, outcome->lines);
    qn_wire_number(out, outcome->object);
    qn_piece_save(&outcome->piece, out);
    qn_wire_bytes(out, outcome->runs);
    qn_wire_number(out, outcome->run_count);
    qn_wire_bytes(out, outcome->side_pieces);
    qn_wire_bytes(out, outcome->counters);
    qn_wire_bytes(out, outcome->notes);
    qn_wire_number(out, outcome->depth);
    qn_wire_number(out, outcome->failed_depth);
    qn_wire_bytes(out, outcome->upstream_tallies);
    qn_wire_bytes(out, outcome->rejects);
    qn_wire_number(out, outcome->reject_count);
    qn_wire_number(out, outcome->cache_use);
    qn_wire_number(out, outcome->cache_bytes);
    qn_wire_bytes(out, outcome->trace);
    qn_wire_raw(out, outcome->sample);
}

quern_status qn_outcome_load(qn_outcome *outcome, quern_bytes message, quern_error *err)
{
    qn_unwire in = {message, false};
    outcome->status = (quern_status)qn_unwire_number(&in);
    outcome->message = qn_unwire_text(&in);
    outcome->has_place = qn_unwire_number(&in);
    outcome->is_rejection = qn_unwire_number(&in);
    outcome->is_jobs_fault = qn_unwire_number(&in);
    outcome->place = qn_place_load(&in);
    outcome->lost_input = qn_unwire_number(&in);
    outcome->begin = qn_unwire_number(&in);
    outcome->end = qn_unwire_number(&in);
    outcome->lines = qn_unwire_number(&in);
    outcome->object = qn_unwire_number(&in);
    outcome->piece = qn_piece_load(&in);
    outcome->runs = qn_unwire_bytes(&in);
    outcome->run_count = qn_unwire_number(&in);
    outcome->side_pieces = qn_unwire_bytes(&in);
    outcome->counters = qn_unwire_bytes(&in);
    outcome->notes = qn_unwire_bytes(&in);
    outcome->depth = qn_unwire_number(&in);
    outcome->failed_depth = qn_unwire_number(&in);
    outcome->upstream_tallies = qn_unwire_bytes(&in);
    outcome->rejects = qn_unwire_bytes(&in);
    outcome->reject_count = qn_unwire_number(&in);
    outcome->cache_use = (qn_cache_use)qn_unwire_number(&in);
    outcome->cache_bytes = qn_unwire_number(&in);
    outcome->trace = qn_unwire_bytes(&in);
    outcome->sample = in.rest;
    in.failed |= outcome->run_count > outcome->runs.size || outcome->status > QUERN_CLOSED ||
                 (outcome->status != QUERN_OK && !outcome->message);
    return qn_unwire_check(&in, err);
}
