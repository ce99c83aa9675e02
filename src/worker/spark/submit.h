/* submit.h: spark-submit, running the driver that this library carries. */
#ifndef QN_SPARK_SUBMIT_H
#define QN_SPARK_SUBMIT_H

#include "base/child.h"
#include "worker/spark/link.h"

#include <limits.h>

/* Start from {0}. */
typedef struct qn_spark_submit {
    qn_child child;
    char log[PATH_MAX];
} qn_spark_submit;

/* The driver and Spark's log go in a new folder within `folder`. */
quern_status qn_spark_submit_start(qn_spark_submit *submit, const quern_options *options,
                                   const char *folder, const qn_spark_link *link, quern_error *err);
/* Fails, with what Spark said, if it has ended. */
quern_status qn_spark_submit_check(qn_spark_submit *submit, quern_error *err);
/* Ends the application. A driver that `is_leaving` of its own accord is given time for that. */
void qn_spark_submit_stop(qn_spark_submit *submit, bool is_leaving);

#endif
