/* bitset.h: an ordered set of small numbers, which serves the scheduler as its queues.
 *
 * Unlike a heap it can drop any member, holds none twice, and never allocates to add one. A second
 * level of bits lets a search step over 4,096 absent numbers at a time. Start from {0}. */
#ifndef QN_BITSET_H
#define QN_BITSET_H

#include "base/error.h"

#define QN_NONE UINT32_MAX

typedef struct qn_bitset {
    uint64_t *words;
    uint64_t *summary; /* bit i: words[i] is not 0 */
    size_t word_capacity, summary_capacity;
} qn_bitset;

/* Makes room for the numbers up to `largest`. Only those may be put in or taken out. */
quern_status qn_bitset_reserve(qn_bitset *set, uint32_t largest, quern_error *err);
void qn_bitset_release(qn_bitset *set);

void qn_bitset_put(qn_bitset *set, uint32_t number, bool member);
/* The least member that is at least `from`, or QN_NONE. */
uint32_t qn_bitset_next(const qn_bitset *set, uint32_t from);

/* Visits the members in ascending order. The body may change the set. */
#define QN_FOR_MEMBERS(number, set)                                                                \
    for (uint32_t(number) = qn_bitset_next(set, 0); (number) != QN_NONE;                           \
         (number) = qn_bitset_next(set, (number) + 1))

#endif
