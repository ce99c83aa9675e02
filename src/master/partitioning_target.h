/* partitioning_target.h: for --partition-by: a target that makes one file in each folder, from the
 * stretches of records/results/partitioned_rows.h. */
#ifndef QN_PARTITIONING_TARGET_H
#define QN_PARTITIONING_TARGET_H

#include "records/results/partitioned_rows.h"
#include "store/target.h"

/* Puts such a target in front of `*target`, a folder's. That stays for the caller to close after a
 * failure. `files` is the style of the files, and `codec` compresses them. */
quern_status qn_partitioning_target_wrap(qn_target **target, const qn_row_style *files,
                                         qn_codec codec, quern_error *err);

#endif
