/* libcurl pushes bytes at a callback, while a reader pulls them. Its multi interface turns the one
 * into the other on the caller's thread: a transfer runs only while someone waits for it, and
 * pauses when the buffer is full. */
#include "store/s3/http.h"

#include "base/file.h"
#include "base/library.h"
#include "base/thread.h"

#define CURL_DISABLE_TYPECHECK /* its macros would hide the functions from the table */
#include <curl/curl.h>
#include <inttypes.h>
#include <stdlib.h>

#undef curl_easy_setopt
#undef curl_easy_getinfo

/* clang-format off */
#define CURL_FUNCTIONS(F)                                                                          \
    F(curl_global_init) F(curl_easy_init) F(curl_easy_cleanup) F(curl_easy_reset)                  \
    F(curl_easy_setopt) F(curl_easy_getinfo) F(curl_easy_header) F(curl_easy_pause)                \
    F(curl_easy_strerror) F(curl_multi_init) F(curl_multi_cleanup) F(curl_multi_add_handle)        \
    F(curl_multi_remove_handle) F(curl_multi_perform) F(curl_multi_poll) F(curl_multi_info_read)   \
    F(curl_multi_strerror) F(curl_slist_append) F(curl_slist_free_all) F(curl_getdate)
/* clang-format on */

#define BUFFER_BYTES (128 * QN_KIB)
enum { WATCH_MS = 100 };

struct qn_http {
    struct {
        CURL_FUNCTIONS(QN_LIBRARY_POINTER)
    } lib;
    qn_http_config config;
    CURLM *multi; /* keeps the connections */
    CURL *easy;

    struct curl_slist *headers;
    qn_http_body unsent;
    qn_wire received;
    size_t taken_bytes; /* of `received` */
    bool is_started, is_paused, is_done, has_moved;
    CURLcode result;
    char cause[CURL_ERROR_SIZE];
};

quern_status qn_http_body_take(qn_http_body *body, char *into, size_t size, quern_error *err)
{
    size_t got = size;
    if (body->data)
        memcpy(into, body->data + body->offset, size);
    else if (size)
        QN_TRY(qn_read_at(body->fd, into, size, body->offset, &got, err));
    body->offset += size;
    body->size -= size;
    return got == size ? QUERN_OK : qn_error(err, QUERN_FAILED, "the file to send has shrunk");
}

/* ---- What libcurl calls ---- */

static size_t on_receive(char *data, size_t unit, size_t count, void *context)
{
    qn_http *http = context;
    http->is_paused = http->received.size >= BUFFER_BYTES;
    if (http->is_paused)
        return CURL_WRITEFUNC_PAUSE;
    qn_wire_raw(&http->received, qn_bytes(data, unit * count));
    http->has_moved = true;
    return http->received.failed ? 0 : unit * count;
}

static size_t on_send(char *into, size_t unit, size_t count, void *context)
{
    qn_http *http = context;
    size_t size = qn_min(unit * count, http->unsent.size);
    quern_error unused;
    http->has_moved = true;
    return qn_http_body_take(&http->unsent, into, size, &unused) == QUERN_OK ? size
                                                                             : CURL_READFUNC_ABORT;
}

static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to)
{
    (void)context, (void)purpose;
    return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
}

/* ---- Waiting ---- */

static quern_status check_multi(qn_http *http, CURLMcode code, quern_error *err)
{
    return code ? qn_error(err, QUERN_SYSTEM, "%s", http->lib.curl_multi_strerror(code)) : QUERN_OK;
}

static quern_status check_result(const qn_http *http, quern_error *err)
{
    const char *cause = *http->cause ? http->cause : http->lib.curl_easy_strerror(http->result);
    switch (http->result) {
    case CURLE_OK:
        return QUERN_OK;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return qn_error(err, QUERN_FAILED, "%s; AWS_CA_BUNDLE names the certificates to trust",
                        cause);
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
        return qn_error(err, QUERN_FAILED, "%s", cause);
    default:
        return qn_error(err, QUERN_SYSTEM, "%s", cause);
    }
}

static quern_status advance(qn_http *http, quern_error *err)
{
    if (http->is_paused) {
        http->is_paused = false;
        http->result = http->lib.curl_easy_pause(http->easy, CURLPAUSE_CONT);
        QN_TRY(check_result(http, err));
    }
    int count;
    QN_TRY(check_multi(http, http->lib.curl_multi_perform(http->multi, &count), err));
    const CURLMsg *message = http->lib.curl_multi_info_read(http->multi, &count);
    if (message) {
        http->is_done = true;
        http->result = message->data.result;
    }
    return qn_wire_check(&http->received, err);
}

/* Until there is something to take, or the answer has ended. One turn counts for WATCH_MS at
 * most, so a process that was suspended does not wake to a stall. */
static quern_status fill(qn_http *http, quern_error *err)
{
    http->received.size = http->taken_bytes = 0;
    for (uint64_t idle_ms = 0; !http->is_done;) {
        http->has_moved = false;
        QN_TRY(advance(http, err));
        QN_TRY(http->config.watch(http->config.context, http->has_moved, err));
        if (http->received.size || http->is_done)
            break;
        if (http->has_moved)
            idle_ms = 0;
        if (idle_ms > http->config.stall_ms)
            return qn_error(err, QUERN_SYSTEM, "the server was silent for %" PRIu64 " ms",
                            http->config.stall_ms);
        uint64_t before_ms = qn_now_ms();
        QN_TRY(check_multi(http, http->lib.curl_multi_poll(http->multi, NULL, 0, WATCH_MS, NULL),
                           err));
        idle_ms += qn_min(qn_now_ms() - before_ms, WATCH_MS);
    }
    return http->received.size ? QUERN_OK : check_result(http, err);
}

