/* link.h: two pipes between the Spark pool and its driver, quern_driver.py.
 *
 * spark-submit passes no descriptors on, so the driver opens ours through /proc. Each message is
 * its size, in 4 bytes, and then fields as in wire.h. A list is a count and that many texts.
 *
 *   the first  work folder, worker command, depends_on, memory, attempts, timeout
 *   STEP       step, HELLO, a HELLO that also checks the inputs, working directory, a list of
 *              the work folder's files that every task needs, and the step's own depends_on
 *   START      attempt, and the fields that needs.h describes
 *   CANCEL     attempt
 *   VARIABLES  a list, as access.h describes it, for the attempts that follow
 *
 * The driver answers with a step, an attempt, and part of a worker's message (protocol.h): kind,
 * text, bytes, own_fault, extent and record_offset. READY has the number of cores for its attempt.
 * GOODBYE fails the job. The driver stops Spark when its orders end. */
#ifndef QN_SPARK_LINK_H
#define QN_SPARK_LINK_H

#include "base/wire.h"

enum { QN_SPARK_STEP, QN_SPARK_START, QN_SPARK_CANCEL, QN_SPARK_VARIABLES };

/* Nothing here blocks. */
typedef struct qn_spark_link {
    int orders[2], replies[2];
    qn_wire outgoing, incoming;
    size_t sent_bytes, taken_bytes;
} qn_spark_link;

/* Release it after a failure too. */
quern_status qn_spark_link_open(qn_spark_link *link, quern_error *err);
void qn_spark_link_release(qn_spark_link *link);

/* A failure shows in the next exchange. */
void qn_spark_link_send(qn_spark_link *link, const qn_wire *message);
/* Waits for a reply, for room, for `wakeup` or for the timeout; then writes and reads. */
quern_status qn_spark_link_exchange(qn_spark_link *link, int wakeup, int timeout_ms,
                                    quern_error *err);
/* The reply is valid until the next exchange. */
bool qn_spark_link_next(qn_spark_link *link, quern_bytes *reply);

/* `items` may be NULL. */
void qn_spark_write_list(qn_wire *message, const char *const *items);

#endif
