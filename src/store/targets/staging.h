/* staging.h: writes and syncs the files of an output that stays hidden until its commit.
 *
 * Messages give the cause alone. */
#ifndef QN_STAGING_H
#define QN_STAGING_H

#include "store/own_folder.h"
#include "store/stream.h"

#include <sys/stat.h>

/* Of the folder in which an output waits for its commit. */
#define QN_STAGING_PREFIX QN_HIDDEN_PREFIX "staging-"

/* A file that goes to the disk while it is written, so that its sync has little left to wait for.
 * Start from {0}. */
typedef struct qn_staged_file {
    qn_writer writer;
    int fd;
    bool is_open, preallocates;
    uint64_t size, sent_bytes;
} qn_staged_file;

/* `flags` says how it comes to be: O_CREAT or O_TMPFILE. Its mode is what the umask allows. */
quern_status qn_staged_file_open(qn_staged_file *file, int folder, const char *path, int flags,
                                 quern_error *err);
/* Starts the rest on its way to the disk, and closes. */
quern_status qn_staged_file_close(qn_staged_file *file, quern_error *err);
void qn_staged_file_release(qn_staged_file *file);

/* Of a file or a folder. */
quern_status qn_sync(int fd, quern_error *err);
quern_status qn_sync_at(int folder, const char *path, quern_error *err);
/* After a commit, which stands whether or not this works. */
void qn_sync_folder_after_commit(const char *path);

/* Gives `fd` the mode and access lists of what it will replace, and the owner where we may. */
quern_status qn_copy_access(int fd, const char *old_path, const struct stat *old, quern_error *err);
/* Whether what is made in the folder gets an access list from it. */
bool qn_hands_down_access_list(int folder);

#endif
