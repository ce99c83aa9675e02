/* given_files.h: the files that a job holds in memory: its side files, and then its bucket map.
 *
 * Only the master reads the user's paths, and worker processes read its copies. So every task sees
 * the same bytes, even of a pipe or of a file that is edited while the job runs. */
#ifndef QN_GIVEN_FILES_H
#define QN_GIVEN_FILES_H

#include "base/wire.h"

/* Start from {0}. Release it after a failure too. */
typedef struct qn_given_files {
    qn_wire *contents;
    size_t count, total_bytes;
} qn_given_files;

/* `copies` is the prefix of the paths that the master saved them at, or NULL in the master. */
quern_status qn_given_files_load(qn_given_files *files, const quern_options *options,
                                 const char *copies, quern_error *err);
quern_status qn_given_files_save(const qn_given_files *files, const char *prefix, quern_error *err);
void qn_given_files_release(qn_given_files *files);

#endif
