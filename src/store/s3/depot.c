/* --work s3://BUCKET/PREFIX: the name N is the key PREFIX/.quern-work/N.quern. The hidden folder
 * keeps these out of a job's inputs. No key of another form is ever listed, and so none is deleted.
 */
#include "base/number.h"
#include "base/thread.h"
#include "store/s3/keys.h"
#include "store/s3/upload_log.h"
#include "store/s3/xml.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define WORK_FOLDER ".quern-work/"
#define SUFFIX ".quern"
#define MOST_PUT_BYTES (4 * (uint64_t)QN_GIB)
enum { MOST_NAME_BYTES = 128, MOST_DELETIONS = 1000 };

typedef struct client {
    struct client *next;
    qn_access access;
} client;

typedef struct bucket {
    qn_depot depot;
    qn_s3_address folder;
    quern_options options; /* only the timeout */
    const atomic_bool *stop;
    atomic_bool has_answered;
    pthread_mutex_t lock; /* over these two */
    client *idle;
    pid_t process; /* whose connections those are */
    char name[];
} bucket;

/* ---- Clients: each request borrows one ---- */

static client *take_idle(bucket *self)
{
    pthread_mutex_lock(&self->lock);
    if (self->process != getpid()) /* even closing them would disturb the parent */
        self->idle = NULL;
    self->process = getpid();
    client *taken = self->idle;
    if (taken)
        self->idle = taken->next;
    pthread_mutex_unlock(&self->lock);
    return taken;
}

/* Give `*lent` back after a failure too. */
static quern_status borrow(bucket *self, client **lent, quern_error *err)
{
    if (!(*lent = take_idle(self)) && !(*lent = calloc(1, sizeof **lent)))
        return qn_error_oom(err);
    qn_access *access = &(*lent)->access;
    *access = (qn_access){&self->options, self->stop, self->depot.beats, .s3 = access->s3};
    QN_TRY(qn_s3_connect(access, err));
    /* A job that is cancelled still saves its journal, and gives up its lease. */
    access->s3->is_finishing = true;
    access->s3->stopped_ms = 0;
    access->s3->doubts_endpoint = !atomic_load(&self->has_answered) && !self->depot.is_guest;
    return QUERN_OK;
}

static quern_status give_back(bucket *self, client *lent, quern_status status)
{
    if (!lent)
        return status;
    if (lent->access.s3 && lent->access.s3->status)
        atomic_store(&self->has_answered, true);
    pthread_mutex_lock(&self->lock);
    lent->next = self->idle;
    self->idle = lent;
    pthread_mutex_unlock(&self->lock);
    return status;
}

/* One request about one object. */
typedef struct call {
    bucket *bucket;
    client *client;
    qn_s3 *s3;
    qn_s3_address address;
} call;

static quern_status address_of(const bucket *self, const char *name, qn_s3_address *address,
                               quern_error *err)
{
    *address = self->folder;
    QN_TRY(qn_s3_address_append(address, name, err));
    return qn_s3_address_append(address, SUFFIX, err);
}

/* End it after a failure too. */
static quern_status begin_call(call *c, qn_depot *depot, const char *name, quern_error *err)
{
    *c = (call){.bucket = (bucket *)depot};
    QN_TRY(address_of(c->bucket, name, &c->address, err));
    QN_TRY(borrow(c->bucket, &c->client, err));
    c->s3 = c->client->access.s3;
    return QUERN_OK;
}

static quern_status end_call(call *c, quern_status status)
{
    return give_back(c->bucket, c->client, status);
}

static quern_status explain(const call *c, quern_status status, quern_error *err)
{
    bool is_refused = status == QUERN_FAILED && c->s3;
    if (is_refused && c->s3->status == 404 &&
        !qn_s3_error_body_is(&c->s3->error_body, "NoSuchBucket"))
        status = qn_error(err, QUERN_DAMAGED, "it is missing");
    else if (is_refused && c->s3->status == 416)
        status = qn_error(err, QUERN_DAMAGED, "it is too short");
    return qn_error_wrap(err, status, QN_S3_SCHEME "%s/%s", c->address.bucket, c->address.key);
}

/* ---- Objects ---- */

