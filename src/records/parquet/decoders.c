#include "records/parquet/decoders.h"

#include "records/parquet/stretch.h"

static bool take_varint(quern_bytes *bytes, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; shift < 64 && bytes->size; shift += 7) {
        uint64_t byte = (unsigned char)*bytes->data;
        *bytes = qn_skip(*bytes, 1);
        *number |= (byte & 127) << shift;
        if (byte < 128)
            return true;
    }
    return false;
}

static bool take_zigzag(quern_bytes *bytes, uint64_t *number)
{
    bool is_whole = take_varint(bytes, number);
    *number = *number >> 1 ^ -(*number & 1);
    return is_whole;
}

static bool take_bytes(quern_bytes *bytes, uint64_t size, quern_bytes *taken)
{
    if (size > bytes->size)
        return false;
    *taken = qn_bytes(bytes->data, size);
    *bytes = qn_skip(*bytes, size);
    return true;
}

static bool take_sized(quern_bytes *bytes, quern_bytes *taken)
{
    return take_bytes(bytes, 4, taken) && take_bytes(bytes, qn_load32(taken->data), taken);
}

/* ---- Runs ---- */

bool qn_pq_runs_start_packed(qn_pq_runs *runs, quern_bytes *page, unsigned width, uint64_t count)
{
    *runs = (qn_pq_runs){{"", 0}, width, count, .packed = page->data, .is_high_first = true};
    return take_bytes(page, qn_divide_up(count * width, 8), &(quern_bytes){0});
}

bool qn_pq_runs_start_sized(qn_pq_runs *runs, quern_bytes *page, unsigned width)
{
    *runs = (qn_pq_runs){.width = width};
    return take_sized(page, &runs->rest);
}

/* Some writers leave out the padding of the last group. */
static bool start_run(qn_pq_runs *runs)
{
    uint64_t head;
    quern_bytes bytes = {0};
    if (!take_varint(&runs->rest, &head) || head > UINT32_MAX)
        return false;
    if (head & 1) {
        take_bytes(&runs->rest, qn_min(head / 2 * runs->width, runs->rest.size), &bytes);
        runs->left = runs->width ? bytes.size * 8 / runs->width : head / 2 * 8;
        runs->packed = bytes.data;
        runs->bit = 0;
        return true;
    }
    if (!take_bytes(&runs->rest, qn_divide_up(runs->width, 8), &bytes))
        return false;
    runs->left = head / 2;
    runs->packed = NULL;
    runs->repeated = (uint32_t)(qn_load32(bytes.data) & (((uint64_t)1 << 8 * bytes.size) - 1));
    return true;
}

static void unpack(const qn_pq_runs *runs, uint32_t *numbers, size_t count)
{
    const char *packed = runs->packed;
    uint64_t bit = runs->bit, width = runs->width, mask = ((uint64_t)1 << width) - 1;
    size_t i = 0;
    for (; runs->is_high_first && i < count; i++, bit += width)
        numbers[i] =
            (uint32_t)(__builtin_bswap64(qn_load64(packed + bit / 8)) >> (64 - width - bit % 8) &
                       mask);
    /* One load holds 57 bits at least. */
    for (; width <= 14 && i + 4 <= count; i += 4, bit += 4 * width) {
        uint64_t word = qn_load64(packed + bit / 8) >> bit % 8;
#pragma GCC unroll 4
        for (size_t j = 0; j < 4; j++, word >>= width)
            numbers[i + j] = (uint32_t)(word & mask);
    }
    for (; i < count; i++, bit += width)
        numbers[i] = (uint32_t)(qn_load64(packed + bit / 8) >> bit % 8 & mask);
}

bool qn_pq_runs_read(qn_pq_runs *runs, uint32_t *numbers, size_t count)
{
    while (count) {
        if (runs->left == 0 && !start_run(runs))
            return false;
        size_t taken = qn_min(count, runs->left);
        if (runs->packed)
            unpack(runs, numbers, taken);
        else
            for (size_t i = 0, repeated = runs->repeated; i < taken; i++)
                numbers[i] = (uint32_t)repeated;
        runs->bit += taken * runs->width;
        runs->left -= taken;
        numbers += taken;
        count -= taken;
    }
    return true;
}

