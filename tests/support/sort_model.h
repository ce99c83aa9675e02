/* sort_model.h: `quern sort -O` on a cluster of any size, without the data.
 *
 * The real planner cuts the tasks, from a real sample and real indexes, and writes their
 * specifications. Only the attempts are arithmetic: lines have 100 bytes and random keys of 10, and
 * do not compress. Then the simulator can run the real scheduler on those tasks. */
#ifndef SORT_MODEL_H
#define SORT_MODEL_H

#include "simulator.h"

typedef struct sort_model {
    uint64_t input_bytes;
    uint32_t nodes, slots; /* of each node */
    size_t memory_bytes;   /* of each node, and of the master */
    /* The rest may be 0. */
    uint64_t split_bytes;
    size_t partitions; /* of a hash partitioner */
    bool is_presorted;
    bool works_in_bucket; /* whose client takes some of each slot's memory */
    bool skips_reads;     /* quicker, where only the tasks matter */
} sort_model;

typedef struct modelled_stage {
    const char *phase;
    uint32_t tasks;
    uint64_t runs, written_bytes, index_bytes;
    uint64_t visits, reads, read_bytes; /* a visit is one task's share of one run */
} modelled_stage;

typedef struct modelled_sort {
    sort_model model;
    modelled_stage stages[SIM_STAGES], total;
    size_t stage_count;
    uint64_t *costs, *task_bytes; /* of each task: as the planner expects, and as they are */
} modelled_sort;

modelled_sort model_sort(sort_model model);
void modelled_sort_release(modelled_sort *sort);

/* What befalls the cluster. Tasks go at the pace of the 2004 paper's sort, give or take 30%. */
typedef struct mishap {
    uint32_t killed_nodes; /* they are started again 5 s later */
    double kill_seconds;
    uint32_t slow_nodes; /* ten times */
    bool no_backups;
    unsigned speedup; /* over that pace; may be 0 */
} mishap;

double simulate_seconds(const modelled_sort *sort, mishap befalls);

#endif
