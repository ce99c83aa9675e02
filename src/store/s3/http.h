/* http.h: one HTTP exchange at a time, over connections that are kept for the next.
 *
 * The caller pulls the answer at its own pace, so little is ever buffered. A failure that may pass,
 * such as a reset or a stall, is QUERN_SYSTEM. Certificates are always verified. Redirects are the
 * caller's to follow. Call order: new; any number of times start, reads, end; free. */
#ifndef QN_HTTP_H
#define QN_HTTP_H

#include "base/wire.h"

typedef struct qn_http qn_http;

typedef struct qn_http_config {
    const char *ca_bundle; /* or "" for the system's */
    uint64_t stall_ms;
    /* Called ten times a second or more while waiting; a failure ends the wait. */
    quern_status (*watch)(void *context, bool has_moved, quern_error *err);
    void *context;
} qn_http_config;

/* `size` bytes at `data`; or with no `data`, at `offset` in a file. */
typedef struct qn_http_body {
    const char *data;
    uint64_t size, offset;
    int fd;
} qn_http_body;

/* Moves the body's first `size` bytes, which it must have, to `into`. */
quern_status qn_http_body_take(qn_http_body *body, char *into, size_t size, quern_error *err);

quern_status qn_http_new(qn_http **http, const qn_http_config *config, quern_error *err);
void qn_http_free(qn_http *http);

/* Sends a request, and waits for the answer's `*status`. `headers` are lines, each with a NUL. Only
 * PUT and POST have a body. */
quern_status qn_http_start(qn_http *http, const char *method, const char *url, quern_bytes headers,
                           qn_http_body body, int *status, quern_error *err);
/* One of the answer's headers, or "". Valid until the next call here. */
const char *qn_http_header(qn_http *http, const char *name);
/* A header that is a date, in seconds since 1970; or -1. */
int64_t qn_http_time(qn_http *http, const char *name);
/* `*got` is 0 at the end of the answer. */
quern_status qn_http_read(qn_http *http, char *into, size_t size, size_t *got, quern_error *err);
/* Where the answer has not been read to its end, this may cost the connection. */
void qn_http_end(qn_http *http);

#endif
