/* run.h: pairs in an object, dealt by key into checksummed blocks.
 *
 * Pairs are ordered by key, then order key, then arrival. The blocks follow that order, but the
 * pairs within a block need not. There, only two things hold: equal pairs are in order of arrival,
 * and the block ends with its bound. That is its greatest pair, or else a *fence*: a key that is
 * greater than any in the block, and not greater than any after it. So a run describes itself, and
 * a reader can take any range of keys from it as one stretch of bytes, which run_index.h finds to
 * within a block or so.
 *
 * An object holds all the runs of one attempt, one after another. */
#ifndef QN_RUN_H
#define QN_RUN_H

#include "base/hash.h"
#include "shuffle/cursor.h"
#include "shuffle/packing.h"
#include "shuffle/run_index.h"
#include "shuffle/sample.h"
#include "store/store.h"

typedef struct qn_run {
    qn_object_id object;
    uint64_t offset, block_bytes;
    uint64_t largest_block, most_pairs; /* in a block: what a reader must hold */
    uint64_t digest;                    /* of the content, wherever it lies */
    qn_run_span wanted;                 /* all that a reader reads */
    quern_bytes index;                  /* borrowed; a share has none */
} qn_run;

void qn_run_save(const qn_run *run, qn_wire *out);
qn_run qn_run_load(qn_unwire *in);
/* What a task that reads `range` needs to know of the run. */
qn_run qn_run_share(const qn_run *run, const qn_range *range);

static inline uint64_t qn_run_wanted_bytes(const qn_run *run)
{
    return run->wanted.end - run->wanted.begin;
}

/* A block starts with a checksum of all that follows it (8 bytes), the size of its content (4), its
 * number of pairs (2), and the offset of the last pair in the content (2). */
enum { QN_BLOCK_SIZE_AT = 8, QN_BLOCK_COUNT_AT = 12 };
enum { QN_BLOCK_HEADER_BYTES = 16 };
/* Only a block of one pair may be larger. */
enum { QN_MAX_BLOCK_BYTES = 64 * 1024, QN_MAX_BLOCK_PAIRS = 2048 };
/* Added to the size if the content is packed. */
#define QN_PACKED_BLOCK UINT32_C(0x80000000)
/* Added to the number of pairs if the last of them only holds a fence. */
enum { QN_FENCED_BLOCK = 0x8000 };

/* Call order: init; for each run, pairs and bins in ascending order, and then finish; release. */
typedef struct qn_run_writer {
    qn_object_writer *object;
    size_t block_bytes, block_pairs; /* the most in a block, unless it is one large bin */
    qn_sample *sample;               /* may be NULL */
    /* These two may be set after init. */
    bool counts_repeats; /* a state weighs in the sample as all the pairs that it stands for */
    bool packs;

    char *pending; /* blocks not yet written, the last still open: in `memory`, or lent by the
                      object */
    qn_region memory;
    /* Offsets in `pending`. `block_end` is 0 if no block is open. */
    size_t size, block_start, block_end, last_pair;
    size_t pair_count;  /* in the open block */
    size_t fence_bytes; /* of the fence at `size`, if the open block ends with a bin */
    qn_run run;
    qn_index_writer index;
    qn_packer packer;
} qn_run_writer;

void qn_run_writer_init(qn_run_writer *writer, qn_object_writer *object, qn_sample *sample,
                        size_t block_bytes, qn_budget *budget);
void qn_run_writer_release(qn_run_writer *writer);

/* Adds a pair that is not less than any before it. */
quern_status qn_run_writer_add(qn_run_writer *writer, const qn_pair *pair, quern_error *err);

/* A bin is pairs in the order of a block, which must therefore stay in one block. Call order:
 * takes; begin; write the pairs at `*at`, which has slack after them; end, with their fence. */
bool qn_run_writer_takes_bin(const qn_run_writer *writer, size_t count, size_t bytes);
quern_status qn_run_writer_begin_bin(qn_run_writer *writer, size_t count, size_t bytes, char **at,
                                     quern_error *err);
void qn_run_writer_end_bin(qn_run_writer *writer, size_t count, size_t bytes, quern_bytes fence);

/* Appends the run to `runs` with qn_run_save, unless it is empty. */
quern_status qn_run_writer_finish(qn_run_writer *writer, qn_wire *runs, quern_error *err);

/* It has slack after it, and is valid until the reader moves on. */
typedef struct qn_block {
    quern_bytes pairs; /* no bytes at the end of the run */
    size_t count, last_offset;
    qn_pair last;
    bool is_fenced; /* `last` is no pair of the job's */
} qn_block;

/* Call order: open; next until `block` is empty; release. Damage is QUERN_DAMAGED. */
typedef struct qn_run_reader {
    qn_block block;
    qn_run run;
    qn_object object;
    qn_region memory;
    uint64_t next_offset, next_size; /* of the next block, within the run */
    /* Bytes of the run that have been fetched before they are needed */
    qn_region ahead;
    qn_run_span in_ahead;
    size_t ahead_bytes;
} qn_run_reader;

/* From a file, each read fetches `ahead_bytes`, which the budget must have beyond the reader's
 * cost; or with 0, one block. */
quern_status qn_run_reader_open(qn_run_reader *reader, qn_store *store, const qn_run *run,
                                bool keep_open, size_t ahead_bytes, qn_budget *budget,
                                quern_error *err);
/* The `ahead_bytes` for one of the runs that want `all_bytes` together, and have `room_bytes`. */
size_t qn_run_ahead_bytes(const qn_run *run, uint64_t all_bytes, size_t room_bytes);
quern_status qn_run_reader_next(qn_run_reader *reader, quern_error *err);
void qn_run_reader_release(qn_run_reader *reader);
/* What an open reader takes from its budget. */
size_t qn_run_reader_cost(const qn_run *run);
/* The error for a block whose pairs turn out not to fit it. */
quern_status qn_run_damaged(const qn_run_reader *reader, quern_error *err);

#endif
