/* upload_log.h: tracks the multipart uploads of one output until each is completed or aborted.
 *
 * S3 charges for unfinished uploads, and its own list does not say which job began them. So each
 * upload has a ticket: a file in a folder beside the job's work folder, which the master locks.
 * Workers add their tickets there too. When the job ends, every upload that still has a ticket is
 * aborted. The folder's name is derived from the output's, so the next job for that output finds
 * what a killed master left. If the job works in a depot, the tickets are kept there instead.
 *
 * Call order: find; in the master, take; any of the rest; release. Messages give the cause alone.
 */
#ifndef QN_S3_UPLOAD_LOG_H
#define QN_S3_UPLOAD_LOG_H

#include "store/own_folder.h"
#include "store/s3/client.h"

/* The header by which an object shows the number of the ticket that made it. */
#define QN_TICKET_HEADER "x-amz-meta-quern-upload"

/* Start from {0}. */
typedef struct qn_upload_log {
    qn_s3 *s3;
    qn_s3_address output;
    char place[PATH_MAX], name[64], tickets[PATH_MAX];
    qn_own_folder folder; /* held by the master */
    qn_depot *depot;      /* may be NULL */
} qn_upload_log;

typedef struct qn_ticket_name {
    char text[17];
} qn_ticket_name;
qn_ticket_name qn_name_of_ticket(uint64_t ticket);

quern_status qn_upload_log_find(qn_upload_log *uploads, qn_s3 *s3, const qn_s3_address *output,
                                qn_store *store, quern_error *err);
/* The same without a job: `place` is what qn_upload_log_find had found, and `depot` may be NULL. */
quern_status qn_upload_log_find_in(qn_upload_log *uploads, qn_s3 *s3, const qn_s3_address *output,
                                   const char *place, qn_depot *depot, quern_error *err);
/* Locks it, with the uploads that an earlier job left. */
quern_status qn_upload_log_hold(qn_upload_log *uploads, quern_error *err);
/* Locks it, and aborts what an earlier job left. */
quern_status qn_upload_log_take(qn_upload_log *uploads, quern_error *err);
/* What cannot be aborted now, for lack of a server or of rights, stays for the next job. */
void qn_upload_log_release(qn_upload_log *uploads);
/* Unlocks it, and keeps every upload. */
void qn_upload_log_leave(qn_upload_log *uploads);

/* Aborts the uploads of all the tickets in a depot, whatever their output. */
quern_status qn_upload_log_abort_any(qn_s3 *s3, qn_depot *depot, quern_error *err);

/* Of the object `name` in an output that is a folder. */
quern_status qn_upload_log_address_of(const qn_upload_log *uploads, const char *name,
                                      qn_s3_address *address, quern_error *err);

/* Starts an upload to `address`, which is in the output's bucket, and gives its `*id`. */
quern_status qn_upload_log_begin(const qn_upload_log *uploads, uint64_t ticket,
                                 const qn_s3_address *address, qn_wire *id, quern_error *err);
/* Notes that all its parts have arrived. `completion` is the request that will join them. */
quern_status qn_upload_log_finish(const qn_upload_log *uploads, uint64_t ticket,
                                  const char *completion, quern_error *err);
bool qn_upload_log_is_finished(const qn_upload_log *uploads, uint64_t ticket,
                               const qn_s3_address *address);
/* An upload that is gone already is no failure. */
quern_status qn_s3_abort_upload(qn_s3 *s3, const qn_s3_address *address, const char *id,
                                quern_error *err);
/* Frees the ticket's number for another upload. Its own is aborted with the losers. */
quern_status qn_upload_log_give_up(const qn_upload_log *uploads, uint64_t ticket, quern_error *err);
/* Makes the object appear, if the one that it replaces has the ETag `replaced`. "" stands for no
 * object, and NULL for any. */
quern_status qn_upload_log_complete(const qn_upload_log *uploads, uint64_t ticket,
                                    const char *replaced, quern_error *err);
/* Whether the object at `address` comes from the upload of that ticket. Fails if we may not see. */
quern_status qn_upload_log_has_made(qn_s3 *s3, uint64_t ticket, const qn_s3_address *address,
                                    bool *has_made, quern_error *err);

#define QN_OVERTAKEN "another job has written there meanwhile"

#endif
