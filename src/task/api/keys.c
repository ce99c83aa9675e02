/* Encodings whose byte order is the order of the values. None is a prefix of another of its kind,
 * so any field may follow, and turning every bit over reverses the order. */
#include "base/decimal.h"

#include <math.h>

#define SIGN_BIT ((uint64_t)1 << 63)

/* Text ends with a 0. So its bytes 0 and 1 are written as ESCAPE and the byte plus one. */
enum { ESCAPE = 1 };

static void turn_over(char *from, const char *end)
{
    for (; from < end; from++)
        *from = (char)~*from;
}

/* Accepts what was written after the key, up to `end`. */
static bool finish(quern_buffer *key, char *end, bool reversed)
{
    if (reversed)
        turn_over(key->data + key->size, end);
    key->size = (size_t)(end - key->data);
    return true;
}

static bool put_word(quern_task *task, quern_buffer *key, uint64_t word, quern_order order)
{
    word = htobe64(order == QUERN_DESCENDING ? ~word : word);
    return quern_append(task, key, qn_bytes(&word, sizeof word));
}

static bool take_word(quern_bytes *key, quern_order order, uint64_t *word)
{
    if (key->size < sizeof *word)
        return false;
    memcpy(word, key->data, sizeof *word);
    *word = be64toh(order == QUERN_DESCENDING ? ~*word : *word);
    *key = qn_skip(*key, sizeof *word);
    return true;
}

bool quern_key_int(quern_task *task, quern_buffer *key, int64_t value, quern_order order)
{
    return put_word(task, key, (uint64_t)value ^ SIGN_BIT, order);
}

bool quern_key_take_int(quern_bytes *key, quern_order order, int64_t *value)
{
    uint64_t word;
    if (!take_word(key, order, &word))
        return false;
    *value = (int64_t)(word ^ SIGN_BIT);
    return true;
}

bool quern_key_double(quern_task *task, quern_buffer *key, double value, quern_order order)
{
    value = isnan(value) ? NAN : value + 0.0; /* one NaN, and one zero */
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return put_word(task, key, bits & SIGN_BIT ? ~bits : bits | SIGN_BIT, order);
}

bool quern_key_take_double(quern_bytes *key, quern_order order, double *value)
{
    uint64_t bits;
    if (!take_word(key, order, &bits))
        return false;
    bits = bits & SIGN_BIT ? bits ^ SIGN_BIT : ~bits;
    memcpy(value, &bits, sizeof bits);
    return true;
}

bool quern_key_time(quern_task *task, quern_buffer *key, quern_time value, quern_order order)
{
    return quern_key_int(task, key, value.seconds, order) &&
           quern_key_int(task, key, value.nanoseconds, order);
}

/* The magnitude is two bytes of exponent, a byte for each two digits, and a 0. Its first bit is
 * set, so turning it over for a negative number also puts that below all the others. */
bool quern_key_number(quern_task *task, quern_buffer *key, const quern_number *value,
                      quern_order order)
{
    enum { ZERO = 0x8000, EXPONENT_BIAS = 0xc000 };
    qn_digits digits;
    qn_digits_open(&digits, value);
    if (!quern_reserve(task, key, digits.left / 2 + 4))
        return false;
    char *out = key->data + key->size;
    int head = digits.sign ? EXPONENT_BIAS + digits.exponent : ZERO;
    *out++ = (char)(head >> 8);
    *out++ = (char)head;
    while (digits.left) {
        int tens = qn_digits_take(&digits);
        *out++ = (char)(1 + 10 * tens + qn_digits_take(&digits));
    }
    *out++ = 0;
    return finish(key, out, (digits.sign < 0) != (order == QUERN_DESCENDING));
}

