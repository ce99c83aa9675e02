/* pipeline.h: several commands joined by `then`, run as the steps of one session.
 *
 * Each command's `run` is called as if it stood alone. When that calls qn_execute, the next
 * command's `run` is called from there, and the last one runs them all. So whatever a command has
 * set up for its job is still there while the job runs. */
#ifndef QN_PIPELINE_H
#define QN_PIPELINE_H

#include "cli/options.h"
#include "master/shares.h"

enum { QN_MAX_STEPS = 64 };
#define QN_THEN "then"

/* `first` has been parsed from `argv`, up to a `then`. Returns the exit status. */
int qn_run_pipeline(const qn_invocation *first, char **argv);

/* For qn_execute, in a step: notes the job, and goes on with the next step. */
int qn_add_pipeline_step(qn_invocation *invocation, const quern_job *job,
                         const char *const *worker_arguments);

/* Such as "join then group". */
const char *qn_pipeline_title(const struct qn_pipeline *self);

/* As qn_run_job, for all the steps. `options` are the last one's, with those for the whole. */
quern_status qn_run_steps(struct qn_pipeline *self, const quern_options *options,
                          const qn_tuning *tuning, quern_error *err);

/* `quern worker then ARGUMENT...` */
quern_status qn_serve_steps(const qn_command *const *commands, char **arguments, quern_error *err);

#endif
