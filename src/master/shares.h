/* shares.h: divides one machine's memory among its slots, and chooses the size of a split. */
#ifndef QN_SHARES_H
#define QN_SHARES_H

#include "records/splits/planner.h"
#include "task/job/runtime.h"

#define QN_LEAST_MEMORY_BYTES (32 * QN_MIB)

/* Tests set these to force spills and merge passes on a few kilobytes. Zero means no limit. */
typedef struct qn_tuning {
    size_t buffer_bytes, block_bytes, fan_in;
    size_t wide_ranges; /* gives the shuffle two levels, with so many ranges in the first */
    /* For a caller that chooses the splits itself, and so may leave input out. */
    qn_split_planner *planner;
    const void *planner_context;
    bool traces_all_tasks; /* not only the first QUERN_TRACED_TASKS of a phase */
    /* For a caller that has more to do before it exits: PATH_MAX bytes for the path of the receipt,
     * if there is one, which the caller then removes. */
    char *receipt_path;
} qn_tuning;

static inline size_t qn_default_memory_bytes(uint64_t machine_bytes)
{
    return qn_max(machine_bytes / 4, QN_LEAST_MEMORY_BYTES);
}

typedef struct qn_demands {
    size_t fixed_bytes;  /* taken whatever runs: the listing, the job's own data, the output's
                            compressor */
    size_t stored_bytes; /* the share of the store, once a session has fixed it */
    bool reads_streams;
    bool keeps_objects; /* in memory, which only threads without a work folder can */
    bool on_threads, on_cluster;
    size_t client_bytes;     /* for each attempt to reach a remote input or output */
    size_t max_record_bytes; /* 0: as suits the memory */
    bool is_pure;
} qn_demands;

typedef struct qn_shares {
    size_t planner_bytes;
    size_t notes_bytes; /* for the master of a cluster: the indexes of runs, and the sample */
    size_t store_bytes; /* objects that stay in memory */
    size_t slot_bytes;  /* for each of `limits.slots` */
    qn_limits limits;
} qn_shares;

/* Where memory is tight, there are fewer slots than workers. */
quern_status qn_shares_divide(qn_shares *shares, size_t workers, size_t memory_bytes,
                              qn_demands demands, const qn_tuning *tuning, quern_error *err);

/* Whether a map task's output may be far smaller than its input. */
static inline bool qn_link_folds(const qn_link *link)
{
    return link->job.fold || (link->job.pure && link->job.map_teardown && link->job.reduce);
}

uint64_t qn_least_split_bytes(const qn_link *link);
/* The size of a split, unless the options give one. `node` has the smallest of the `slots`. */
uint64_t qn_split_bytes_for(const qn_link *link, uint64_t input_bytes, size_t slots,
                            const qn_shares *node);

#endif
