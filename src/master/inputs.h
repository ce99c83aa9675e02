/* inputs.h: the job's inputs, from listing them to cutting them into splits.
 *
 * Call order: list; survey; choose_split_size; start_splitting; then take splits from
 * `split_queue` until it ends; release. */
#ifndef QN_INPUTS_H
#define QN_INPUTS_H

#include "master/plan.h"
#include "master/rewrites.h"
#include "master/split_queue.h"
#include "master/workers.h"
#include "records/parsers/dataset.h"
#include "store/examiner.h"

/* Start from the first member. */
typedef struct qn_inputs {
    const qn_plan *plan;
    qn_access access; /* to remote inputs, while the job is prepared */
    qn_examiner examiner;
    qn_listing listing;
    size_t dataset_count; /* the first inputs are datasets; set this before listing */
    struct qn_dataset_input *datasets;
    qn_listing likes; /* see --like */
    bool has_streams; /* the planner reads some input itself, and cuts it into chunks */

    qn_budget planner_budget;
    uint64_t split_bytes, least_streamed_bytes;
    qn_split_queue *split_queue;           /* until the first stage is complete */
    uint64_t planned_bytes, bytes_to_come; /* as of the latest split */
} qn_inputs;

quern_status qn_inputs_list(qn_inputs *inputs, const quern_job *job, const qn_rewrites *rewrites,
                            quern_error *err);
/* After that, for each dataset in order. It takes over `layout`. Text must be complete; typed rows
 * need not be until their size is noted. */
quern_status qn_inputs_add_dataset(qn_inputs *inputs, size_t index, qn_store *store,
                                   const qn_stored_rows *rows, qn_wire *layout, quern_error *err);
void qn_inputs_note_dataset_size(qn_inputs *inputs, size_t index);
/* What the inputs and the plan ask of a machine's memory. */
qn_demands qn_inputs_demands(const qn_inputs *inputs);
quern_status qn_inputs_survey(qn_inputs *inputs, qn_survey *survey, quern_error *err);
void qn_inputs_choose_split_size(qn_inputs *inputs, const qn_link *link, const qn_workers *workers);
/* With `may_resume`, a stream is cut in places that another run can find again. */
quern_status qn_inputs_start_splitting(qn_inputs *inputs, const qn_runtime *runtime,
                                       qn_object_id first_chunk, bool may_resume, size_t slots,
                                       int wakeup, quern_error *err);
/* The next split, if there is one now. It lasts until the next call. */
bool qn_inputs_take_split(qn_inputs *inputs, qn_planned_split *planned);
/* The size of all input, or 0 while that is unknown. */
uint64_t qn_inputs_expected_bytes(const qn_inputs *inputs);
void qn_inputs_release(qn_inputs *inputs);

#endif
