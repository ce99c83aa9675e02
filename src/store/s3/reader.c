/* An object is read in ranges, each streamed and each on the condition that the object still is the
 * one that was listed. The first range is what the caller expects to need, and those after it grow.
 * One open-ended request would be simpler, but leaving it unfinished costs the connection. After a
 * failure the next range starts at the first byte that has not been handed over. */
#include "store/s3/client.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define FIRST_EXTRA_BYTES (32 * QN_KIB) /* to finish a record, or to read a file's head */
#define MOST_EXTRA_BYTES QN_GIB
enum { GROWTH = 8 };

typedef struct object_reader {
    qn_reader reader;
    qn_access own_access; /* unless it borrows one */
    qn_s3 *s3;
    qn_s3_address address;
    char etag[QN_ETAG_BYTES];
    uint64_t size, offset, expected_end, extra_bytes;
    uint64_t range_end; /* 0 unless an answer is under way */
} object_reader;

static quern_status changed(const char *how, quern_error *err)
{
    return qn_error(err, QUERN_FAILED, "the object was %s while the job ran", how);
}

/* A server or a proxy may ignore a header that it does not know. */
static quern_status check_answer(const object_reader *object, uint64_t end, quern_error *err)
{
    qn_s3 *s3 = object->s3;
    char etag[QN_ETAG_BYTES], range[80], length[24];
    QN_TRY(qn_s3_keep_etag(etag, qn_http_header(s3->http, "etag"), err));
    if (strcmp(etag, object->etag) != 0)
        return changed("replaced", err);
    (void)snprintf(range, sizeof range, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, object->offset,
                   end - 1, object->size);
    (void)snprintf(length, sizeof length, "%" PRIu64, object->size);
    bool is_whole = end - object->offset == object->size &&
                    strcmp(qn_http_header(s3->http, "content-length"), length) == 0;
    if (s3->status == 206 ? strcmp(qn_http_header(s3->http, "content-range"), range) == 0
                          : is_whole)
        return QUERN_OK;
    return qn_error(err, QUERN_FAILED, "the server does not send the range that it is asked for");
}

static quern_status request_range(object_reader *object, quern_error *err)
{
    uint64_t end =
        qn_min(qn_max(object->offset, object->expected_end) + object->extra_bytes, object->size);
    char range[64], condition[QN_ETAG_BYTES + 2];
    (void)snprintf(range, sizeof range, "bytes=%" PRIu64 "-%" PRIu64, object->offset, end - 1);
    (void)snprintf(condition, sizeof condition, "\"%s\"", object->etag);
    qn_s3_request request = {"GET", &object->address,
                             .headers = {{"if-match", condition}, {"range", range}}};
    quern_status st = qn_s3_start(object->s3, &request, err);
    int status = object->s3->status;
    if (st == QUERN_FAILED && (status == 404 || status == 412 || status == 416))
        return changed(status == 404 ? "deleted" : "replaced", err);
    QN_TRY(st);
    QN_TRY(check_answer(object, end, err));
    object->range_end = end;
    return QUERN_OK;
}

static quern_status read_once(object_reader *object, char *into, size_t size, size_t *got,
                              quern_error *err)
{
    if (!object->range_end)
        QN_TRY(request_range(object, err));
    QN_TRY(qn_http_read(object->s3->http, into, qn_min(size, object->range_end - object->offset),
                        got, err));
    if (!*got)
        return qn_error(err, QUERN_SYSTEM, "the server's answer ends too soon");
    object->offset += *got;
    if (object->offset == object->range_end) {
        object->range_end = 0;
        object->extra_bytes = qn_min(object->extra_bytes * GROWTH, MOST_EXTRA_BYTES);
    }
    return QUERN_OK;
}

static quern_status read_object(qn_reader *reader, char *into, size_t size, size_t *got,
                                quern_error *err)
{
    object_reader *object = (object_reader *)reader;
    *got = 0;
    for (unsigned failures = 0; object->offset < object->size;) {
        quern_status st = read_once(object, into, size, got, err);
        if (st == QUERN_OK)
            break;
        object->range_end = 0;
        QN_TRY(qn_s3_recover(object->s3, st, &failures, err));
    }
    return QUERN_OK;
}

static void close_object(qn_reader *reader)
{
    qn_access_release(&((object_reader *)reader)->own_access);
    free(reader);
}

static quern_status open_object(object_reader *object, const qn_input *input, qn_access *access,
                                quern_error *err)
{
    QN_TRY(qn_s3_address_parse(&object->address, input->path, err));
    QN_TRY(qn_s3_keep_etag(object->etag, input->version, err));
    QN_TRY(qn_s3_connect(access, err));
    object->s3 = access->s3;
    return QUERN_OK;
}

quern_status qn_s3_open(qn_reader **reader, const qn_input *input, qn_stretch stretch,
                        qn_access *access, const atomic_bool *stop, quern_error *err)
{
    static const qn_reader_ops ops = {.read = read_object, .close = close_object};
    object_reader *object = malloc(sizeof *object);
    *reader = NULL;
    if (!object)
        return qn_error_oom(err);
    *object = (object_reader){{&ops},
                              {.stop = stop},
                              .size = input->stamp.size,
                              .offset = stretch.begin,
                              .expected_end = qn_min(stretch.expected_end, input->stamp.size),
                              .extra_bytes = stretch.is_exact ? 0 : FIRST_EXTRA_BYTES};
    quern_status st = open_object(object, input, access ? access : &object->own_access, err);
    if (st == QUERN_OK)
        *reader = &object->reader;
    else
        close_object(&object->reader);
    return st;
}
