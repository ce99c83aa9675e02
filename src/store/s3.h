/* s3.h: objects of S3 as inputs, outputs and work. docs/s3.md says what users can count on.
 *
 * The folder s3/ has the rest, from the bottom up: ini, config, credential_process and address;
 * http, xml, error_body and signer; client; keys, inputs and reader; upload_log, upload,
 * folder_commit, the two targets and depot. In a build without libcurl, OpenSSL and Expat,
 * s3_absent.c stands in for it. */
#ifndef QN_S3_H
#define QN_S3_H

#include "store/remote.h"

#define QN_S3_SCHEME "s3://"

/* `name` may be NULL. */
static inline bool qn_s3_is_address(const char *name)
{
    return name && qn_starts_with(quern_text(name), quern_text(QN_S3_SCHEME));
}

/* As the members of qn_remote. */
quern_status qn_s3_list(qn_listing *listing, const qn_search *search, uint32_t index,
                        quern_error *err);
qn_target_opener qn_s3_file_target_open, qn_s3_folder_target_open;
extern const qn_settler qn_s3_file_settler, qn_s3_folder_settler;
quern_status qn_s3_open(qn_reader **reader, const qn_input *input, qn_stretch stretch,
                        qn_access *access, const atomic_bool *stop, quern_error *err);
quern_status qn_s3_depot_open(qn_depot **depot, const quern_options *options, quern_error *err);
void qn_s3_free(qn_s3 *s3);

/* For a worker, before it forks: its attempts then share the answer of a `credential_process`. */
void qn_s3_share_credentials(void);

quern_status qn_s3_send_part(const qn_remote_part *part, qn_access *access, quern_error *err);

#endif
