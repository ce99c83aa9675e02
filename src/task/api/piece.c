#include "task/api/piece.h"

#include "task/api/task.h"
#include "task/debug/preview.h"

#include <inttypes.h>
#include <stdlib.h>

static quern_status write_checked(qn_writer *writer, quern_bytes bytes, quern_error *err)
{
    qn_piece_writer *piece = (qn_piece_writer *)writer;
    if (piece->is_compared)
        qn_hasher_add(&piece->hasher, bytes);
    return piece->object.writer.write(&piece->object.writer, bytes, err);
}

static qn_piece_writer *new_piece(qn_attempt *attempt, qn_object_id id, const qn_row_style *style,
                                  size_t expected_bytes)
{
    qn_piece_writer *piece = aligned_alloc(_Alignof(qn_piece_writer), sizeof *piece);
    if (!piece) {
        qn_attempt_fail(attempt, QUERN_SYSTEM, "out of memory");
        return NULL;
    }
    bool is_compared = attempt->link->job.then || attempt->runtime->side_output_count;
    *piece = (qn_piece_writer){{write_checked}, .is_compared = is_compared};
    qn_hasher_init(&piece->hasher);
    qn_object_writer_init(&piece->object, attempt->runtime->store, id, expected_bytes);
    piece->object.is_result = !attempt->link->job.then && !attempt->runtime->limits.keeping.is_kept;
    piece->object.file_hasher = is_compared ? NULL : &piece->hasher;
    qn_rows_init(&piece->rows, style, &piece->writer, &attempt->budget, &attempt->status,
                 &attempt->error);
    piece->rows.object = &piece->object;
    return piece;
}

static void send_rows_to(qn_piece_writer *piece, qn_writer *out)
{
    piece->rows.out = out;
    piece->rows.object = NULL;
}

/* Puts what makes a file of the rows between them and the object. */
static quern_status open_file_maker(qn_piece_writer *piece, const qn_link *link, qn_budget *budget,
                                    quern_error *err)
{
    const qn_assembly *assembly = link->style.format->assembly;
    if (assembly && qn_link_writes_files(link)) {
        QN_TRY(qn_budget_take(budget, assembly->cost_bytes(0), err));
        piece->assembler_bytes = assembly->cost_bytes(0);
        QN_TRY(assembly->open(&piece->assembler, &link->style, &piece->writer, 0, err));
        send_rows_to(piece, &piece->assembler->writer);
    } else if (link->codec != QN_PLAIN) {
        QN_TRY(qn_compressor_new(&piece->compressor, link->codec, &piece->writer, budget, err));
        send_rows_to(piece, qn_compressor_writer(piece->compressor));
    }
    return QUERN_OK;
}

qn_piece_writer *qn_piece_open(qn_attempt *attempt)
{
    const qn_link *link = attempt->link;
    const qn_task_spec *spec = attempt->spec;
    /* A reduce task's results tend to be as large as its input; a filter's need not be. */
    size_t expected_bytes =
        spec->phase == QUERN_REDUCE ? qn_min(spec->input_bytes, 16 * QN_MIB) : 0;
    qn_piece_writer *piece = new_piece(attempt, spec->object, &link->style, expected_bytes);
    if (piece)
        piece->object.keeps_copy = attempt->runtime->limits.sends_parts;
    if (piece && attempt->downstream)
        send_rows_to(piece, attempt->downstream);
    if (piece && attempt->runtime->options.census && !link->job.then &&
        !attempt->runtime->limits.keeping.is_kept)
        piece->preview = &attempt->trace;
    if (!piece || !link->whole_pieces)
        return piece;
    piece->is_whole = true;
    piece->may_be_omitted = attempt->runtime->options.omit_empty_parts;
    quern_status st = open_file_maker(piece, link, &attempt->budget, &attempt->error);
    if (st != QUERN_OK) {
        attempt->status = st;
        qn_piece_free(piece);
        return NULL;
    }
    qn_rows_begin(&piece->rows);
    piece->header_bytes = qn_rows_held(&piece->rows).size;
    return piece;
}

qn_piece_writer *qn_side_piece_open(qn_attempt *attempt, size_t side_output)
{
    return new_piece(attempt, attempt->spec->object + 1 + side_output,
                     &attempt->runtime->side_outputs[side_output].style, 0);
}

qn_piece qn_piece_finish(qn_piece_writer *piece)
{
    if (piece && piece->preview)
        qn_trace_preview(piece->preview, &piece->rows, piece->header_bytes);
    if (!piece || (piece->may_be_omitted && !piece->rows.at && !piece->rows.has_written))
        return (qn_piece){0};
    qn_rows *rows = &piece->rows;
    if (piece->is_whole)
        qn_rows_end(rows);
    qn_rows_flush(rows);
    if (*rows->status == QUERN_OK && piece->compressor)
        *rows->status = qn_compressor_finish(piece->compressor, rows->err);
    if (*rows->status == QUERN_OK && piece->assembler)
        *rows->status = piece->assembler->assembly->end_file(piece->assembler, rows->err);
    if (*rows->status == QUERN_OK)
        *rows->status = qn_object_writer_finish(&piece->object, rows->err);
    return (qn_piece){piece->object.size, qn_hasher_result(&piece->hasher)};
}

void qn_piece_free(qn_piece_writer *piece)
{
    if (!piece)
        return;
    if (piece->compressor)
        qn_compressor_free(piece->compressor);
    qn_assembler_free(piece->assembler);
    qn_budget_give(piece->rows.buffer.budget, piece->assembler_bytes);
    qn_rows_release(&piece->rows);
    qn_object_writer_release(&piece->object);
    free(piece);
}

quern_status qn_piece_verify(qn_store *store, qn_object_id id, qn_piece piece, quern_error *err)
{
    if (piece.size && !qn_store_holds(store, id, piece.size))
        return qn_error(err, QUERN_DAMAGED, "work file %016" PRIx64 " is missing", id);
    if (piece.size == 0 || qn_store_in_memory(store, id))
        return QUERN_OK;
    qn_object object;
    qn_object_init(&object, store, id, true);
    qn_region scratch = {0};
    qn_hasher hasher;
    qn_hasher_init(&hasher);
    quern_status st = QUERN_OK;
    for (uint64_t at = 0; at < piece.size && st == QUERN_OK;) {
        quern_bytes part = {NULL, qn_min(piece.size - at, 256 * QN_KIB)};
        st = qn_object_view(&object, at, part.size, &scratch, &part.data, err);
        if (st == QUERN_OK)
            qn_hasher_add(&hasher, part);
        at += part.size;
    }
    qn_region_release(&scratch);
    qn_object_release(&object);
    if (st == QUERN_OK && qn_hasher_result(&hasher) != piece.checksum)
        st = qn_error(err, QUERN_DAMAGED, "work file %016" PRIx64 " is damaged", id);
    return st;
}
