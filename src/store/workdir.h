/* workdir.h: the folder for a job's runs, journal and other files of the engine's own.
 *
 * It is either the user's --work folder, which outlives a failure, or a private scratch folder that
 * is made when first needed, so a small job never touches the disk. Both are marked as ours and
 * locked while in use, and only files that we made are ever deleted.
 *
 * If --work names a depot, such as a bucket, each process has a scratch folder, and what must be
 * shared or must last goes to the depot. Some calls below are for that, and otherwise do nothing.
 */
#ifndef QN_WORKDIR_H
#define QN_WORKDIR_H

#include "store/depot.h"

#include <limits.h>

/* A folder in the scratch place whose name starts so is deleted once its job has died. */
#define QN_SCRATCH_PREFIX "quern-scratch-"

typedef struct qn_workdir qn_workdir;

/* With a `path`, makes that folder if need be and locks it: a second master is refused. With NULL,
 * scratch will go under $TMPDIR, else /var/tmp, where that of dead jobs is swept away. */
quern_status qn_workdir_open(qn_workdir **workdir, const char *path, quern_error *err);
/* The same for `options->work_folder`, which may also name a depot. */
quern_status qn_workdir_open_for(qn_workdir **workdir, const quern_options *options,
                                 quern_error *err);
/* Whether an earlier job has left the file `name` in the work folder at `path`, or set it aside. */
bool qn_workdir_holds(const char *path, const char *name);
/* As qn_workdir_open_for, if an earlier job has left work there, or has set the file `name` aside;
 * that is then back in the folder. Otherwise it makes nothing, and `*workdir` is NULL. */
quern_status qn_workdir_open_if_used(qn_workdir **workdir, const quern_options *options,
                                     const char *name, quern_error *err);
/* Scratch will be a hidden folder beside `output`; or in the working directory, if that is NULL or
 * no place for files. */
quern_status qn_workdir_open_beside(qn_workdir **workdir, const char *output, quern_error *err);

/* Sends the workers the files that they need for `step`, and gets those that they have returned.
 * See depots/job_files.h. */
quern_status qn_workdir_send_step(qn_workdir *workdir, uint32_t step, quern_error *err);
void qn_workdir_collect(qn_workdir *workdir);
/* For a worker whose master works in the depot at `address`. */
quern_status qn_workdir_join(qn_workdir **workdir, const char *address, quern_error *err);
/* Replaces all in that worker's folder by the files that the master has sent for `step`. */
quern_status qn_workdir_fetch_step(qn_workdir *workdir, uint32_t step, quern_error *err);

/* NULL if there is none. */
qn_depot *qn_workdir_depot(const qn_workdir *workdir);
/* What the user must delete to be rid of the work. The folder has been made. */
const char *qn_workdir_name(qn_workdir *workdir);

/* A depot keeps two of the folder's files for the next master. One only grows: `restore` brings it
 * back before its first use, and `back_up` is told of each new size. */
quern_status qn_workdir_restore(qn_workdir *workdir, const char *name, quern_error *err);
quern_status qn_workdir_back_up(qn_workdir *workdir, uint64_t size, bool waits, quern_error *err);
/* The other is small, and is back as soon as the folder is open. This saves it, or that it is gone,
 * and fails if another master has taken the work over. */
quern_status qn_workdir_save_note(qn_workdir *workdir, const char *name, quern_error *err);

/* Fails if another job has taken the user's folder over, as it may after a long silence. */
quern_status qn_workdir_check_owner(const qn_workdir *workdir, quern_error *err);

/* The absolute path of the folder in which everything is ours, valid until close. Any
 * thread may call this. */
quern_status qn_workdir_path(qn_workdir *workdir, const char **path, quern_error *err);

/* The same, but NULL where a scratch folder would have to be made. */
const char *qn_workdir_path_if_made(qn_workdir *workdir);

/* Deletes what an earlier job left there, except the names that `keep` (which may be NULL) wants.
 */
quern_status qn_workdir_clear(qn_workdir *workdir, bool (*keep)(void *context, const char *name),
                              void *context, quern_error *err);

/* Moves the file `name` to the nearest folder that will outlast the close. `path` is where it went,
 * or empty. */
void qn_workdir_set_aside(qn_workdir *workdir, const char *name, char path[PATH_MAX]);

/* Deletes all that we made, unless this is the user's folder and `keep_for_resume` is set. */
void qn_workdir_close(qn_workdir *workdir, bool keep_for_resume);
/* The same, but not freed: a hung thread may yet wake and ask for the path, and is refused. */
void qn_workdir_abandon(qn_workdir *workdir, bool keep_for_resume);

#endif
