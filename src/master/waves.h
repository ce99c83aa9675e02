/* waves.h: how many tasks a shuffle has on a cluster, and how large they are.
 *
 * A wave is one task for each slot. More waves make a lost node cheaper, since less work runs
 * again. But every task that reads runs visits all of them, so more waves also mean more and
 * smaller reads. Large reads come first. Where they cannot be had even with few waves, the shuffle
 * gets two levels, and then it can afford many. */
#ifndef QN_WAVES_H
#define QN_WAVES_H

#include "master/shares.h"

/* A stage that is to read runs. */
typedef struct qn_shuffle_size {
    uint64_t bytes;
    size_t runs; /* that hold keys of a usual range */
    size_t slots;
} qn_shuffle_size;

/* `node` is the machine with the smallest slots. */
size_t qn_map_task_count(const qn_link *link, uint64_t input_bytes, size_t slots,
                         const qn_shares *node);

/* Whether `ranges` tasks, each with `ahead_bytes` to read into, would make too many small reads. */
bool qn_needs_two_levels(qn_shuffle_size size, size_t ranges, size_t ahead_bytes);

/* As many ranges as large reads allow, in whole waves, and at most `wanted`. */
size_t qn_affordable_ranges(qn_shuffle_size size, size_t wanted);
/* As many as keep the last tasks small. */
size_t qn_tapered_ranges(size_t slots);

/* The relative size of a stage's task: each wave has smaller tasks than the one before. */
double qn_tapered_weight(size_t task, size_t task_count, size_t waves);

#endif
