/* command_job.h: the job of `quern run --map CMD --reduce CMD`, whose steps are shell commands. */
#ifndef QN_COMMAND_JOB_H
#define QN_COMMAND_JOB_H

#include <quern.h>

/* Its parameters are QN_COMMAND_PREFIX and an option's name: map, combine, reduce, fold, by,
 * order-by and each-file. Any other is a variable for the commands' environment. */
extern const quern_job qn_command_job;

#define QN_COMMAND_PREFIX "quern."
#define QN_INPUT_FILE_VARIABLE "QUERN_INPUT_FILE"

#endif
