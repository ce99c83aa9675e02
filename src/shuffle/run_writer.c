#include "shuffle/run.h"

/* Short pairs fill a block by their number, since it is mostly that which a reader pays for. */
enum { USUAL_PAIR_BYTES = 128, LEAST_BLOCK_PAIRS = 8 };
#define WRITE_BYTES (256 * QN_KIB)

void qn_run_save(const qn_run *run, qn_wire *out)
{
    const uint64_t numbers[] = {run->object,     run->offset, run->block_bytes,  run->largest_block,
                                run->most_pairs, run->digest, run->wanted.begin, run->wanted.end};
    for (size_t i = 0; i < QN_COUNT_OF(numbers); i++)
        qn_wire_number(out, numbers[i]);
    qn_wire_bytes(out, run->index);
}

void qn_run_writer_init(qn_run_writer *writer, qn_object_writer *object, qn_sample *sample,
                        size_t block_bytes, qn_budget *budget)
{
    block_bytes = qn_min(block_bytes, QN_MAX_BLOCK_BYTES);
    size_t block_pairs = qn_max(block_bytes / USUAL_PAIR_BYTES, LEAST_BLOCK_PAIRS);
    *writer =
        (qn_run_writer){object, block_bytes, block_pairs, sample, .pending = {.budget = budget}};
}

void qn_run_writer_release(qn_run_writer *writer)
{
    qn_region_release(&writer->pending);
    qn_index_writer_release(&writer->index);
}

static quern_status write_pending(qn_run_writer *writer, quern_error *err)
{
    qn_writer *out = &writer->object->writer;
    QN_TRY(out->write(out, qn_bytes(writer->pending.data, writer->size), err));
    writer->size = 0;
    qn_region_trim(&writer->pending, 2 * WRITE_BYTES); /* after a long pair */
    return QUERN_OK;
}

static quern_status open_block(qn_run_writer *writer, size_t content_bytes, quern_error *err)
{
    size_t block_bytes = QN_BLOCK_HEADER_BYTES + content_bytes;
    if (writer->size && writer->size + block_bytes > WRITE_BYTES)
        QN_TRY(write_pending(writer, err));
    size_t end = writer->size + block_bytes;
    quern_status st = qn_region_reserve(&writer->pending, writer->size ? WRITE_BYTES : end, err);
    if (st != QUERN_OK)
        return qn_error_wrap(err, st, "a pair of %zu bytes", content_bytes);
    writer->block_start = writer->size;
    writer->pair_count = 0;
    writer->block_end = end;
    writer->size += QN_BLOCK_HEADER_BYTES;
    writer->last_pair = writer->size;
    return QUERN_OK;
}

/* Returns the block's size. */
static size_t close_block(qn_run_writer *writer, uint32_t flag)
{
    char *block = writer->pending.data + writer->block_start;
    size_t size = writer->size - writer->block_start;
    size_t last_offset = writer->last_pair - writer->block_start - QN_BLOCK_HEADER_BYTES;
    qn_store32(block + QN_BLOCK_SIZE_AT, (uint32_t)(size - QN_BLOCK_HEADER_BYTES) | flag);
    qn_store32(block + QN_BLOCK_COUNT_AT, (uint32_t)(writer->pair_count | last_offset << 16));
    /* The offset is the seed, so that a sound block in the wrong place fails too. */
    qn_store64(block, qn_hash(qn_bytes(block + 8, size - 8), writer->run.block_bytes));
    writer->run.digest = qn_hash(qn_bytes(block, 8), writer->run.digest);
    writer->block_end = 0;
    return size;
}

static quern_bytes least_key(quern_bytes pairs, quern_bytes least)
{
    for (qn_pair pair = {0}; pairs.size;) {
        pairs = qn_skip(pairs, qn_pair_get(pairs.data, pairs.size, &pair));
        if (quern_compare(pair.key, least) < 0)
            least = pair.key;
    }
    return least;
}

