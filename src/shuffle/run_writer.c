#include "shuffle/run.h"

#define WRITE_BYTES (256 * QN_KIB)
/* Every reduce task reads every run's index, so a long run gets a sparser one, not a larger. */
#define MAX_INDEX_BYTES (48 * QN_KIB)

void qn_run_save(const qn_run *run, qn_wire *out)
{
    const uint64_t numbers[] = {run->object,      run->offset,        run->block_bytes,
                                run->index_bytes, run->largest_block, run->digest};
    for (size_t i = 0; i < QN_COUNT_OF(numbers); i++)
        qn_wire_number(out, numbers[i]);
}

void qn_run_writer_init(qn_run_writer *writer, qn_object_writer *object, qn_sample *sample,
                        size_t block_bytes, qn_budget *budget)
{
    *writer = (qn_run_writer){object, sample, block_bytes, {.budget = budget}, .index_stride = 1};
}

void qn_run_writer_release(qn_run_writer *writer)
{
    qn_region_release(&writer->pending);
    qn_wire_release(&writer->index);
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
    writer->block_end = end;
    writer->size += QN_BLOCK_HEADER_BYTES;
    return QUERN_OK;
}

/* Returns the block's size. */
static size_t close_block(qn_run_writer *writer, uint32_t flag)
{
    char *block = writer->pending.data + writer->block_start;
    size_t size = writer->size - writer->block_start;
    qn_store32(block + 8, (uint32_t)(size - QN_BLOCK_HEADER_BYTES) | flag);
    /* The offset is the seed, so that a sound block in the wrong place fails too. */
    qn_store64(block, qn_hash(qn_bytes(block + 8, size - 8), writer->run.block_bytes));
    writer->run.digest = qn_hash(qn_bytes(block, 8), writer->run.digest);
    writer->block_end = 0;
    return size;
}

static void close_block_of_pairs(qn_run_writer *writer)
{
    size_t content = writer->block_start + QN_BLOCK_HEADER_BYTES;
    writer->run.largest_block =
        qn_max(writer->run.largest_block, writer->size - writer->block_start);
    size_t packed_bytes =
        writer->packs
            ? qn_pack_block(&writer->packer, writer->pending.data + content, writer->size - content)
            : 0;
    if (packed_bytes)
        writer->size = content + packed_bytes;
    writer->run.block_bytes += close_block(writer, packed_bytes ? QN_PACKED_BLOCK : 0);
}

static void thin_index(qn_run_writer *writer)
{
    qn_unwire in = {qn_wire_content(&writer->index), false};
    writer->index.size = 0;
    for (bool keep = true; in.rest.size; keep = !keep) {
        const char *entry = in.rest.data;
        qn_unwire_number(&in);
        qn_unwire_bytes(&in);
        size_t size = keep ? (size_t)(in.rest.data - entry) : 0;
        memmove(writer->index.data + writer->index.size, entry, size);
        writer->index.size += size;
    }
    writer->index_stride *= 2;
}

/* An entry keeps just enough of the key to stand well clear of the entry before it. */
static void index_block(qn_run_writer *writer, quern_bytes first_key)
{
    enum { CLEAR_BYTES = 4 };
    if (writer->block_count++ % writer->index_stride)
        return;
    quern_bytes start = {first_key.data, qn_min(first_key.size, QN_MAX_INDEX_KEY_BYTES)};
    size_t shared = qn_common_prefix(writer->indexed_key, start.data,
                                     qn_min(writer->indexed_key_bytes, start.size));
    writer->indexed_key_bytes = start.size;
    qn_put(writer->indexed_key, start);
    start.size = qn_min(start.size, shared + CLEAR_BYTES);
    qn_wire_number(&writer->index, writer->run.block_bytes << 1 | (start.size < first_key.size));
    qn_wire_bytes(&writer->index, start);
    if (writer->index.size > MAX_INDEX_BYTES)
        thin_index(writer);
}

quern_status qn_run_writer_add(qn_run_writer *writer, const qn_pair *pair, quern_error *err)
{
    size_t size = qn_pair_body_bytes(pair) +
                  (qn_pair_is_short(pair) ? QN_SHORT_HEADER_BYTES : QN_LONG_HEADER_BYTES);
    if (writer->size + size > writer->block_end) {
        if (writer->block_end)
            close_block_of_pairs(writer);
        else
            writer->run = (qn_run){writer->object->id, .offset = writer->object->size};
        QN_TRY(open_block(writer, qn_max(size, writer->block_bytes), err));
        index_block(writer, pair->key);
    }
    qn_pair_put(writer->pending.data + writer->size, pair);
    writer->size += size;
    if (writer->sample)
        qn_sample_add(writer->sample, pair->key, size);
    return QUERN_OK;
}

quern_status qn_run_writer_finish(qn_run_writer *writer, qn_wire *runs, quern_error *err)
{
    if (!writer->block_end)
        return QUERN_OK;
    close_block_of_pairs(writer);
    QN_TRY(qn_wire_check(&writer->index, err));
    QN_TRY(open_block(writer, writer->index.size, err));
    qn_put(writer->pending.data + writer->size, qn_wire_content(&writer->index));
    writer->size += writer->index.size;
    writer->run.index_bytes = close_block(writer, 0);
    QN_TRY(write_pending(writer, err));

    writer->index.size = writer->block_count = writer->indexed_key_bytes = 0;
    writer->index_stride = 1;
    qn_run_save(&writer->run, runs);
    return qn_wire_check(runs, err);
}
