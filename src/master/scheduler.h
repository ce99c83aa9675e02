/* scheduler.h: decides which attempt runs on which worker, which one counts, and when to give up.
 *
 * It owns no clock, descriptor or thread. The driver reports events and carries out the actions, so
 * the simulator can replay any failure from a seed. Use from one thread at a time.
 *
 * Tasks are numbered from 0 as they are added, at any time, and their stages never decrease. A task
 * starts only while every task of an earlier stage is accepted; lower numbers start first. The
 * first attempt to finish is KEPT, but its result, like a certain error, is provisional until all
 * earlier tasks are accepted. That gives the first error in input order, and lets a split guess
 * where it begins. No task starts after one with an error, unless a wrong guess may explain that.
 *
 * Invariants: a task has at most one kept attempt, and is accepted at most once between
 * revocations; a worker never has more slots in use than it has; a late or repeated report changes
 * nothing. Call order: new; then, for each event, step and drain next_action; free. */
#ifndef QN_SCHEDULER_H
#define QN_SCHEDULER_H

#include "base/pager.h"

typedef struct qn_sched qn_sched;

typedef struct qn_sched_config {
    /* The failures, or losses of its result, that end a task; at least 1. With 1 a task starts
     * again only after a wrong guess, and whatever else would be rerun for free ends the job. */
    uint32_t attempts;
    uint64_t timeout_ms; /* without a PROGRESS, whether or not `done` grows */
    bool can_kill;       /* else a timeout is the end of the job */
    const char *folder;  /* for the pager that holds its lists */
    /* Slots are places in another scheduler's queue. An attempt's age then says nothing, so none
     * times out or is backed up; and more slots would give it no more memory. */
    bool is_queue;
} qn_sched_config;

typedef enum qn_sched_event_kind {
    QN_ON_TICK,        /* workers_are_due */
    QN_ON_TASK,        /* stage, cost, continues, may_back_up */
    QN_ON_LIMIT,       /* no attempt at a task from `task` on may start; at first, no limit */
    QN_ON_DROP,        /* forget the tasks from `task` on; their numbers are used again */
    QN_ON_WORKER_UP,   /* worker, slots; a worker's number is never used again */
    QN_ON_WORKER_LOST, /* worker, blameless: its attempts have ended */
    QN_ON_PROGRESS,    /* attempt, done */
    QN_ON_SUCCESS,     /* attempt, begin, end, restored */
    QN_ON_FAILURE,     /* attempt, failure, begin, task */
    QN_ON_REVOKE,      /* the result of `task` is lost: it must be done and accepted again */
} qn_sched_event_kind;

typedef enum qn_failure {
    QN_FAIL_CHANCE,  /* a crash or the like: spends an attempt, and is certain if that was the last.
                        Also the end of a cancelled attempt */
    QN_FAIL_CERTAIN, /* it would recur: ends the job, once it is confirmed */
    QN_FAIL_MEMORY,  /* runs again with twice the slots, for free; certain when it has them all */
    QN_FAIL_INPUT,   /* the output of `task` is lost: this waits, for free, and that is revoked
                        unless it has been accepted again since this attempt started */
    QN_FAIL_MENDED,  /* the driver has removed the cause: runs again, with all its attempts back */
} qn_failure;

typedef struct qn_sched_event {
    qn_sched_event_kind kind;
    uint32_t task, stage, worker, slots, attempt;
    uint64_t cost, done; /* the task's input, and how much of it is done, in one unit */
    /* A task that `continues` must begin where the one before it ended. If its result or error
     * shows another `begin`, it is thrown away and the task runs again from there, for free. */
    bool continues;
    uint64_t begin, end;
    bool may_back_up; /* else the task never runs twice at once */
    qn_failure failure;
    bool blameless;
    bool workers_are_due; /* so a task that keeps failing can wait for another */
    bool restored;        /* the result is from an earlier run, so its time says nothing */
} qn_sched_event;

typedef enum qn_action_kind {
    QN_DO_START,   /* attempt (numbered from 0), task, worker, slots, ordinal, backup, begin */
    QN_DO_CANCEL,  /* attempt, worker; its slots stay in use until its end is reported */
    QN_DO_KEEP,    /* attempt, task: hold on to this result, or certain error */
    QN_DO_DISCARD, /* attempt, task: once for every attempt that has ended and is not, or no longer,
                      kept */
    QN_DO_ACCEPT,  /* attempt, task: the kept result counts. In task order, but for revoked tasks */
    QN_DO_RETIRE,  /* worker: it keeps failing tasks that others can do. Report its loss */
    QN_DO_GIVE_UP, /* attempt, task, reason: the job has failed. No action follows */
} qn_action_kind;

typedef enum qn_reason {
    QN_REASON_ERROR,    /* `attempt` failed, and cannot be mended by running it again */
    QN_REASON_ATTEMPTS, /* `attempt` was the task's last, and was lost with its worker */
    QN_REASON_TIMEOUT,  /* `attempt` hung, and was the last or cannot be killed. It may be one that
                           was cancelled, even at a task that has been dropped */
    QN_REASON_LOST,     /* the output of `task` has been lost too often; `attempt` is the reader
                           that missed it or, after a REVOKE, the one that made it */
} qn_reason;

/* An attempt's DISCARD never comes before a GIVE_UP that names it. After a GIVE_UP the driver
 * itself clears away the attempts that are left. */
typedef struct qn_action {
    qn_action_kind kind;
    uint32_t attempt, task, worker, slots;
    uint32_t ordinal; /* how many attempts at the task were started before */
    bool backup;
    bool begin_known; /* the task continues another, and must start at `begin` */
    uint64_t begin;
    qn_reason reason;
    bool timed_out; /* CANCEL: for making no progress, which spends an attempt */
} qn_action;

/* Returns NULL when out of memory. */
qn_sched *qn_sched_new(const qn_sched_config *config);
void qn_sched_free(qn_sched *sched);

/* Borrows `event`. `now_ms` never decreases. Fails only when out of memory. The driver may step
 * while it drains, to report on the action in hand: an ACCEPT or a START is the last action that
 * has been decided. Ticks should come every 20 ms or so. */
quern_status qn_sched_step(qn_sched *sched, uint64_t now_ms, const qn_sched_event *event,
                           quern_error *err);
/* Returns false when nothing is left to do before the next event. */
bool qn_sched_next_action(qn_sched *sched, qn_action *action);

/* Whether every task so far is accepted, as far as the drained actions have told. */
bool qn_sched_settled(const qn_sched *sched);

#endif
