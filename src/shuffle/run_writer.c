#include "shuffle/run.h"

#include "shuffle/fences.h"

/* Short pairs fill a block by their number, since it is mostly that which a reader pays for. */
enum { USUAL_PAIR_BYTES = 48, LEAST_BLOCK_PAIRS = 8 };
enum { MAX_FENCE_PAIR_BYTES = QN_SHORT_HEADER_BYTES + QN_MAX_FENCE_BYTES };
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
        (qn_run_writer){object, block_bytes, block_pairs, sample, .memory = {.budget = budget}};
}

void qn_run_writer_release(qn_run_writer *writer)
{
    qn_region_release(&writer->memory);
    qn_index_writer_release(&writer->index);
}

static quern_status write_pending(qn_run_writer *writer, quern_error *err)
{
    qn_writer *out = &writer->object->writer;
    QN_TRY(out->write(out, qn_bytes(writer->pending, writer->size), err));
    writer->size = 0;
    qn_region_trim(&writer->memory, 2 * WRITE_BYTES); /* after a long pair */
    return QUERN_OK;
}

/* Makes `pending` hold `end` bytes. A loan is for as many as are written at once. */
static quern_status reserve_pending(qn_run_writer *writer, size_t end, quern_error *err)
{
    if (!writer->size)
        writer->pending = qn_object_writer_lend(writer->object, qn_max(end, WRITE_BYTES));
    if (writer->pending && writer->pending != writer->memory.data)
        return QUERN_OK;
    QN_TRY(qn_region_reserve(&writer->memory, writer->size ? WRITE_BYTES : end, err));
    writer->pending = writer->memory.data;
    return QUERN_OK;
}

static quern_status open_block(qn_run_writer *writer, size_t content_bytes, quern_error *err)
{
    size_t block_bytes = QN_BLOCK_HEADER_BYTES + content_bytes;
    if (writer->size && writer->size + block_bytes > WRITE_BYTES)
        QN_TRY(write_pending(writer, err));
    size_t end = writer->size + block_bytes;
    quern_status st = reserve_pending(writer, end, err);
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
    char *block = writer->pending + writer->block_start;
    size_t size = writer->size - writer->block_start;
    size_t last_offset = writer->last_pair - writer->block_start - QN_BLOCK_HEADER_BYTES;
    qn_store32(block + QN_BLOCK_SIZE_AT, (uint32_t)(size - QN_BLOCK_HEADER_BYTES) | flag);
    size_t count = writer->pair_count | (writer->fence_bytes ? QN_FENCED_BLOCK : 0);
    qn_store32(block + QN_BLOCK_COUNT_AT, (uint32_t)(count | last_offset << 16));
    /* The offset is the seed, so that a sound block in the wrong place fails too. */
    qn_store64(block, qn_hash(qn_bytes(block + 8, size - 8), writer->run.block_bytes));
    writer->run.digest = qn_hash(qn_bytes(block, 8), writer->run.digest);
    writer->block_end = writer->fence_bytes = 0;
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
    char *pairs = writer->pending + writer->block_start + QN_BLOCK_HEADER_BYTES;
    size_t size = (size_t)(writer->pending + writer->size - pairs);
    if (writer->sample)
        sample_block(writer, qn_bytes(pairs, size));
    size += writer->fence_bytes;
    writer->size += writer->fence_bytes;
    writer->pair_count += writer->fence_bytes != 0;
    run->largest_block = qn_max(run->largest_block, QN_BLOCK_HEADER_BYTES + size);
    run->most_pairs = qn_max(run->most_pairs, writer->pair_count);
    qn_pair last = {0};
    qn_pair_get(writer->pending + writer->last_pair, size, &last);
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

static quern_status next_block(qn_run_writer *writer, size_t bytes, quern_error *err)
{
    if (writer->block_end)
        close_block_of_pairs(writer);
    else
        writer->run = (qn_run){writer->object->id, .offset = writer->object->size};
    return open_block(writer, qn_max(bytes, writer->block_bytes), err);
}

static inline bool has_room(const qn_run_writer *writer, size_t count, size_t bytes)
{
    return writer->size + bytes <= writer->block_end &&
           writer->pair_count + count <= writer->block_pairs;
}

quern_status qn_run_writer_add(qn_run_writer *writer, const qn_pair *pair, quern_error *err)
{
    size_t size = qn_pair_bytes(pair);
    if (QN_UNLIKELY(!has_room(writer, 1, size)))
        QN_TRY(next_block(writer, size, err));
    qn_pair_put(writer->pending + writer->size, pair);
    writer->last_pair = writer->size;
    writer->size += size;
    writer->pair_count++;
    writer->fence_bytes = 0;
    return QUERN_OK;
}

bool qn_run_writer_takes_bin(const qn_run_writer *writer, size_t count, size_t bytes)
{
    return count < qn_min(2 * writer->block_pairs, QN_MAX_BLOCK_PAIRS) &&
           bytes <= qn_min(2 * writer->block_bytes, QN_MAX_BLOCK_BYTES - MAX_FENCE_PAIR_BYTES);
}

/* A fence that other runs share spares their reader some work, so only small bins share a block. */
quern_status qn_run_writer_begin_bin(qn_run_writer *writer, size_t count, size_t bytes, char **at,
                                     quern_error *err)
{
    bytes += MAX_FENCE_PAIR_BYTES;
    if (!has_room(writer, count, bytes) ||
        writer->size - writer->block_start > writer->block_bytes / 16)
        QN_TRY(next_block(writer, bytes, err));
    *at = writer->pending + writer->size;
    return QUERN_OK;
}

void qn_run_writer_end_bin(qn_run_writer *writer, size_t count, size_t bytes, quern_bytes fence)
{
    writer->pair_count += count;
    writer->last_pair = writer->size += bytes;
    char *at = writer->pending + writer->size;
    writer->fence_bytes = (size_t)(qn_pair_put(at, &(qn_pair){.key = fence}) - at);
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
