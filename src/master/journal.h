/* journal.h: the record of finished tasks, from which the same command resumes after a crash.
 *
 * It maps a task's key to its result. The key is a digest of all that the task reads, so a result
 * found here is never stale. The tasks themselves are not recorded: a resumed job plans them again
 * with the same split sizes, which `plan` holds, and finds them done. Use from one thread. */
#ifndef QN_JOURNAL_H
#define QN_JOURNAL_H

#include "base/hash.h"
#include "store/workdir.h"

#define QN_JOURNAL_NAME "journal"

typedef struct qn_journal qn_journal;

typedef enum qn_journal_state {
    QN_JOURNAL_NEW,
    QN_JOURNAL_RESUMED,
    QN_JOURNAL_STALE, /* there was one, of another job or version, or unreadable; it is now empty */
} qn_journal_state;

/* Opens the journal in `folder` if it belongs to the job `fingerprint`, and else starts a new one
 * that records `plan`. A torn or damaged tail is dropped. */
quern_status qn_journal_open(qn_journal **journal, const char *folder, qn_digest fingerprint,
                             quern_bytes plan, qn_journal_state *state, quern_error *err);
/* The same for the journal of `workdir`, whose depot, if it has one, then keeps a copy. */
quern_status qn_journal_open_in(qn_journal **journal, qn_workdir *workdir, bool starts_afresh,
                                qn_digest fingerprint, quern_bytes plan, qn_journal_state *state,
                                quern_error *err);
/* Whether earlier masters have added anything. */
bool qn_journal_has_entries(const qn_journal *journal);
/* The `plan` that the journal was started with. */
quern_bytes qn_journal_plan(const qn_journal *journal);

/* From now on, keys are found only under the same scope. Each step of a session has its own. */
void qn_journal_set_scope(qn_journal *journal, qn_digest scope);

/* Not synced: results name their objects' sizes and checksums, so work that a power cut has lost is
 * noticed and done again. */
quern_status qn_journal_add(qn_journal *journal, qn_digest key, quern_bytes value,
                            quern_error *err);
quern_status qn_journal_sync(qn_journal *journal, quern_error *err);

/* Appends to `value` the last that an earlier master added for `key`. Each is found only once, so a
 * result that proves useless is not offered again. Only keys and offsets are kept in memory. */
quern_status qn_journal_take(qn_journal *journal, qn_digest key, qn_wire *value, bool *found,
                             quern_error *err);

void qn_journal_close(qn_journal *journal);

#endif
