/* piece.h: writes an attempt's results to an object: formatted, compressed if need be, and with a
 * checksum.
 *
 * Call order: open; write to `rows`; finish; release. A failure fails the attempt. */
#ifndef QN_PIECE_H
#define QN_PIECE_H

#include "task/job/runtime.h"
#include "task/job/task_spec.h"

typedef struct qn_attempt qn_attempt;

typedef struct qn_piece_writer {
    qn_writer writer;
    qn_rows rows;
    qn_compressor *compressor;
    qn_assembler *assembler;
    size_t assembler_bytes; /* taken from the budget */
    qn_object_writer object;
    bool is_whole;
    bool may_be_omitted; /* so, without rows, it is no bytes at all */
    bool
        is_compared; /* with any that is made in its place, so it needs a checksum even in memory */
    qn_hasher hasher;
    struct qn_trace *preview; /* gets the results if they are few; may be NULL */
    size_t header_bytes;
} qn_piece_writer;

/* The attempt's main piece. Returns NULL after a failure. */
qn_piece_writer *qn_piece_open(qn_attempt *attempt);
qn_piece_writer *qn_side_piece_open(qn_attempt *attempt, size_t side_output);
/* These two take NULL, which is an empty piece. */
qn_piece qn_piece_finish(qn_piece_writer *piece);
void qn_piece_free(qn_piece_writer *piece);

/* QUERN_DAMAGED unless the object is that piece. One in memory is taken on trust. */
quern_status qn_piece_verify(qn_store *store, qn_object_id id, qn_piece piece, quern_error *err);

#endif
