/* driver.h: the master's loop.
 *
 * It turns the workers' reports into events for the scheduler, and carries out the scheduler's
 * actions by calling the other parts. It owns only the records of the attempts. */
#ifndef QN_DRIVER_H
#define QN_DRIVER_H

#include "master/output_feed.h"
#include "master/resume.h"

#define QN_LAST_DEPTH SIZE_MAX
#define QN_ANY_DEPTH (SIZE_MAX - 1)

/* Start from the members up to `failed_depth`. */
typedef struct qn_master {
    qn_events *events;
    qn_inputs *inputs;
    qn_workers *workers;
    qn_task_graph *graph;
    qn_results *results;
    qn_output_feed *feed;
    qn_resume *resume;
    int wakeup; /* the planner's and the publisher's threads end the loop's wait with this */
    size_t failed_depth; /* which of the steps a failure is about; see qn_depth_of */

    struct qn_attempt_record *attempts; /* in the graph's pager */
    size_t attempt_count, attempt_capacity;
    size_t cancelled_count; /* of attempts that are cancelled and still running */
    quern_status status;    /* a failure in a report's handler */
    quern_error *err;
} qn_master;

/* For a cluster, whose size is not known before. */
quern_status qn_await_first_worker(qn_master *master, quern_error *err);
/* Runs the job from its first task to its commit. */
quern_status qn_drive(qn_master *master, quern_error *err);
void qn_master_release(qn_master *master);

#endif
