/* keeper.h: the master's hold on a depot.
 *
 * A thread renews the lease, saves what the journal has gained, and deletes in batches, so that the
 * master waits for none of these. Once the lease is lost, whatever would change the depot fails.
 * Any thread may call these, except open and close. Messages give the cause alone. */
#ifndef QN_KEEPER_H
#define QN_KEEPER_H

#include "store/depot.h"

typedef struct qn_keeper qn_keeper;

/* Takes the lease of `depot`, which stays the caller's. Appends the last holder's note to `note`.
 */
quern_status qn_keeper_open(qn_keeper **keeper, qn_depot *depot, const atomic_bool *stop,
                            qn_wire *note, quern_error *err);
/* The same depot, for as long as the lease is held. Its `remove` takes effect a little later, but
 * before any `put` or `list` that follows. It needs no closing. */
qn_depot *qn_keeper_depot(qn_keeper *keeper);

/* Succeeds only if the lease is still ours. */
quern_status qn_keeper_set_note(qn_keeper *keeper, quern_bytes note, quern_error *err);

/* See backup.h. Unless it `waits`, the save happens within a second. */
quern_status qn_keeper_restore(qn_keeper *keeper, const char *path, quern_error *err);
quern_status qn_keeper_back_up(qn_keeper *keeper, uint64_t size, bool waits, quern_error *err);

/* Deletes what `keep`, which may be NULL, does not want; but no lease, backup or upload's ticket.
 */
quern_status qn_keeper_clear(qn_keeper *keeper, bool (*keep)(void *context, const char *name),
                             void *context, quern_error *err);

/* Gives up the lease, after deleting everything unless it `keeps_work`. Both take NULL. */
void qn_keeper_leave(qn_keeper *keeper, bool keeps_work);
void qn_keeper_free(qn_keeper *keeper);

#endif
