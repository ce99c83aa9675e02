/* pool.h: the workers of one job, as the master sees them.
 *
 * A pool carries a task's specification to a slot, and the result back, as opaque bytes. It
 * decides nothing: the master starts and cancels attempts, and hears of them in reports. There are
 * three kinds: threads of this process, worker processes, and Spark. Use from one thread.
 *
 * Each started attempt ends in exactly one RETURNED or CRASHED, or in the LOST of its worker; only
 * then is its slot free. Workers are numbered from 0, and a replacement gets a new number. */
#ifndef QN_POOL_H
#define QN_POOL_H

#include "task/attempt/attempt.h"

typedef enum qn_report_kind {
    QN_WORKER_UP, /* ready, with `slots`; a process also gives `memory_bytes` and, as `text`, its
                     host */
    QN_WORKER_NOTICE, /* `text` tells the user of a machine that is late, lost or given up */
    QN_WORKER_LOST,   /* dead, silent or retired, and all its attempts with it; `text` says why */
    QN_ATTEMPT_ALIVE, /* it has made progress, and has read `done_bytes` */
    QN_ATTEMPT_RETURNED, /* `result` is what qn_attempt_run wrote */
    QN_ATTEMPT_CRASHED,  /* it died or was killed without a result; `text` says how */
    QN_ATTEMPT_PRINTED,  /* user code wrote `result` to its stdout or stderr */
} qn_report_kind;

/* Borrowed for the length of the callback. */
typedef struct qn_report {
    qn_report_kind kind;
    uint32_t worker, slots, attempt;
    uint64_t done_bytes, memory_bytes;
    quern_bytes result;
    const char *text;   /* "killed by signal 11 (Segmentation fault)" */
    quern_bytes output; /* CRASHED and LOST: the end of its stderr */

    /* ALIVE and CRASHED: the record that map was working on, or QN_NO_RECORD. */
    uint32_t extent;
    uint64_t record_offset;
    bool own_fault; /* CRASHED: by a fault, abort or exit of its own, not a signal from outside */
    bool blameless; /* LOST: through the master's own pause, so no attempt is spent */
} qn_report;

typedef void qn_report_handler(void *context, const qn_report *report);

typedef struct qn_pool qn_pool;

typedef struct qn_pool_ops {
    /* Copies `spec`. A worker that turns out to be gone is reported, not an error. */
    quern_status (*start)(qn_pool *pool, uint32_t worker, uint32_t attempt, quern_bytes spec,
                          quern_error *err);
    /* A process is killed; a thread is asked to stop. An attempt that has ended is ignored. */
    void (*cancel)(qn_pool *pool, uint32_t attempt);
    /* Ends a worker that keeps failing, and starts no other in its place. */
    void (*retire)(qn_pool *pool, uint32_t worker);
    /* Waits for news, for `wakeup` (which it does not clear), for a signal, or for `timeout_ms`;
     * then passes on all that has happened. `handler` does not call the pool. This is also what
     * keeps workers alive and replaces them; it fails when no worker can be had. */
    quern_status (*wait)(qn_pool *pool, int wakeup, int timeout_ms, qn_report_handler *handler,
                         void *context, quern_error *err);
    /* Stops every attempt and worker, and frees the pool. Returns false if a thread would not stop
     * within a few seconds. Then call it again, or leak all that the thread can reach, the runtime
     * included. */
    bool (*close)(qn_pool *pool);
    /* For processes, before they first start and between two jobs: has them prepare this step of
     * the session. Their attempts end unreported, and each comes up again with a new number. */
    quern_status (*begin_step)(qn_pool *pool, const qn_runtime *runtime, uint32_t step,
                               quern_error *err);
} qn_pool_ops;

struct qn_pool {
    const qn_pool_ops *ops;
    bool can_kill;        /* a hung attempt can be ended */
    size_t machine_count; /* of a pool of processes, whether or not they have come */
    /* It has a scheduler of its own, and wants every attempt as soon as that may start. It shows as
     * one worker, whose `slots` say how many run at once. Each of those has `memory_bytes` to
     * itself. The pool watches for attempts that hang or lag. */
    bool is_queue;
};

/* One worker, whose threads start as they are needed. */
quern_status qn_thread_pool_open(qn_pool **pool, const qn_runtime *runtime, uint32_t slots,
                                 quern_error *err);

/* One worker on this machine, started as `options->worker_command`, which finds the job in `folder`
 * (see qn_runtime_load). For other machines, see cluster.h. */
quern_status qn_process_pool_open(qn_pool **pool, const quern_options *options, const char *folder,
                                  uint32_t slots, quern_error *err);

/* What all the threads of a pool may keep between attempts (see qn_keep_spare_regions). A cache
 * makes a task of each file, however short. */
static inline size_t qn_spare_bytes(const quern_options *options)
{
    return options->cache_folder ? options->memory_bytes / 64 : 0;
}

/* The same for qn_keep_shelved_region, where the budget is ample. */
static inline size_t qn_shelved_bytes(const quern_options *options)
{
    return options->memory_bytes >= 2 * QN_GIB ? options->memory_bytes / 32 : 0;
}

#endif
