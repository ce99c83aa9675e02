/* job_compiler.h: turns a job's source into a shared object, by way of the cache. */
#ifndef QN_JOB_COMPILER_H
#define QN_JOB_COMPILER_H

#include "base/string_list.h"
#include "store/path.h"

/* Runs $CC, or cc, whose messages go to stderr as they are. $CC and each of `flags` may hold
 * several words. `object` names the result, which stays until this process ends. `sources` gets
 * the files that it is made from, headers included. */
quern_status qn_compile_job(char object[PATH_MAX], const char *source, const char *const *flags,
                            qn_string_list *sources, quern_error *err);

#endif