bool qn_pq_runs_pass(qn_pq_runs *runs, uint32_t number, size_t count)
{
    if (runs->packed || runs->left < count || runs->repeated != number)
        return false;
    runs->left -= count;
    return true;
}

/* ---- Deltas ---- */

static bool start_deltas(qn_pq_deltas *deltas, quern_bytes page)
{
    uint64_t block_size;
    *deltas = (qn_pq_deltas){.rest = page};
    if (!take_varint(&deltas->rest, &block_size) ||
        !take_varint(&deltas->rest, &deltas->miniblock_count) ||
        !take_varint(&deltas->rest, &deltas->left) || !take_zigzag(&deltas->rest, &deltas->last) ||
        block_size > UINT32_MAX || deltas->miniblock_count == 0)
        return false;
    deltas->miniblock_size = block_size / deltas->miniblock_count;
    return deltas->miniblock_size && deltas->miniblock_size % 8 == 0;
}

static bool start_miniblock(qn_pq_deltas *deltas)
{
    if (deltas->widths.size == 0 &&
        !(take_zigzag(&deltas->rest, &deltas->least_delta) &&
          take_bytes(&deltas->rest, deltas->miniblock_count, &deltas->widths)))
        return false;
    deltas->width = (unsigned char)*deltas->widths.data;
    deltas->widths = qn_skip(deltas->widths, 1);
    deltas->packed = deltas->rest.data;
    deltas->bit = 0;
    deltas->miniblock_left = qn_min(deltas->miniblock_size, deltas->left);
    if (deltas->width > 64 || deltas->miniblock_left * deltas->width > deltas->rest.size * 8)
        return false;
    size_t bytes = deltas->miniblock_size / 8 * deltas->width;
    deltas->rest = qn_skip(deltas->rest, qn_min(bytes, deltas->rest.size));
    return true;
}

static void add_deltas(qn_pq_deltas *deltas, uint64_t *numbers, size_t count)
{
    uint64_t bit = deltas->bit, width = deltas->width, last = deltas->last;
    uint64_t mask = width == 64 ? UINT64_MAX : ((uint64_t)1 << width) - 1;
    for (size_t i = 0; i < count; i++, bit += width) {
        const char *at = deltas->packed + bit / 8;
        uint64_t word = qn_load64(at) >> bit % 8 | qn_load64(at + 8) << 1 << (63 - bit % 8);
        numbers[i] = last += deltas->least_delta + (word & mask);
    }
    deltas->bit = bit;
    deltas->last = last;
}

static bool read_deltas(qn_pq_deltas *deltas, uint64_t *numbers, size_t count)
{
    if (count > deltas->left)
        return false;
    if (!deltas->has_begun && count) {
        deltas->has_begun = true;
        *numbers++ = deltas->last;
        deltas->left--;
        count--;
    }
    while (count) {
        if (deltas->miniblock_left == 0 && !start_miniblock(deltas))
            return false;
        size_t taken = qn_min(count, deltas->miniblock_left);
        add_deltas(deltas, numbers, taken);
        deltas->miniblock_left -= taken;
        deltas->left -= taken;
        numbers += taken;
        count -= taken;
    }
    return true;
}

/* For deltas that something follows, which `*page` then holds. */
static bool start_leading_deltas(qn_pq_deltas *deltas, quern_bytes *page)
{
    if (!start_deltas(deltas, *page))
        return false;
    qn_pq_deltas ahead = *deltas;
    for (ahead.left -= ahead.left > 0; ahead.left; ahead.left -= ahead.miniblock_left)
        if (!start_miniblock(&ahead))
            return false;
    *page = ahead.rest;
    return true;
}

/* ---- Values ---- */

