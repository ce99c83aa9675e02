#include "store/s3/client.h"

#include "base/hash.h"
#include "base/thread.h"
#include "store/s3/xml.h"

#include <poll.h>
#include <stdlib.h>

#define MAX_ANSWER_BYTES (8 * QN_MIB) /* a page of 1,000 of the longest keys has half that */
enum {
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 10000,
    NAP_MS = 50,
    STALL_MS = 30000,
    WIND_UP_MS = 3000,
    TRIES_IN_DOUBT = 3,
};

/* ---- Waiting ---- */

static quern_status watch(void *context, bool has_moved, quern_error *err)
{
    qn_s3 *s3 = context;
    if (has_moved && s3->access->beats)
        atomic_fetch_add_explicit(s3->access->beats, 1, memory_order_relaxed);
    if (!s3->access->stop || !atomic_load(s3->access->stop))
        return QUERN_OK;
    if (!s3->stopped_ms)
        s3->stopped_ms = qn_now_ms();
    if (s3->winds_up && qn_now_ms() - s3->stopped_ms < WIND_UP_MS)
        return QUERN_OK;
    return qn_error(err, QUERN_CANCELLED, "cancelled");
}

/* Chance sets half of the pause, so that workers that failed together do not return together. */
static quern_status pause_after(qn_s3 *s3, unsigned failures, quern_error *err)
{
    uint64_t most_ms =
        qn_min((uint64_t)FIRST_PAUSE_MS << qn_min(failures - 1, 16), LONGEST_PAUSE_MS);
    for (uint64_t end_ms = qn_now_ms() + most_ms - qn_random() % (most_ms / 2);
         qn_now_ms() < end_ms;) {
        QN_TRY(watch(s3, false, err));
        (void)poll(NULL, 0, NAP_MS);
    }
    return QUERN_OK;
}

quern_status qn_s3_recover(qn_s3 *s3, quern_status failure, unsigned *failures, quern_error *err)
{
    if (failure != QUERN_SYSTEM)
        return failure;
    unsigned tries = s3->config.tries;
    if (++*failures < (s3->doubts_endpoint ? qn_min(tries, TRIES_IN_DOUBT) : tries))
        return pause_after(s3, *failures, err);
    return *failures > 1 ? qn_error_wrap(err, failure, "tried %u times", *failures) : failure;
}

/* ---- Answers ---- */

static quern_status take_answer(qn_s3 *s3, quern_error *err)
{
    s3->answer.size = 0;
    for (size_t got = 1; got;) {
        char block[16 * QN_KIB];
        QN_TRY(qn_http_read(s3->http, block, sizeof block, &got, err));
        qn_wire_raw(&s3->answer, qn_bytes(block, got));
        if (s3->answer.size > MAX_ANSWER_BYTES)
            return qn_error(err, QUERN_FAILED, "the server's answer is too long to be S3's");
    }
    return qn_wire_check(&s3->answer, err);
}

typedef struct complaint {
    qn_excerpt code, message;
} complaint;

/* The other elements can repeat the request, session token and all. */
static quern_status note_complaint(void *context, const char *path, char *text, quern_error *err)
{
    (void)err;
    complaint *said = context;
    if (strcmp(path, "Error/Code") == 0)
        said->code = qn_excerpt_of(quern_text(text));
    else if (strcmp(path, "Error/Message") == 0)
        said->message = qn_excerpt_of(quern_text(text));
    return QUERN_OK;
}

static bool may_pass(int status, const char *code)
{
    static const char *const codes[] = {"InternalError",    "ServiceUnavailable",
                                        "SlowDown",         "RequestTimeout",
                                        "IncompleteBody",   "XAmzContentSHA256Mismatch",
                                        "OperationAborted", "ConditionalRequestConflict"};
    for (size_t i = 0; i < QN_COUNT_OF(codes); i++)
        if (strcmp(code, codes[i]) == 0)
            return true;
    return (status >= 500 && status != 501) || status == 408 || status == 429 ||
           (status == 200 && !*code);
}

static quern_status explain(const qn_s3 *s3, quern_error *err)
{
    complaint said = {0};
    (void)qn_xml_visit(qn_wire_content(&s3->answer), note_complaint, &said, err);
    quern_status st = may_pass(s3->status, said.code.text) ? QUERN_SYSTEM : QUERN_FAILED;
    if (*said.code.text)
        return qn_error(err, st, "%s (%s)", said.message.text, said.code.text);
    return qn_error(err, st, "the server answers HTTP %d%s", s3->status,
                    s3->status == 200 ? ", but not as S3 would" : "");
}

/* ---- Requests ---- */