static void sample_block(const qn_run_writer *writer, quern_bytes pairs)
{
    if (!writer->counts_repeats && qn_sample_skip(writer->sample, pairs.size))
        return;
    for (qn_pair pair = {0}; pairs.size;) {
        size_t size = qn_pair_get(pairs.data, pairs.size, &pair);
        int64_t repeats = 1;
        if (writer->counts_repeats && pair.type == QN_STATE)
            qn_unpack(pair.value.data, &repeats);
        qn_sample_add(writer->sample, pair.key, size * (size_t)repeats);
        pairs = qn_skip(pairs, size);
    }
}

static void close_block_of_pairs(qn_run_writer *writer)
{
    if (!writer->pair_count) {
        writer->size = writer->block_start;
        writer->block_end = 0;
        return;
    }
    qn_run *run = &writer->run;
    char *pairs = writer->pending.data + writer->block_start + QN_BLOCK_HEADER_BYTES;
    size_t size = (size_t)(writer->pending.data + writer->size - pairs);
    run->largest_block = qn_max(run->largest_block, QN_BLOCK_HEADER_BYTES + size);
    run->most_pairs = qn_max(run->most_pairs, writer->pair_count);
    if (writer->sample)
        sample_block(writer, qn_bytes(pairs, size));
    qn_pair last = {0};
    qn_pair_get(writer->pending.data + writer->last_pair, size, &last);
    if (run->block_bytes == 0)
        qn_index_add(&writer->index, least_key(qn_bytes(pairs, size), last.key), 0);
    char key[QN_MAX_INDEX_KEY_BYTES + 1]; /* packing overwrites it */
    last.key.size = qn_min(last.key.size, sizeof key);
    qn_put(key, last.key);
    size_t packed_bytes = writer->packs ? qn_pack_block(&writer->packer, pairs, size) : 0;
    if (packed_bytes)
        writer->size -= size - packed_bytes;
    run->block_bytes += close_block(writer, packed_bytes ? QN_PACKED_BLOCK : 0);
    qn_index_add(&writer->index, qn_bytes(key, last.key.size), run->block_bytes);
}

static inline quern_status make_room(qn_run_writer *writer, size_t count, size_t bytes,
                                     quern_error *err)
{
    if (QN_LIKELY(writer->size + bytes <= writer->block_end &&
                  writer->pair_count + count <= writer->block_pairs))
        return QUERN_OK;
    if (writer->block_end)
        close_block_of_pairs(writer);
    else
        writer->run = (qn_run){writer->object->id, .offset = writer->object->size};
    return open_block(writer, qn_max(bytes, writer->block_bytes), err);
}

quern_status qn_run_writer_add(qn_run_writer *writer, const qn_pair *pair, quern_error *err)
{
    size_t size = qn_pair_bytes(pair);
    QN_TRY(make_room(writer, 1, size, err));
    qn_pair_put(writer->pending.data + writer->size, pair);
    writer->last_pair = writer->size;
    writer->size += size;
    writer->pair_count++;
    return QUERN_OK;
}

quern_status qn_run_writer_begin_bin(qn_run_writer *writer, size_t count, size_t bytes, char **at,
                                     const char **end, quern_error *err)
{
    QN_TRY(make_room(writer, count, qn_min(bytes, writer->block_bytes), err));
    *at = writer->pending.data + writer->size;
    *end = writer->pending.data + writer->block_end;
    return QUERN_OK;
}

void qn_run_writer_end_bin(qn_run_writer *writer, size_t count, const char *last_pair,
                           const char *end)
{
    writer->pair_count += count;
    writer->last_pair = (size_t)(last_pair - writer->pending.data);
    writer->size = (size_t)(end - writer->pending.data);
}

quern_status qn_run_writer_finish(qn_run_writer *writer, qn_wire *runs, quern_error *err)
{
    if (!writer->block_end)
        return QUERN_OK;
    close_block_of_pairs(writer);
    QN_TRY(write_pending(writer, err));
    qn_run *run = &writer->run;
    run->wanted.end = run->block_bytes;
    QN_TRY(qn_index_finish(&writer->index, run->block_bytes, &run->index, err));
    qn_run_save(run, runs);
    return qn_wire_check(runs, err);
}