/* ---- An exchange ---- */

#define SET(option, value) (http->lib.curl_easy_setopt(http->easy, option, value) == CURLE_OK)

/* HTTP/2 would go on buffering a paused stream. */
static bool set_up_connection(qn_http *http)
{
    const char *bundle = http->config.ca_bundle;
    return SET(CURLOPT_NOSIGNAL, 1L) && SET(CURLOPT_ERRORBUFFER, http->cause) &&
           SET(CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           SET(CURLOPT_OPENSOCKETFUNCTION, open_socket) &&
           SET(CURLOPT_BUFFERSIZE, (long)BUFFER_BYTES) &&
           (!*bundle || (SET(CURLOPT_CAINFO, bundle) && SET(CURLOPT_CAPATH, NULL)));
}

static bool set_up_request(qn_http *http, const char *method, const char *url)
{
    bool sends = strcmp(method, "PUT") == 0 || strcmp(method, "POST") == 0;
    return SET(CURLOPT_URL, url) && SET(CURLOPT_PATH_AS_IS, 1L) &&
           SET(CURLOPT_USERAGENT, "quern/" QUERN_VERSION) &&
           SET(CURLOPT_HTTPHEADER, http->headers) && SET(CURLOPT_CUSTOMREQUEST, method) &&
           SET(CURLOPT_NOBODY, (long)(strcmp(method, "HEAD") == 0)) &&
           SET(CURLOPT_WRITEFUNCTION, on_receive) && SET(CURLOPT_WRITEDATA, http) &&
           (!sends || (SET(CURLOPT_UPLOAD, 1L) && SET(CURLOPT_READFUNCTION, on_send) &&
                       SET(CURLOPT_READDATA, http) &&
                       SET(CURLOPT_INFILESIZE_LARGE, (curl_off_t)http->unsent.size)));
}

static bool add_headers(qn_http *http, quern_bytes lines)
{
    for (; lines.size; lines = qn_skip(lines, strlen(lines.data) + 1)) {
        struct curl_slist *longer = http->lib.curl_slist_append(http->headers, lines.data);
        if (!longer)
            return false;
        http->headers = longer;
    }
    return true;
}

quern_status qn_http_start(qn_http *http, const char *method, const char *url, quern_bytes headers,
                           qn_http_body body, int *status, quern_error *err)
{
    qn_http_end(http);
    http->lib.curl_easy_reset(http->easy);
    http->unsent = body;
    if (!add_headers(http, headers) || !set_up_connection(http) ||
        !set_up_request(http, method, url))
        return qn_error_oom(err);
    QN_TRY(check_multi(http, http->lib.curl_multi_add_handle(http->multi, http->easy), err));
    http->is_started = true;
    QN_TRY(fill(http, err));
    long code = 0;
    (void)http->lib.curl_easy_getinfo(http->easy, CURLINFO_RESPONSE_CODE, &code);
    *status = (int)code;
    return QUERN_OK;
}

const char *qn_http_header(qn_http *http, const char *name)
{
    struct curl_header *header;
    return http->lib.curl_easy_header(http->easy, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? header->value
               : "";
}

int64_t qn_http_time(qn_http *http, const char *name)
{
    return http->lib.curl_getdate(qn_http_header(http, name), NULL);
}

quern_status qn_http_read(qn_http *http, char *into, size_t size, size_t *got, quern_error *err)
{
    *got = 0;
    if (http->taken_bytes == http->received.size)
        QN_TRY(fill(http, err));
    *got = qn_min(size, http->received.size - http->taken_bytes);
    if (*got)
        memcpy(into, http->received.data + http->taken_bytes, *got);
    http->taken_bytes += *got;
    return QUERN_OK;
}

void qn_http_end(qn_http *http)
{
    /* If the rest has already arrived, taking it saves the connection. */
    quern_error unused;
    for (int turn = 0; turn < 2 && http->is_started && !http->is_done; turn++) {
        http->received.size = 0;
        if (advance(http, &unused) != QUERN_OK)
            break;
    }
    if (http->is_started)
        (void)http->lib.curl_multi_remove_handle(http->multi, http->easy);
    http->lib.curl_slist_free_all(http->headers);
    http->headers = NULL;
    http->received.size = http->taken_bytes = 0;
    http->received.failed = http->is_started = http->is_paused = http->is_done = false;
    http->result = CURLE_OK;
    http->cause[0] = '\0';
}

quern_status qn_http_new(qn_http **http, const qn_http_config *config, quern_error *err)
{
    static const char *const names[] = {CURL_FUNCTIONS(QN_LIBRARY_NAME) NULL};
    qn_http *self = calloc(1, sizeof *self);
    if (!self)
        return qn_error_oom(err);
    quern_status st = qn_library_load("libcurl.so.4", names, &self->lib, err);
    if (st != QUERN_OK) {
        free(self);
        return st;
    }
    self->config = *config;
    if (self->lib.curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK ||
        !(self->multi = self->lib.curl_multi_init()) ||
        !(self->easy = self->lib.curl_easy_init())) {
        qn_http_free(self);
        return qn_error(err, QUERN_SYSTEM, "libcurl cannot start");
    }
    *http = self;
    return QUERN_OK;
}

void qn_http_free(qn_http *http)
{
    if (!http)
        return;
    qn_http_end(http);
    http->lib.curl_easy_cleanup(http->easy);
    (void)http->lib.curl_multi_cleanup(http->multi);
    qn_wire_release(&http->received);
    free(http);
}