static QN_NOINLINE bool put_any_text(quern_task *task, quern_buffer *key, quern_bytes value,
                                     quern_order order)
{
    size_t escapes = 0;
    for (size_t i = 0; i < value.size; i++)
        escapes += (unsigned char)value.data[i] <= ESCAPE;
    if (!quern_reserve(task, key, qn_max(value.size + escapes + 1, 32)))
        return false;
    char *out = key->data + key->size;
    if (escapes == 0)
        out = qn_put(out, value);
    for (size_t i = 0; escapes && i < value.size; i++) {
        bool escaped = (unsigned char)value.data[i] <= ESCAPE;
        if (escaped)
            *out++ = ESCAPE;
        *out++ = (char)(value.data[i] + escaped);
    }
    *out++ = 0;
    return finish(key, out, order == QUERN_DESCENDING);
}

/* Writes 16 bytes, of which the first `size` count. */
static inline void append_head(quern_buffer *buffer, qn_head head, size_t size)
{
    char *out = buffer->data + buffer->size;
    buffer->size += size;
    qn_store64(out, head.low);
    qn_store64(out + 8, head.high);
}

/* Short text with nothing to escape is copied as two words, whose padding gives the closing 0. */
bool quern_key_text(quern_task *task, quern_buffer *key, quern_bytes value, quern_order order)
{
    if (value.size < 16 && order == QUERN_ASCENDING && key->capacity - key->size >= 16) {
        qn_head head = qn_head_of(value.data, value.size);
        if (QN_LIKELY(!(qn_head_specials(head, 0, ESCAPE) & ((1U << value.size) - 1)))) {
            append_head(key, head, value.size + 1);
            return true;
        }
    }
    return put_any_text(task, key, value, order);
}

static inline char mark_of(quern_bytes text)
{
    return text.size || text.data ? '1' : '0';
}

/* Copies the rows' texts 16 bytes at a time, for which they and `out` have slack. Returns false if
 * one of them has a byte to escape. */
QN_INLINE bool put_plain_texts(char *out, const quern_batch *const *chosen, size_t chosen_count,
                               size_t marked_count, quern_bytes *keys, size_t row_count)
{
    qn_lane escaped = {0}, lane;
    for (size_t row = 0; row < row_count; row++) {
        const char *start = out;
        for (size_t i = 0; i < chosen_count; i++) {
            quern_bytes text = chosen[i]->texts[row];
            if (i < marked_count)
                *out++ = mark_of(text);
            for (size_t at = 0; at < text.size; at += sizeof lane) {
                memcpy(&lane, text.data + at, sizeof lane);
                memcpy(out + at, &lane, sizeof lane);
                escaped |= qn_lane_cut((qn_lane)(lane <= ESCAPE), qn_min(text.size - at, 16));
            }
            out += text.size;
            *out++ = 0;
        }
        keys[row] = qn_bytes(start, (size_t)(out - start));
    }
    return !qn_lane_bits(escaped != 0);
}

QN_INLINE bool put_texts(quern_task *task, quern_buffer *room, const quern_batch *const *chosen,
                         size_t chosen_count, size_t marked_count, quern_bytes *keys,
                         size_t row_count)
{
    size_t text_bytes = 0;
    for (size_t i = 0; i < chosen_count; i++)
        for (size_t row = 0; row < row_count; row++)
            text_bytes += chosen[i]->texts[row].size;
    /* With room for every byte to be escaped, the buffer never moves under the keys. */
    room->size = 0;
    if (!quern_reserve(task, room, 2 * (text_bytes + chosen_count * row_count) + 64))
        return false;
    if (put_plain_texts(room->data, chosen, chosen_count, marked_count, keys, row_count))
        return true;
    for (size_t row = 0; row < row_count; row++) {
        size_t start = room->size;
        for (size_t i = 0; i < chosen_count; i++) {
            if (i < marked_count)
                room->data[room->size++] = mark_of(chosen[i]->texts[row]);
            quern_key_text(task, room, chosen[i]->texts[row], QUERN_ASCENDING);
        }
        keys[row] = qn_bytes(room->data + start, room->size - start);
    }
    return true;
}

bool quern_key_texts(quern_task *task, quern_buffer *room, const quern_batch *const *chosen,
                     size_t chosen_count, quern_bytes *keys, size_t row_count)
{
    return put_texts(task, room, chosen, chosen_count, 0, keys, row_count);
}

