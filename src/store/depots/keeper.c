#include "store/depots/keeper.h"

#include "base/thread.h"
#include "store/depots/backup.h"
#include "store/depots/lease.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { TICK_MS = 500 };
#define BATCH_BYTES (24 * QN_KIB) /* of names: about as many as S3 deletes at once */

struct qn_keeper {
    qn_depot guarded;
    qn_depot *depot;
    pthread_t thread;
    int wakeup;
    bool has_thread;
    atomic_bool is_lost;
    _Atomic uint64_t file_bytes; /* that the backup is to have */

    /* The first three are held during requests. The lease's is taken last. */
    pthread_mutex_t backup_lock, removal_lock, lease_lock, queue_lock;
    qn_backup backup;
    qn_lease lease;
    qn_lease_state state;
    qn_wire unwanted; /* names; under `queue_lock` */
};

/* ---- The lease ---- */

static quern_status unlock_lease(qn_keeper *self, quern_status status)
{
    atomic_store(&self->is_lost, !self->lease.is_held);
    pthread_mutex_unlock(&self->lease_lock);
    return status;
}

static quern_status keep_lease(qn_keeper *self, quern_error *err)
{
    pthread_mutex_lock(&self->lease_lock);
    return unlock_lease(self, qn_lease_keep(&self->lease, self->state, err));
}

static quern_status change_state(qn_keeper *self, qn_lease_state state, quern_error *err)
{
    pthread_mutex_lock(&self->lease_lock);
    self->state = state;
    return unlock_lease(self, qn_lease_renew(&self->lease, state, err));
}

quern_status qn_keeper_set_note(qn_keeper *keeper, quern_bytes note, quern_error *err)
{
    qn_wire copy = {0};
    qn_wire_raw(&copy, note);
    QN_TRY(qn_wire_check(&copy, err));
    pthread_mutex_lock(&keeper->lease_lock);
    qn_wire_release(&keeper->lease.note);
    keeper->lease.note = copy;
    return unlock_lease(keeper, qn_lease_renew(&keeper->lease, keeper->state, err));
}

/* ---- Deleting ---- */

static quern_bytes first_batch(quern_bytes names)
{
    size_t size = qn_min(names.size, BATCH_BYTES);
    while (names.data[size - 1])
        size++;
    return qn_bytes(names.data, size);
}

/* What fails to go now is deleted with the rest of the work. */
static quern_status remove_unwanted(qn_keeper *self, quern_error *err)
{
    pthread_mutex_lock(&self->removal_lock);
    pthread_mutex_lock(&self->queue_lock);
    QN_SCOPED(qn_wire) taken = self->unwanted;
    self->unwanted = (qn_wire){0};
    pthread_mutex_unlock(&self->queue_lock);
    quern_status st = QUERN_OK;
    for (quern_bytes names = qn_wire_content(&taken); st == QUERN_OK && names.size;) {
        quern_bytes batch = first_batch(names);
        st = keep_lease(self, err);
        if (st == QUERN_OK)
            st = self->depot->ops->remove(self->depot, batch, err);
        names = qn_skip(names, batch.size);
    }
    pthread_mutex_unlock(&self->removal_lock);
    return st;
}

/* ---- The guarded depot ---- */

static quern_status catch_up(qn_keeper *self, quern_error *err)
{
    (void)remove_unwanted(self, err);
    return keep_lease(self, err);
}

static quern_status guarded_put(qn_depot *depot, const char *name, qn_file_range content,
                                quern_error *err)
{
    qn_keeper *self = (qn_keeper *)depot;
    QN_TRY(catch_up(self, err));
    return self->depot->ops->put(self->depot, name, content, err);
}

static quern_status guarded_open(qn_depot *depot, const char *name, uint64_t offset, uint64_t size,
                                 qn_reader **reader, quern_error *err)
{
    qn_depot *plain = ((qn_keeper *)depot)->depot;
    return plain->ops->open(plain, name, offset, size, reader, err);
}

