/* logs.h: what telling formats apart needs to know of logs. */
#ifndef QN_LOGS_H
#define QN_LOGS_H

#include <quern.h>

#define QN_REGEX_PREFIX "regex:"

bool qn_is_access_log_line(quern_bytes line);
bool qn_is_error_log_line(quern_bytes line);

#endif
