/* task_graph.h: the job's stages and tasks, what each task reads, and the result that it gave.
 *
 * The graph grows as the job runs: the first stage gains a task for each split, and every later one
 * is planned from the results of the stage before (stages.c). Each new task is passed on to the
 * scheduler, which decides when and where it runs. */
#ifndef QN_TASK_GRAPH_H
#define QN_TASK_GRAPH_H

#include "master/map_cache.h"
#include "master/object_ids.h"
#include "master/scheduler.h"
#include "master/workers.h"
#include "shuffle/key_ranks.h"
#include "shuffle/sample.h"
#include "task/job/task_spec.h"

/* A run, or the piece, of an earlier task. */
typedef struct qn_input_ref {
    uint32_t task, run;
} qn_input_ref;

/* A link has a map stage; then, unless it is map-only, any merge stages, perhaps a measure
 * stage, and a reduce stage. */
typedef struct qn_stage {
    size_t link;
    quern_phase phase;
    uint32_t first_task;
    bool is_first_level; /* of a shuffle that has two; see merges.c */
    uint64_t bytes;      /* of its input, as far as that is known */
    qn_input_ref *inputs;
    size_t input_count, input_capacity;
} qn_stage;

typedef struct qn_planned_task {
    uint32_t stage;
    uint64_t cost;
    qn_digest key;                     /* stands for all that it reads */
    quern_bytes split;                 /* of the first stage */
    uint32_t first_input, input_count; /* of the others, among the stage's */
    quern_bytes lower, upper;
    bool bounded;
    bool continues, has_chunk, was_done;
    qn_object_id chunk;
    qn_turn turn;

    /* The record that last crashed map, and those that later attempts leave out */
    bool has_suspect, is_guilty;
    qn_place suspect;
    qn_wire skips;
    size_t skip_count;

    /* Once it has been accepted. A lost result stays until its replacement is accepted. */
    bool is_accepted, was_accepted;
    quern_bytes result;
    const qn_run *runs; /* which `result` leaves out */
    size_t run_count;
    qn_digest content;
    size_t buffer_bytes;    /* it decides where runs end, so a replacement needs the same */
    uint64_t lines_through; /* in its last input, to its end */
} qn_planned_task;

/* Start from the members up to `cache`. */
typedef struct qn_task_graph {
    const qn_plan *plan;
    const qn_events *events;
    const qn_workers *workers; /* their slots and memory decide how the work is cut */
    qn_pager *pager;           /* holds the tasks, all but their `skips`, and the stages' inputs */
    qn_object_id first_object;
    qn_map_cache *cache;
    const qn_runtime *runtime; /* the main one of `last_runtime`, whose stages these are */
    qn_runtime *last_runtime;  /* whose results they make; see task/attempt/upstream.h */
    qn_sched *sched;
    bool takes_turns; /* see turns.h */

    qn_stage *stages;
    qn_planned_task *tasks;
    size_t stage_count, stage_capacity, task_count, task_capacity;
    qn_sample sample;       /* of the keys of the latest map stage */
    qn_key_ranks key_ranks; /* from the measure stage */
} qn_task_graph;

/* Once the workers have been started. Makes the scheduler. */
quern_status qn_task_graph_open(qn_task_graph *graph, qn_runtime *runtime, quern_error *err);
void qn_task_graph_release(qn_task_graph *graph);

quern_status qn_add_stage(qn_task_graph *graph, size_t link, quern_phase phase, quern_error *err);
quern_status qn_add_split(qn_task_graph *graph, const qn_planned_split *planned, quern_error *err);
/* Every task so far is accepted, and the last stage is not final. */
quern_status qn_plan_next_stage(qn_task_graph *graph, quern_error *err);
void qn_forget_stages(qn_task_graph *graph, size_t first_stage);

/* Appends what a worker needs to know for the attempt that `start` asks for. */
quern_status qn_write_task_spec(const qn_task_graph *graph, const qn_action *start, qn_wire *out,
                                quern_error *err);

static inline qn_object_id qn_object_of_attempt(const qn_task_graph *graph, uint32_t attempt)
{
    return graph->first_object + (qn_object_id)attempt * QN_OBJECTS_PER_ATTEMPT;
}

static inline const qn_stage *qn_stage_of(const qn_task_graph *graph, uint32_t task)
{
    return &graph->stages[graph->tasks[task].stage];
}

static inline const qn_link *qn_link_of(const qn_task_graph *graph, const qn_stage *stage)
{
    return &graph->runtime->links[stage->link];
}

static inline bool qn_stage_makes_pieces(const qn_task_graph *graph, const qn_stage *stage)
{
    return stage->phase == QUERN_REDUCE || qn_link_is_map_only(qn_link_of(graph, stage));
}

static inline bool qn_stage_is_final(const qn_task_graph *graph, const qn_stage *stage)
{
    return qn_stage_makes_pieces(graph, stage) && !qn_link_of(graph, stage)->job.then;
}

/* Known once the tasks before this one are accepted. */
static inline uint64_t qn_lines_before(const qn_task_graph *graph, uint32_t task)
{
    return graph->tasks[task].continues ? graph->tasks[task - 1].lines_through : 0;
}

/* For a result that has been checked on arrival. */
static inline qn_outcome qn_outcome_of(quern_bytes result)
{
    qn_outcome outcome;
    quern_error unused;
    (void)qn_outcome_load(&outcome, result, &unused);
    return outcome;
}

/* For a pass over many tasks, which the pager must hear of. */
static inline qn_planned_task *qn_visit_task(const qn_task_graph *graph, size_t index)
{
    qn_planned_task *task = &graph->tasks[index];
    qn_pager_touch(graph->pager, sizeof *task + task->split.size + task->result.size);
    return task;
}

static inline qn_outcome qn_result_of(const qn_task_graph *graph, uint32_t task)
{
    return qn_outcome_of(qn_visit_task(graph, task)->result);
}

/* What the code of one of the steps has counted and noted in the task. */
static inline qn_tally qn_tally_in(const qn_task_graph *graph, uint32_t task,
                                   const qn_runtime *runtime)
{
    return qn_tally_of(qn_result_of(graph, task), qn_depth_of(runtime));
}

static inline const qn_run *qn_run_of(const qn_task_graph *graph, qn_input_ref input)
{
    return &qn_visit_task(graph, input.task)->runs[input.run];
}

/* For a search of its index, which brings a few places into memory, and the pages around each. */
static inline const qn_run *qn_search_run(const qn_task_graph *graph, qn_input_ref input)
{
    const qn_run *run = qn_run_of(graph, input);
    qn_pager_touch(graph->pager, qn_min(run->index.size, 512 * QN_KIB));
    return run;
}

static inline qn_stage *qn_last_stage(const qn_task_graph *graph)
{
    return &graph->stages[graph->stage_count - 1];
}

static inline quern_status qn_tell_scheduler(qn_task_graph *graph, qn_sched_event event,
                                             quern_error *err)
{
    return qn_sched_step(graph->sched, graph->events->now_ms, &event, err);
}

#endif
