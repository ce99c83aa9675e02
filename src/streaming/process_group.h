/* process_group.h: what the processes that a command left behind are doing. */
#ifndef QN_PROCESS_GROUP_H
#define QN_PROCESS_GROUP_H

#include <stdbool.h>
#include <sys/types.h>

/* Whether a process of the group, other than this one, is computing or waiting for a disk. */
bool qn_group_is_busy(pid_t group);

#endif
