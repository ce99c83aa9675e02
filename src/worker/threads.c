/* The thread pool. Each slot is a mailbox with a thread of its own, started when the slot is first
 * used; the lowest free slot is taken, so a small job starts few threads. There is no shared queue,
 * because the master never starts more attempts than there are slots. */
#include "base/thread.h"
#include "task/job/runtime.h"
#include "worker/pool.h"
#include "worker/progress.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { CLOSE_PATIENCE_SECONDS = 3 };

/* Only a RUNNING slot's spec and result belong to its thread. */
typedef enum slot_state { SLOT_FREE, SLOT_RUNNING, SLOT_FINISHED } slot_state;

typedef struct thread_slot {
    qn_attempt_progress progress;
    qn_progress_reading last_reading;
    _Atomic slot_state state;
    uint32_t attempt;
    qn_wire spec, result;
    sem_t wake; /* posted once for each attempt, and once more to end the thread */
    pthread_t thread;
    bool is_joined;
    const struct thread_pool *pool;
} thread_slot;

typedef struct thread_pool {
    qn_pool base;
    const qn_runtime *runtime;
    thread_slot *slots;
    uint32_t slot_count, thread_count;
    int finished_wakeup;
    bool announced, retired;
    uint64_t next_reading_ms;
} thread_pool;

static void *run_slot(void *argument)
{
    thread_slot *slot = argument;
    for (;;) {
        (void)TEMP_FAILURE_RETRY(sem_wait(&slot->wake));
        if (slot->state != SLOT_RUNNING)
            break;
        const quern_options *options = &slot->pool->runtime->options;
        qn_keep_spare_regions(qn_min(qn_spare_bytes(options) / slot->pool->slot_count, 8 * QN_MIB));
        qn_keep_shelved_region(
            qn_min(qn_shelved_bytes(options) / slot->pool->slot_count, 48 * QN_MIB));
        qn_attempt_run(slot->pool->runtime, qn_wire_content(&slot->spec), &slot->progress,
                       &slot->result);
        slot->state = SLOT_FINISHED;
        qn_wakeup_send(slot->pool->finished_wakeup);
    }
    qn_keep_spare_regions(0);
    qn_keep_shelved_region(0);
    return NULL;
}

static quern_status find_free_slot(thread_pool *pool, thread_slot **found, quern_error *err)
{
    for (*found = pool->slots; *found < pool->slots + pool->thread_count; ++*found)
        if ((*found)->state == SLOT_FREE)
            return QUERN_OK;
    assert(pool->thread_count < pool->slot_count);
    thread_slot *slot = *found;
    *slot = (thread_slot){.pool = pool};
    sem_init(&slot->wake, 0, 0);
    QN_TRY(qn_thread_start(&slot->thread, run_slot, slot, err));
    pool->thread_count++;
    return QUERN_OK;
}

static quern_status start_attempt(qn_pool *base, uint32_t worker, uint32_t attempt,
                                  quern_bytes spec, quern_error *err)
{
    (void)worker;
    thread_slot *slot;
    QN_TRY(find_free_slot((thread_pool *)base, &slot, err));
    qn_wire_release(&slot->spec);
    qn_wire_raw(&slot->spec, spec);
    QN_TRY(qn_wire_check(&slot->spec, err));
    qn_attempt_progress_reset(&slot->progress, &slot->last_reading);
    slot->attempt = attempt;
    slot->state = SLOT_RUNNING;
    sem_post(&slot->wake);
    return QUERN_OK;
}

static void cancel_attempt(qn_pool *base, uint32_t attempt)
{
    thread_pool *pool = (thread_pool *)base;
    for (uint32_t i = 0; i < pool->thread_count; i++)
        if (pool->slots[i].attempt == attempt)
            pool->slots[i].progress.cancelled = true;
}

static void retire_worker(qn_pool *base, uint32_t worker)
{
    (void)worker;
    ((thread_pool *)base)->retired = true;
}

static void report_end(thread_slot *slot, qn_report_handler *handler, void *context)
{
    qn_report report = {.kind = QN_ATTEMPT_RETURNED,
                        .attempt = slot->attempt,
                        .result = qn_wire_content(&slot->result),
                        .record_offset = QN_NO_RECORD};
    if (slot->result.failed) {
        report.kind = QN_ATTEMPT_CRASHED;
        report.text = "out of memory";
        report.output = quern_text("");
    }
    handler(context, &report);
    qn_wire_release(&slot->result);
    slot->state = SLOT_FREE;
}

