/* spark/pool.h: attempts as the tasks of a Spark application.
 *
 * The master plans, accepts and publishes as always. Spark places the attempts, runs them again
 * when an executor is lost, and holds the objects that only later attempts read. All other objects
 * are in the master's work folder before their attempt is reported, so executors never see that.
 *
 *   pool.c -> link -> quern_driver.py -> quern_batch.py -> Spark -> quern_executor.py -> a worker
 */
#ifndef QN_SPARK_POOL_H
#define QN_SPARK_POOL_H

#include "store/input.h"
#include "worker/pool.h"

/* QUERN_USAGE if the options do not suit Spark. */
quern_status qn_spark_check_options(const quern_options *options, quern_error *err);

/* As qn_cluster_pool_open. `memory_bytes` is for each task. */
quern_status qn_spark_pool_open(qn_pool **pool, const quern_options *options,
                                const qn_listing *inputs, const char *folder, quern_error *err);

#endif
