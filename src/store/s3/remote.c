#include "store/s3.h"

static void release(qn_access *access)
{
    qn_s3_free(access->s3);
    access->s3 = NULL;
}

const qn_remote qn_s3_remote = {
    QN_S3_SCHEME,
    .client_bytes = 2 * QN_MIB, /* its buffers, and the certificates that it trusts */
    .list = qn_s3_list,
    .open = qn_s3_open,
    .release = release,
    .before_fork = qn_s3_share_credentials,
    .open_file = qn_s3_file_target_open,
    .open_folder = qn_s3_folder_target_open,
    .file_settler = &qn_s3_file_settler,
    .folder_settler = &qn_s3_folder_settler,
    .send_part = qn_s3_send_part,
    .open_depot = qn_s3_depot_open,
};