static void report_progress(thread_slot *slot, qn_report_handler *handler, void *context)
{
    const qn_progress_reading *reading = &slot->last_reading;
    if (qn_attempt_progress_read(&slot->progress, &slot->last_reading))
        handler(context, &(qn_report){.kind = QN_ATTEMPT_ALIVE,
                                      .attempt = slot->attempt,
                                      .done_bytes = reading->done_bytes,
                                      .extent = reading->extent,
                                      .record_offset = reading->record_offset});
}

static void report_slots(thread_pool *pool, qn_report_handler *handler, void *context)
{
    uint64_t now_ms = qn_now_ms();
    bool read_progress_items = now_ms >= pool->next_reading_ms;
    if (read_progress_items)
        pool->next_reading_ms = now_ms + QN_PROGRESS_INTERVAL_MS;
    for (uint32_t i = 0; i < pool->thread_count; i++) {
        if (pool->slots[i].state == SLOT_FINISHED)
            report_end(&pool->slots[i], handler, context);
        else if (read_progress_items && pool->slots[i].state == SLOT_RUNNING)
            report_progress(&pool->slots[i], handler, context);
    }
}

static quern_status wait_for_news(qn_pool *base, int wakeup, int timeout_ms,
                                  qn_report_handler *handler, void *context, quern_error *err)
{
    thread_pool *pool = (thread_pool *)base;
    if (pool->retired) {
        handler(context, &(qn_report){.kind = QN_WORKER_LOST, .text = "retired"});
        return qn_error(err, QUERN_SYSTEM, "no worker is left");
    }
    if (!pool->announced) {
        pool->announced = true;
        handler(context, &(qn_report){.kind = QN_WORKER_UP, .slots = pool->slot_count});
        return QUERN_OK;
    }
    struct pollfd wakeups[] = {{pool->finished_wakeup, POLLIN, 0}, {wakeup, POLLIN, 0}};
    if (timeout_ms < 0 || timeout_ms > QN_PROGRESS_INTERVAL_MS)
        timeout_ms = QN_PROGRESS_INTERVAL_MS;
    if (poll(wakeups, QN_COUNT_OF(wakeups), timeout_ms) < 0 && errno != EINTR)
        return qn_error_errno(err, "poll");
    qn_wakeup_clear(pool->finished_wakeup);
    report_slots(pool, handler, context);
    return QUERN_OK;
}

static bool join_threads(thread_pool *pool)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSE_PATIENCE_SECONDS;
    bool all_ended = true;
    for (size_t i = 0; i < pool->thread_count; i++) {
        thread_slot *slot = &pool->slots[i];
        if (!slot->is_joined)
            slot->is_joined = pthread_timedjoin_np(slot->thread, NULL, &deadline) == 0;
        all_ended &= slot->is_joined;
    }
    return all_ended;
}

static bool close_pool(qn_pool *base)
{
    thread_pool *pool = (thread_pool *)base;
    for (uint32_t i = 0; i < pool->thread_count; i++) {
        pool->slots[i].progress.cancelled = true;
        sem_post(&pool->slots[i].wake);
    }
    if (!join_threads(pool))
        return false;
    for (uint32_t i = 0; i < pool->thread_count; i++) {
        sem_destroy(&pool->slots[i].wake);
        qn_wire_release(&pool->slots[i].spec);
        qn_wire_release(&pool->slots[i].result);
    }
    if (pool->finished_wakeup >= 0)
        close(pool->finished_wakeup);
    free(pool->slots);
    free(pool);
    return true;
}

quern_status qn_thread_pool_open(qn_pool **pool, const qn_runtime *runtime, uint32_t slots,
                                 quern_error *err)
{
    static const qn_pool_ops ops = {start_attempt, cancel_attempt, retire_worker, wait_for_news,
                                    .close = close_pool};
    thread_pool *made = malloc(sizeof *made);
    if (!made)
        return qn_error_oom(err);
    *made = (thread_pool){
        .base.ops = &ops, .runtime = runtime, .slot_count = slots, .finished_wakeup = -1};
    made->slots = aligned_alloc(_Alignof(thread_slot), slots * sizeof(thread_slot));
    quern_status st = made->slots ? qn_wakeup_open(&made->finished_wakeup, err) : qn_error_oom(err);
    if (st == QUERN_OK)
        *pool = &made->base;
    else
        close_pool(&made->base);
    return st;
}
