#include "store/workdir.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/machine.h"
#include "store/depots/job_files.h"
#include "store/depots/keeper.h"
#include "store/depots/lease.h"
#include "store/own_folder.h"
#include "store/remote.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The user's folder may hold their own files, so ours go one level down. */
#define WORK_NAME "quern-work"

struct qn_workdir {
    char parent[PATH_MAX]; /* the user's folder, or where scratch goes */
    size_t made_length;    /* of the shortest start of `parent` that we made, or 0 */
    bool is_scratch, is_beside_output;
    pthread_mutex_t making;
    atomic_bool is_made;
    qn_own_folder folder;

    char *address; /* of the depot, if there is one */
    qn_depot *depot;
    qn_keeper *keeper; /* in the master */
};

/* As `mkdir -p` does. */
static quern_status make_parent(qn_workdir *workdir, quern_error *err)
{
    char *path = workdir->parent;
    for (size_t length = 1; path[length - 1]; length++) {
        char next = path[length];
        if (next && next != '/')
            continue;
        path[length] = '\0';
        bool is_made = mkdir(path, 0777) == 0;
        path[length] = next;
        if (!is_made && errno != EEXIST)
            return qn_error_cause(err);
        if (is_made && !workdir->made_length)
            workdir->made_length = length;
    }
    return QUERN_OK;
}

static void unmake_parent(qn_workdir *workdir)
{
    char *path = workdir->parent;
    for (size_t length = strlen(path); workdir->made_length && length >= workdir->made_length;
         length--) {
        if (path[length] && path[length] != '/')
            continue;
        path[length] = '\0';
        /* Past a `..` are folders that were there before. */
        if (!strstr(path + workdir->made_length, "/.."))
            rmdir(path);
    }
}

static quern_status make_folder(qn_workdir *workdir, quern_error *err)
{
    char parent[PATH_MAX];
    if (!realpath(workdir->parent, parent))
        return qn_error_cause(err);
    const char *prefix = workdir->is_beside_output ? "." QN_SCRATCH_PREFIX : QN_SCRATCH_PREFIX;
    QN_TRY(workdir->is_scratch ? qn_own_folder_make(&workdir->folder, parent, prefix, err)
                               : qn_own_folder_take(&workdir->folder, parent, WORK_NAME, err));
    atomic_store(&workdir->is_made, true);
    return QUERN_OK;
}

static quern_status open_users_folder(qn_workdir *workdir, const char *path, quern_error *err)
{
    QN_TRY(qn_path_join(workdir->parent, "", path, err));
    QN_TRY(make_parent(workdir, err));
    return make_folder(workdir, err);
}

static quern_status choose_scratch_place(qn_workdir *workdir, quern_error *err)
{
    workdir->is_scratch = true;
    QN_TRY(qn_path_join(workdir->parent, "", qn_machine_scratch_place(), err));
    qn_own_folder_sweep(workdir->parent, QN_SCRATCH_PREFIX); /* this job may never make its own */
    return QUERN_OK;
}

quern_status qn_workdir_open(qn_workdir **workdir, const char *path, quern_error *err)
{
    *workdir = calloc(1, sizeof **workdir);
    if (!*workdir)
        return qn_error_oom(err);
    pthread_mutex_init(&(*workdir)->making, NULL);
    quern_status st =
        path ? open_users_folder(*workdir, path, err) : choose_scratch_place(*workdir, err);
    if (st != QUERN_OK) {
        qn_workdir_close(*workdir, false);
        *workdir = NULL;
    }
    return qn_error_wrap(err, st, "work folder %s", path ? path : "$TMPDIR");
}

/* ---- With a depot ---- */

static quern_status at_address(const qn_workdir *workdir, quern_status st, quern_error *err)
{
    return st == QUERN_CANCELLED ? st : qn_error_wrap(err, st, "work folder %s", workdir->address);
}

