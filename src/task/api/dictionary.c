/* A task's dictionary, which numbers a few short texts so that a job can keep an array for them.
 *
 * It is far quicker than a fold's table because it may give up: when it is full, and when texts
 * collide. So its hash needs no secret, and its memory never grows. */
#include "task/api/task.h"

enum { SLOT_BITS = 14, MOST_TEXTS = 4096, MOST_PROBES = 16, BUDGET_PER_TEXT = 16384 };

/* Padded with zeros. The last byte is the size plus one, so no text is all zeros. */
typedef union padded_text {
    unsigned char bytes[32];
    uint64_t words[4];
    qn_lane lanes[2];
} padded_text;

enum { MOST_TEXT_BYTES = sizeof(padded_text) - 1 };

typedef struct qn_dictionary {
    size_t count, limit;
    bool has_given_up;
    uint16_t slots[1 << SLOT_BITS]; /* a code, or 0 */
    uint32_t codes[QUERN_ROW_BATCH];
    padded_text texts[]; /* by code; the first equals no text */
} qn_dictionary;

static QN_NOINLINE void pad_slowly(quern_bytes text, padded_text *padded)
{
    *padded = (padded_text){0};
    qn_put((char *)padded->bytes, text);
}

/* Returns false if some text is too long. */
static inline bool pad_texts(const quern_bytes *texts, size_t count, padded_text *padded)
{
    static const padded_text masks[2] = {{.words = {~0ULL, ~0ULL, ~0ULL, ~0ULL}}};
    for (size_t i = 0; i < count; i++) {
        const quern_bytes text = texts[i];
        if (QN_LIKELY(text.size - 1 < MOST_TEXT_BYTES) && QN_LIKELY(qn_can_read32(text.data))) {
            qn_lane mask[2];
            memcpy(mask, (const char *)masks + sizeof *masks - text.size, sizeof mask);
            padded[i].lanes[0] = qn_read_lane(text.data) & mask[0];
            padded[i].lanes[1] = qn_read_lane(text.data + 16) & mask[1];
        } else if (text.size <= MOST_TEXT_BYTES) {
            pad_slowly(text, &padded[i]);
        } else {
            return false;
        }
        padded[i].bytes[MOST_TEXT_BYTES] = (unsigned char)(text.size + 1);
    }
    return true;
}

static inline size_t slot_of(const padded_text *text)
{
    return (text->words[0] * 0x9e3779b97f4a7c15U + text->words[1] * 0xd6e8feb86659fd93U +
            (text->words[2] ^ text->words[3]) * 0xc2b2ae3d27d4eb4fU) >>
           (64 - SLOT_BITS);
}

static inline bool are_equal(const padded_text *a, const padded_text *b)
{
    return qn_lane_bits((a->lanes[0] == b->lanes[0]) & (a->lanes[1] == b->lanes[1])) == 0xffff;
}

/* Returns 0 if the dictionary gives up. */
static QN_NOINLINE uint32_t find_or_add(qn_dictionary *self, const padded_text *text)
{
    for (size_t probe = 0, home = slot_of(text); probe < MOST_PROBES; probe++) {
        uint16_t *slot = &self->slots[(home + probe) % QN_COUNT_OF(self->slots)];
        if (!*slot && self->count + 1 < self->limit) {
            *slot = (uint16_t)++self->count;
            self->texts[*slot] = *text;
        }
        if (!*slot || are_equal(&self->texts[*slot], text))
            return *slot;
    }
    return 0;
}

static QN_HOT bool find_codes(qn_dictionary *self, const quern_bytes *texts, size_t count)
{
    padded_text padded[QUERN_ROW_BATCH];
    if (!pad_texts(texts, count, padded))
        return false;
#pragma GCC unroll 2
    for (size_t i = 0; i < count; i++)
        self->codes[i] = self->slots[slot_of(&padded[i])];
#pragma GCC unroll 2
    for (size_t i = 0; i < count; i++) {
        if (QN_UNLIKELY(!are_equal(&self->texts[self->codes[i]], &padded[i])) &&
            !(self->codes[i] = find_or_add(self, &padded[i]))) {
            self->has_given_up = true;
            return false;
        }
    }
    return true;
}

bool quern_text_codes(quern_task *task, const quern_bytes *texts, size_t count, quern_codes *codes)
{
    /* A census must see the key of every row. */
    if (task->attempt->runtime->options.census || count > QUERN_ROW_BATCH)
        return false;
    if (!task->dictionary) {
        size_t limit =
            qn_min(qn_budget_left(&task->attempt->budget) / BUDGET_PER_TEXT + 1, MOST_TEXTS);
        task->dictionary = quern_alloc(task, sizeof(qn_dictionary) + limit * sizeof(padded_text));
        if (!task->dictionary)
            return false;
        task->dictionary->limit = limit;
    }
    qn_dictionary *self = task->dictionary;
    *codes = (quern_codes){self->codes, (uint32_t)self->limit, 0};
    return !self->has_given_up && find_codes(self, texts, count);
}
