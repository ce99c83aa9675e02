/* attempt.h: runs one attempt at one task. A task specification goes in, and an outcome comes out.
 *
 * An attempt writes only objects of its own, and carries nothing over to the next. So it can run on
 * a thread or in a forked process, be killed at any point, and run beside another at the same task.
 */
#ifndef QN_ATTEMPT_H
#define QN_ATTEMPT_H

#include "task/job/task_spec.h"

/* The prepared job, its options and its store: all that attempts share, and only read. */
typedef struct qn_runtime qn_runtime;

typedef struct qn_job_finder {
    quern_job_finder *find;
    void *context;
    const quern_sizes *sizes;
} qn_job_finder;

/* In a worker process: takes the options and working directory that the master saved in `folder`
 * for that step of its session, and finds and prepares the job. */
quern_status qn_runtime_load(qn_runtime **runtime, const qn_job_finder *finder, const char *folder,
                             uint32_t step, quern_error *err);
void qn_runtime_free(qn_runtime *runtime);

/* `message` is a saved qn_task_spec. Appends the saved qn_outcome to `result`, even if the attempt
 * failed. If there is no memory for that, `result->failed` is set. */
void qn_attempt_run(const qn_runtime *last, quern_bytes message, qn_attempt_progress *progress,
                    qn_wire *result);

typedef struct qn_attempt qn_attempt;

/* qn_attempt_run calls one of these, which fills in `attempt->outcome`. */
void qn_run_phase(qn_attempt *attempt); /* whichever of these is due */
void qn_run_map(qn_attempt *attempt);
void qn_run_merge(qn_attempt *attempt);
void qn_run_measure(qn_attempt *attempt);
void qn_run_reduce(qn_attempt *attempt);

/* The heart of a map attempt: feeds its split to the job, in a task that has somewhere to emit. */
void qn_map_split(quern_task *task);

#endif
