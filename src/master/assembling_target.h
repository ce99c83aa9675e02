/* assembling_target.h: a target that passes the results through their format's assembler.
 *
 * Where that needs a survey, the rows wait in the store until the last has come. Otherwise the
 * files are written as the rows come. */
#ifndef QN_ASSEMBLING_TARGET_H
#define QN_ASSEMBLING_TARGET_H

#include "store/target.h"
#include "task/job/runtime.h"

/* Whether the master has to assemble the job's results, and the memory that this takes. */
bool qn_master_assembles(const qn_runtime *runtime);
size_t qn_assembling_bytes(const qn_runtime *runtime);

/* Puts such a target in front of `*target`, which stays for the caller to close after a failure. */
quern_status qn_assembling_target_wrap(qn_target **target, const qn_runtime *runtime,
                                       qn_object_id spool, const atomic_bool *stop,
                                       quern_error *err);

#endif