/* A note is a file's name and its content. */
static quern_status restore_note(qn_workdir *workdir, quern_bytes note, quern_error *err)
{
    char path[PATH_MAX];
    qn_unwire in = {note, false};
    const char *name = qn_unwire_text(&in);
    if (!name || strchr(name, '/'))
        return QUERN_OK;
    QN_TRY(qn_path_join(path, workdir->folder.path, name, err));
    return qn_write_new_file(path, in.rest, err);
}

quern_status qn_workdir_save_note(qn_workdir *workdir, const char *name, quern_error *err)
{
    if (!workdir || !workdir->keeper)
        return QUERN_OK;
    char path[PATH_MAX];
    QN_SCOPED(qn_wire) note = {0};
    QN_TRY(qn_path_join(path, workdir->folder.path, name, err));
    if (access(path, F_OK) == 0) {
        qn_wire_text(&note, name);
        QN_TRY(qn_read_file(path, &note, err));
    }
    QN_TRY(qn_wire_check(&note, err));
    return at_address(workdir, qn_keeper_set_note(workdir->keeper, qn_wire_content(&note), err),
                      err);
}

/* Close the folder after a failure too. */
static quern_status open_with_depot(qn_workdir **workdir, const quern_options *options,
                                    quern_error *err)
{
    QN_TRY(qn_workdir_open(workdir, NULL, err));
    qn_workdir *self = *workdir;
    if (!(self->address = strdup(options->work_folder)))
        return qn_error_oom(err);
    quern_status st = make_folder(self, err);
    QN_TRY(
        qn_error_wrap(err, st, "making a scratch folder in %s ($TMPDIR moves it)", self->parent));
    return qn_depot_open(&self->depot, options, err);
}

static quern_status close_unless_ok(qn_workdir **workdir, quern_status status)
{
    if (status != QUERN_OK) {
        qn_workdir_close(*workdir, true);
        *workdir = NULL;
    }
    return status;
}

static quern_status take_depot(qn_workdir **workdir, const quern_options *options, quern_error *err)
{
    QN_SCOPED(qn_wire) note = {0};
    QN_TRY(open_with_depot(workdir, options, err));
    qn_workdir *self = *workdir;
    quern_status st =
        qn_keeper_open(&self->keeper, self->depot, qn_stop_flag_of(options), &note, err);
    QN_TRY(at_address(self, st, err));
    return restore_note(self, qn_wire_content(&note), err);
}

quern_status qn_workdir_open_for(qn_workdir **workdir, const quern_options *options,
                                 quern_error *err)
{
    return qn_file_remote_of(options->work_folder)
               ? close_unless_ok(workdir, take_depot(workdir, options, err))
               : qn_workdir_open(workdir, options->work_folder, err);
}

/* It takes no lease. */
static quern_status look_at_depot(const quern_options *options, bool *is_used, bool *has_note,
                                  quern_error *err)
{
    QN_SCOPED(qn_lease) lease = {0};
    *is_used = *has_note = false;
    QN_TRY(qn_depot_open(&lease.depot, options, err));
    quern_status st = qn_lease_look(&lease, is_used, err);
    *has_note = lease.note.size > 0;
    qn_depot_close(lease.depot);
    return qn_error_wrap(err, st, "work folder %s", options->work_folder);
}

quern_status qn_workdir_send_step(qn_workdir *workdir, uint32_t step, quern_error *err)
{
    qn_depot *depot = qn_workdir_depot(workdir);
    return depot ? qn_job_files_send(depot, workdir->folder.path, step, err) : QUERN_OK;
}

void qn_workdir_collect(qn_workdir *workdir)
{
    if (workdir->depot)
        qn_job_files_collect(qn_workdir_depot(workdir), workdir->folder.path);
}

quern_status qn_workdir_join(qn_workdir **workdir, const char *address, quern_error *err)
{
    quern_status st = open_with_depot(workdir, &(quern_options){.work_folder = address}, err);
    QN_TRY(close_unless_ok(workdir, st));
    qn_heartbeat_stop(&(*workdir)->folder.heartbeat); /* a worker forks, so it has no threads */
    return QUERN_OK;
}