size_t qn_pq_width_of(const qn_pq_element *element)
{
    static const uint8_t widths[] = {[QN_PQ_INT32] = 4, [QN_PQ_INT64] = 8,  [QN_PQ_INT96] = 12,
                                     [QN_PQ_FLOAT] = 4, [QN_PQ_DOUBLE] = 8, [QN_PQ_BYTE_ARRAY] = 0};
    return element->physical == QN_PQ_FIXED_LEN_BYTE_ARRAY ? element->length
                                                           : widths[element->physical];
}

static void read_fixed(const qn_pq_decoder *decoder, const char *at, qn_pq_values *values,
                       size_t count)
{
    size_t width = decoder->width;
    if (qn_pq_is_bytes(decoder->type))
        for (size_t i = 0; i < count; i++)
            values->bytes[i] = qn_bytes(at + i * width, width);
    else if (width == 4)
        for (size_t i = 0; i < count; i++)
            values->words[i] = (uint64_t)(int32_t)qn_load32(at + i * 4);
    else if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        memcpy(values->words, at, count * 8);
    else
        for (size_t i = 0; i < count; i++)
            values->words[i] = qn_load64(at + i * 8);
}

static bool read_plain(qn_pq_decoder *decoder, qn_pq_values *values, size_t count)
{
    quern_bytes rest = decoder->rest, taken;
    if (decoder->type == QN_PQ_BOOLEAN) {
        if (decoder->position + count > rest.size * 8)
            return false;
        for (size_t i = 0; i < count; i++, decoder->position++)
            values->words[i] =
                (unsigned char)rest.data[decoder->position / 8] >> decoder->position % 8 & 1;
    } else if (decoder->type == QN_PQ_BYTE_ARRAY) {
        for (size_t i = 0; i < count; i++) {
            if (!take_sized(&rest, &taken))
                return false;
            values->bytes[i] = taken;
        }
    } else if (take_bytes(&rest, count * decoder->width, &taken)) {
        read_fixed(decoder, taken.data, values, count);
    } else {
        return false;
    }
    decoder->rest = rest;
    return true;
}

static bool read_boolean_runs(qn_pq_decoder *decoder, qn_pq_values *values, size_t count)
{
    uint32_t bits[QN_PQ_BATCH];
    if (!qn_pq_runs_read(&decoder->runs, bits, count))
        return false;
    for (size_t i = 0; i < count; i++)
        values->words[i] = bits[i] & 1;
    return true;
}

static bool read_delta_integers(qn_pq_decoder *decoder, qn_pq_values *values, size_t count)
{
    if (!read_deltas(&decoder->deltas, values->words, count))
        return false;
    for (size_t i = 0; decoder->type == QN_PQ_INT32 && i < count; i++)
        values->words[i] = (uint64_t)(int32_t)values->words[i];
    return true;
}

static bool read_by_lengths(qn_pq_decoder *decoder, qn_pq_values *values, size_t count)
{
    uint64_t lengths[QN_PQ_BATCH];
    if (!read_deltas(&decoder->deltas, lengths, count))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!take_bytes(&decoder->rest, (uint32_t)lengths[i], &values->bytes[i]))
            return false;
    return true;
}

static quern_status verdict(bool is_good, quern_error *err)
{
    return is_good ? QUERN_OK : qn_pq_damaged(err, "the values of a page do not decode");
}

/* Each value is the start of the one before it, and then bytes of its own. */
static quern_status read_by_prefixes(qn_pq_decoder *decoder, qn_pq_values *values, size_t count,
                                     quern_error *err)
{
    uint64_t prefixes[QN_PQ_BATCH];
    QN_TRY(verdict(read_deltas(&decoder->prefixes, prefixes, count) &&
                       read_by_lengths(decoder, values, count),
                   err));
    size_t size = decoder->previous.size, total = size + 1;
    for (size_t i = 0; i < count; i++, total += size) {
        QN_TRY(verdict((uint32_t)prefixes[i] <= size, err));
        size = (uint32_t)prefixes[i] + values->bytes[i].size;
        QN_TRY(verdict(!decoder->width || size == decoder->width, err));
    }
    if (decoder->previous.size)
        memmove(decoder->room.data, decoder->previous.data, decoder->previous.size);
    QN_TRY(qn_region_grow(&decoder->room, total, err));
    quern_bytes previous = {decoder->room.data, decoder->previous.size};
    char *at = decoder->room.data + previous.size;
    for (size_t i = 0; i < count; i++) {
        char *start = at;
        at = qn_put(qn_put(at, qn_bytes(previous.data, (uint32_t)prefixes[i])), values->bytes[i]);
        values->bytes[i] = previous = qn_bytes(start, (size_t)(at - start));
    }
    decoder->previous = previous;
    return QUERN_OK;
}

