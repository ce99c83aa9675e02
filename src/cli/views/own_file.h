/* own_file.h: keeps --stats and --report from overwriting what the job reads or writes, and
 * every output from overwriting its code. */
#ifndef QN_OWN_FILE_H
#define QN_OWN_FILE_H

#include "base/error.h"
#include "cli/options.h"

/* How the two files start, by which those of an earlier run are known. */
#define QN_STATS_START "{\n  \"succeeded\": "
#define QN_REPORT_START                                                                            \
    "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta "                        \
    "http-equiv=\"Content-Security-Policy\"\n      content=\"default-src 'none';"

/* Whether writing a file at `path` would replace `other`, which may be NULL and need not exist. */
bool qn_would_replace(const char *path, const char *other);

quern_status qn_check_own_file(const char *option, const char *path, const char *start,
                               const quern_options *options, quern_error *err);
quern_status qn_check_code_is_spared(const qn_invocation *invocation, quern_error *err);

#endif
