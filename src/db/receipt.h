/* receipt.h: how a job that resumes learns that its table was written after all.
 *
 * A master can die after the database has taken its COMMIT, and before it has heard so. Just before
 * the COMMIT, it therefore leaves the transaction's mark in the work folder, for the next master to
 * ask the database about. The receipt goes with the folder when the job has succeeded, so the same
 * command given again on purpose writes again. */
#ifndef QN_RECEIPT_H
#define QN_RECEIPT_H

#include "base/hash.h"
#include "db/database.h"

#define QN_RECEIPT_NAME "receipt"

/* Start from the first two members. With no folder, nothing is kept. */
typedef struct qn_receipt {
    const char *folder;
    qn_digest job;
    uint64_t mark;
    uint64_t rows_hash;
    bool is_committed;
} qn_receipt;

/* Fills in the rest from what an earlier master of this job has left, if anything. */
quern_status qn_receipt_recover(qn_receipt *receipt, const char *address, const atomic_bool *stop,
                                quern_error *err);

/* Before and after the COMMIT. The second cannot undo that, so it cannot fail. */
quern_status qn_receipt_write(qn_receipt *receipt, qn_database *db, uint64_t rows_hash,
                              quern_error *err);
void qn_receipt_confirm(qn_receipt *receipt, qn_database *db);

#endif
