#include "shuffle/run.h"

#include <inttypes.h>

/* A larger read is no cheaper for each byte, and shows no progress for longer. */
#define MAX_READ_BYTES (16 * QN_MIB)

qn_run qn_run_load(qn_unwire *in)
{
    qn_run run;
    uint64_t *numbers[] = {&run.object,     &run.offset, &run.block_bytes,  &run.largest_block,
                           &run.most_pairs, &run.digest, &run.wanted.begin, &run.wanted.end};
    for (size_t i = 0; i < QN_COUNT_OF(numbers); i++)
        *numbers[i] = qn_unwire_number(in);
    run.index = qn_unwire_bytes(in);
    return run;
}

qn_run qn_run_share(const qn_run *run, const qn_range *range)
{
    qn_run_span wanted = qn_index_find(run->index, run->block_bytes, range);
    if (wanted.begin == wanted.end)
        return (qn_run){run->object, .index = {"", 0}};
    return (qn_run){run->object,
                    run->offset,
                    run->block_bytes,
                    qn_min(run->largest_block, wanted.end - wanted.begin + QN_MOST_PACKED_BYTES),
                    run->most_pairs,
                    .wanted = wanted,
                    .index = {"", 0}};
}

static quern_status damaged(const qn_run_reader *reader, uint64_t offset, quern_error *err)
{
    return qn_error(err, QUERN_DAMAGED, "run %016" PRIx64 " is damaged at byte %" PRIu64,
                    reader->run.object, reader->run.offset + offset);
}

quern_status qn_run_damaged(const qn_run_reader *reader, quern_error *err)
{
    return damaged(reader, reader->next_offset, err);
}

/* A header is viewed twice, so the last bytes that were fetched are fetched again. */
static quern_status fetch_ahead(qn_run_reader *reader, uint64_t offset, quern_error *err)
{
    const char *unused;
    if (offset > reader->run.wanted.begin)
        offset -= QN_BLOCK_HEADER_BYTES;
    size_t size = qn_min(reader->ahead_bytes, reader->run.wanted.end - offset);
    reader->in_ahead = (qn_run_span){offset, offset + size};
    return qn_object_view(&reader->object, reader->run.offset + offset, size, &reader->ahead,
                          &unused, err);
}

/* Points `*data` at wanted bytes that fit `memory`. */
static quern_status view(qn_run_reader *reader, uint64_t offset, size_t size, const char **data,
                         quern_error *err)
{
    if (!reader->ahead_bytes)
        return qn_object_view(&reader->object, reader->run.offset + offset, size, &reader->memory,
                              data, err);
    *data = reader->memory.data;
    for (size_t done = 0, step; done < size; done += step, offset += step) {
        if (offset >= reader->in_ahead.end)
            QN_TRY(fetch_ahead(reader, offset, err));
        step = qn_min(size - done, reader->in_ahead.end - offset);
        memcpy(reader->memory.data + done, reader->ahead.data + (offset - reader->in_ahead.begin),
               step);
    }
    return QUERN_OK;
}

/* Reads `extra` more bytes than the block's `size`. */
static quern_status read_block(qn_run_reader *reader, uint64_t offset, size_t size, size_t extra,
                               quern_bytes *content, quern_error *err)
{
    const char *block;
    QN_TRY(view(reader, offset, size + extra, &block, err));
    /* An object in memory has never left this process. */
    if (!reader->object.memory.data &&
        qn_hash(qn_bytes(block + 8, size - 8), offset) != qn_load64(block))
        return damaged(reader, offset, err);
    *content = qn_skip(qn_bytes(block, size), QN_BLOCK_HEADER_BYTES);
    return QUERN_OK;
}

static uint64_t size_in_header(const char *header)
{
    return QN_BLOCK_HEADER_BYTES +
           (uint64_t)(qn_load32(header + QN_BLOCK_SIZE_AT) & ~QN_PACKED_BLOCK);
}

size_t qn_run_reader_cost(const qn_run *run)
{
    return qn_region_cost(run->largest_block + QN_BLOCK_HEADER_BYTES);
}