static quern_status send_signed(qn_s3 *s3, const qn_s3_request *request, quern_error *err)
{
    qn_wire url = {0}, headers = {0};
    s3->status = 0;
    quern_status st = qn_s3_sign(&s3->config, request, time(NULL), &url, &headers, err);
    if (st == QUERN_OK)
        st = qn_http_start(s3->http, request->method, url.data, qn_wire_content(&headers),
                           request->body, &s3->status, err);
    qn_wire_release(&url);
    qn_wire_release(&headers);
    if (s3->status)
        s3->doubts_endpoint = false;
    return st;
}

/* A request that went to the wrong region is told the right one. */
static bool learn_region(qn_s3 *s3)
{
    const char *region = qn_http_header(s3->http, "x-amz-bucket-region");
    if (!qn_s3_is_region(region) || strcmp(region, s3->config.region) == 0)
        return false;
    *qn_put(s3->config.region, quern_text(region)) = '\0';
    return true;
}

/* Temporary credentials can expire in a long job, and whatever made them puts new ones in the file.
 */
static bool renew_credentials(qn_s3 *s3)
{
    qn_s3_config now;
    quern_error unused;
    if (qn_s3_config_load(&now, &unused) != QUERN_OK ||
        strcmp(now.credentials.key_id, s3->config.credentials.key_id) == 0)
        return false;
    s3->config.credentials = now.credentials;
    return true;
}

quern_status qn_s3_start(qn_s3 *s3, const qn_s3_request *request, quern_error *err)
{
    QN_TRY(send_signed(s3, request, err));
    bool is_turned_away = s3->status == 301 || s3->status == 400 || s3->status == 403;
    if (is_turned_away && (learn_region(s3) || renew_credentials(s3)))
        QN_TRY(send_signed(s3, request, err));
    if (s3->status / 100 == 2)
        return QUERN_OK;
    QN_TRY(take_answer(s3, err));
    return explain(s3, err);
}

static quern_status call_once(qn_s3 *s3, const qn_s3_request *request, const char *result,
                              quern_error *err)
{
    QN_TRY(qn_s3_start(s3, request, err));
    QN_TRY(take_answer(s3, err));
    if (!result)
        return QUERN_OK;
    qn_wire unused = {0};
    quern_status st = qn_xml_find(qn_wire_content(&s3->answer), result, &unused, err);
    qn_wire_release(&unused);
    return st == QUERN_SYSTEM ? explain(s3, err) : st;
}

quern_status qn_s3_call(qn_s3 *s3, const qn_s3_request *request, const char *result,
                        quern_error *err)
{
    s3->stopped_ms = 0;
    for (unsigned failures = 0;;) {
        quern_status st = call_once(s3, request, result, err);
        if (st == QUERN_OK)
            return st;
        QN_TRY(qn_s3_recover(s3, st, &failures, err));
    }
}

quern_status qn_s3_look_up(qn_s3 *s3, const qn_s3_address *address, bool *exists, quern_error *err)
{
    quern_status st = qn_s3_call(s3, &(qn_s3_request){"HEAD", .address = address}, NULL, err);
    *exists = st == QUERN_OK;
    return st == QUERN_FAILED && s3->status / 100 == 4 ? QUERN_OK : st;
}

quern_status qn_s3_keep_etag(char etag[QN_ETAG_BYTES], const char *text, quern_error *err)
{
    text += *text == '"';
    size_t length = 0;
    while (text[length] > ' ' && text[length] != '"')
        length++;
    if (length == 0 || length >= QN_ETAG_BYTES)
        return qn_error(err, QUERN_FAILED, "the server gives no usable ETag");
    *qn_put(etag, qn_bytes(text, length)) = '\0';
    return QUERN_OK;
}

/* A stall must be noticed, and tried again, well before its task is taken to hang. */
static uint64_t stall_ms_for(const quern_options *options)
{
    uint64_t timeout_ms = options ? (uint64_t)options->task_timeout_seconds * 1000 : 0;
    return timeout_ms ? qn_min(timeout_ms / 4, STALL_MS) : STALL_MS;
}

quern_status qn_s3_connect(qn_access *access, quern_error *err)
{
    if (access->s3)
        return QUERN_OK;
    qn_s3 *s3 = calloc(1, sizeof *s3);
    if (!s3)
        return qn_error_oom(err);
    s3->access = access;
    qn_http_config http = {s3->config.ca_bundle, stall_ms_for(access->options), watch, s3};
    quern_status st = qn_s3_config_load(&s3->config, err);
    if (st == QUERN_OK)
        st = qn_http_new(&s3->http, &http, err);
    if (st == QUERN_OK)
        access->s3 = s3;
    else
        qn_s3_free(s3);
    return st;
}

void qn_s3_free(qn_s3 *s3)
{
    if (!s3)
        return;
    qn_http_free(s3->http);
    qn_wire_release(&s3->answer);
    free(s3);
}
