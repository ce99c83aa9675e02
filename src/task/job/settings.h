/* settings.h: saves the options as bytes. Worker processes load them, and a resumed job compares
 * them to be sure that it is the same job. */
#ifndef QN_SETTINGS_H
#define QN_SETTINGS_H

#include "task/job/runtime.h"

/* Appends the options that can change the result. */
void qn_settings_identify(const quern_options *options, qn_wire *out);

/* Where a step's files lie in the work folder. */
void qn_settings_prefix(char prefix[PATH_MAX], const char *folder, uint32_t step);
/* Writes the file QN_SETTINGS_NAME, with the working directory, and copies the given files. Each
 * path is `prefix` and the file's name. Those of an upstream have QN_UPSTREAM_PREFIX between the
 * two. */
quern_status qn_settings_save(const qn_runtime *runtime, const char *prefix, quern_error *err);

typedef struct qn_saved_settings {
    quern_options options;
    qn_limits limits;
    quern_bytes findings; /* of the survey */
    quern_bytes table_list;
    const char *upstream_name;
    quern_bytes upstream_layout;
    qn_wire file;
    const char **lists;
} qn_saved_settings;

/* Also changes to the master's working directory. Free `*saved` after a failure too. */
quern_status qn_settings_load(qn_saved_settings **saved, const char *prefix, quern_error *err);
void qn_settings_free(qn_saved_settings *saved);

#endif
