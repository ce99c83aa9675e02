/* params.h: reading the parameters that a built-in job's options become. */
#ifndef QN_PARAMS_H
#define QN_PARAMS_H

#include <quern.h>

/* The VALUE if `param` is NAME=VALUE, else NULL. */
const char *qn_param_value(const char *param, const char *name);

/* The items of every parameter of this name, which commas part; `\,` is a comma inside an item.
 * NULL ends the list, which is the caller's to change. Returns NULL if the task has failed. */
char **qn_param_list(quern_task *task, const char *name);

/* Of such a list, or NULL. */
size_t qn_param_count(char *const *items);

#endif
