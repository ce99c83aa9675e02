/* own_folder.h: a private folder in which everything is quern's, and which a live job has locked.
 *
 * Scratch, --work and the staging of outputs are all such folders. A mark inside says that it is
 * ours. It carries a lock, which the kernel drops however the job ends. Locks may not reach other
 * machines, so the mark also names its owner, who touches it every second (owner.h).
 * Messages give the cause alone. */
#ifndef QN_OWN_FOLDER_H
#define QN_OWN_FOLDER_H

#include "store/owner.h"
#include "store/path.h"

/* How every hidden name of ours starts. */
#define QN_HIDDEN_PREFIX ".quern-"
#define QN_OWN_MARK QN_HIDDEN_PREFIX "lock"

/* Start from {0}. It must not be moved while it is held. */
typedef struct qn_own_folder {
    char path[PATH_MAX];
    int lock;
    bool is_held;
    qn_heartbeat heartbeat;
} qn_own_folder;

/* Deletes the folders in `parent` that start with `prefix`, are this user's, and were left by a job
 * that has ended. No link is followed. */
void qn_own_folder_sweep(const char *parent, const char *prefix);

/* Sweeps, then makes a folder with a new name that starts with `prefix`. */
quern_status qn_own_folder_make(qn_own_folder *folder, const char *parent, const char *prefix,
                                quern_error *err);

/* Makes the folder `name`, or takes it over with its content from a job that has ended. */
quern_status qn_own_folder_take(qn_own_folder *folder, const char *parent, const char *name,
                                quern_error *err);

/* Whether another job has taken it, because this one was silent for too long. */
bool qn_own_folder_is_taken_over(const qn_own_folder *folder);

/* Deletes all but the mark and the names that `keep` (which may be NULL) wants. */
quern_status qn_own_folder_clear(const qn_own_folder *folder,
                                 bool (*keep)(void *context, const char *name), void *context,
                                 quern_error *err);

/* Deletes a file, or a folder with all that it holds. No link is followed. */
quern_status qn_delete_tree(const char *path, quern_error *err);

/* Each gives up the lock, if it is held. */
void qn_own_folder_delete(qn_own_folder *folder);
void qn_own_folder_leave(qn_own_folder *folder);

#endif
