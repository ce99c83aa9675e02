/* spill.h: takes the pairs that map emits, and writes them as runs. On the way they are
 * partitioned, folded or combined.
 *
 * With a combiner there are two spills. The first hands each sorted buffer to the combiner, whose
 * pairs gather in the second. So a combiner may emit any keys, in any order, even from its
 * tear-down. */
#ifndef QN_SPILL_H
#define QN_SPILL_H

#include "shuffle/deal.h"
#include "task/api/task.h"
#include "task/debug/key_counts.h"

typedef struct qn_spill {
    qn_buffer buffer;
    qn_dealer dealer; /* if the buffer `is_dealt` */
    qn_attempt *attempt;
    const quern_fold *fold;
    bool hashes_keys;
    qn_region key;             /* with its partition in front */
    struct qn_spill *combined; /* where the combiner's pairs go, or NULL */
    qn_run_writer *runs;
    qn_key_counts *key_counts; /* may be NULL */
} qn_spill;

/* Makes `task` emit into it. */
void qn_spill_init(qn_spill *spill, quern_task *task, size_t limit_bytes, qn_spill *combined,
                   qn_run_writer *runs);
void qn_spill_release(qn_spill *spill);

void qn_spill_add(qn_spill *spill, quern_task *task, quern_bytes key, quern_bytes order,
                  const quern_value *value);
/* The same for a pair that has been through a fold's `start` already, if the job has one. A state
 * must have slack after it. */
void qn_spill_add_pair(qn_spill *spill, quern_task *task, qn_pair pair);
/* Adds a state for each key, in a job that does not hash its keys. The states lie `step` bytes
 * apart. */
void qn_spill_add_states(qn_spill *spill, const quern_bytes *keys, size_t count, const char *states,
                         size_t step);
/* Makes an entry fit the buffer, emptying that if need be. Returns false if the attempt has ended,
 * or if the entry is too large for a buffer. */
bool qn_spill_make_room(qn_spill *spill, size_t entry_bytes);
/* Leaves no pair behind. */
void qn_spill_flush(qn_spill *spill);

/* After a flush: how many pairs have been added. */
static inline uint64_t qn_spill_pair_count(const qn_spill *spill)
{
    return spill->buffer.earlier_pairs;
}

#endif
