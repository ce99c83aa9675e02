/* plan.h: what the caller asked for, checked and resolved once, before any I/O.
 *
 * It does not change afterwards, and every part of the master holds it as const. What is learnt
 * later, from the inputs, the workers or an earlier run, belongs to the part that learns it. */
#ifndef QN_PLAN_H
#define QN_PLAN_H

#include "base/hash.h"
#include "master/shares.h"

typedef struct qn_plan {
    /* As the tasks see them: `memory_bytes`, `attempts` and `task_timeout_seconds` are never 0, and
     * `output` holds no password. */
    quern_options options;
    qn_tuning tuning;
    qn_digest identity;      /* of the options that affect the results */
    const atomic_bool *stop; /* set when the caller cancels; may be NULL */

    bool on_threads, on_cluster;
    bool shares_files;        /* other machines read and write the scratch folder */
    size_t workers;           /* on this machine */
    size_t node_memory_bytes; /* 0: each of a cluster's nodes decides for itself */

    const char *output_address; /* -o as it was given, with any password */
    const char *local_output;   /* -o or -O, or NULL unless it is a local path */
    bool sends_parts;           /* workers upload their own parts of the output folder */
    qn_wire output_name;        /* holds `options.output`, if that differs from the address */
} qn_plan;

/* As the plan's `local_output`. */
const char *qn_local_output(const quern_options *options);

/* What `given` points at must outlive the plan. Release it even after a failure. */
quern_status qn_plan_init(qn_plan *plan, const quern_options *given, const qn_tuning *tuning,
                          quern_error *err);
void qn_plan_release(qn_plan *plan);

#endif
