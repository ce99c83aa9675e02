/* results.h: what follows from accepting a task's result, and when its objects can be deleted. */
#ifndef QN_RESULTS_H
#define QN_RESULTS_H

#include "master/task_graph.h"
#include "task/job/counters.h"

/* Start from the first member. */
typedef struct qn_results {
    qn_task_graph *graph;
    uint32_t accepted_end; /* no task from this one on has been accepted */
    uint64_t skipped_records;
    qn_counters counters; /* summed just before the commit */
    qn_object_id *unwanted;
    size_t unwanted_count, unwanted_capacity;
} qn_results;

/* Sets `*has_changed` if the task had been accepted before, with another result. */
quern_status qn_accept(qn_results *results, uint32_t index, quern_bytes result, bool *has_changed,
                       quern_error *err);
/* Forgets the stages from `first_stage` on, with their results. */
quern_status qn_drop_stages(qn_results *results, size_t first_stage, quern_error *err);
/* Adds what one step's code has counted in all the tasks. */
quern_status qn_add_counters_of(const qn_task_graph *graph, const qn_runtime *runtime,
                                qn_counters *sums, quern_error *err);
quern_status qn_sum_counters(qn_results *results, const qn_listing *inputs, quern_error *err);

/* These mark objects as unwanted: an attempt's, a task's chunk, and the last stage's inputs. */
quern_status qn_discard(qn_results *results, qn_object_id first_object, quern_error *err);
quern_status qn_drop_chunk(qn_results *results, qn_planned_task *task, quern_error *err);
quern_status qn_drop_inputs(qn_results *results, quern_error *err);
/* Call this only while no cancelled attempt can still be reading them. */
void qn_delete_unwanted(qn_results *results);

void qn_results_release(qn_results *results);

#endif
