#include "master/commit_guard.h"

#include "db/remote.h"
#include "db/source.h"
#include "master/resume.h"
#include "store/output_name.h"
#include "task/job/settings.h"

#include <unistd.h>

/* A relative path means another file in another folder, and a password must not reach the disk. */
static quern_status hash_path(const char *path, const char *current_folder, uint64_t *hash,
                              quern_error *err)
{
    bool is_relative = *path != '/' && !strstr(path, "://");
    qn_wire name = {0};
    qn_wire_text(&name, is_relative ? current_folder : NULL);
    const qn_remote *remote = qn_remote_of(path);
    bool may_hold_password = remote && remote->public_name;
    qn_wire_raw(&name, quern_text(may_hold_password ? "" : path));
    quern_status st =
        may_hold_password ? remote->public_name(path, &name, err) : qn_wire_check(&name, err);
    *hash = qn_hash(qn_wire_content(&name), 0);
    qn_wire_release(&name);
    return st;
}

static quern_status hash_inputs(const quern_options *options, const char *current_folder,
                                qn_wire *hashes, quern_error *err)
{
    const char *const standard_input[] = {"-", NULL};
    bool has_inputs = qn_list_length(options->inputs) > 0;
    for (const char *const *input = has_inputs ? options->inputs : standard_input; *input;
         input++) {
        char file[PATH_MAX];
        uint64_t hash;
        QN_TRY(hash_path(qn_find_redirected_file(*input, file) ? file : *input, current_folder,
                         &hash, err));
        qn_wire_raw(hashes, qn_bytes(&hash, sizeof hash));
    }
    return QUERN_OK;
}

/* Unlike the fingerprint, this covers what was asked for, and not what the files hold. */
static quern_status identify_command(qn_commit_guard *guard, const quern_job *job, quern_error *err)
{
    const quern_options *options = &guard->plan->options;
    qn_receipt *receipt = &guard->receipt;
    char here[PATH_MAX];
    uint64_t hash;
    if (!getcwd(here, sizeof here))
        *here = '\0';
    for (size_t i = 0; guard->earlier && guard->earlier[i]; i++)
        QN_TRY(hash_inputs(guard->earlier[i], here, &receipt->inputs, err));
    QN_TRY(hash_inputs(options, here, &receipt->inputs, err));
    QN_TRY(hash_path(qn_output_path(options, 0), here, &hash, err));

    qn_wire command = {0};
    qn_wire_number(&command, hash);
    qn_settings_identify(options, &command);
    for (size_t i = 0; guard->earlier && guard->earlier[i]; i++)
        qn_settings_identify(guard->earlier[i], &command);
    /* A worker's arguments name the job in a way that outlasts an upgrade of the program. */
    size_t word_count = qn_list_length(options->worker_command);
    for (size_t i = 1; i < word_count; i++)
        qn_wire_text(&command, options->worker_command[i]);
    receipt->command = qn_digest_add((qn_digest){0}, qn_wire_content(&command));
    for (size_t i = 0; word_count <= 1 && job && i < QN_MAX_LINKS; i++, job = job->then)
        receipt->command = qn_digest_add_job(receipt->command, job, 0);
    command.failed |= receipt->inputs.failed;
    quern_status st = qn_wire_check(&command, err);
    qn_wire_release(&command);
    return st;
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