static quern_status put_object(qn_depot *depot, const char *name, qn_file_range content,
                               quern_error *err)
{
    call c;
    quern_status st = begin_call(&c, depot, name, err);
    qn_s3_request request = {"PUT", &c.address, .sends_md5 = true,
                             .body = {NULL, content.size, content.offset, content.fd}};
    if (st == QUERN_OK)
        st = qn_s3_call(c.s3, &request, NULL, err);
    return end_call(&c, explain(&c, st, err));
}

static quern_status find_size(call *c, uint64_t *size, quern_error *err)
{
    int64_t length;
    QN_TRY(qn_s3_call(c->s3, &(qn_s3_request){"HEAD", .address = &c->address}, NULL, err));
    if (!qn_parse_int(quern_text(qn_http_header(c->s3->http, "content-length")), &length) ||
        length < 0)
        return qn_error(err, QUERN_FAILED, "the server gives no size");
    *size = (uint64_t)length;
    return QUERN_OK;
}

static quern_status size_of_object(qn_depot *depot, const char *name, uint64_t *size,
                                   quern_error *err)
{
    call c;
    quern_status st = begin_call(&c, depot, name, err);
    if (st == QUERN_OK)
        st = find_size(&c, size, err);
    return end_call(&c, explain(&c, st, err));
}

typedef struct range_reader {
    qn_reader reader;
    call call;
    uint64_t offset, end;
    bool is_under_way;
} range_reader;

static quern_status request_range(range_reader *self, quern_error *err)
{
    qn_s3 *s3 = self->call.s3;
    char range[64], start[32], whole[64];
    (void)snprintf(range, sizeof range, "bytes=%" PRIu64 "-%" PRIu64, self->offset, self->end - 1);
    (void)snprintf(start, sizeof start, "bytes %" PRIu64 "-", self->offset);
    (void)snprintf(whole, sizeof whole, "%s%" PRIu64 "/", start, self->end - 1);
    QN_TRY(qn_s3_start(
        s3, &(qn_s3_request){"GET", &self->call.address, .headers = {{"range", range}}}, err));
    quern_bytes sent = quern_text(qn_http_header(s3->http, "content-range"));
    if (!qn_starts_with(sent, quern_text(start)) && (self->offset || s3->status != 200))
        return qn_error(err, QUERN_FAILED,
                        "the server does not send the range that it is asked for");
    if (sent.size && !qn_starts_with(sent, quern_text(whole)))
        return qn_error(err, QUERN_DAMAGED, "it is too short");
    self->is_under_way = true;
    return QUERN_OK;
}

static quern_status read_once(range_reader *self, char *into, size_t size, size_t *got,
                              quern_error *err)
{
    if (!self->is_under_way)
        QN_TRY(request_range(self, err));
    QN_TRY(
        qn_http_read(self->call.s3->http, into, qn_min(size, self->end - self->offset), got, err));
    self->offset += *got;
    return *got ? QUERN_OK : qn_error(err, QUERN_SYSTEM, "the server's answer ends too soon");
}

/* After a failure, the next request starts at the first byte that has not been handed over. */
static quern_status read_range(qn_reader *reader, char *into, size_t size, size_t *got,
                               quern_error *err)
{
    range_reader *self = (range_reader *)reader;
    quern_status st = QUERN_OK;
    *got = 0;
    for (unsigned failures = 0; st == QUERN_OK && self->offset < self->end;) {
        if ((st = read_once(self, into, size, got, err)) == QUERN_OK)
            break;
        self->is_under_way = false;
        st = qn_s3_recover(self->call.s3, st, &failures, err);
    }
    return explain(&self->call, st, err);
}

static void end_range(qn_reader *reader)
{
    range_reader *self = (range_reader *)reader;
    if (self->call.s3)
        qn_http_end(self->call.s3->http);
    (void)end_call(&self->call, QUERN_OK);
    free(self);
}

static quern_status open_range(qn_depot *depot, const char *name, uint64_t offset, uint64_t size,
                               qn_reader **reader, quern_error *err)
{
    static const qn_reader_ops ops = {.read = read_range, .close = end_range};
    range_reader *self = malloc(sizeof *self);
    *reader = NULL;
    if (!self)
        return qn_error_oom(err);
    *self = (range_reader){{&ops}, .offset = offset, .end = offset + size};
    quern_status st = begin_call(&self->call, depot, name, err);
    if (st == QUERN_OK)
        *reader = &self->reader;
    else
        end_range(&self->reader);
    return qn_error_wrap(err, st, "%s", ((bucket *)depot)->name);
}

