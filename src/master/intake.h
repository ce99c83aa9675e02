/* intake.h: runs the planner on a thread of its own, and hands its splits to the master.
 *
 * A stream is read only a few chunks ahead of the tasks, and only a MiB of splits may wait. Call
 * order: start; take and chunk_done as the bell rings; stop. */
#ifndef QN_INTAKE_H
#define QN_INTAKE_H

#include "records/planner.h"

typedef struct qn_intake qn_intake;

/* Fills in the planning's `stop`, `add` and `context`. */
quern_status qn_intake_start(qn_intake **intake, const qn_planning *planning, size_t chunks_ahead,
                             int bell, quern_error *err);

/* The next split, if there is one now. It lasts until the next call. */
bool qn_intake_take(qn_intake *intake, qn_planned_split *planned);
bool qn_intake_is_open(qn_intake *intake);
/* Whether every split has been taken and no more will come; `*status` then says if that is all. */
bool qn_intake_ended(qn_intake *intake, quern_status *status, quern_error *err);
void qn_intake_chunk_done(qn_intake *intake);

void qn_intake_stop(qn_intake *intake);

#endif
