/* launcher.h: a pool of worker processes, each started by a command. `--on processes`, ssh and
 * Slurm differ only in those commands and in their timeouts. */
#ifndef QN_LAUNCHER_H
#define QN_LAUNCHER_H

#include "worker/pool.h"

typedef struct qn_launcher {
    /* One command for each worker, which must lead to quern_serve with its stdin and stdout. It is
     * run again when its worker is lost. All three lists are copied. */
    const char *const *const *commands;
    const char *const *hosts; /* where each command leads; NULL if that is not known */
    /* NULL, or for each command one that cleans up if it is killed, as scancel does for srun. */
    const char *const *const *withdrawals;
    size_t command_count;
    const char *folder; /* borrowed */
    const char *depot;  /* likewise: its address, if the workers do not share `folder`; or NULL */
    uint32_t slots; /* of each worker, or 0 for its CPUs; short of descriptors, it offers fewer */

    uint32_t silence_ms;  /* after which the master gives a worker up */
    uint32_t patience_ms; /* after which a worker gives the master up; 0 is never */
    uint64_t start_ms;    /* for a worker to get ready; 0 is for ever */

    bool is_cluster; /* launches are paced, and the user hears of each machine's troubles */
    bool may_queue;  /* `start_ms` counts only from the worker's first word */
    uint64_t marker; /* that each worker must check (see shared_fs_check.h), or 0 */
} qn_launcher;

/* Fills in all but the commands and the slots. */
quern_status qn_launcher_preset(qn_launcher *launcher, const quern_options *options,
                                const char *folder, bool is_cluster, quern_error *err);

/* The workers start in the first `wait`, and end with the thread that calls it. */
quern_status qn_launcher_open(qn_pool **pool, const qn_launcher *launcher, quern_error *err);

#endif
