/* task_spec.h: what the master asks of an attempt, the progress that it can watch, and the
 * outcome that it gets back.
 *
 * A specification and an outcome are saved as messages. A loaded one borrows from its message, and
 * its lists stay encoded, so loading allocates nothing. */
#ifndef QN_TASK_SPEC_H
#define QN_TASK_SPEC_H

#include "base/hash.h"
#include "shuffle/run.h"

#include <stdatomic.h>

static inline const char *qn_phase_name(quern_phase phase)
{
    static const char *const names[] = {"map", "merge", "reduce", "measure"};
    return names[phase];
}

/* What came before a split, if the splits are read one after another; see master/turns.h. */
typedef struct qn_turn {
    bool is_taken;
    uint64_t records_before, results_before;
} qn_turn;

/* How a map attempt is to use --cache. */
typedef struct qn_cache_spec {
    const char *folder;      /* NULL for not at all */
    qn_digest job;           /* of all that the result depends on, besides this specification */
    bool tells_inputs_apart; /* so the index of a file's input is part of its key */
    uint64_t room_bytes;     /* a larger entry is not stored */
} qn_cache_spec;

typedef enum qn_cache_use {
    QN_CACHE_UNUSED,
    QN_CACHE_REUSED,
    QN_CACHE_STORED,
    QN_CACHE_FULL,
    QN_CACHE_UNREACHABLE,
    QN_CACHE_FAILED, /* to store the result; the outcome's message says why */
} qn_cache_use;

typedef struct qn_task_spec {
    size_t link;
    quern_phase phase;
    size_t number; /* within the phase */
    unsigned ordinal;
    qn_digest task_id;
    /* The attempt's runs or piece go in this object, and side output i in `object` + 1 + i. */
    qn_object_id object;
    size_t memory_bytes;
    size_t buffer_bytes; /* of that, for the pairs of a map attempt */
    uint64_t input_bytes;
    uint64_t index_gap_bytes; /* between the entries of a run's index */

    /* Map */
    quern_bytes split;
    bool begin_known;
    uint64_t begin;
    quern_bytes skips; /* records that have crashed map: extent and offset */
    qn_turn turn;
    qn_cache_spec cache;

    /* The other phases */
    quern_bytes runs; /* each is a qn_run_share */
    size_t run_count;
    qn_range range;
} qn_task_spec;

void qn_task_spec_save(const qn_task_spec *spec, qn_wire *out);
quern_status qn_task_spec_load(qn_task_spec *spec, quern_bytes message, quern_error *err);

#define QN_NO_RECORD UINT64_MAX

/* How far an attempt has got. A forked attempt keeps this in shared memory, so after a crash it
 * still tells which record map was given. An attempt counts as alive while any member changes.
 * Start with zeros, and QN_NO_RECORD in `record_offset`. */
typedef struct qn_attempt_progress {
    _Alignas(64) _Atomic uint64_t done_bytes;
    _Atomic uint64_t beats;
    _Atomic uint64_t record_offset; /* of the record that map is in, or QN_NO_RECORD */
    _Atomic uint32_t extent;        /* which of the split's files that is in */
    atomic_bool cancelled;          /* the watcher's to set */
} qn_attempt_progress;

/* A record in a split. Its line counts from the start of its extent, and is 0 if records are not
 * lines. */
typedef struct qn_place {
    uint64_t extent, line, offset;
} qn_place;

void qn_place_save(const qn_place *place, qn_wire *out);
qn_place qn_place_load(qn_unwire *in);

/* Results in an object. */
typedef struct qn_piece {
    uint64_t size, checksum;
} qn_piece;

void qn_piece_save(const qn_piece *piece, qn_wire *out);
qn_piece qn_piece_load(qn_unwire *in);

#define QN_NO_INPUT SIZE_MAX
/* An attempt gives the cause for this many skipped records, and only the place for the rest. */
enum { QN_MAX_CAUSES = 1000 };

/* What the code of one step has counted and noted in an attempt. */
typedef struct qn_tally {
    quern_bytes counters, notes;
} qn_tally;

typedef struct qn_outcome {
    quern_status status;
    const char *message;
    bool has_place; /* of the record that the message is about */
    bool is_rejection;
    bool is_jobs_fault; /* a crash or quern_retry, and not a system call of the engine's */
    qn_place place;
    size_t lost_input; /* with QUERN_DAMAGED: which extent or run, or QN_NO_INPUT */

    uint64_t begin, end, lines; /* of the split's last extent */

    qn_object_id object;
    qn_piece piece; /* with runs, only its size is set */
    quern_bytes runs;
    size_t run_count;
    quern_bytes side_pieces; /* one for each side output */
    quern_bytes counters, notes;
    /* Steps that run inside one another are told apart by their depth; see qn_depth_of. */
    size_t depth, failed_depth;
    quern_bytes upstream_tallies;
    quern_bytes rejects; /* bad records that were skipped: a place and a cause for each */
    size_t reject_count;
    qn_cache_use cache_use;
    uint64_t cache_bytes; /* of the entry that was reused or stored */
    quern_bytes trace;
    quern_bytes
        sample; /* a qn_sample, or a measure attempt's qn_key_ranks; the rest of the message */
} qn_outcome;

void qn_tally_save(size_t depth, qn_tally tally, qn_wire *out);
/* It is empty for a step that had no part in the attempt. */
qn_tally qn_tally_of(qn_outcome outcome, size_t depth);

void qn_outcome_save(const qn_outcome *outcome, qn_wire *out);
quern_status qn_outcome_load(qn_outcome *outcome, quern_bytes message, quern_error *err);

#endif
