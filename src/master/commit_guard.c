#include "master/commit_guard.h"

#include "db/address.h"
#include "db/remote.h"
#include "db/source.h"
#include "master/resume.h"
#include "store/output_name.h"
#include "store/path.h"
#include "task/job/settings.h"

/* Appends one name for all the spellings of a file's path, and no password. */
static quern_status name_place(const char *path, qn_wire *name, quern_error *err)
{
    const qn_remote *remote = qn_remote_of(path);
    const char *file = !remote ? path : remote->local_file ? remote->local_file(path) : NULL;
    if (!file && remote && remote->public_name)
        return remote->public_name(path, name, err);
    char resolved[PATH_MAX];
    int descriptor = -1;
    quern_error unused;
    bool is_resolved = file && strcmp(path, "-") != 0 &&
                       qn_path_resolve(file, resolved, &descriptor, &unused) == QUERN_OK &&
                       descriptor < 0;
    qn_wire_printf(name, "%s", is_resolved ? resolved : path);
    while (name->size > 1 && name->data[name->size - 1] == '/')
        name->size--;
    return qn_wire_check(name, err);
}

/* A server has too many names to compare, so all of them count as one place. */
static quern_status note_input(qn_receipt *receipt, const char *input, quern_error *err)
{
    char file[PATH_MAX];
    QN_SCOPED(qn_wire) name = {0};
    QN_TRY(name_place(qn_find_redirected_file(input, file) ? file : input, &name, err));
    bool is_server = qn_is_database(input) && !qn_sqlite_file(input);
    qn_receipt_add_input(receipt, qn_wire_content(&name),
                         is_server ? quern_text("a server") : qn_wire_content(&name));
    return QUERN_OK;
}

static quern_status note_inputs(qn_receipt *receipt, const quern_options *options, quern_error *err)
{
    if (qn_list_length(options->inputs) == 0)
        return note_input(receipt, "-", err);
    for (const char *const *input = options->inputs; *input; input++)
        QN_TRY(note_input(receipt, *input, err));
    return QUERN_OK;
}

/* Leaves out the output's spelling, and the sizes that only say how the work is cut. */
static void identify_settings(quern_options options, qn_wire *command)
{
    options.output = options.output ? "" : NULL;
    options.output_folder = options.output_folder ? "" : NULL;
    options.split_bytes = options.max_record_bytes = 0;
    qn_settings_identify(&options, command);
}

/* Unlike the fingerprint, this covers what was asked for, and not what the files hold. */
static quern_status identify_command(qn_commit_guard *guard, const quern_job *job, quern_error *err)
{
    const quern_options *options = &guard->plan->options;
    qn_receipt *receipt = &guard->receipt;
    for (size_t i = 0; guard->earlier && guard->earlier[i]; i++)
        QN_TRY(note_inputs(receipt, guard->earlier[i], err));
    QN_TRY(note_inputs(receipt, options, err));

    QN_SCOPED(qn_wire) command = {0};
    QN_TRY(name_place(qn_output_path(options, 0), &command, err));
    identify_settings(*options, &command);
    for (size_t i = 0; guard->earlier && guard->earlier[i]; i++)
        identify_settings(*guard->earlier[i], &command);
    /* A worker's arguments name the job in a way that outlasts an upgrade of the program. */
    size_t word_count = qn_list_length(options->worker_command);
    for (size_t i = 1; i < word_count; i++)
        qn_wire_text(&command, options->worker_command[i]);
    receipt->command = qn_digest_add((qn_digest){0}, qn_wire_content(&command));
    for (size_t i = 0; word_count <= 1 && job && i < QN_MAX_LINKS; i++, job = job->then)
        receipt->command = qn_digest_add_job(receipt->command, job, 0);
    command.failed |= receipt->inputs.failed || receipt->places.failed;
    return qn_wire_check(&command, err);
}

static void find_committed(qn_commit_guard *guard)
{
    guard->was_committed = true;
    qn_notify(guard->events,
              "the last run had committed its results, so they will not be written twice; "
              "this run has read no input, and the next starts afresh");
}

