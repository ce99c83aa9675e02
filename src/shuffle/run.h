/* run.h: sorted pairs in an object: checksummed blocks, then a sparse index (docs/file-formats.md).
 *
 * An object holds all the runs of one attempt, one after another. A reader takes one range of keys,
 * and the index takes it to within a block or so of the first. */
#ifndef QN_RUN_H
#define QN_RUN_H

#include "base/hash.h"
#include "shuffle/cursor.h"
#include "shuffle/packing.h"
#include "shuffle/sample.h"
#include "store/store.h"

typedef struct qn_run {
    qn_object_id object;
    uint64_t offset, block_bytes; /* the blocks of pairs; the index follows them */
    uint64_t index_bytes;
    uint64_t largest_block; /* what a reader must hold */
    uint64_t digest;        /* of the content, wherever it lies */
} qn_run;

void qn_run_save(const qn_run *run, qn_wire *out);
qn_run qn_run_load(qn_unwire *in);

/* Keys from `lower` up to, but not including, `upper`. */
typedef struct qn_range {
    quern_bytes lower, upper;
    bool bounded; /* else there is no `upper` */
} qn_range;

/* A block's header is its checksum, of all that follows, and the size of its content. */
enum { QN_BLOCK_HEADER_BYTES = 12, QN_MAX_INDEX_KEY_BYTES = 512 };
/* Added to that size if the content is packed. */
#define QN_PACKED_BLOCK UINT32_C(0x80000000)

/* Call order: init; for each run, adds in order and then finish; release. */
typedef struct qn_run_writer {
    qn_object_writer *object;
    qn_sample *sample; /* may be NULL */
    size_t block_bytes;
    qn_region pending;                   /* blocks not yet written, the last still open */
    size_t size, block_start, block_end; /* within `pending`; `block_end` is 0 if none is open */
    qn_run run;
    qn_wire index; /* for some blocks: twice the offset, plus 1 if the first key is cut short; that
                      key */
    char indexed_key[QN_MAX_INDEX_KEY_BYTES];
    size_t indexed_key_bytes;
    uint64_t block_count, index_stride;
    bool packs; /* may be set after init */
    qn_packer packer;
} qn_run_writer;

void qn_run_writer_init(qn_run_writer *writer, qn_object_writer *object, qn_sample *sample,
                        size_t block_bytes, qn_budget *budget);
void qn_run_writer_release(qn_run_writer *writer);

quern_status qn_run_writer_add(qn_run_writer *writer, const qn_pair *pair, quern_error *err);

/* The same for a pair whose parts have slack after them. */
static inline quern_status qn_run_writer_add_wide(qn_run_writer *writer, const qn_pair *pair,
                                                  quern_error *err)
{
    size_t size = QN_SHORT_HEADER_BYTES + qn_pair_body_bytes(pair);
    if (QN_UNLIKELY(!qn_pair_is_short(pair) || writer->size + size > writer->block_end))
        return qn_run_writer_add(writer, pair, err);
    char *out =
        qn_put_wide(qn_pair_put_header(writer->pending.data + writer->size, pair), pair->key);
    if (pair->order.size)
        out = qn_put_wide(out, pair->order);
    qn_put_wide(out, pair->value);
    writer->size += size;
    if (writer->sample)
        qn_sample_add(writer->sample, pair->key, size);
    return QUERN_OK;
}

/* Appends the run to `runs` with qn_run_save, unless it is empty. */
quern_status qn_run_writer_finish(qn_run_writer *writer, qn_wire *runs, quern_error *err);

/* Call order: open; next until it returns false; release. Damage is QUERN_DAMAGED. */
typedef struct qn_run_reader {
    qn_pair pair;
    const char *at, *end; /* what is left of the block */
    qn_run run;
    qn_object object;
    qn_region block;
    uint64_t next_offset, next_size; /* of the next block, within the run */
    _Atomic uint64_t *done_bytes;
} qn_run_reader;

/* Starts at or before the first key that is not less than `lower`. Adds each block's size to
 * `*done_bytes`. `index_scratch` is needed only during the call. */
quern_status qn_run_reader_open(qn_run_reader *reader, qn_store *store, const qn_run *run,
                                quern_bytes lower, bool keep_open, qn_region *index_scratch,
                                _Atomic uint64_t *done_bytes, quern_error *err);
void qn_run_reader_release(qn_run_reader *reader);
/* What an open reader takes from its budget. */
size_t qn_run_reader_cost(const qn_run *run);

bool qn_run_reader_next_block(qn_run_reader *reader, quern_status *status, quern_error *err);

/* Returns false at the end, or with `*status` set. */
static inline bool qn_run_reader_next(qn_run_reader *reader, quern_status *status, quern_error *err)
{
    size_t left = (size_t)(reader->end - reader->at);
    size_t size = left ? qn_pair_get(reader->at, left, &reader->pair) : 1;
    if (QN_UNLIKELY(size > left))
        return qn_run_reader_next_block(reader, status, err);
    reader->at += size;
    /* The hardware follows a few streams of loads, but not one for each run of a merge. */
    __builtin_prefetch(reader->at + 256);
    __builtin_prefetch(reader->at + 320);
    return true;
}

#endif
