/* config.h: who we are to S3 and where it is, from AWS's usual variables and files.
 *
 * Each process reads them for itself, so credentials never pass through the work folder or a
 * command line. No metadata service is asked, and no message shows a value. */
#ifndef QN_S3_CONFIG_H
#define QN_S3_CONFIG_H

#include "base/error.h"

#include <limits.h>

typedef struct qn_s3_credentials {
    char key_id[256], secret[256];
    char token[16384]; /* "" unless they are temporary */
} qn_s3_credentials;

enum { QN_REGION_BYTES = 64, QN_ENDPOINT_BYTES = 512 };

typedef struct qn_s3_config {
    qn_s3_credentials credentials;
    char region[QN_REGION_BYTES];
    char endpoint[QN_ENDPOINT_BYTES]; /* http(s)://HOST[:PORT][/PATH], or "" for Amazon's */
    char addressing_style[16];        /* "path", "virtual", or else our choice */
    char ca_bundle[PATH_MAX];         /* or "" for the system's */
    unsigned tries;                   /* of one request */
} qn_s3_config;

/* QUERN_FAILED without credentials. */
quern_status qn_s3_config_load(qn_s3_config *config, quern_error *err);

/* Whether it is fit to be part of a host's name. */
bool qn_s3_is_region(const char *text);

#endif