static quern_status settle_last_run(qn_commit_guard *guard, const quern_job *job,
                                    qn_workdir *workdir, quern_error *err)
{
    const quern_options *options = &guard->plan->options;
    qn_receipt *receipt = &guard->receipt;
    if (!options->work_folder || !qn_output_path(options, 0))
        return QUERN_OK;
    QN_TRY(identify_command(guard, job, err));
    QN_TRY(qn_receipt_load_settler(receipt, err));
    if (!workdir)
        return QUERN_OK;
    qn_settlement settlement;
    receipt->workdir = workdir;
    QN_TRY(qn_workdir_path(workdir, &receipt->folder, err));
    QN_TRY(qn_receipt_settle(receipt, &settlement, err));
    guard->was_committing = settlement != QN_NOT_BEGUN;
    guard->rewrites.may_replace |= settlement == QN_BEGUN_IN_SIGHT;
    if (settlement == QN_ENDED && receipt->rerun == QN_RERUN_NEVER)
        find_committed(guard);
    return QUERN_OK;
}

quern_status qn_commit_guard_open(qn_commit_guard *guard, const quern_job *job, qn_workdir *workdir,
                                  quern_error *err)
{
    const qn_plan *plan = guard->plan;
    guard->destination.address = plan->output_address;
    guard->receipt = (qn_receipt){&plan->options, plan->output_address, .stop = plan->stop};
    guard->rewrites.may_replace = plan->options.replace;
    QN_TRY(settle_last_run(guard, job, workdir, err));
    const qn_remote *remote = qn_remote_of(plan->output_address);
    if (guard->was_committed || !remote || !remote->note_output)
        return QUERN_OK;
    for (size_t i = 0; guard->earlier && guard->earlier[i]; i++) {
        quern_options options = qn_reading_for(guard->earlier[i], &plan->options);
        QN_TRY(remote->note_output(&guard->destination, &options, plan->stop, err));
    }
    return remote->note_output(&guard->destination, &plan->options, plan->stop, err);
}

static qn_rerun choose_rerun(const qn_commit_guard *guard, bool reads_pipe)
{
    const quern_options *options = &guard->plan->options;
    if (options->append && reads_pipe)
        return QN_RERUN_IF_OTHER_DATA;
    bool overwrites = guard->rewrites.may_replace || (!options->into && !options->output_folder);
    return overwrites && !guard->rewrites.reads_own_output ? QN_RERUN_IF_CHANGED : QN_RERUN_NEVER;
}

quern_status qn_commit_guard_ready(qn_commit_guard *guard, qn_digest fingerprint,
                                   qn_workdir *workdir, quern_error *err)
{
    qn_receipt *receipt = &guard->receipt;
    receipt->workdir = workdir;
    if (!guard->plan->options.work_folder || !qn_output_path(&guard->plan->options, 0))
        return QUERN_OK;
    bool reads_stream = false, reads_pipe = false;
    for (size_t i = 0; i < guard->destination.inputs->count; i++) {
        const qn_input *input = &guard->destination.inputs->inputs[i];
        char file[PATH_MAX];
        reads_stream |= input->is_stream;
        reads_pipe |=
            input->is_stream && !input->rows && !qn_find_redirected_file(input->path, file);
    }
    if (receipt->is_confirmed && receipt->rerun == QN_RERUN_IF_CHANGED) {
        if (!reads_stream && qn_digest_equal(fingerprint, receipt->fingerprint))
            find_committed(guard);
        else
            qn_receipt_discard(receipt);
    }
    receipt->fingerprint = fingerprint;
    receipt->rerun = choose_rerun(guard, reads_pipe);
    return qn_workdir_path(workdir, &receipt->folder, err);
}

bool qn_commit_guard_finish(qn_commit_guard *guard)
{
    if (!guard->receipt.marks.size)
        return false;
    if (guard->receipt.is_repeat)
        qn_notify(guard->events,
                  "the last run had committed these results, so they will not be written "
                  "twice");
    qn_sources_end_reading(guard->destination.inputs); /* its locks may be in the way */
    qn_receipt_tidy(&guard->receipt);
    return true;
}

void qn_commit_guard_release(qn_commit_guard *guard)
{
    qn_receipt_release(&guard->receipt);
    qn_rewrites_release(&guard->rewrites);
}