static quern_status guarded_size_of(qn_depot *depot, const char *name, uint64_t *size,
                                    quern_error *err)
{
    qn_depot *plain = ((qn_keeper *)depot)->depot;
    return plain->ops->size_of(plain, name, size, err);
}

static quern_status guarded_remove(qn_depot *depot, quern_bytes names, quern_error *err)
{
    qn_keeper *self = (qn_keeper *)depot;
    pthread_mutex_lock(&self->queue_lock);
    qn_wire_raw(&self->unwanted, names);
    quern_status st = qn_wire_check(&self->unwanted, err);
    pthread_mutex_unlock(&self->queue_lock);
    return st;
}

/* Whoever lists is about to delete, or to abort uploads. */
static quern_status guarded_list(qn_depot *depot, const char *prefix, qn_depot_visitor *visit,
                                 void *context, quern_error *err)
{
    qn_keeper *self = (qn_keeper *)depot;
    QN_TRY(catch_up(self, err));
    return self->depot->ops->list(self->depot, prefix, visit, context, err);
}

qn_depot *qn_keeper_depot(qn_keeper *keeper)
{
    return &keeper->guarded;
}

typedef struct clearing {
    qn_keeper *keeper;
    bool (*keep)(void *context, const char *name);
    void *context;
    bool keeps_backup;
    size_t queued_bytes;
} clearing;

static quern_status clear_name(void *context, const char *name, quern_error *err)
{
    clearing *how = context;
    quern_bytes text = quern_text(name);
    if (qn_starts_with(text, quern_text(QN_LEASE_NAME)) ||
        qn_starts_with(text, quern_text(QN_TICKET_PREFIX)) ||
        (how->keeps_backup && qn_starts_with(text, quern_text(QN_BACKUP_PREFIX))) ||
        (how->keep && how->keep(how->context, name)))
        return QUERN_OK;
    QN_TRY(guarded_remove(&how->keeper->guarded, qn_bytes(name, text.size + 1), err));
    if ((how->queued_bytes += text.size + 1) < BATCH_BYTES)
        return QUERN_OK;
    how->queued_bytes = 0;
    return remove_unwanted(how->keeper, err);
}

static quern_status clear(clearing how, quern_error *err)
{
    QN_TRY(guarded_list(&how.keeper->guarded, "", clear_name, &how, err));
    return remove_unwanted(how.keeper, err);
}

quern_status qn_keeper_clear(qn_keeper *keeper, bool (*keep)(void *context, const char *name),
                             void *context, quern_error *err)
{
    return clear((clearing){keeper, keep, context, .keeps_backup = true}, err);
}

/* ---- The backup ---- */

static quern_status save_backup(qn_keeper *self, quern_error *err)
{
    pthread_mutex_lock(&self->backup_lock);
    quern_status st = qn_backup_save(&self->backup, atomic_load(&self->file_bytes), err);
    pthread_mutex_unlock(&self->backup_lock);
    return st;
}

quern_status qn_keeper_restore(qn_keeper *keeper, const char *path, quern_error *err)
{
    pthread_mutex_lock(&keeper->backup_lock);
    atomic_store(&keeper->file_bytes, 0);
    quern_status st = qn_backup_restore(&keeper->backup, path, err);
    pthread_mutex_unlock(&keeper->backup_lock);
    return st;
}

quern_status qn_keeper_back_up(qn_keeper *keeper, uint64_t size, bool waits, quern_error *err)
{
    atomic_store(&keeper->file_bytes, size);
    if (atomic_load(&keeper->is_lost))
        return keep_lease(keeper, err);
    return waits ? save_backup(keeper, err) : QUERN_OK;
}

/* ---- The thread ---- */

