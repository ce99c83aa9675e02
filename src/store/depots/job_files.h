/* job_files.h: how the files of a job, as against its objects, pass through a depot.
 *
 * The master writes them in its own folder, as it would in a shared one, and then sends them. Each
 * worker gets a copy in its folder before it prepares a step. */
#ifndef QN_JOB_FILES_H
#define QN_JOB_FILES_H

#include "store/depot.h"

/* How the name of a file starts that a worker needs before it has heard from the master. Its
 * command line then has ADDRESS#NAME, where ADDRESS is that of --work. */
#define QN_SHIPPED_PREFIX "shipped-"

quern_status qn_job_files_send(qn_depot *depot, const char *folder, uint32_t step,
                               quern_error *err);
quern_status qn_job_files_fetch(qn_depot *depot, const char *folder, uint32_t step,
                                quern_error *err);
/* Opens a private copy of ADDRESS#NAME. */
quern_status qn_job_files_open_shipped(const char *word, int *fd, quern_error *err);

/* The other way: a worker moves a file of its folder to the depot, and the master collects all
 * such files in its own. These are details of a failure, so a failure to move them is ignored. */
void qn_job_files_return(qn_depot *depot, const char *folder, const char *name);
void qn_job_files_collect(qn_depot *depot, const char *folder);

/* The file that archives were unpacked into, which tasks read by range. */
quern_status qn_job_files_send_members(qn_depot *depot, const char *path, quern_error *err);
quern_status qn_job_files_open_member(qn_reader **reader, qn_depot *depot, const char *path,
                                      uint64_t offset, uint64_t size, quern_error *err);

#endif
