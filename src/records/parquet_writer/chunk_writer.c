/* Every chunk starts with a dictionary. It is given up if it grows too large or finds few repeats.
 * The current page's values then become plain, and earlier pages go on using the dictionary. */
#include "records/parquet_writer/chunk_writer.h"

#include "base/hash.h"
#include "base/scan.h"
#include "base/unicode.h"
#include "records/parquet_writer/hybrid_out.h"
#include "records/parquet_writer/thrift_out.h"

enum { MAX_WORDS = 1 << 15, MAX_DICTIONARY_BYTES = 1 << 20, FIRST_SLOT_BITS = 8 };
enum { TRIAL_WORDS = 1 << 12, LENGTH_BYTES = 4 };

/* A value in the dictionary. */
typedef struct word {
    qn_head head; /* of a longer value, `high` is its hash */
    uint32_t size, offset;
} word;

/* Returns where the next `size` bytes go, or NULL after a failure. */
static inline void *extend(qn_pq_chunk_writer *chunk, qn_pq_bytes *bytes, size_t size)
{
    qn_pq_workspace *work = chunk->workspace;
    if (QN_UNLIKELY(size >= bytes->memory.capacity - bytes->size)) {
        if (work->status == QUERN_OK)
            work->status = qn_region_grow(&bytes->memory, bytes->size + size + 1, work->err);
        if (work->status != QUERN_OK)
            return NULL;
    }
    bytes->size += size;
    return bytes->memory.data + bytes->size - size;
}

static inline void add_number(qn_pq_chunk_writer *chunk, qn_pq_bytes *list, unsigned number)
{
    uint16_t *place = extend(chunk, list, sizeof *place);
    if (place)
        *place = (uint16_t)number;
}

static const uint16_t *numbers_of(const qn_pq_bytes *list)
{
    return (const uint16_t *)(const void *)list->memory.data;
}

static size_t count_of(const qn_pq_bytes *list)
{
    return list->size / sizeof(uint16_t);
}

static quern_bytes content_of(const qn_pq_bytes *bytes)
{
    return qn_bytes(bytes->memory.data ? bytes->memory.data : "", bytes->size);
}

static inline void add_plain(qn_pq_chunk_writer *chunk, qn_pq_bytes *bytes, quern_bytes value)
{
    size_t length_bytes = chunk->leaf->physical == QN_PQ_BYTE_ARRAY ? LENGTH_BYTES : 0;
    char *at = extend(chunk, bytes, length_bytes + value.size);
    if (!at)
        return;
    qn_store32(at, (uint32_t)value.size);
    if (value.size <= 16)
        memcpy(at + length_bytes, value.data, 16);
    else
        memcpy(at + length_bytes, value.data, value.size);
}

/* ---- The dictionary ---- */

static word *words_of(const qn_pq_chunk_writer *chunk)
{
    return (word *)(void *)chunk->words.memory.data;
}

static size_t word_count(const qn_pq_chunk_writer *chunk)
{
    return chunk->words.size / sizeof(word);
}

static quern_bytes value_of(const qn_pq_chunk_writer *chunk, const word *known)
{
    return qn_bytes(chunk->dictionary.memory.data + known->offset, known->size);
}

/* The slot that has the value, or the empty one where it belongs. */
static inline uint16_t *find_slot(const qn_pq_chunk_writer *chunk, qn_head head, quern_bytes value)
{
    uint16_t *slots = (uint16_t *)(void *)chunk->slots.data;
    uint64_t hash = (head.low ^ value.size) * 0x9e3779b97f4a7c15U;
    hash = (hash ^ hash >> 32 ^ head.high) * 0xd6e8feb86659fd93U;
    size_t mask = ((size_t)1 << chunk->slot_bits) - 1, slot = hash >> (64 - chunk->slot_bits);
    for (; slots[slot]; slot = (slot + 1) & mask) {
        const word *known = &words_of(chunk)[slots[slot] - 1];
        if (known->head.low == head.low && known->head.high == head.high &&
            known->size == value.size &&
            (value.size <= 16 || quern_equal(value_of(chunk, known), value)))
            break;
    }
    return &slots[slot];
}