size_t qn_run_ahead_bytes(const qn_run *run, uint64_t all_bytes, size_t room_bytes)
{
    uint64_t wanted = qn_run_wanted_bytes(run), bytes = wanted;
    if (all_bytes > room_bytes)
        bytes = (uint64_t)((double)wanted * (double)room_bytes / (double)all_bytes);
    return bytes < qn_min(wanted, 2 * run->largest_block) ? 0 : qn_min(bytes, MAX_READ_BYTES);
}

quern_status qn_run_reader_open(qn_run_reader *reader, qn_store *store, const qn_run *run,
                                bool keep_open, size_t ahead_bytes, qn_budget *budget,
                                quern_error *err)
{
    *reader = (qn_run_reader){.run = *run,
                              .memory = {.budget = budget},
                              .next_offset = run->wanted.begin,
                              .ahead = {.budget = budget}};
    qn_object_init(&reader->object, store, run->object, keep_open);
    if (run->wanted.begin == run->wanted.end)
        return QUERN_OK;
    if (run->wanted.begin + QN_BLOCK_HEADER_BYTES > run->wanted.end)
        return qn_run_damaged(reader, err);
    if (!reader->object.memory.data) {
        reader->ahead_bytes = ahead_bytes;
        QN_TRY(qn_region_reserve(&reader->memory, run->largest_block + QN_BLOCK_HEADER_BYTES, err));
    }
    const char *header;
    QN_TRY(view(reader, reader->next_offset, QN_BLOCK_HEADER_BYTES, &header, err));
    reader->next_size = size_in_header(header);
    return QUERN_OK;
}

void qn_run_reader_release(qn_run_reader *reader)
{
    qn_object_release(&reader->object);
    qn_region_release(&reader->memory);
    qn_region_release(&reader->ahead);
}

/* Only worker processes pack blocks, so such a block has been read from a file into `memory`. */
static quern_status unpack(qn_run_reader *reader, quern_bytes *content, quern_error *err)
{
    content->size =
        reader->object.memory.data
            ? 0
            : qn_unpack_block(reader->memory.data + QN_BLOCK_HEADER_BYTES, content->size,
                              reader->run.largest_block - QN_BLOCK_HEADER_BYTES);
    return content->size ? QUERN_OK : damaged(reader, reader->next_offset, err);
}

/* Each block is read with the header of the next, which says how much to read then. */
quern_status qn_run_reader_next(qn_run_reader *reader, quern_error *err)
{
    qn_block *block = &reader->block;
    uint64_t offset = reader->next_offset, size = reader->next_size;
    *block = (qn_block){0};
    uint64_t left = reader->run.wanted.end - offset;
    if (left == 0)
        return QUERN_OK;
    size_t extra = size < left ? QN_BLOCK_HEADER_BYTES : 0;
    if (size > reader->run.largest_block || size + extra > left)
        return damaged(reader, offset, err);
    quern_bytes pairs;
    QN_TRY(read_block(reader, offset, size, extra, &pairs, err));
    const char *header = pairs.data - QN_BLOCK_HEADER_BYTES;
    if (extra)
        reader->next_size = size_in_header(pairs.data + pairs.size);
    if (qn_load32(header + QN_BLOCK_SIZE_AT) & QN_PACKED_BLOCK)
        QN_TRY(unpack(reader, &pairs, err));
    size_t count = qn_load32(header + QN_BLOCK_COUNT_AT) & (QN_FENCED_BLOCK - 1);
    size_t last_offset = qn_load32(header + QN_BLOCK_COUNT_AT) >> 16;
    if (count - 1 >= qn_min(reader->run.most_pairs, QN_MAX_BLOCK_PAIRS) ||
        last_offset >= pairs.size)
        return damaged(reader, offset, err);
    quern_bytes last = qn_skip(pairs, last_offset);
    if (qn_pair_get(last.data, last.size, &block->last) != last.size)
        return damaged(reader, offset, err);
    block->pairs = pairs;
    block->count = count;
    block->is_fenced = qn_load32(header + QN_BLOCK_COUNT_AT) & QN_FENCED_BLOCK;
    block->last_offset = last_offset;
    reader->next_offset += size;
    return QUERN_OK;
}
