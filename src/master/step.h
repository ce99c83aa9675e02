/* step.h: one job of a session, from checking it to its commit. It opens the master's parts in
 * order (see master.h), and closes them.
 *
 * Opening prepares the job and runs nothing, unless the job cannot be prepared without its inputs.
 * Running first runs the planned steps whose results it reads. Call order: open; run, at most once;
 * free, whatever has happened. */
#ifndef QN_STEP_H
#define QN_STEP_H

#include "base/string_list.h"
#include "master/commit_guard.h"
#include "master/driver.h"
#include "master/session.h"

typedef struct qn_step {
    quern_session *session;
    size_t number;
    char *title;
    quern_job job;
    quern_sink sink;
    quern_dataset *dataset; /* of its results, or NULL if they go to an output */
    qn_keeping keeping;
    bool has_ended;
    bool is_blameless; /* for its failure, whose message names an earlier step */

    /* The datasets that it reads: its first inputs, and then its side tables. */
    quern_dataset **sources;
    size_t source_count;
    const char **input_names;
    qn_wire table_list;
    qn_string_list side_outputs; /* its own, and then those of the planned sources */
    qn_side_pieces left_sides;   /* for the step that reads its results */

    /* The step that makes its only input and runs inside it, or NULL. See task/attempt/upstream.h.
     * This step's parts then run both, but for the inputs and the cache of the first. */
    struct qn_step *upstream;
    unsigned first_link; /* by which the user's events know it */

    /* The planned steps that lead to this one. Its output must not harm what they have read. */
    struct qn_step **earlier;
    size_t earlier_count, earlier_capacity;
    const quern_options **earlier_options;
    qn_listing origins;  /* the files and tables of all those, and its own */
    quern_job shown_job; /* to its target: it writes records only if all those steps do */

    qn_demands demands;
    size_t prepared_bytes;
    qn_plan plan;
    qn_pager pager;
    qn_workers workers;
    qn_runtime *runtime;
    qn_inputs inputs;
    qn_commit_guard guard;
    qn_resume resume;
    qn_map_cache cache;
    qn_task_graph graph;
    qn_results results;
    qn_output_feed feed;
    qn_master master;
} qn_step;

/* With `results`, it makes a dataset there, which the caller releases even after a failure. */
quern_status qn_step_open(qn_step **step, quern_session *session, const quern_job *job,
                          const quern_options *options, quern_dataset **results, quern_error *err);
quern_status qn_step_run(qn_step *step, quern_error *err);
/* Lays a failure of the step to `culprit`, which is that or one that runs inside it. */
quern_status qn_step_blame(qn_step *step, const qn_step *culprit, quern_status st,
                           quern_error *err);
/* `step` may be NULL. */
void qn_step_free(qn_step *step);

/* ---- How a step is tied to those before it (step_sources.c), in the order of the calls ---- */

/* Takes hold of the datasets that `options` name, and puts their names before its `inputs`. */
quern_status qn_step_take_sources(qn_step *step, quern_options *options, quern_error *err);
/* Completes the datasets that `prepare` may look into, and adds all to the listing. */
quern_status qn_step_list_sources(qn_step *step, quern_error *err);
/* Finds the files that the outputs would replace, among those that any of the steps reads. */
quern_status qn_step_find_rewrites(qn_step *step, quern_error *err);
/* Fails if the job wants a column that its inputs are known to lack. */
quern_status qn_step_check_columns(qn_step *step, quern_error *err);
qn_digest qn_digest_add_sources(qn_digest digest, const qn_step *step);
/* Runs the planned steps, without the work whose effect this step would not see; or takes one as
 * its `upstream`. */
quern_status qn_step_complete_sources(qn_step *step, quern_error *err);
/* Takes the pieces that those have left for their side outputs. */
quern_status qn_step_inherit_sides(qn_step *step, quern_error *err);
void qn_step_release_sources(qn_step *step);

#endif
