/* task_roster.h: a roster that a task owns. */
#ifndef QN_TASK_ROSTER_H
#define QN_TASK_ROSTER_H

#include "task/task.h"
#include "worker/roster.h"

static inline void qn_task_roster_release(void *roster)
{
    qn_roster_release(roster);
}

/* An empty one that lasts as quern_alloc's memory does, or NULL if the task has failed. */
static inline qn_roster *qn_task_roster_new(quern_task *task)
{
    qn_roster *roster = quern_alloc(task, sizeof *roster);
    return roster && quern_defer(task, qn_task_roster_release, roster) ? roster : NULL;
}

/* Fails the task if an addition has failed. */
static inline bool qn_task_roster_is_whole(quern_task *task, const qn_roster *roster)
{
    quern_error err;
    return qn_task_check(task, qn_roster_check(roster, &err), &err);
}

#endif
