#include "master/intake.h"

#include "base/thread.h"

#include <stdlib.h>

#define MAX_QUEUED_BYTES QN_MIB

typedef struct queued {
    struct queued *next;
    qn_planned_split planned;
    char split[];
} queued;

struct qn_intake {
    qn_planning planning;
    pthread_t thread;
    int bell;
    atomic_bool stop;
    queued *taken;

    pthread_mutex_t lock; /* over all that follows */
    pthread_cond_t may_go_on;
    queued *first, **last;
    size_t chunks_allowed, queued_bytes;
    bool ended;
    quern_status status;
    quern_error error;
};

static quern_status add(void *context, const qn_planned_split *planned, quern_error *err)
{
    qn_intake *intake = context;
    queued *item = malloc(sizeof *item + planned->split.size);
    if (!item)
        return qn_error_oom(err);
    *item = (queued){.planned = *planned};
    qn_put(item->split, planned->split);
    item->planned.split.data = item->split;

    pthread_mutex_lock(&intake->lock);
    if (!intake->first)
        qn_bell_ring(intake->bell);
    *intake->last = item;
    intake->last = &item->next;
    intake->chunks_allowed -= planned->has_chunk;
    intake->queued_bytes += sizeof *item + planned->split.size;
    while ((!intake->chunks_allowed || intake->queued_bytes > MAX_QUEUED_BYTES) &&
           !atomic_load(&intake->stop))
        pthread_cond_wait(&intake->may_go_on, &intake->lock);
    pthread_mutex_unlock(&intake->lock);
    return atomic_load(&intake->stop) ? qn_error(err, QUERN_CANCELLED, "cancelled") : QUERN_OK;
}

static void *plan(void *argument)
{
    qn_intake *intake = argument;
    const qn_planning *planning = &intake->planning;
    quern_status st =
        (planning->sample_copies ? qn_plan_sample : qn_plan_splits)(planning, &intake->error);
    pthread_mutex_lock(&intake->lock);
    intake->ended = true;
    intake->status = st;
    pthread_mutex_unlock(&intake->lock);
    qn_bell_ring(intake->bell);
    return NULL;
}

quern_status qn_intake_start(qn_intake **intake, const qn_planning *planning, size_t chunks_ahead,
                             int bell, quern_error *err)
{
    qn_intake *self = malloc(sizeof *self);
    if (!self)
        return qn_error_oom(err);
    *self = (qn_intake){*planning,
                        .bell = bell,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .may_go_on = PTHREAD_COND_INITIALIZER,
                        .last = &self->first,
                        .chunks_allowed = chunks_ahead};
    self->planning.stop = &self->stop;
    self->planning.add = add;
    self->planning.context = self;
    quern_status st = qn_thread_start(&self->thread, plan, self, err);
    if (st == QUERN_OK)
        *intake = self;
    else
        free(self);
    return st;
}

bool qn_intake_take(qn_intake *intake, qn_planned_split *planned)
{
    free(intake->taken);
    pthread_mutex_lock(&intake->lock);
    queued *item = intake->taken = intake->first;
    if (item) {
        if (!(intake->first = item->next))
            intake->last = &intake->first;
        *planned = item->planned;
        intake->queued_bytes -= sizeof *item + planned->split.size;
        if (intake->queued_bytes < MAX_QUEUED_BYTES / 2)
            pthread_cond_signal(&intake->may_go_on);
    }
    pthread_mutex_unlock(&intake->lock);
    return item != NULL;
}

bool qn_intake_is_open(qn_intake *intake)
{
    pthread_mutex_lock(&intake->lock);
    bool is_open = !intake->ended || intake->first;
    pthread_mutex_unlock(&intake->lock);
    return is_open;
}

bool qn_intake_ended(qn_intake *intake, quern_status *status, quern_error *err)
{
    bool ended = !qn_intake_is_open(intake);
    if (ended && (*status = intake->status) != QUERN_OK)
        *err = intake->error;
    return ended;
}

void qn_intake_chunk_done(qn_intake *intake)
{
    pthread_mutex_lock(&intake->lock);
    intake->chunks_allowed++;
    pthread_cond_signal(&intake->may_go_on);
    pthread_mutex_unlock(&intake->lock);
}

void qn_intake_stop(qn_intake *intake)
{
    if (!intake)
        return;
    atomic_store(&intake->stop, true);
    qn_intake_chunk_done(intake);
    pthread_join(intake->thread, NULL);
    for (qn_planned_split planned; qn_intake_take(intake, &planned);)
        continue;
    pthread_cond_destroy(&intake->may_go_on);
    pthread_mutex_destroy(&intake->lock);
    free(intake);
}
