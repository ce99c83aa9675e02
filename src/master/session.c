#include "master/session.h"

#include "base/abi.h"
#include "master/master.h"
#include "master/object_ids.h"
#include "master/step.h"

#include <stdlib.h>
#include <unistd.h>

static void init_session(quern_session *session, const quern_options *options)
{
    *session = (quern_session){.options = *options, .first_object = qn_random() << QN_STEP_BITS};
    session->events = (qn_events){&session->options, .clock_ms = qn_now_ms()};
    session->next_callers_object = session->first_object;
}

quern_options qn_session_options(const quern_session *session, const quern_options *given)
{
    const quern_options *shared = &session->options;
    quern_options options = *given;
    options.workers = shared->workers;
    options.memory_bytes = shared->memory_bytes;
    options.on = shared->on;
    options.worker_command = shared->worker_command;
    options.nodes = shared->nodes;
    options.launcher = shared->launcher;
    options.slurm_options = shared->slurm_options;
    options.spark_options = shared->spark_options;
    options.work_folder = shared->work_folder;
    options.resume = shared->resume;
    options.restart = shared->restart;
    options.attempts = shared->attempts;
    options.task_timeout_seconds = shared->task_timeout_seconds;
    options.backups = shared->backups;
    options.map_backups = shared->map_backups;
    options.reduce_backups = shared->reduce_backups;
    options.canceller = shared->canceller;
    options.on_event = shared->on_event;
    options.event_context = shared->event_context;
    options.trace = shared->trace;
    options.census = shared->census;
    options.exits_afterwards = shared->exits_afterwards;
    options.own_files = given->own_files ? given->own_files : shared->own_files;
    options.split_bytes = given->split_bytes ? given->split_bytes : shared->split_bytes;
    options.depends_on = given->depends_on ? given->depends_on : shared->depends_on;
    options.cache_folder = given->cache_folder ? given->cache_folder : shared->cache_folder;
    options.cache_bytes = given->cache_bytes ? given->cache_bytes : shared->cache_bytes;
    return options;
}

quern_status qn_session_find_work(quern_session *session, quern_error *err)
{
    if (session->workdir || !session->options.work_folder)
        return QUERN_OK;
    return qn_workdir_open_if_used(&session->workdir, &session->options, QN_RECEIPT_NAME, err);
}

quern_status qn_session_open_store(quern_session *session, const qn_plan *plan,
                                   const qn_shares *shares, quern_error *err)
{
    const quern_options *options = &session->options;
    if (session->store)
        return QUERN_OK;
    QN_TRY(qn_session_find_work(session, err));
    /* A cluster's scratch folder must be where its nodes see it, as they must see the output. */
    const char *output = plan->local_output ? plan->local_output : qn_local_output(options);
    if (!session->workdir && !options->work_folder && plan->shares_files)
        QN_TRY(qn_workdir_open_beside(&session->workdir, output, err));
    if (!session->workdir)
        QN_TRY(qn_workdir_open_for(&session->workdir, options, err));
    session->store_bytes = shares->store_bytes;
    return qn_store_new(&session->store, session->workdir, session->store_bytes, err);
}

quern_status qn_session_open_store_early(quern_session *session, quern_error *err)
{
    if (session->store)
        return QUERN_OK;
    QN_SCOPED(qn_plan) plan = {0};
    qn_shares shares;
    QN_TRY(qn_plan_init(&plan, &session->options, &session->tuning, err));
    qn_demands demands = {.keeps_objects = plan.on_threads && !plan.options.work_folder};
    QN_TRY(qn_shares_divide(&shares, 1, plan.options.memory_bytes, demands, &plan.tuning, err));
    return qn_session_open_store(session, &plan, &shares, err);
}

static bool is_receipt(void *context, const char *name)
{
    (void)context;
    return strcmp(name, QN_RECEIPT_NAME) == 0;
}

/* The receipt goes last of all. Until then, the same program knows that it has committed. */
static void release_session(quern_session *session)
{
    char receipt_path[PATH_MAX] = "";
    quern_error unused; /* the folder is about to be deleted */
    if (session->processes)
        session->processes->ops->close(session->processes);
    if (!session->is_stuck)
        qn_datasets_free(session);
    if (session->journal)
        qn_journal_close(session->journal);
    if (session->has_receipt && !session->has_failed) {
        (void)qn_workdir_clear(session->workdir, is_receipt, NULL, &unused);
        qn_workdir_set_aside(session->workdir, QN_RECEIPT_NAME, receipt_path);
    }
    if (session->is_stuck) {
        qn_workdir_abandon(session->workdir, session->has_failed);
    } else {
        qn_store_free(session->store);
        qn_workdir_close(session->workdir, session->has_failed);
    }
    if (session->tuning.receipt_path)
        memcpy(session->tuning.receipt_path, receipt_path, PATH_MAX);
    else if (*receipt_path)
        (void)unlink(receipt_path);
}

