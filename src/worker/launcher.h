/* launcher.h: a pool of worker processes in its general form, of which `--on` picks a preset. */
#ifndef QN_LAUNCHER_H
#define QN_LAUNCHER_H

#include "worker/pool.h"

typedef struct qn_launcher {
    /* One command for each worker, which must lead to quern_serve with its stdin and stdout. It is
     * run again when its worker is lost. The commands are borrowed; the list of them is not. */
    const char *const *const *commands;
    size_t command_count;
    const char *folder; /* borrowed */
    uint32_t slots;     /* of each worker; one that is short of descriptors offers fewer */

    uint32_t silence_ms;  /* after which the master gives a worker up */
    uint32_t patience_ms; /* after which a worker gives the master up; 0 is never */
    uint64_t start_ms;    /* for a worker to get ready; 0 is for ever, as in a queue */
} qn_launcher;

/* The workers start in the first `wait`, and end with the thread that calls it. */
quern_status qn_launcher_open(qn_pool **pool, const qn_launcher *launcher, quern_error *err);

#endif
