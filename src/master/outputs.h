/* outputs.h: a job's targets: output 0 is the main one, and output 1 + i is side output i.
 *
 * Call order: open; publish pieces, each output's in order; commit; close, whatever has happened.
 */
#ifndef QN_OUTPUTS_H
#define QN_OUTPUTS_H

#include "master/receipt.h"
#include "master/rewrites.h"
#include "records/results/aligned_table.h"
#include "task/api/piece.h"

/* Start from the first five members. */
typedef struct qn_outputs {
    const qn_runtime *runtime;
    const qn_rewrites *rewrites;
    struct qn_destination *destination;
    qn_receipt *receipt;
    size_t count; /* 1, if a later step writes the side outputs */
    const atomic_bool *stop;
    qn_target *targets[1 + QN_MAX_SIDE_OUTPUTS];
    bool has_begun;          /* the main output has its header */
    bool has_shown;          /* some bytes cannot be taken back */
    qn_aligned_table *table; /* what the main output passes through, if it is one */
    qn_region scratch;
    qn_hasher results; /* of the main output, where the receipt needs that */
} qn_outputs;

/* What their compressors and buffers take. */
size_t qn_outputs_memory_bytes(const quern_options *options);

/* Refuses a name that promises another format, or is a database's. */
quern_status qn_outputs_check_names(const qn_runtime *runtime, quern_error *err);

quern_status qn_outputs_open(qn_outputs *outputs, const atomic_bool *stop, quern_error *err);
/* Publishes the piece if its attempt has sent it ahead, so that it need not be read here. */
quern_status qn_outputs_claim(qn_outputs *outputs, size_t output, qn_object_id object,
                              bool *claimed, quern_error *err);
/* The piece has been verified. */
quern_status qn_outputs_publish(qn_outputs *outputs, size_t output, qn_object_id object,
                                uint64_t size, quern_error *err);
quern_status qn_outputs_commit(qn_outputs *outputs, quern_error *err);
/* While nothing has been shown: drops what has been published, and `open` comes next. A pipe or a
 * sink stays open, since its reader would take a close for the end. */
void qn_outputs_rewind(qn_outputs *outputs);
void qn_outputs_close(qn_outputs *outputs);

/* A target that reads pieces as pairs, and calls the user's sink. */
quern_status qn_sink_target_open(qn_target **target, const quern_sink *sink, quern_error *err);

#endif
