/* The process pool: a seat for each command, and one poll over all their pipes. */
#include "worker/launcher.h"

#include "worker/seat.h"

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
    qn_crew crew;
    qn_seat *seats;
    size_t seat_count;
    uint64_t next_launch_ms;
    struct pollfd *polled; /* each seat's, and then the bell */
} process_pool;

static qn_seat *seat_of_worker(process_pool *pool, uint32_t worker)
{
    for (size_t i = 0; i < pool->seat_count; i++)
        if (pool->seats[i].announced && pool->seats[i].worker == worker)
            return &pool->seats[i];
    return NULL;
}

static quern_status start_attempt(qn_pool *base, uint32_t worker, uint32_t attempt,
                                  quern_bytes description, quern_error *err)
{
    qn_seat *seat = seat_of_worker((process_pool *)base, worker);
    return seat ? qn_seat_start(seat, attempt, description, err) : QUERN_OK;
}

static void cancel_attempt(qn_pool *base, uint32_t attempt)
{
    process_pool *pool = (process_pool *)base;
    for (size_t i = 0; i < pool->seat_count; i++)
        if (qn_seat_cancel(&pool->seats[i], attempt))
            return;
}

static void retire_worker(qn_pool *base, uint32_t worker)
{
    qn_seat *seat = seat_of_worker((process_pool *)base, worker);
    if (seat)
        qn_seat_retire(seat);
}

static bool all_seats_closed(const process_pool *pool)
{
    for (size_t i = 0; i < pool->seat_count; i++)
        if (pool->seats[i].state != QN_SEAT_CLOSED)
            return false;
    return true;
}

/* Workers that have run out of patience while we were away are not to blame for it. */
static void advance_clock(qn_crew *crew)
{
    uint64_t away_ms = qn_awake_advance(&crew->clock);
    if (crew->launcher.patience_ms && away_ms > crew->launcher.patience_ms / 2)
        crew->excused_until_ms = crew->clock.now_ms + crew->launcher.silence_ms;
}

static quern_status tend_seats(process_pool *pool, int bell, uint64_t timeout_us, quern_error *err)
{
    size_t bell_at = pool->seat_count * QN_SEAT_DESCRIPTORS;
    for (size_t i = 0; i < pool->seat_count; i++)
        if (qn_seat_interest(&pool->seats[i], &pool->polled[i * QN_SEAT_DESCRIPTORS]))
            timeout_us = qn_min(timeout_us, EXIT_WAIT_US);
    pool->polled[bell_at] = (struct pollfd){bell, POLLIN, 0};
    struct timespec timeout = {.tv_nsec = (long)qn_min(timeout_us, LONGEST_WAIT_US) * 1000};
    if (ppoll(pool->polled, bell_at + 1, &timeout, NULL) < 0 && errno != EINTR)
        return qn_error_errno(err, "poll");
    advance_clock(&pool->crew);
    for (size_t i = 0; i < pool->seat_count; i++)
        QN_TRY(qn_seat_tend(&pool->seats[i], &pool->polled[i * QN_SEAT_DESCRIPTORS], err));
    return QUERN_OK;
}

static void fill_seats(process_pool *pool)
{
    const qn_crew *crew = &pool->crew;
    for (size_t i = 0; i < pool->seat_count && pool->next_launch_ms <= crew->clock.now_ms; i++) {
        if (!qn_seat_is_due(&pool->seats[i]))
            continue;
        qn_seat_launch(&pool->seats[i]);
        if (crew->launcher.is_cluster)
            pool->next_launch_ms = crew->clock.now_ms + LAUNCH_STEP_MS;
    }
}

static quern_status wait_for_news(qn_pool *base, int bell, int timeout_ms,
                                  qn_report_handler *handler, void *context, quern_error *err)
{
    process_pool *pool = (process_pool *)base;
    pool->crew.handler = handler;
    pool->crew.context = context;
    fill_seats(pool);
    uint64_t timeout_us = timeout_ms < 0 ? LONGEST_WAIT_US : (uint64_t)timeout_ms * 1000;
    if (!all_seats_closed(pool))
        QN_TRY(tend_seats(pool, bell, timeout_us, err));
    if (!pool->crew.refused && !all_seats_closed(pool))
        return QUERN_OK;
    *err = pool->crew.error;
    return pool->crew.status;
}

static void free_pool(process_pool *pool)
{
    free(pool->polled);
    free(pool->seats);
    free(pool);
}

static bool close_pool(qn_pool *base)
{
    process_pool *pool = (process_pool *)base;
    pool->crew.handler = NULL;
    for (size_t i = 0; i < pool->seat_count; i++)
        qn_seat_retire(&pool->seats[i]);
    quern_error unused;
    quern_status st = QUERN_OK;
    while (st == QUERN_OK && !all_seats_closed(pool))
        st = tend_seats(pool, -1, LONGEST_WAIT_US, &unused);
    for (size_t i = 0; i < pool->seat_count; i++)
        qn_seat_release(&pool->seats[i]);
    free_pool(pool);
    return true;
}

quern_status qn_launcher_open(qn_pool **pool, const qn_launcher *launcher, quern_error *err)
{
    static const qn_pool_ops ops = {start_attempt, cancel_attempt, retire_worker, wait_for_news,
                                    close_pool};
    process_pool *made = calloc(1, sizeof *made);
    if (!made)
        return qn_error_oom(err);
    made->base = (qn_pool){.ops = &ops, .can_kill = true, .machine_count = launcher->command_count};
    made->crew.launcher = *launcher;
    made->seats = calloc(launcher->command_count, sizeof *made->seats);
    made->polled = calloc(launcher->command_count * QN_SEAT_DESCRIPTORS + 1, sizeof *made->polled);
    if (!made->seats || !made->polled) {
        free_pool(made);
        return qn_error_oom(err);
    }
    quern_status st = QUERN_OK;
    for (size_t i = 0; i < launcher->command_count && st == QUERN_OK; i = ++made->seat_count)
        st = qn_seat_init(&made->seats[i], &made->crew, i, err);
    if (st == QUERN_OK)
        *pool = &made->base;
    else
        close_pool(&made->base);
    return st;
}
