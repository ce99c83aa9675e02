#include "master/bitset.h"

#include "base/memory.h"

#include <stdlib.h>

quern_status qn_bitset_reserve(qn_bitset *set, uint32_t largest, quern_error *err)
{
    size_t word = largest / 64;
    QN_TRY(qn_array_reserve(&set->words, &set->word_capacity, word + 1, sizeof(uint64_t), err));
    return qn_array_reserve(&set->summary, &set->summary_capacity, word / 64 + 1, sizeof(uint64_t),
                            err);
}

void qn_bitset_release(qn_bitset *set)
{
    free(set->words);
    free(set->summary);
    *set = (qn_bitset){0};
}

static void put_bit(uint64_t *words, size_t bit, bool value)
{
    uint64_t mask = UINT64_C(1) << bit % 64;
    words[bit / 64] = value ? words[bit / 64] | mask : words[bit / 64] & ~mask;
}

void qn_bitset_put(qn_bitset *set, uint32_t number, bool member)
{
    put_bit(set->words, number, member);
    put_bit(set->summary, number / 64, set->words[number / 64] != 0);
}

/* The first set bit from `from` on, in the words before `word_count`; or QN_NONE. */
static uint32_t next_bit(const uint64_t *words, size_t word_count, uint32_t from)
{
    uint64_t mask = UINT64_MAX << from % 64;
    for (uint32_t i = from / 64; i < word_count; i++, mask = UINT64_MAX)
        if (words[i] & mask)
            return i * 64 + (uint32_t)__builtin_ctzll(words[i] & mask);
    return QN_NONE;
}

uint32_t qn_bitset_next(const qn_bitset *set, uint32_t from)
{
    uint32_t word = from / 64;
    uint32_t found = next_bit(set->words, qn_min(word + 1, set->word_capacity), from);
    if (found != QN_NONE)
        return found;
    word = next_bit(set->summary, set->summary_capacity, word + 1);
    return word == QN_NONE ? QN_NONE : next_bit(set->words, word + 1, word * 64);
}
