/* slices.h: reads one range of keys from many runs, as one sorted cursor. Of equal pairs, those of
 * the earlier run come first. With a fold, a key's states may come merged.
 *
 * Call order: open; read the cursor; release (also after a failed open). */
#ifndef QN_SLICES_H
#define QN_SLICES_H

#include "shuffle/buffer.h"
#include "shuffle/run.h"

typedef struct qn_slices_input {
    qn_store *store;
    quern_bytes runs; /* `run_count` of them, each a qn_run_share of the range, saved */
    size_t run_count;
    qn_range range;
    const quern_fold *fold; /* that made the runs' states, or NULL */
    quern_task *task;       /* for the fold */
    size_t block_bytes;     /* the usual limit, from which the size of a slice follows */
    size_t open_files;      /* how many runs may keep a descriptor */
    qn_budget *budget;
    _Atomic uint64_t *done_bytes;
    bool reads_ahead; /* for when each read is dear, as it is across a network */
} qn_slices_input;

enum { QN_KEPT_LOWER_BYTES = 64 };

typedef struct qn_slices {
    qn_cursor cursor;
    uint64_t pair_count; /* taken from the runs so far */
    size_t failed_run;   /* which run a QUERN_DAMAGED was in */

    qn_slices_input input;
    struct qn_source *sources; /* one for each run */
    size_t source_count;
    struct qn_source **heap; /* those with a block left, the least last pair on top */
    size_t heap_count;
    qn_region memory; /* of those two */

    size_t slice_bytes, pair_bytes; /* a pair takes the latter in a buffer, beyond its own size */
    size_t usual_bytes;             /* of a slice, unless the runs are smaller */
    qn_region whole_blocks;         /* of the slice that is being gathered */
    size_t whole_bytes;
    qn_buffer buffer;
    const qn_sort_item *last_key; /* the first item that has the slice's last key */
    int64_t bound_state[(QUERN_MAX_STATE_SIZE + QN_SLACK) / 8];
    char lower[QN_KEPT_LOWER_BYTES]; /* the start of a key that no later pair is below */
    size_t lower_bytes;
    size_t bound_count; /* how many runs have a block that ends with the slice's bound */
    enum { QN_BEFORE_SLICE, QN_IN_SLICE, QN_IN_LAST_SLICE } position;
} qn_slices;

/* `input->range` is borrowed until release, and so is `err`, for the cursor's failures. */
quern_status qn_slices_open(qn_slices *slices, const qn_slices_input *input, quern_error *err);
void qn_slices_release(qn_slices *slices);

/* What reading this run takes from the budget. All the runs together may cost at most
 * QN_MAX_SLICES_COST, since a buffer's offsets have 32 bits. */
size_t qn_slices_cost(const qn_run *run, const quern_fold *fold);
#define QN_MAX_SLICES_COST (3 * QN_GIB)
/* What a task with this much memory spends on reading ahead, in runs that have this cost. */
size_t qn_slices_ahead_room(size_t memory_bytes, size_t cost);

#endif
