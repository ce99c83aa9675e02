/* stages.h: shared by the files that plan a stage: stages.c, merges.c and ranges.c. Each function
 * works on the graph's last stage. */
#ifndef QN_STAGES_H
#define QN_STAGES_H

#include "master/task_graph.h"
#include "master/waves.h"

/* Copies what `task` points at. Its `key` stands for its input so far. */
quern_status qn_add_task(qn_task_graph *graph, qn_planned_task task, bool guesses,
                         quern_error *err);
/* A task that reads the stage's inputs from `first` to before `end`. */
qn_planned_task qn_task_over(const qn_task_graph *graph, size_t first, size_t end);

/* Whether each read of a run crosses a network. */
static inline bool qn_reads_are_dear(const qn_task_graph *graph)
{
    return graph->workers->local.limits.packs_runs;
}

/* The rest are for a stage that has its runs as inputs, and no tasks yet. */

/* Makes it a merge stage and adds tasks, if the runs are too many to be reduced as they are. */
quern_status qn_plan_merges(qn_task_graph *graph, quern_error *err);

quern_status qn_size_of_shuffle(const qn_task_graph *graph, qn_shuffle_size *size,
                                quern_error *err);
/* How many reduce tasks there would be. */
size_t qn_count_ranges(const qn_task_graph *graph, qn_shuffle_size size);
/* Adds a measure or reduce task for each range. */
quern_status qn_plan_ranges(qn_task_graph *graph, quern_error *err);
/* Makes it a first level: cuts the keys into ranges and the runs into groups, and adds a merge task
 * for each range of each group. */
quern_status qn_plan_groups(qn_task_graph *graph, size_t ranges, size_t groups, quern_error *err);

#endif
