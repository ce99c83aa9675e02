/* keys.h: the objects under a prefix, page by page. */
#ifndef QN_S3_KEYS_H
#define QN_S3_KEYS_H

#include "store/s3/client.h"

typedef struct qn_s3_entry {
    const char *name; /* the key, less the prefix */
    const char *etag;
    uint64_t size;
} qn_s3_entry;

/* Consoles show an empty folder by an empty object whose key ends with a slash. */
bool qn_s3_is_folder_mark(const qn_s3_entry *entry);

typedef struct qn_s3_walk {
    const qn_s3_address *prefix;
    /* Sends no request. Returning a failure ends the walk. */
    quern_status (*visit)(void *context, const qn_s3_entry *entry, quern_error *err);
    void *context;
} qn_s3_walk;

quern_status qn_s3_walk_keys(qn_s3 *s3, const qn_s3_walk *walk, quern_error *err);

/* Visits one page's entries, and replaces `*token` with the next page's; it is empty after the
 * last. */
quern_status qn_s3_walk_page(quern_bytes page, const qn_s3_walk *walk, qn_wire *token,
                             quern_error *err);

#endif
