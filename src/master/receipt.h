/* receipt.h: a record of the commit. If the job is killed around then, the same command reads
 * it to find out whether the results have already been written.
 *
 * It is a file in the work folder, and grows in three steps: which command is committing; a mark
 * from each target, which its settler can later check (store/target.h); and that the commit has
 * happened. It is removed as the last act of a job that succeeds, so the same command given again
 * on purpose writes again.
 *
 * Call order: settle, if a receipt may be there; begin; add_marks; confirm; tidy; release. With no
 * folder, nothing is kept. */
#ifndef QN_RECEIPT_H
#define QN_RECEIPT_H

#include "base/hash.h"
#include "store/target.h"

#define QN_RECEIPT_NAME "receipt"

/* What the same command does when it finds that the results were committed. */
typedef enum qn_rerun {
    QN_RERUN_NEVER,         /* it would add to its results, work on them, or be refused by them */
    QN_RERUN_IF_CHANGED,    /* it overwrites them, so it runs if the job or an input has changed */
    QN_RERUN_IF_OTHER_DATA, /* it appends from a pipe, so only its results tell a new job */
} qn_rerun;

/* Start from the first three members. */
typedef struct qn_receipt {
    const quern_options *options;
    const char *address; /* of -o, with any password; may be NULL */
    const atomic_bool *stop;
    qn_workdir *workdir;
    const char *folder; /* its path */

    qn_digest command; /* but for its inputs */
    qn_wire inputs;    /* a hash of each argument */
    qn_wire places;    /* and of the folders that they lie in, to tell if two commands share one */
    qn_digest fingerprint;
    qn_rerun rerun;
    uint64_t results_hash; /* for QN_RERUN_IF_OTHER_DATA */
    qn_wire marks;         /* of each output */
    bool is_confirmed;
    bool is_repeat; /* this run has come to the results that the last had committed */
} qn_receipt;

/* What the last run had done with its commit. */
typedef enum qn_settlement {
    QN_NOT_BEGUN, /* or the receipt is another command's */
    QN_BEGUN,
    QN_BEGUN_IN_SIGHT, /* some of its results can be seen */
    QN_ENDED,          /* the receipt is kept, and its members from `fingerprint` on are filled */
} qn_settlement;

/* See `load` in qn_settler. */
quern_status qn_receipt_load_settler(const qn_receipt *receipt, quern_error *err);
/* `place` is a path whose parents hold that input too. */
void qn_receipt_add_input(qn_receipt *receipt, quern_bytes name, quern_bytes place);
/* Set `workdir`, `folder`, `command` and the inputs first. A receipt of a commit that has not ended
 * is removed, and its side outputs are taken back. Fails if the last run has appended to this table
 * from these inputs under another command, which may only be another spelling of this one. */
quern_status qn_receipt_settle(qn_receipt *receipt, qn_settlement *settlement, quern_error *err);

/* Takes the place of any earlier receipt. */
quern_status qn_receipt_begin(qn_receipt *receipt, quern_error *err);
/* The targets are prepared. Even with no `folder`, this fails if another master has the work. */
quern_status qn_receipt_add_marks(qn_receipt *receipt, qn_target *const *targets, size_t count,
                                  quern_error *err);
/* After the commit, which it cannot undo; so it cannot fail. */
void qn_receipt_confirm(qn_receipt *receipt);
/* Once confirmed, removes what the targets have left for their settlers. */
void qn_receipt_tidy(const qn_receipt *receipt);
/* Tidies, and removes the file. */
void qn_receipt_discard(qn_receipt *receipt);
void qn_receipt_release(qn_receipt *receipt);

#endif