static void make_slots(qn_pq_chunk_writer *chunk, unsigned bits)
{
    qn_pq_workspace *work = chunk->workspace;
    if (work->status == QUERN_OK)
        work->status = qn_region_reserve(&chunk->slots, sizeof(uint16_t) << bits, work->err);
    chunk->uses_dictionary &= work->status == QUERN_OK;
    if (!chunk->uses_dictionary)
        return;
    memset(chunk->slots.data, 0, sizeof(uint16_t) << bits);
    chunk->slot_bits = bits;
    for (size_t i = 0; i < word_count(chunk); i++) {
        const word *known = &words_of(chunk)[i];
        *find_slot(chunk, known->head, value_of(chunk, known)) = (uint16_t)(i + 1);
    }
}

static void give_up_dictionary(qn_pq_chunk_writer *chunk)
{
    size_t count = count_of(&chunk->indexes);
    const uint16_t *indexes = numbers_of(&chunk->indexes);
    chunk->uses_dictionary = false;
    for (size_t i = 0; i < count; i++)
        add_plain(chunk, &chunk->plain, value_of(chunk, &words_of(chunk)[indexes[i]]));
    chunk->indexes.size = 0;
}

static bool has_room_for(const qn_pq_chunk_writer *chunk, quern_bytes value)
{
    size_t count = word_count(chunk);
    bool rarely_repeats = count == TRIAL_WORDS && !chunk->has_dictionary_pages &&
                          count_of(&chunk->indexes) < TRIAL_WORDS + TRIAL_WORDS / 16;
    return count < MAX_WORDS && !rarely_repeats &&
           chunk->dictionary.size + value.size <= MAX_DICTIONARY_BYTES;
}

static void add_word(qn_pq_chunk_writer *chunk, uint16_t *slot, qn_head head, quern_bytes value)
{
    add_plain(chunk, &chunk->dictionary, value);
    word *added = chunk->workspace->status ? NULL : extend(chunk, &chunk->words, sizeof *added);
    if (!added)
        return;
    *added = (word){head, (uint32_t)value.size, (uint32_t)(chunk->dictionary.size - value.size)};
    *slot = (uint16_t)word_count(chunk);
    add_number(chunk, &chunk->indexes, *slot - 1U);
    if (4 * word_count(chunk) > (size_t)1 << chunk->slot_bits)
        make_slots(chunk, chunk->slot_bits + 1);
}

/* ---- Values ---- */

void qn_pq_chunk_begin(qn_pq_chunk_writer *chunk, qn_pq_workspace *workspace,
                       const qn_pq_element *leaf, unsigned max_repetition, unsigned max_definition)
{
    chunk->workspace = workspace;
    chunk->leaf = leaf;
    chunk->max_repetition = max_repetition;
    chunk->max_definition = max_definition;
    chunk->facts = (qn_pq_chunk_facts){0};
    qn_pq_extremes_init(&chunk->facts.extremes, leaf);
    chunk->repetitions.size = chunk->definitions.size = chunk->indexes.size = 0;
    chunk->plain.size = chunk->dictionary.size = chunk->words.size = chunk->pages.size = 0;
    chunk->has_dictionary_pages = false;
    chunk->uses_dictionary = leaf->physical != QN_PQ_BOOLEAN;
    make_slots(chunk, FIRST_SLOT_BITS);
}

static inline void add_levels(qn_pq_chunk_writer *chunk, unsigned repetition, unsigned definition)
{
    if (chunk->max_repetition)
        add_number(chunk, &chunk->repetitions, repetition);
    add_number(chunk, &chunk->definitions, definition);
}

void qn_pq_chunk_add_null(qn_pq_chunk_writer *chunk, unsigned repetition, unsigned definition)
{
    add_levels(chunk, repetition, definition);
    chunk->facts.null_count++;
}