/* The page has the first byte of every value, then every second byte, and so on. */
static quern_status read_split_streams(qn_pq_decoder *decoder, qn_pq_values *values, size_t count,
                                       quern_error *err)
{
    size_t width = decoder->width, stream_size = decoder->rest.size / width;
    QN_TRY(verdict(decoder->position + count <= stream_size, err));
    QN_TRY(qn_region_reserve(&decoder->room, count * width, err));
    char *room = decoder->room.data;
    for (size_t byte = 0; byte < width; byte++) {
        const char *stream = decoder->rest.data + byte * stream_size + decoder->position;
        for (size_t i = 0; i < count; i++)
            room[i * width + byte] = stream[i];
    }
    decoder->position += count;
    read_fixed(decoder, room, values, count);
    return QUERN_OK;
}

quern_status qn_pq_decoder_start(qn_pq_decoder *decoder, const qn_pq_element *element,
                                 qn_pq_encoding encoding, quern_bytes page, quern_error *err)
{
    qn_pq_physical type = element->physical;
    *decoder =
        (qn_pq_decoder){encoding, type, qn_pq_width_of(element), page, .room = decoder->room};
    if (page.size == 0) { /* of nulls */
        decoder->encoding = QN_PQ_PLAIN;
        return QUERN_OK;
    }
    switch (encoding) {
    case QN_PQ_PLAIN:
        return QUERN_OK;
    case QN_PQ_RLE:
        return verdict(type == QN_PQ_BOOLEAN && qn_pq_runs_start_sized(&decoder->runs, &page, 1),
                       err);
    case QN_PQ_DELTA_BINARY_PACKED:
        return verdict((type == QN_PQ_INT32 || type == QN_PQ_INT64) &&
                           start_deltas(&decoder->deltas, page),
                       err);
    case QN_PQ_DELTA_LENGTH_BYTE_ARRAY:
        return verdict(type == QN_PQ_BYTE_ARRAY &&
                           start_leading_deltas(&decoder->deltas, &decoder->rest),
                       err);
    case QN_PQ_DELTA_BYTE_ARRAY:
        return verdict(type >= QN_PQ_BYTE_ARRAY &&
                           start_leading_deltas(&decoder->prefixes, &decoder->rest) &&
                           start_leading_deltas(&decoder->deltas, &decoder->rest),
                       err);
    case QN_PQ_BYTE_STREAM_SPLIT:
        return verdict(decoder->width && page.size % decoder->width == 0, err);
    default:
        return qn_error(err, QUERN_FAILED, "a page has encoding number %u, which quern lacks",
                        (unsigned)encoding);
    }
}

quern_status qn_pq_decoder_read(qn_pq_decoder *decoder, qn_pq_values *values, size_t count,
                                quern_error *err)
{
    switch (count ? decoder->encoding : QN_PQ_PLAIN) {
    case QN_PQ_RLE:
        return verdict(read_boolean_runs(decoder, values, count), err);
    case QN_PQ_DELTA_BINARY_PACKED:
        return verdict(read_delta_integers(decoder, values, count), err);
    case QN_PQ_DELTA_LENGTH_BYTE_ARRAY:
        return verdict(read_by_lengths(decoder, values, count), err);
    case QN_PQ_DELTA_BYTE_ARRAY:
        return read_by_prefixes(decoder, values, count, err);
    case QN_PQ_BYTE_STREAM_SPLIT:
        return read_split_streams(decoder, values, count, err);
    default:
        return verdict(read_plain(decoder, values, count), err);
    }
}
