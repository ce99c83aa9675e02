/* Every write follows a read. That finds a write of ours whose answer was lost. It also finds that
 * the lease is gone, which the condition may not: MinIO ignores If-Match for a missing object. */
#include "store/depots/lease.h"

#include "base/hash.h"
#include "base/thread.h"
#include "store/owner.h"

#include <poll.h>
#include <time.h>

#define WITNESS_NAME QN_LEASE_NAME "-witness"

enum {
    RENEWAL_MS = 2000,
    EXPIRY_MS = 10000,
    PAUSE_MS = 250,
    DYING_JOB_MS = 1000, /* a process that was just killed may still seem to run */
    MOST_WRITES = 10,
};

/* What a read has found. */
typedef struct sighting {
    qn_versioned object;
    bool exists;
    char state;
    uint64_t token;
    qn_owner owner;
    quern_bytes note;
} sighting;

/* Unlike qn_now_ms, this runs on while the machine is suspended, as the other master's does. */
static uint64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static void copy_word(char *into, size_t capacity, const char *word)
{
    *qn_put(into, qn_bytes(word, word ? strnlen(word, capacity - 1) : 0)) = '\0';
}

static quern_status look(qn_depot *depot, sighting *seen, quern_error *err)
{
    quern_status st = depot->ops->get_versioned(depot, QN_LEASE_NAME, &seen->object, err);
    *seen = (sighting){seen->object, .exists = st == QUERN_OK};
    if (st != QUERN_OK)
        return st == QUERN_DAMAGED ? QUERN_OK : st;
    qn_unwire in = {qn_wire_content(&seen->object.content), false};
    qn_owner *owner = &seen->owner;
    seen->state = (char)qn_unwire_number(&in);
    seen->token = qn_unwire_number(&in);
    (void)qn_unwire_number(&in);
    copy_word(owner->host, sizeof owner->host, qn_unwire_text(&in));
    copy_word(owner->boot, sizeof owner->boot, qn_unwire_text(&in));
    copy_word(owner->pid_namespace, sizeof owner->pid_namespace, qn_unwire_text(&in));
    copy_word(owner->pid, sizeof owner->pid, qn_unwire_text(&in));
    copy_word(owner->start_time, sizeof owner->start_time, qn_unwire_text(&in));
    seen->note = qn_unwire_bytes(&in);
    return in.failed ? qn_error(err, QUERN_FAILED, "it holds a lease that quern did not write")
                     : QUERN_OK;
}

/* The count makes the content new each time, and so the version. */
static quern_status write_if(qn_lease *lease, qn_lease_state state, const char *version,
                             bool *is_written, quern_error *err)
{
    qn_owner self = qn_owner_self();
    const char *const words[] = {self.host, self.boot, self.pid_namespace, self.pid,
                                 self.start_time};
    QN_SCOPED(qn_wire) content = {0};
    qn_wire_number(&content, state);
    qn_wire_number(&content, lease->token);
    qn_wire_number(&content, ++lease->writes);
    for (size_t i = 0; i < QN_COUNT_OF(words); i++)
        qn_wire_text(&content, words[i]);
    qn_wire_bytes(&content, qn_wire_content(&lease->note));
    *is_written = false;
    QN_TRY(qn_wire_check(&content, err));
    return lease->depot->ops->put_if(lease->depot, QN_LEASE_NAME, qn_wire_content(&content),
                                     version, is_written, err);
}

static quern_status adopt_note(qn_lease *lease, const sighting *seen, quern_error *err)
{
    qn_wire_release(&lease->note);
    qn_wire_raw(&lease->note, seen->note);
    return qn_wire_check(&lease->note, err);
}

quern_status qn_lease_look(qn_lease *lease, bool *exists, quern_error *err)
{
    sighting seen = {0};
    quern_status st = look(lease->depot, &seen, err);
    *exists = seen.exists;
    if (st == QUERN_OK)
        st = adopt_note(lease, &seen, err);
    qn_wire_release(&seen.object.content);
    return st;
}

/* ---- Taking it ---- */

static quern_status in_use(const sighting *seen, quern_error *err)
{
    return qn_error(err, QUERN_FAILED, "it is in use by another job, on %s",
                    qn_excerpt_of(quern_text(seen->owner.host)).text);
}

/* Leaves in `seen` the lease that may be replaced, if there is one. */
static quern_status await_expiry(qn_lease *lease, sighting *seen, const atomic_bool *stop,
                                 quern_error *err)
{
    qn_owner self = qn_owner_self();
    QN_TRY(look(lease->depot, seen, err));
    const qn_versioned first = seen->object;
    for (uint64_t start_ms = now_ms(), waited_ms = 0;;) {
        if (!seen->exists || seen->state == QN_LEASE_LEFT || seen->token == lease->token)
            return QUERN_OK;
        qn_owner_state holder = qn_owner_state_of(&seen->owner, &self, false);
        if (holder == QN_OWNER_HAS_ENDED)
            return QUERN_OK;
        if (strcmp(seen->object.version, first.version) != 0 ||
            (holder == QN_OWNER_RUNS && waited_ms >= DYING_JOB_MS))
            return in_use(seen, err);
        if (holder == QN_OWNER_UNKNOWN && first.least_age_ms + waited_ms >= EXPIRY_MS)
            return QUERN_OK;
        QN_TRY(qn_check_stop(stop, err));
        (void)poll(NULL, 0, PAUSE_MS);
        waited_ms = now_ms() - start_ms;
        QN_TRY(look(lease->depot, seen, err));
    }
}