static bool can_hold(const qn_pq_element *leaf, qn_head head, quern_bytes value)
{
    bool is_text =
        leaf->logical == QN_PQ_STRING || leaf->logical == QN_PQ_ENUM || leaf->logical == QN_PQ_JSON;
    bool is_ascii = value.size <= 16 && !((head.low | head.high) & 0x8080808080808080);
    return !is_text || is_ascii || qn_utf8_prefix(value) == value.size;
}

bool qn_pq_chunk_add(qn_pq_chunk_writer *chunk, unsigned repetition, quern_bytes value)
{
    qn_head head = qn_head_of(value.data, qn_min(value.size, 16));
    uint16_t *slot = NULL;
    add_levels(chunk, repetition, chunk->max_definition);
    if (chunk->uses_dictionary) {
        if (value.size > 16)
            head.high = qn_hash(value, 0);
        slot = find_slot(chunk, head, value);
        if (*slot) {
            add_number(chunk, &chunk->indexes, *slot - 1U);
            return true;
        }
        if (!has_room_for(chunk, value))
            give_up_dictionary(chunk);
    }
    qn_pq_extremes_add(&chunk->facts.extremes, value);
    if (slot && chunk->uses_dictionary)
        add_word(chunk, slot, head, value);
    else
        add_plain(chunk, &chunk->plain, value);
    return can_hold(chunk->leaf, head, value);
}

/* ---- Pages ---- */

static unsigned width_of(size_t greatest)
{
    return 64 - (unsigned)__builtin_clzll(greatest | 1);
}

static char *put_levels(char *to, const qn_pq_bytes *levels, unsigned greatest)
{
    if (greatest == 0)
        return to;
    char *start = to + LENGTH_BYTES;
    char *end = qn_pq_put_hybrid(start, numbers_of(levels), count_of(levels), width_of(greatest));
    qn_store32(to, (uint32_t)(end - start));
    return end;
}

static char *put_values(char *to, const qn_pq_chunk_writer *chunk)
{
    quern_bytes plain = content_of(&chunk->plain);
    if (chunk->indexes.size) {
        unsigned width = width_of(word_count(chunk) - 1);
        *to = (char)width;
        return qn_pq_put_hybrid(to + 1, numbers_of(&chunk->indexes), count_of(&chunk->indexes),
                                width);
    }
    if (chunk->leaf->physical != QN_PQ_BOOLEAN)
        return qn_put(to, plain);
    memset(to, 0, qn_divide_up(plain.size, 8));
    for (size_t i = 0; i < plain.size; i++)
        to[i / 8] = (char)(to[i / 8] | plain.data[i] << i % 8);
    return to + qn_divide_up(plain.size, 8);
}

/* Returns the page as it is stored, and leaves its header in the workspace. */
static quern_bytes seal_page(qn_pq_chunk_writer *chunk, qn_pq_page_type type, quern_bytes page,
                             size_t count, qn_pq_encoding encoding)
{
    qn_pq_workspace *work = chunk->workspace;
    quern_bytes stored = {"", 0};
    if (work->status == QUERN_OK && page.size > INT32_MAX / 8 * 7)
        work->status = qn_error(work->err, QUERN_FAILED, "a value is too long for a Parquet page");
    if (work->status == QUERN_OK)
        work->status = qn_pq_compress(&work->codecs, page, &work->stored, &stored, work->err);
    work->header.size = 0;
    qn_thrift_out header = {.wire = &work->header};
    qn_thrift_put_i32(&header, 1, type);
    qn_thrift_put_i32(&header, 2, page.size);
    qn_thrift_put_i32(&header, 3, stored.size);
    qn_thrift_out detail = qn_thrift_put_struct(&header, type == QN_PQ_DATA_PAGE ? 5 : 7);
    qn_thrift_put_i32(&detail, 1, count);
    qn_thrift_put_i32(&detail, 2, encoding);
    if (type == QN_PQ_DATA_PAGE) {
        qn_thrift_put_i32(&detail, 3, QN_PQ_RLE);
        qn_thrift_put_i32(&detail, 4, QN_PQ_RLE);
    }
    qn_thrift_put_end(&detail);
    qn_thrift_put_end(&header);
    if (work->status == QUERN_OK)
        work->status = qn_wire_check(&work->header, work->err);
    chunk->facts.plain_bytes += work->header.size + page.size;
    chunk->facts.stored_bytes += work->header.size + stored.size;
    return stored;
}

