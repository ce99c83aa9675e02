/* prepare.h: checks a job and its options, calls its `prepare`, and so makes a qn_runtime.
 *
 * `prepare`, `stage` and `advise` are user code, so they run in an attempt of their own, which
 * lasts as long as the runtime. A worker's half, qn_runtime_load, is declared in attempt.h. */
#ifndef QN_PREPARE_H
#define QN_PREPARE_H

#include "task/attempt/attempt.h"
#include "task/job/runtime.h"

/* Loads side files and prepares each link. What `options` points at must outlive the runtime. The
 * runtime takes over `survey`, and the caller then sets `store`. */
quern_status qn_runtime_new(qn_runtime **runtime, const quern_job *job,
                            const quern_options *options, const qn_limits *limits, qn_survey survey,
                            quern_error *err);
/* Lets the job give its results in any order, if it has offered that. */
void qn_runtime_drop_order(qn_runtime *runtime);
/* Once `store`, `table_list` and the limits' `keeping` are final: loads the side tables, and leaves
 * out the work that the next job would not notice. */
quern_status qn_runtime_begin(qn_runtime *runtime, quern_error *err);
/* In the master, after that: calls each link's `stage`. */
quern_status qn_runtime_stage(qn_runtime *runtime, quern_error *err);
/* In the master, once all tasks are accepted: give it each one's notes in order, and then ask for
 * what the job has to tell the user, which may be NULL. */
void qn_runtime_add_notes(qn_runtime *runtime, quern_bytes notes);
const char *qn_runtime_advice(qn_runtime *runtime);
/* What the side files and `prepare` have taken from the budget. */
size_t qn_runtime_memory_bytes(const qn_runtime *runtime);

#endif
