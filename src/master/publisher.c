#include "master/publisher.h"

#include "base/thread.h"

#include <stdlib.h>

struct qn_publisher {
    qn_outputs outputs; /* these two are the thread's until it has a `status` or is joined */
    quern_error error;
    bool keeps_pieces;
    int wakeup;
    pthread_t thread;
    bool has_thread;
    atomic_bool stop;

    pthread_mutex_t lock; /* over all that follows */
    pthread_cond_t has_work;
    qn_delivery *queue;
    size_t first, end, capacity;
    bool finishing;
    qn_publisher_news news;
    quern_status status;
};

typedef enum work { DELIVER, COMMIT, LEAVE } work;

static work wait_for_work(qn_publisher *self, qn_delivery *delivery)
{
    pthread_mutex_lock(&self->lock);
    while (!atomic_load(&self->stop) &&
           (self->news.state == QN_PIECE_LOST || (self->first == self->end && !self->finishing)))
        pthread_cond_wait(&self->has_work, &self->lock);
    work next = atomic_load(&self->stop) ? LEAVE : self->first == self->end ? COMMIT : DELIVER;
    if (next == DELIVER)
        *delivery = self->queue[self->first];
    pthread_mutex_unlock(&self->lock);
    return next;
}

static quern_status hand_over(qn_publisher *self, qn_delivery delivery, bool *is_lost)
{
    quern_error *err = &self->error;
    bool claimed;
    *is_lost = false;
    QN_TRY(qn_outputs_claim(&self->outputs, delivery.output, delivery.object, &claimed, err));
    if (claimed)
        return QUERN_OK;
    qn_store *store = self->outputs.runtime->store;
    quern_status st = qn_store_fetch_copy(store, delivery.object, delivery.piece.size, err);
    if (st == QUERN_OK)
        st = qn_piece_verify(store, delivery.object, delivery.piece, err);
    *is_lost = st == QUERN_DAMAGED;
    if (st != QUERN_OK)
        return *is_lost ? QUERN_OK : st;
    return qn_outputs_publish(&self->outputs, delivery.output, delivery.object, delivery.piece.size,
                              err);
}

static quern_status deliver(qn_publisher *self, qn_delivery delivery)
{
    qn_store *store = self->outputs.runtime->store;
    bool is_lost;
    quern_status st = hand_over(self, delivery, &is_lost);
    qn_store_drop_copy(store, delivery.object);
    QN_TRY(st);
    if (!is_lost && !self->keeps_pieces && delivery.piece.size)
        qn_store_delete(store, delivery.object);
    pthread_mutex_lock(&self->lock);
    if (is_lost) {
        self->news.state = QN_PIECE_LOST;
        self->news.lost = delivery;
    } else {
        self->news.published++;
        if (++self->first == self->end)
            self->first = self->end = 0;
    }
    pthread_mutex_unlock(&self->lock);
    qn_wakeup_send(self->wakeup);
    return QUERN_OK;
}

static void tell(qn_publisher *self, quern_status status, bool committed)
{
    pthread_mutex_lock(&self->lock);
    self->status = status;
    self->news.state = committed ? QN_COMMITTED : QN_PUBLISHING;
    pthread_mutex_unlock(&self->lock);
    qn_wakeup_send(self->wakeup);
}

static void *publish(void *argument)
{
    qn_publisher *self = argument;
    quern_status st = qn_outputs_open(&self->outputs, &self->stop, &self->error);
    if (st == QUERN_OK)
        tell(self, st, false);
    qn_delivery delivery;
    work next = LEAVE;
    while (st == QUERN_OK && (next = wait_for_work(self, &delivery)) == DELIVER)
        st = deliver(self, delivery);
    if (next == COMMIT)
        st = qn_outputs_commit(&self->outputs, &self->error);
    tell(self, st, next == COMMIT && st == QUERN_OK);
    return NULL;
}

static quern_status start_thread(qn_publisher *self, quern_error *err)
{
    QN_TRY(qn_thread_start(&self->thread, publish, self, err));
    self->has_thread = true;
    return QUERN_OK;
}

quern_status qn_publisher_start(qn_publisher **publisher, const qn_outputs *outputs,
                                bool keeps_pieces, int wakeup, quern_error *err)
{
    qn_publisher *self = aligned_alloc(_Alignof(qn_publisher), sizeof *self);
    if (!self)
        return qn_error_oom(err);
    *self = (qn_publisher){*outputs, .keeps_pieces = keeps_pieces, .wakeup = wakeup,
                           .lock = PTHREAD_MUTEX_INITIALIZER, .has_work = PTHREAD_COND_INITIALIZER};
    quern_status st = start_thread(self, err);
    if (st == QUERN_OK)
        *publisher = self;
    else
        free(self);
    return st;
}

quern_status qn_publisher_add(qn_publisher *publisher, qn_delivery delivery, quern_error *err)
{
    pthread_mutex_lock(&publisher->lock);
    quern_status st = qn_array_reserve(&publisher->queue, &publisher->capacity, publisher->end + 1,
                                       sizeof *publisher->queue, err);
    if (st == QUERN_OK)
        publisher->queue[publisher->end++] = delivery;
    pthread_cond_signal(&publisher->has_work);
    pthread_mutex_unlock(&publisher->lock);
    return st;
}

void qn_publisher_finish(qn_publisher *publisher)
{
    pthread_mutex_lock(&publisher->lock);
    publisher->finishing = true;
    pthread_cond_signal(&publisher->has_work);
    pthread_mutex_unlock(&publisher->lock);
}

quern_status qn_publisher_ask(qn_publisher *publisher, qn_publisher_news *news, quern_error *err)
{
    pthread_mutex_lock(&publisher->lock);
    *news = publisher->news;
    if (news->state == QN_PIECE_LOST) {
        publisher->news.state = QN_PUBLISHING;
        publisher->first = publisher->end = 0;
        publisher->finishing = false;
    }
    news->waiting = publisher->end - publisher->first;
    quern_status st = publisher->status;
    if (st != QUERN_OK)
        *err = publisher->error;
    pthread_mutex_unlock(&publisher->lock);
    return st;
}

static void stop_thread(qn_publisher *self)
{
    atomic_store(&self->stop, true);
    qn_publisher_finish(self);
    if (self->has_thread)
        pthread_join(self->thread, NULL);
    self->has_thread = false;
}

quern_status qn_publisher_rewind(qn_publisher *publisher, bool *has_shown, quern_error *err)
{
    stop_thread(publisher);
    *has_shown = publisher->outputs.has_shown;
    if (*has_shown)
        return QUERN_OK;
    qn_outputs_rewind(&publisher->outputs);
    publisher->first = publisher->end = 0;
    publisher->finishing = false;
    publisher->news = (qn_publisher_news){0};
    publisher->status = QUERN_OK;
    atomic_store(&publisher->stop, false);
    return start_thread(publisher, err);
}

bool qn_publisher_stop(qn_publisher *publisher)
{
    if (!publisher)
        return false;
    stop_thread(publisher);
    qn_outputs_close(&publisher->outputs);
    bool committed = publisher->news.state == QN_COMMITTED;
    pthread_cond_destroy(&publisher->has_work);
    pthread_mutex_destroy(&publisher->lock);
    free(publisher->queue);
    free(publisher);
    return committed;
}