/* ---- Deleting and listing ---- */

static quern_status delete_singly(call *c, quern_bytes names, quern_error *err)
{
    for (; names.size; names = qn_skip(names, strlen(names.data) + 1)) {
        QN_TRY(address_of(c->bucket, names.data, &c->address, err));
        quern_status st =
            qn_s3_call(c->s3, &(qn_s3_request){"DELETE", .address = &c->address}, NULL, err);
        if (c->s3->status != 404)
            QN_TRY(st);
    }
    return QUERN_OK;
}

/* Takes the names that it has dealt with from `*names`. Not every server deletes many at once, and
 * not every key can be put in XML. */
static quern_status delete_many(call *c, quern_bytes *names, quern_error *err)
{
    quern_bytes all = *names;
    QN_SCOPED(qn_wire) body = {0};
    qn_wire_printf(&body, "<Delete><Quiet>true</Quiet>");
    size_t count = 0;
    for (; names->size && count < MOST_DELETIONS; count++) {
        QN_TRY(address_of(c->bucket, names->data, &c->address, err));
        qn_wire_printf(&body, "<Object><Key>");
        qn_xml_escape(&body, c->address.key);
        qn_wire_printf(&body, "</Key></Object>");
        *names = qn_skip(*names, strlen(names->data) + 1);
    }
    qn_wire_printf(&body, "</Delete>");
    QN_TRY(qn_wire_check(&body, err));
    c->address.key[0] = '\0';
    qn_s3_request request = {"POST", &c->address, .query = {{"delete", ""}},
                             .body = {body.data, .size = body.size}, .sends_md5 = true};
    quern_status st = count > 1 ? qn_s3_call(c->s3, &request, "DeleteResult", err) : QUERN_FAILED;
    if (st == QUERN_FAILED || (st == QUERN_OK && strstr(c->s3->answer.data, "<Error>")))
        st = delete_singly(c, qn_bytes(all.data, all.size - names->size), err);
    return st;
}

static quern_status remove_objects(qn_depot *depot, quern_bytes names, quern_error *err)
{
    call c;
    quern_status st = begin_call(&c, depot, "", err);
    while (st == QUERN_OK && names.size)
        st = delete_many(&c, &names, err);
    return end_call(&c, st);
}

typedef struct listing {
    const char *prefix;
    qn_depot_visitor *visit;
    void *context;
} listing;

static quern_status visit_key(void *context, const qn_s3_entry *entry, quern_error *err)
{
    const listing *how = context;
    char name[2 * QN_MAX_KEY_BYTES];
    int length = snprintf(name, sizeof name, "%s%s", how->prefix, entry->name);
    if (strchr(name, '/') || length > MOST_NAME_BYTES ||
        !qn_ends_with(quern_text(name), quern_text(SUFFIX)))
        return QUERN_OK;
    name[(size_t)length - strlen(SUFFIX)] = '\0';
    return how->visit(how->context, name, err);
}

/* What `visit` asks of the depot goes through another client. */
static quern_status list_objects(qn_depot *depot, const char *prefix, qn_depot_visitor *visit,
                                 void *context, quern_error *err)
{
    call c;
    quern_status st = begin_call(&c, depot, prefix, err);
    if (st == QUERN_OK) {
        c.address.key[strlen(c.address.key) - strlen(SUFFIX)] = '\0';
        listing how = {prefix, visit, context};
        st = qn_s3_walk_keys(c.s3, &(qn_s3_walk){&c.address, visit_key, &how}, err);
    }
    return end_call(&c, st);
}

/* ---- For the lease ---- */

/* Both times are the server's, in whole seconds. */
static uint64_t least_age_ms(qn_http *http)
{
    static const char *const names[] = {"last-modified", "date"};
    int64_t seconds[2];
    for (size_t i = 0; i < 2; i++)
        if ((seconds[i] = qn_http_time(http, names[i])) < 0)
            return 0;
    return seconds[1] > seconds[0] ? (uint64_t)(seconds[1] - seconds[0] - 1) * 1000 : 0;
}