quern_status qn_workdir_fetch_step(qn_workdir *workdir, uint32_t step, quern_error *err)
{
    QN_TRY(qn_workdir_clear(workdir, NULL, NULL, err));
    quern_status st = qn_job_files_fetch(workdir->depot, workdir->folder.path, step, err);
    return qn_error_wrap(err, st, "it does not share the work folder %s", workdir->address);
}

qn_depot *qn_workdir_depot(const qn_workdir *workdir)
{
    return workdir->keeper ? qn_keeper_depot(workdir->keeper) : workdir->depot;
}

const char *qn_workdir_name(qn_workdir *workdir)
{
    return workdir->address ? workdir->address : workdir->folder.path;
}

quern_status qn_workdir_restore(qn_workdir *workdir, const char *name, quern_error *err)
{
    char path[PATH_MAX];
    if (!workdir->keeper)
        return QUERN_OK;
    QN_TRY(qn_path_join(path, workdir->folder.path, name, err));
    return at_address(workdir, qn_keeper_restore(workdir->keeper, path, err), err);
}

quern_status qn_workdir_back_up(qn_workdir *workdir, uint64_t size, bool waits, quern_error *err)
{
    if (!workdir || !workdir->keeper)
        return QUERN_OK;
    return at_address(workdir, qn_keeper_back_up(workdir->keeper, size, waits, err), err);
}

/* ---- A file that outlasts the folder ---- */

/* The path of a file that is set aside in the folder named by the first `length` bytes of `work`.
 * Its name stands for the rest of `work`, since many work folders may start from there. */
static bool name_aside(char path[PATH_MAX], const char *work, size_t length, const char *name)
{
    const char *rest = work + length + strspn(work + length, "/");
    return snprintf(path, PATH_MAX, "%s%.*s/" QN_HIDDEN_PREFIX "%s-%016" PRIx64,
                    *work == '/' ? "" : "./", (int)length, work, name,
                    qn_hash(quern_text(rest), 0)) < PATH_MAX;
}

static bool find_aside(char path[PATH_MAX], const char *work, const char *name)
{
    struct stat status;
    for (size_t length = 0; length <= strlen(work); length++)
        if ((!length || !work[length] || work[length] == '/') &&
            name_aside(path, work, length, name) && lstat(path, &status) == 0 &&
            S_ISREG(status.st_mode) && status.st_uid == geteuid())
            return true;
    return false;
}

bool qn_workdir_holds(const char *path, const char *name)
{
    char file[PATH_MAX];
    bool is_used, has_note;
    quern_error unused; /* opening it will meet the failure again */
    if (qn_file_remote_of(path))
        return look_at_depot(&(quern_options){.work_folder = path}, &is_used, &has_note, &unused) ==
                   QUERN_OK &&
               has_note;
    return (snprintf(file, sizeof file, "%s/" WORK_NAME "/%s", path, name) < PATH_MAX &&
            access(file, F_OK) == 0) ||
           find_aside(file, path, name);
}

quern_status qn_workdir_open_if_used(qn_workdir **workdir, const quern_options *options,
                                     const char *name, quern_error *err)
{
    char aside[PATH_MAX], inside[PATH_MAX];
    const char *path = options->work_folder;
    bool has_work, has_note;
    *workdir = NULL;
    if (qn_file_remote_of(path)) {
        QN_TRY(look_at_depot(options, &has_work, &has_note, err));
        return has_work ? qn_workdir_open_for(workdir, options, err) : QUERN_OK;
    }
    has_work = qn_path_join(inside, path, WORK_NAME, err) == QUERN_OK && access(inside, F_OK) == 0;
    if (!has_work && !find_aside(aside, path, name))
        return QUERN_OK;
    QN_TRY(qn_workdir_open(workdir, path, err));
    QN_TRY(qn_path_join(inside, (*workdir)->folder.path, name, err));
    if (find_aside(aside, path, name) && rename(aside, inside) != 0)
        return qn_error_errno(err, "%s", aside);
    return QUERN_OK;
}

