/* The process pool: a worker link for each command, and one poll over all their pipes. */
#include "worker/launcher.h"

#include "worker/worker_link.h"

#include <errno.h>
#include <stdlib.h>

enum {
    LONGEST_WAIT_US = QN_AWAKE_STEP_MS / 4 * 1000,
    /* A process closes its pipes just before it can be reaped, and SIGCHLD is not ours to take. */
    EXIT_WAIT_US = 100,
    /* A burst of launches would swamp Slurm's controller, or a gateway's sshd. */
    LAUNCH_STEP_MS = 40,
};

typedef struct process_pool {
    qn_pool base;
    qn_worker_setup setup;
    qn_worker_link *worker_links;
    size_t worker_link_count;
    uint64_t next_launch_ms;
    struct pollfd *polled; /* each worker link's, and then the wakeup */
} process_pool;

static qn_worker_link *worker_link_of_worker(process_pool *pool, uint32_t worker)
{
    for (size_t i = 0; i < pool->worker_link_count; i++)
        if (pool->worker_links[i].announced && pool->worker_links[i].worker == worker)
            return &pool->worker_links[i];
    return NULL;
}

static quern_status start_attempt(qn_pool *base, uint32_t worker, uint32_t attempt,
                                  quern_bytes spec, quern_error *err)
{
    qn_worker_link *link = worker_link_of_worker((process_pool *)base, worker);
    return link ? qn_worker_link_start(link, attempt, spec, err) : QUERN_OK;
}

static void cancel_attempt(qn_pool *base, uint32_t attempt)
{
    process_pool *pool = (process_pool *)base;
    for (size_t i = 0; i < pool->worker_link_count; i++)
        if (qn_worker_link_cancel(&pool->worker_links[i], attempt))
            return;
}

static void retire_worker(qn_pool *base, uint32_t worker)
{
    qn_worker_link *link = worker_link_of_worker((process_pool *)base, worker);
    if (link)
        qn_worker_link_retire(link);
}

static bool all_worker_links_closed(const process_pool *pool)
{
    for (size_t i = 0; i < pool->worker_link_count; i++)
        if (pool->worker_links[i].state != QN_WORKER_LINK_CLOSED)
            return false;
    return true;
}

/* Workers that have run out of patience while we were away are not to blame for it. */
static void advance_clock(qn_worker_setup *setup)
{
    uint64_t away_ms = qn_awake_advance(&setup->clock);
    if (setup->launcher.patience_ms && away_ms > setup->launcher.patience_ms / 2)
        setup->excused_until_ms = setup->clock.now_ms + setup->launcher.silence_ms;
}

static quern_status tend_worker_links(process_pool *pool, int wakeup, uint64_t timeout_us,
                                      quern_error *err)
{
    size_t wakeup_at = pool->worker_link_count * QN_WORKER_LINK_DESCRIPTORS;
    for (size_t i = 0; i < pool->worker_link_count; i++)
        if (qn_worker_link_prepare_poll(&pool->worker_links[i],
                                        &pool->polled[i * QN_WORKER_LINK_DESCRIPTORS]))
            timeout_us = qn_min(timeout_us, EXIT_WAIT_US);
    pool->polled[wakeup_at] = (struct pollfd){wakeup, POLLIN, 0};
    struct timespec timeout = {.tv_nsec = (long)qn_min(timeout_us, LONGEST_WAIT_US) * 1000};
    if (ppoll(pool->polled, wakeup_at + 1, &timeout, NULL) < 0 && errno != EINTR)
        return qn_error_errno(err, "poll");
    advance_clock(&pool->setup);
    for (size_t i = 0; i < pool->worker_link_count; i++)
        QN_TRY(qn_worker_link_step(&pool->worker_links[i],
                                   &pool->polled[i * QN_WORKER_LINK_DESCRIPTORS], err));
    return QUERN_OK;
}

static void fill_worker_links(process_pool *pool)
{
    const qn_worker_setup *setup = &pool->setup;
    for (size_t i = 0; i < pool->worker_link_count && pool->next_launch_ms <= setup->clock.now_ms;
         i++) {
        if (!qn_worker_link_is_due(&pool->worker_links[i]))
            continue;
        qn_worker_link_launch(&pool->worker_links[i]);
        if (setup->launcher.is_cluster)
            pool->next_launch_ms = setup->clock.now_ms + LAUNCH_STEP_MS;
    }
}

static quern_status wait_for_news(qn_pool *base, int wakeup, int timeout_ms,
                                  qn_report_handler *handler, void *context, quern_error *err)
{
    process_pool *pool = (process_pool *)base;
    pool->setup.handler = handler;
    pool->setup.context = context;
    fill_worker_links(pool);
    uint64_t timeout_us = timeout_ms < 0 ? LONGEST_WAIT_US : (uint64_t)timeout_ms * 1000;
    if (!all_worker_links_closed(pool))
        QN_TRY(tend_worker_links(pool, wakeup, timeout_us, err));
    if (!pool->setup.refused && !all_worker_links_closed(pool))
        return QUERN_OK;
    *err = pool->setup.error;
    return pool->setup.status;
}

static quern_status begin_step(qn_pool *base, const qn_runtime *runtime, uint32_t step,
                               quern_error *err)
{
    (void)runtime;
    process_pool *pool = (process_pool *)base;
    advance_clock(&pool->setup);
    pool->setup.step = step;
    pool->setup.next_worker = 0;
    for (size_t i = 0; i < pool->worker_link_count; i++)
        QN_TRY(qn_worker_link_begin_step(&pool->worker_links[i], err));
    return QUERN_OK;
}

static void free_pool(process_pool *pool)
{
    free(pool->polled);
    free(pool->worker_links);
    free(pool);
}

static bool close_pool(qn_pool *base)
{
    process_pool *pool = (process_pool *)base;
    pool->setup.handler = NULL;
    for (size_t i = 0; i < pool->worker_link_count; i++)
        qn_worker_link_retire(&pool->worker_links[i]);
    quern_error unused;
    quern_status st = QUERN_OK;
    while (st == QUERN_OK && !all_worker_links_closed(pool))
        st = tend_worker_links(pool, -1, LONGEST_WAIT_US, &unused);
    for (size_t i = 0; i < pool->worker_link_count; i++)
        qn_worker_link_release(&pool->worker_links[i]);
    free_pool(pool);
    return true;
}

quern_status qn_launcher_open(qn_pool **pool, const qn_launcher *launcher, quern_error *err)
{
    static const qn_pool_ops ops = {start_attempt, cancel_attempt, retire_worker,
                                    wait_for_news, close_pool,     begin_step};
    process_pool *made = calloc(1, sizeof *made);
    if (!made)
        return qn_error_oom(err);
    made->base = (qn_pool){.ops = &ops, .can_kill = true, .machine_count = launcher->command_count};
    made->setup.launcher = *launcher;
    made->worker_links = calloc(launcher->command_count, sizeof *made->worker_links);
    made->polled =
        calloc(launcher->command_count * QN_WORKER_LINK_DESCRIPTORS + 1, sizeof *made->polled);
    if (!made->worker_links || !made->polled) {
        free_pool(made);
        return qn_error_oom(err);
    }
    quern_status st = QUERN_OK;
    for (size_t i = 0; i < launcher->command_count && st == QUERN_OK; i = ++made->worker_link_count)
        st = qn_worker_link_init(&made->worker_links[i], &made->setup, i, err);
    if (st == QUERN_OK)
        *pool = &made->base;
    else
        close_pool(&made->base);
    return st;
}
