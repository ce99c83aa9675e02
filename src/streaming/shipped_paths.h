/* shipped_paths.h: on Spark, a file that a command names by an absolute path has travelled to
 * another place. $QUERN_MOVED lists those paths, one to a line, and $QUERN_SHIPPED is the folder
 * that stands for their root. */
#ifndef QN_SHIPPED_PATHS_H
#define QN_SHIPPED_PATHS_H

#include <quern.h>

/* Returns `text`, or a copy in the task's memory in which those paths lead to the new place. */
const char *qn_follow_shipped_paths(quern_task *task, const char *text);

#endif
