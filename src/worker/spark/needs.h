/* needs.h: what an attempt needs that an executor lacks, as its specification shows.
 *
 * A START order has these fields: a title for Spark's UI; the worker's START line; the attempt's
 * first object, and how many it may write; whether the master reads the first; the extents of
 * objects that it reads; the file of unpacked archives, and the extents of that. An extent is three
 * numbers of 64 bits: its object, its start and its end. */
#ifndef QN_SPARK_NEEDS_H
#define QN_SPARK_NEEDS_H

#include "base/string_list.h"
#include "task/job/runtime.h"

/* Appends those fields, and sets `reads_s3` if the attempt does. A long START line names a file in
 * `folder`. */
quern_status qn_spark_write_needs(qn_wire *order, const qn_runtime *runtime, uint32_t attempt,
                                  quern_bytes message, const char *folder, bool *reads_s3,
                                  quern_error *err);

/* Adds the names in the work folder that every worker of the step reads. */
quern_status qn_spark_list_step_files(qn_string_list *names, const qn_runtime *runtime,
                                      const char *folder, quern_error *err);

#endif
