/* session.h: what the jobs of a session share, and the datasets that pass between them.
 *
 * Each job is a step (step.h). A step's results stay in the store as the pieces that its attempts
 * wrote, so making a dataset copies nothing. quern_run is a session of one step. */
#ifndef QN_SESSION_H
#define QN_SESSION_H

#include "master/events.h"
#include "master/journal.h"
#include "master/plan.h"
#include "records/parsers/dataset.h"
#include "task/job/counters.h"
#include "worker/pool.h"

struct quern_session {
    quern_options options;
    const quern_sizes *sizes; /* NULL for the one step of quern_run, whose structs are ours */
    qn_tuning tuning;

    /* Each is made when it is first needed. */
    qn_workdir *workdir;
    qn_store *store;
    size_t store_bytes;
    qn_journal *journal;
    qn_pool *processes; /* threads are cheap, so each step starts its own */

    qn_events events;
    size_t step_count;
    unsigned link_count;       /* of the steps that have been announced */
    size_t prepared_bytes;     /* held by the steps that have been prepared and have not ended */
    qn_object_id first_object; /* see object_ids.h */
    qn_object_id next_callers_object;
    quern_dataset *datasets; /* a list of all */

    bool has_failed;  /* the latest step has, so its work is kept for a resume */
    bool is_stuck;    /* a thread would not stop, so nothing that it can reach may be freed */
    bool has_receipt; /* of a commit, in the work folder */
    /* Stands for a step that has committed results which must not be written twice. */
    bool has_commit;
    qn_digest commit;
};

struct quern_dataset {
    quern_session *session;
    quern_dataset *next, **link; /* in the session's list */
    size_t users;                /* the caller, steps and readers */
    char *name;                  /* for messages */

    qn_stored_rows rows;
    qn_wire saved_description;
    qn_description description;
    qn_counters counters;
    bool is_complete;

    struct qn_step *step; /* that makes it, if that was planned; it stays until this is freed */
    bool is_taken;        /* by the one step that may read it then */
    bool has_maker;       /* a job, which has begun */
    unsigned first_link;  /* of that job */

    struct qn_row_adder *adder; /* while the caller adds rows */
};

/* The first call opens the work folder, and the store with its share of memory for all steps. */
quern_status qn_session_open_store(quern_session *session, const qn_plan *plan,
                                   const qn_shares *shares, quern_error *err);
/* The same, for the caller's rows before any step. */
quern_status qn_session_open_store_early(quern_session *session, quern_error *err);
/* Opens the work folder only if an earlier run has used it. */
quern_status qn_session_find_work(quern_session *session, quern_error *err);
/* The options of a job, with those that belong to the session. */
quern_options qn_session_options(const quern_session *session, const quern_options *given);

/* An empty dataset with one user, for the results that would be written in `style`. */
quern_status qn_dataset_new(quern_dataset **dataset, quern_session *session, const char *name,
                            const qn_row_style *style, bool is_text, bool has_decimal_commas,
                            quern_error *err);
quern_status qn_dataset_add_piece(quern_dataset *dataset, qn_stored_piece piece, quern_error *err);
/* Runs the step that was planned to make it, or stores the last of the caller's rows. */
quern_status qn_dataset_complete(quern_dataset *dataset, quern_error *err);
/* If its one reader has ended, deletes its rows. */
void qn_dataset_drop_if_read(quern_dataset *dataset);
/* Appends the layout by which a job reads it as its input number `index`. */
void qn_dataset_save_layout(const quern_dataset *dataset, size_t index, qn_wire *layout);
qn_digest qn_digest_add_dataset(qn_digest digest, const quern_dataset *dataset);
static inline quern_status qn_refuse_second_reader(const quern_dataset *dataset, quern_error *err)
{
    return qn_error(err, QUERN_USAGE,
                    "%s: only one job can read them; make them with quern_session_run",
                    dataset->name);
}

/* Frees all, whoever still uses them. */
void qn_datasets_free(quern_session *session);

#endif
