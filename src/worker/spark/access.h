/* access.h: the variables that a worker on an executor gets from the master: its locale, and the
 * credentials for S3, if it reads from there.
 *
 * They travel inside Spark's tasks. As options or settings they would show in `ps`, in Spark's UI
 * and in its event log. Each item of the list is NAME=VALUE; or NAME, to unset it; or @NAME=TEXT,
 * for a variable that is to name a private file with that text. */
#ifndef QN_SPARK_ACCESS_H
#define QN_SPARK_ACCESS_H

#include "worker/spark/needs.h"

quern_status qn_spark_list_variables(qn_string_list *variables, bool reads_s3, quern_error *err);

#endif