/* What fails is tried again at the next tick. The lease must not wait for a restore. */
static void *tend(void *context)
{
    qn_keeper *self = context;
    quern_error unused;
    while (poll(&(struct pollfd){self->wakeup, POLLIN, 0}, 1, TICK_MS) <= 0)
        if (catch_up(self, &unused) == QUERN_OK && atomic_load(&self->file_bytes))
            (void)save_backup(self, &unused);
    return NULL;
}

static quern_status start(qn_keeper *self, const atomic_bool *stop, qn_wire *note, quern_error *err)
{
    QN_TRY(qn_wakeup_open(&self->wakeup, err));
    QN_TRY(qn_lease_take(&self->lease, stop, err));
    qn_wire_raw(note, qn_wire_content(&self->lease.note));
    QN_TRY(qn_wire_check(note, err));
    QN_TRY(qn_thread_start(&self->thread, tend, self, err));
    self->has_thread = true;
    return QUERN_OK;
}

quern_status qn_keeper_open(qn_keeper **keeper, qn_depot *depot, const atomic_bool *stop,
                            qn_wire *note, quern_error *err)
{
    static const qn_depot_ops ops = {.put = guarded_put,
                                     .open = guarded_open,
                                     .size_of = guarded_size_of,
                                     .remove = guarded_remove,
                                     .list = guarded_list};
    qn_keeper *self = *keeper = malloc(sizeof *self);
    if (!self)
        return qn_error_oom(err);
    *self = (qn_keeper){.guarded = {&ops, .most_bytes = depot->most_bytes},
                        .depot = depot,
                        .wakeup = -1,
                        .backup_lock = PTHREAD_MUTEX_INITIALIZER,
                        .removal_lock = PTHREAD_MUTEX_INITIALIZER,
                        .lease_lock = PTHREAD_MUTEX_INITIALIZER,
                        .queue_lock = PTHREAD_MUTEX_INITIALIZER,
                        .backup = {&self->guarded, .fd = -1},
                        .lease = {.depot = depot},
                        .state = QN_LEASE_HELD};
    quern_status st = start(self, stop, note, err);
    if (st != QUERN_OK) {
        qn_keeper_leave(self, true);
        qn_keeper_free(self);
        *keeper = NULL;
    }
    return st;
}

/* A worker that was given up may still be writing. Once the lease is closing it takes back what it
 * puts (see qn_depot_put), and the listing finds all that came before. */
static quern_status delete_all(qn_keeper *self, quern_error *err)
{
    QN_TRY(change_state(self, QN_LEASE_CLOSING, err));
    (void)self->depot->ops->abort_uploads(self->depot, &self->guarded, err);
    QN_TRY(clear((clearing){.keeper = self}, err));
    pthread_mutex_lock(&self->lease_lock);
    quern_status st = qn_lease_keep(&self->lease, self->state, err);
    if (st == QUERN_OK)
        qn_lease_delete(&self->lease);
    return unlock_lease(self, st);
}

void qn_keeper_leave(qn_keeper *keeper, bool keeps_work)
{
    if (!keeper)
        return;
    if (keeper->has_thread) {
        qn_wakeup_send(keeper->wakeup);
        pthread_join(keeper->thread, NULL);
        keeper->has_thread = false;
    }
    quern_error unused; /* the lease then expires, and the next job deletes what is left */
    if (!keeps_work)
        (void)delete_all(keeper, &unused);
    else if (save_backup(keeper, &unused) == QUERN_OK && catch_up(keeper, &unused) == QUERN_OK)
        (void)change_state(keeper, QN_LEASE_LEFT, &unused);
    pthread_mutex_lock(&keeper->lease_lock);
    keeper->lease.is_held = false;
    (void)unlock_lease(keeper, QUERN_OK);
}

void qn_keeper_free(qn_keeper *keeper)
{
    if (!keeper)
        return;
    if (keeper->wakeup >= 0)
        close(keeper->wakeup);
    qn_backup_release(&keeper->backup);
    qn_lease_release(&keeper->lease);
    qn_wire_release(&keeper->unwanted);
    free(keeper);
}