void qn_workdir_set_aside(qn_workdir *workdir, const char *name, char path[PATH_MAX])
{
    const char *work = workdir->parent, *slash = memrchr(work, '/', workdir->made_length);
    size_t length = !workdir->made_length ? strlen(work) : slash ? (size_t)(slash - work) : 0;
    char inside[PATH_MAX];
    quern_error unused;
    /* In a depot it is part of the lease, which goes last anyway. */
    if (workdir->depot || qn_path_join(inside, workdir->folder.path, name, &unused) != QUERN_OK ||
        !name_aside(path, work, length, name) || rename(inside, path) != 0)
        *path = '\0';
}

/* ---- Using and closing ---- */

static bool is_place_for_files(const char *output, char resolved[PATH_MAX])
{
    int descriptor;
    struct stat status;
    quern_error unused; /* opening the output will meet it again */
    return output && qn_path_resolve(output, resolved, &descriptor, &unused) == QUERN_OK &&
           descriptor < 0 &&
           (stat(resolved, &status) != 0 || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
}

quern_status qn_workdir_open_beside(qn_workdir **workdir, const char *output, quern_error *err)
{
    char resolved[PATH_MAX];
    QN_TRY(qn_workdir_open(workdir, NULL, err));
    (*workdir)->is_beside_output = true;
    qn_path_parent((*workdir)->parent, is_place_for_files(output, resolved) ? resolved : "./here");
    return QUERN_OK;
}

quern_status qn_workdir_check_owner(const qn_workdir *workdir, quern_error *err)
{
    if (!workdir || workdir->is_scratch || !qn_own_folder_is_taken_over(&workdir->folder))
        return QUERN_OK;
    return qn_error(err, QUERN_FAILED,
                    "work folder %s: another job has taken it over while this one was silent",
                    workdir->parent);
}

const char *qn_workdir_path_if_made(qn_workdir *workdir)
{
    return atomic_load(&workdir->is_made) ? workdir->folder.path : NULL;
}

quern_status qn_workdir_path(qn_workdir *workdir, const char **path, quern_error *err)
{
    pthread_mutex_lock(&workdir->making);
    quern_status st = atomic_load(&workdir->is_made) ? QUERN_OK : make_folder(workdir, err);
    pthread_mutex_unlock(&workdir->making);
    *path = qn_workdir_path_if_made(workdir);
    return qn_error_wrap(err, st, "making a scratch folder in %s (%s--work moves it)",
                         workdir->parent, workdir->is_beside_output ? "" : "$TMPDIR or ");
}

quern_status qn_workdir_clear(qn_workdir *workdir, bool (*keep)(void *context, const char *name),
                              void *context, quern_error *err)
{
    if (!atomic_load(&workdir->is_made))
        return QUERN_OK;
    QN_TRY(qn_workdir_check_owner(workdir, err));
    quern_status st = qn_own_folder_clear(&workdir->folder, keep, context, err);
    QN_TRY(qn_error_wrap(err, st, "work folder %s", workdir->folder.path));
    if (!workdir->keeper)
        return QUERN_OK;
    return at_address(workdir, qn_keeper_clear(workdir->keeper, keep, context, err), err);
}

void qn_workdir_abandon(qn_workdir *workdir, bool keep_for_resume)
{
    qn_keeper_leave(workdir->keeper, keep_for_resume);
    pthread_mutex_lock(&workdir->making);
    atomic_store(&workdir->is_made, false);
    if (!workdir->is_scratch &&
        (keep_for_resume || qn_own_folder_is_taken_over(&workdir->folder))) {
        qn_own_folder_leave(&workdir->folder);
    } else {
        qn_own_folder_delete(&workdir->folder);
        unmake_parent(workdir);
    }
    workdir->parent[0] = '\0';
    pthread_mutex_unlock(&workdir->making);
}

void qn_workdir_close(qn_workdir *workdir, bool keep_for_resume)
{
    if (!workdir)
        return;
    qn_workdir_abandon(workdir, keep_for_resume);
    pthread_mutex_destroy(&workdir->making);
    qn_keeper_free(workdir->keeper);
    qn_depot_close(workdir->depot);
    free(workdir->address);
    free(workdir);
}