void qn_pq_chunk_end_page(qn_pq_chunk_writer *chunk)
{
    qn_pq_workspace *work = chunk->workspace;
    size_t count = count_of(&chunk->definitions);
    if (work->status == QUERN_OK)
        work->status = qn_region_grow(&work->page, 3 * qn_pq_hybrid_room(count) + chunk->plain.size,
                                      work->err);
    if (work->status != QUERN_OK || count == 0)
        return;
    char *at = put_levels(work->page.data, &chunk->repetitions, chunk->max_repetition);
    at = put_values(put_levels(at, &chunk->definitions, chunk->max_definition), chunk);
    quern_bytes stored =
        seal_page(chunk, QN_PQ_DATA_PAGE, qn_bytes(work->page.data, (size_t)(at - work->page.data)),
                  count, chunk->indexes.size ? QN_PQ_RLE_DICTIONARY : QN_PQ_PLAIN);
    if ((at = extend(chunk, &chunk->pages, work->header.size + stored.size)))
        qn_put(qn_put(at, qn_wire_content(&work->header)), stored);
    chunk->facts.entry_count += count;
    chunk->has_dictionary_pages |= chunk->indexes.size > 0;
    chunk->repetitions.size = chunk->definitions.size = 0;
    chunk->indexes.size = chunk->plain.size = 0;
}

static void pass_on(qn_pq_workspace *work, qn_writer *out, quern_bytes bytes)
{
    if (work->status == QUERN_OK && bytes.size)
        work->status = out->write(out, bytes, work->err);
}

void qn_pq_chunk_finish(qn_pq_chunk_writer *chunk, qn_writer *out)
{
    qn_pq_workspace *work = chunk->workspace;
    if (!chunk->has_dictionary_pages && 4 * word_count(chunk) > 3 * count_of(&chunk->indexes))
        give_up_dictionary(chunk);
    qn_pq_chunk_end_page(chunk);
    if (chunk->has_dictionary_pages) {
        quern_bytes stored = seal_page(chunk, QN_PQ_DICTIONARY_PAGE, content_of(&chunk->dictionary),
                                       word_count(chunk), QN_PQ_PLAIN);
        chunk->facts.dictionary_bytes = work->header.size + stored.size;
        pass_on(work, out, qn_wire_content(&work->header));
        pass_on(work, out, stored);
    }
    pass_on(work, out, content_of(&chunk->pages));
    qn_pq_extremes_finish(&chunk->facts.extremes, chunk->leaf);
}

void qn_pq_chunk_writer_release(qn_pq_chunk_writer *chunk)
{
    qn_region *regions[] = {&chunk->repetitions.memory, &chunk->definitions.memory,
                            &chunk->indexes.memory,     &chunk->plain.memory,
                            &chunk->dictionary.memory,  &chunk->words.memory,
                            &chunk->pages.memory,       &chunk->slots};
    for (size_t i = 0; i < QN_COUNT_OF(regions); i++)
        qn_region_release(regions[i]);
    *chunk = (qn_pq_chunk_writer){0};
}

void qn_pq_workspace_release(qn_pq_workspace *workspace)
{
    qn_pq_codecs_release(&workspace->codecs);
    qn_region_release(&workspace->page);
    qn_region_release(&workspace->stored);
    qn_wire_release(&workspace->header);
}