bool quern_key_marked_texts(quern_task *task, quern_buffer *room, const quern_batch *const *chosen,
                            size_t chosen_count, size_t marked_count, quern_bytes *keys,
                            size_t row_count)
{
    return put_texts(task, room, chosen, chosen_count, marked_count, keys, row_count);
}

static QN_NOINLINE bool take_any_text(quern_task *task, quern_bytes *key, quern_order order,
                                      quern_buffer *text)
{
    char flip = order == QUERN_DESCENDING ? ~0 : 0;
    const char *end = key->size ? memchr(key->data, flip, key->size) : NULL;
    /* Room to spare opens the fast way, but text that a caller has made room for must not move. */
    size_t least_room = text->size ? 0 : 32;
    if (!end || !quern_reserve(task, text, qn_max((size_t)(end - key->data) + 1, least_room)))
        return false;
    char *out = text->data + text->size;
    for (const char *in = key->data; in < end; in++) {
        char byte = (char)(*in ^ flip);
        *out++ = (char)(byte == ESCAPE ? (*++in ^ flip) - 1 : byte);
    }
    *key = qn_skip(*key, (size_t)(end + 1 - key->data));
    return finish(text, out, false);
}

bool quern_key_take_text(quern_task *task, quern_bytes *key, quern_order order, quern_buffer *text)
{
    if (order == QUERN_ASCENDING && text->capacity - text->size >= 16 && key->size &&
        qn_can_read16(key->data)) {
        /* Each field waits for the one before, so this spares even masking what follows the key. */
        size_t looked_at = qn_min(key->size, 16);
        qn_head head = qn_head_of(key->data, 16);
        size_t size = (size_t)__builtin_ctz(qn_head_specials(head, 0, ESCAPE) | 1U << 16);
        if (QN_LIKELY(size < looked_at && key->data[size] == 0)) {
            append_head(text, head, size);
            *key = qn_skip(*key, size + 1);
            return true;
        }
    }
    return take_any_text(task, key, order, text);
}

static QN_NOINLINE bool take_escaped_texts(quern_task *task, quern_bytes *key, quern_buffer *room,
                                           quern_bytes *texts, size_t count)
{
    /* With room for the whole key, the buffer never moves under the texts. */
    room->size = 0;
    if (!quern_reserve(task, room, key->size + 1))
        return false;
    for (size_t i = 0; i < count; i++) {
        size_t start = room->size;
        if (!quern_key_take_text(task, key, QUERN_ASCENDING, room))
            return false;
        texts[i] = qn_bytes(room->data + start, room->size - start);
    }
    return true;
}

/* The closing zeros of 64 bytes are found at once, so that no branch depends on a text's size. */
static QN_HOT bool take_texts(quern_task *task, quern_bytes *key, quern_buffer *room,
                              quern_bytes *texts, size_t count)
{
    const char *data = key->data;
    size_t size = key->size, start = 0, taken = 0;
    for (size_t at = 0; at < size && taken < count; at += 64) {
        size_t step = qn_min(size - at, 64);
        uint64_t ends = 0, escapes = 0, used = ~(uint64_t)0 >> (64 - step);
        for (size_t i = 0; i < step; i += sizeof(qn_lane)) {
            qn_lane lane = qn_lane_at(data + at + i, step - i);
            ends |= (uint64_t)qn_lane_bits(lane == 0) << i;
            escapes |= (uint64_t)qn_lane_bits(lane == ESCAPE) << i;
        }
        if (QN_UNLIKELY(escapes & used))
            return take_escaped_texts(task, key, room, texts, count);
        for (ends &= used; ends && taken < count;) {
            size_t end = at + qn_take_bit(&ends);
            texts[taken++] = qn_bytes(data + start, end - start);
            start = end + 1;
        }
    }
    *key = qn_bytes(data + start, size - start);
    return taken == count;
}

bool quern_key_take_texts(quern_task *task, quern_bytes *key, quern_buffer *room,
                          quern_bytes *texts, size_t count)
{
    return take_texts(task, key, room, texts, count);
}