static quern_status note_end(quern_session *session, quern_status status)
{
    session->has_failed = status != QUERN_OK && status != QUERN_CLOSED;
    return status;
}

static quern_status run_to_output(quern_session *session, const quern_job *job,
                                  const quern_options *options, quern_error *err)
{
    qn_step *step;
    quern_status st = qn_step_open(&step, session, job, options, NULL, err);
    if (st == QUERN_OK)
        st = qn_step_run(step, err);
    qn_step_free(step);
    return note_end(session, st);
}

quern_status qn_run_job(const quern_job *job, const quern_options *options, const qn_tuning *tuning,
                        quern_error *err)
{
    quern_session session;
    init_session(&session, options);
    session.tuning = *tuning;
    quern_status st = run_to_output(&session, job, options, err);
    release_session(&session);
    return st;
}

/* ---- The public calls ---- */

typedef struct imported {
    quern_job job;
    quern_options options;
    quern_sink sink;
} imported;

static quern_status import(imported *own, const quern_job *job, const quern_options *options,
                           const quern_sizes *sizes, quern_error *err)
{
    QN_TRY(qn_import_job_again(&own->job, job, sizes, err));
    own->options = (quern_options){0};
    if (options)
        qn_import(&own->options, sizeof own->options, options, sizes->options);
    if (own->options.sink)
        own->options.sink = qn_import(&own->sink, sizeof own->sink, own->options.sink, sizes->sink);
    return QUERN_OK;
}

quern_status quern_run_sized(const quern_job *job, const quern_options *options,
                             const quern_sizes *sizes, quern_error *error)
{
    quern_error unwanted, *err = error ? error : &unwanted;
    imported own;
    QN_TRY(import(&own, job, options, sizes, err));
    return qn_run_job(&own.job, &own.options, &(qn_tuning){0}, err);
}

quern_status qn_session_open(quern_session **session, const quern_options *options,
                             const qn_tuning *tuning, quern_error *err)
{
    qn_plan plan;
    quern_status st = qn_plan_init(&plan, options, tuning, err);
    qn_plan_release(&plan);
    *session = st == QUERN_OK ? malloc(sizeof **session) : NULL;
    if (!*session)
        return st == QUERN_OK ? qn_error_oom(err) : st;
    init_session(*session, options);
    (*session)->sizes = qn_sizes_of(&(quern_job){0});
    (*session)->tuning = *tuning;
    return QUERN_OK;
}

quern_status quern_session_open_sized(quern_session **session, const quern_options *options,
                                      const quern_sizes *sizes, quern_error *error)
{
    static const quern_job no_job;
    quern_error unwanted, *err = error ? error : &unwanted;
    imported own;
    *session = NULL;
    QN_TRY(import(&own, &no_job, options, sizes, err));
    own.options.sink = NULL;
    QN_TRY(qn_session_open(session, &own.options, &(qn_tuning){0}, err));
    (*session)->sizes = sizes;
    return QUERN_OK;
}

void quern_session_close(quern_session *session)
{
    if (session)
        release_session(session);
    free(session);
}

quern_status quern_session_plan(quern_session *session, const quern_job *job,
                                const quern_options *options, quern_dataset **results,
                                quern_error *error)
{
    quern_error unwanted, *err = error ? error : &unwanted;
    imported own;
    qn_step *step = NULL;
    *results = NULL;
    quern_status st = import(&own, job, options, session->sizes, err);
    if (st == QUERN_OK)
        st = qn_step_open(&step, session, &own.job, &own.options, results, err);
    if (st == QUERN_OK) {
        (*results)->step = step;
    } else {
        qn_step_free(step);
        quern_dataset_release(*results);
        *results = NULL;
    }
    return note_end(session, st);
}

quern_status quern_session_run(quern_session *session, const quern_job *job,
                               const quern_options *options, quern_dataset **results,
                               quern_error *error)
{
    quern_error unwanted, *err = error ? error : &unwanted;
    if (!results) {
        imported own;
        QN_TRY(import(&own, job, options, session->sizes, err));
        return run_to_output(session, &own.job, &own.options, err);
    }
    QN_TRY(quern_session_plan(session, job, options, results, err));
    quern_status st = qn_dataset_complete(*results, err);
    qn_step_free((*results)->step);
    (*results)->step = NULL;
    if (st != QUERN_OK) {
        quern_dataset_release(*results);
        *results = NULL;
    }
    return note_end(session, st);
}