static quern_status win(qn_lease *lease, sighting *seen, const atomic_bool *stop, quern_error *err)
{
    quern_status st = QUERN_OK;
    for (int tries = 0; tries < MOST_WRITES; tries++) {
        QN_TRY(await_expiry(lease, seen, stop, err));
        QN_TRY(adopt_note(lease, seen, err));
        lease->renewed_ms = now_ms();
        st = write_if(lease, QN_LEASE_HELD, seen->exists ? seen->object.version : NULL,
                      &lease->is_held, err);
        if (lease->is_held || (st != QUERN_OK && st != QUERN_SYSTEM))
            return st;
        (void)poll(NULL, 0, PAUSE_MS * tries);
    }
    return st == QUERN_OK ? qn_error(err, QUERN_FAILED, "the server refuses every condition") : st;
}

/* Tries a write whose condition is false. */
static quern_status check_is_refused(qn_lease *lease, const char *version, quern_error *err)
{
    bool is_written;
    quern_status st;
    for (int tries = 1;; tries++) {
        st = write_if(lease, QN_LEASE_HELD, version, &is_written, err);
        if (st != QUERN_SYSTEM || tries == MOST_WRITES)
            break;
        (void)poll(NULL, 0, PAUSE_MS * tries);
    }
    return is_written ? qn_error(err, QUERN_FAILED,
                                 "the server ignores the conditions on writes that keep a second "
                                 "job out; give --work a folder instead")
                      : st;
}

quern_status qn_lease_take(qn_lease *lease, const atomic_bool *stop, quern_error *err)
{
    sighting seen = {0};
    lease->token = qn_random() | 1;
    quern_status st = win(lease, &seen, stop, err);
    qn_wire_release(&seen.object.content);
    if (st == QUERN_OK)
        st = check_is_refused(lease, NULL, err);
    if (st == QUERN_OK)
        st = check_is_refused(lease, "00000000000000000000000000000000", err);
    if (st == QUERN_OK)
        st = qn_depot_put_bytes(lease->depot, WITNESS_NAME, quern_text("\n"), err);
    if (st != QUERN_OK && lease->is_held && !seen.exists)
        qn_lease_delete(lease);
    lease->is_held = st == QUERN_OK;
    return st;
}

/* ---- Holding it ---- */

static quern_status lose(qn_lease *lease, quern_error *err)
{
    lease->is_held = false;
    return qn_error(err, QUERN_FAILED,
                    "this job has lost its lease, as happens when another takes over after ten "
                    "seconds of silence");
}

/* Between our read and our write of an expired lease, another job may have come, finished and
 * deleted it. The write has then made it anew, but the witness is still gone. */
static quern_status check_witness(qn_lease *lease, quern_error *err)
{
    uint64_t size;
    quern_status st = qn_depot_size_of(lease->depot, WITNESS_NAME, &size, err);
    if (st != QUERN_DAMAGED)
        return st;
    qn_lease_delete(lease);
    return lose(lease, err);
}

static quern_status renew(qn_lease *lease, qn_lease_state state, sighting *seen, quern_error *err)
{
    for (int tries = 1; lease->is_held; tries++) {
        QN_TRY(look(lease->depot, seen, err));
        if (seen->token != lease->token)
            break;
        bool is_written;
        uint64_t start_ms = now_ms();
        quern_status st = write_if(lease, state, seen->object.version, &is_written, err);
        if (is_written && now_ms() - lease->renewed_ms >= EXPIRY_MS)
            QN_TRY(check_witness(lease, err));
        if (is_written) {
            lease->renewed_ms = start_ms;
            return QUERN_OK;
        }
        if (st != QUERN_OK && (st != QUERN_SYSTEM || tries >= MOST_WRITES))
            return st;
        if (tries > MOST_WRITES)
            break;
        (void)poll(NULL, 0, PAUSE_MS * (tries - 1));
    }
    return lose(lease, err);
}

quern_status qn_lease_renew(qn_lease *lease, qn_lease_state state, quern_error *err)
{
    sighting seen = {0};
    quern_status st = renew(lease, state, &seen, err);
    qn_wire_release(&seen.object.content);
    return st;
}

quern_status qn_lease_keep(qn_lease *lease, qn_lease_state state, quern_error *err)
{
    bool is_fresh = lease->is_held && now_ms() - lease->renewed_ms < RENEWAL_MS;
    return is_fresh ? QUERN_OK : qn_lease_renew(lease, state, err);
}

void qn_lease_delete(qn_lease *lease)
{
    qn_depot_remove(lease->depot, WITNESS_NAME);
    qn_depot_remove(lease->depot, QN_LEASE_NAME);
    lease->is_held = false;
}

void qn_lease_release(qn_lease *lease)
{
    qn_wire_release(&lease->note);
}
