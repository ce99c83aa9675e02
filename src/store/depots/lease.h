/* lease.h: how a master keeps other masters out of a depot.
 *
 * The lease is one small object, which is only ever written on the condition that it is unchanged.
 * Its holder writes it again every few seconds. Another master takes it over once it has stayed the
 * same for ten seconds, or at once if it can see that the holder's process has ended. No clocks of
 * two machines are compared.
 *
 * The lease also carries a note. A write of the note succeeds only while the lease is held, so a
 * master that has been replaced cannot leave one. Use from one thread at a time. Messages give the
 * cause alone. */
#ifndef QN_LEASE_H
#define QN_LEASE_H

#include "store/depot.h"

/* Every name that starts so belongs to the lease. */
#define QN_LEASE_NAME "lease"

/* The first byte of the object. */
typedef enum qn_lease_state {
    QN_LEASE_HELD = 'h',
    QN_LEASE_LEFT = 'l',    /* the next master need not wait */
    QN_LEASE_CLOSING = 'c', /* its holder is deleting all the work */
} qn_lease_state;

/* Start from {depot}. */
typedef struct qn_lease {
    qn_depot *depot;
    qn_wire note; /* the holder may change it before a renewal */
    uint64_t token, writes;
    uint64_t renewed_ms; /* when the last write that succeeded was sent */
    bool is_held;
} qn_lease;

/* Reads the note, whoever holds the lease. `*exists` is false in a depot that is not in use. */
quern_status qn_lease_look(qn_lease *lease, bool *exists, quern_error *err);
/* Fails if a living master holds it, or if the server does not honour conditions. */
quern_status qn_lease_take(qn_lease *lease, const atomic_bool *stop, quern_error *err);
/* Clears `is_held`, and fails, if another master has taken it. */
quern_status qn_lease_renew(qn_lease *lease, qn_lease_state state, quern_error *err);
/* Renews it if that is due. After a success, no other master can take it for several seconds. */
quern_status qn_lease_keep(qn_lease *lease, qn_lease_state state, quern_error *err);
void qn_lease_delete(qn_lease *lease);
void qn_lease_release(qn_lease *lease);

#endif