static quern_status fetch_versioned(call *c, qn_versioned *found, quern_error *err)
{
    char etag[QN_ETAG_BYTES];
    QN_TRY(qn_s3_call(c->s3, &(qn_s3_request){"GET", .address = &c->address}, NULL, err));
    QN_TRY(qn_s3_keep_etag(etag, qn_http_header(c->s3->http, "etag"), err));
    (void)snprintf(found->version, sizeof found->version, "%s", etag);
    found->least_age_ms = least_age_ms(c->s3->http);
    found->content.size = 0;
    qn_wire_raw(&found->content, qn_wire_content(&c->s3->answer));
    return qn_wire_check(&found->content, err);
}

static quern_status get_versioned(qn_depot *depot, const char *name, qn_versioned *found,
                                  quern_error *err)
{
    call c;
    quern_status st = begin_call(&c, depot, name, err);
    if (st == QUERN_OK)
        st = fetch_versioned(&c, found, err);
    if (st == QUERN_FAILED && c.s3 && qn_s3_error_body_is(&c.s3->error_body, "NoSuchKey"))
        st = QUERN_DAMAGED;
    return end_call(&c, st);
}

static quern_status send_conditional(call *c, quern_bytes content, const char *version,
                                     bool *is_written, quern_error *err)
{
    char etag[QN_ETAG_BYTES + 2];
    (void)snprintf(etag, sizeof etag, "\"%s\"", version ? version : "");
    qn_s3_request request = {
        "PUT", &c->address,
        .headers = {{"if-match", version ? etag : NULL}, {"if-none-match", version ? NULL : "*"}},
        .body = {content.data, .size = content.size}, .sends_md5 = true};
    quern_status st = qn_s3_start(c->s3, &request, err);
    qn_http_end(c->s3->http);
    *is_written = st == QUERN_OK;
    if (st != QUERN_FAILED)
        return st;
    if (c->s3->status == 412 || qn_s3_error_body_is(&c->s3->error_body, "NoSuchKey"))
        return QUERN_OK;
    if (c->s3->status != 501 && c->s3->status != 400)
        return st;
    return qn_error_wrap(err, st,
                         "the server refuses the conditional writes that keep a second job out "
                         "(give --work a folder instead)");
}

static quern_status put_if(qn_depot *depot, const char *name, quern_bytes content,
                           const char *version, bool *is_written, quern_error *err)
{
    call c;
    quern_status st = begin_call(&c, depot, name, err);
    if (st == QUERN_OK)
        st = send_conditional(&c, content, version, is_written, err);
    return end_call(&c, st);
}

static quern_status abort_uploads(qn_depot *depot, qn_depot *tickets, quern_error *err)
{
    call c;
    quern_status st = begin_call(&c, depot, "", err);
    if (st == QUERN_OK)
        st = qn_upload_log_abort_any(c.s3, tickets, err);
    return end_call(&c, st);
}

/* ---- The depot ---- */

static void close_bucket(qn_depot *depot)
{
    bucket *self = (bucket *)depot;
    for (client *idle; (idle = take_idle(self)); free(idle))
        qn_access_release(&idle->access);
    free(self);
}

static quern_status find_folder(qn_s3_address *folder, const char *name, quern_error *err)
{
    QN_TRY(qn_s3_address_parse(folder, name, err));
    QN_TRY(qn_s3_address_make_folder(folder, err));
    if (strlen(folder->key) + strlen(WORK_FOLDER) + MOST_NAME_BYTES > QN_MAX_KEY_BYTES)
        return qn_error(err, QUERN_USAGE, "its key is too long to have others below it");
    return qn_s3_address_append(folder, WORK_FOLDER, err);
}

quern_status qn_s3_depot_open(qn_depot **depot, const quern_options *options, quern_error *err)
{
    static const qn_depot_ops ops = {put_object,     open_range,   size_of_object,
                                     remove_objects, list_objects, close_bucket,
                                     get_versioned,  put_if,       abort_uploads};
    qn_s3_address folder;
    *depot = NULL;
    QN_TRY(find_folder(&folder, options->work_folder, err));
    size_t name_bytes = strlen(options->work_folder) + 1;
    bucket *self = malloc(sizeof *self + name_bytes);
    if (!self)
        return qn_error_oom(err);
    *self = (bucket){{&ops, .most_bytes = MOST_PUT_BYTES},
                     folder,
                     {.task_timeout_seconds = options->task_timeout_seconds},
                     qn_stop_flag_of(options),
                     .lock = PTHREAD_MUTEX_INITIALIZER};
    memcpy(self->name, options->work_folder, name_bytes);
    *depot = &self->depot;
    return QUERN_OK;
}
