/* run_index.h: where some of a run's blocks end, and with which keys.
 *
 * The index is not stored with the run. It travels to the master in the attempt's outcome, and the
 * master tells each later task which bytes of the run hold its range. So no task fetches an index.
 */
#ifndef QN_RUN_INDEX_H
#define QN_RUN_INDEX_H

#include "base/wire.h"

enum { QN_MAX_INDEX_KEY_BYTES = 512 };

/* Keys from `lower` up to, but not including, `upper`. */
typedef struct qn_range {
    quern_bytes lower, upper;
    bool bounded; /* else there is no `upper` */
} qn_range;

/* Bytes of a run, counted from its start. */
typedef struct qn_run_span {
    uint64_t begin, end;
} qn_run_span;

/* Start from {0}. Call order: for each run, add, add again for each block, and finish; release. */
typedef struct qn_index_writer {
    uint64_t gap_bytes; /* the least between two entries; the caller may set it */

    qn_wire entries, marks;
    size_t count, last_entry_at;
    bool last_is_spare;               /* it stays only if no block follows */
    uint64_t next_offset;             /* from which an entry is due */
    uint64_t earlier_bytes;           /* of the runs before this one */
    char key[QN_MAX_INDEX_KEY_BYTES]; /* of the last entry that stays */
    size_t key_bytes;
} qn_index_writer;

/* No key before `offset` is greater than `key`, and none from there on is less. The first offset of
 * a run is 0. */
void qn_index_add(qn_index_writer *writer, quern_bytes key, uint64_t offset);
/* Returns the index of a run of `run_bytes`, which lasts until the next call. */
quern_status qn_index_finish(qn_index_writer *writer, uint64_t run_bytes, quern_bytes *index,
                             quern_error *err);
void qn_index_writer_release(qn_index_writer *writer);

/* The whole blocks that may hold keys of `range`. A malformed index gives some stretch within the
 * run. */
qn_run_span qn_index_find(quern_bytes index, uint64_t run_bytes, const qn_range *range);

#endif
