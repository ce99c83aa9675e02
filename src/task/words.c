/* Words between ASCII whitespace, one at a time and in batches. */
#include "base/scan.h"

static QN_NOINLINE bool next_word_slowly(quern_bytes *text, quern_bytes *word)
{
    size_t start = 0;
    while (start < text->size && qn_is_space(text->data[start]))
        start++;
    size_t end = start;
    while (end + 16 <= text->size && !qn_space16(text->data + end))
        end += 16;
    while (end < text->size && !qn_is_space(text->data[end]))
        end++;
    if (end == 0)
        return false;
    *word = qn_bytes(text->data + start, end - start);
    *text = qn_skip(*text, end);
    return end > start;
}

bool quern_next_word(quern_bytes *text, quern_bytes *word)
{
    const char *data = text->data;
    size_t size = text->size;
    if (size == 0)
        return false;
    if (QN_LIKELY(qn_can_read16(data))) {
        /* What lies past the end counts as whitespace. */
        uint32_t spaces = qn_space16(data) | ~(uint32_t)0 << qn_min(size, 17);
        uint32_t ends = spaces & ~(spaces << 1 | 1) & 0x1ffff;
        if (QN_LIKELY(ends)) {
            size_t start = (size_t)__builtin_ctz(~spaces), end = (size_t)__builtin_ctz(ends);
            *word = qn_bytes(data + start, end - start);
            *text = qn_bytes(data + end, size - end);
            return true;
        }
    }
    return next_word_slowly(text, word);
}

enum { BLOCKS = 16, UNROLLED = 8 };

/* Stores the positions of the set bits. It writes a few more than there are, so that the number of
 * rounds is the same for nearly every word of the bitmap, and the branch is foreseen. */
static inline uint16_t *list_bits(uint16_t *out, uint64_t bits, size_t base)
{
    while (bits) {
#pragma GCC unroll 8
        for (int i = 0; i < UNROLLED; i++) {
            *out = (uint16_t)(base + (size_t)__builtin_ctzll(bits | (uint64_t)1 << 63));
            out += bits != 0;
            bits &= bits - 1;
        }
    }
    return out;
}

size_t quern_next_words(quern_bytes *text, quern_bytes words[QUERN_WORD_BATCH])
{
    size_t blocks = qn_min(text->size / 64, BLOCKS), count = 0;
    uint64_t spaces[BLOCKS];
    qn_scanner_best()->space(text->data, blocks, spaces);

    /* An edge is where a word starts or ends, so they come in turns. */
    uint16_t edges[2 * QUERN_WORD_BATCH + 64 + UNROLLED], *last = edges;
    uint64_t before = 1;
    for (size_t i = 0; i < blocks && last - edges < 2 * QUERN_WORD_BATCH; i++) {
        last = list_bits(last, spaces[i] ^ (spaces[i] << 1 | before), 64 * i);
        before = spaces[i] >> 63;
    }
    size_t found = qn_min((size_t)(last - edges) / 2, QUERN_WORD_BATCH);
    const char *data = text->data;
    for (; count < found; count++)
        words[count] =
            qn_bytes(data + edges[2 * count], (size_t)(edges[2 * count + 1] - edges[2 * count]));
    if (found) {
        *text = qn_skip(*text, edges[2 * found - 1]);
        return found;
    }
    while (count < QUERN_WORD_BATCH && quern_next_word(text, &words[count]))
        count++;
    return count;
}
