/* A ticket holds the upload's key and id, and later its completion. Only its maker writes to it,
 * and closes it before anyone is told, which is all that NFS needs. */
#include "store/s3/upload_log.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/machine.h"
#include "store/s3/xml.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_SWEEPS = 16 };

typedef struct ticket_file {
    char path[PATH_MAX];
    qn_wire content;
    qn_s3_address address;
    const char *id, *completion; /* NULL if they have not been written */
} ticket_file;

qn_ticket_name qn_name_of_ticket(uint64_t ticket)
{
    qn_ticket_name name;
    (void)snprintf(name.text, sizeof name.text, "%016" PRIx64, ticket);
    return name;
}

quern_status qn_upload_log_address_of(const qn_upload_log *uploads, const char *name,
                                      qn_s3_address *address, quern_error *err)
{
    *address = uploads->output;
    return qn_s3_address_append(address, name, err);
}

/* ---- Tickets, as files or in a depot ---- */

/* In a depot, `tickets` is how the names start: a digest of the output, and its bucket. */
enum { BUCKET_AT = sizeof QN_TICKET_PREFIX + 16, END_BYTES = sizeof(qn_ticket_name) };

static quern_status path_of_ticket(char path[PATH_MAX], const qn_upload_log *uploads,
                                   const char *name, quern_error *err)
{
    if (!uploads->depot)
        return qn_path_join(path, uploads->tickets, name, err);
    *qn_put(stpcpy(path, uploads->tickets), quern_text(name)) = '\0';
    return QUERN_OK;
}

static void delete_ticket(const qn_upload_log *uploads, const char *path)
{
    if (uploads->depot)
        qn_depot_remove(uploads->depot, path);
    else
        (void)unlink(path);
}

static quern_status add_in_depot(qn_depot *depot, const char *name, bool is_new, quern_bytes text,
                                 quern_error *err)
{
    QN_SCOPED(qn_wire) content = {0};
    if (!is_new)
        QN_TRY(qn_depot_get_bytes(depot, name, &content, err));
    qn_wire_raw(&content, text);
    QN_TRY(qn_wire_check(&content, err));
    return qn_depot_put_bytes(depot, name, qn_wire_content(&content), err);
}

/* The caller releases the content. */
static quern_status read_ticket(ticket_file *file, const qn_upload_log *uploads, const char *name,
                                quern_error *err)
{
    *file = (ticket_file){.address = uploads->output};
    QN_TRY(path_of_ticket(file->path, uploads, name, err));
    QN_TRY(uploads->depot ? qn_depot_get_bytes(uploads->depot, file->path, &file->content, err)
                          : qn_read_file(file->path, &file->content, err));
    qn_unwire in = {qn_wire_content(&file->content), false};
    const char *key = qn_unwire_text(&in);
    file->id = qn_unwire_text(&in);
    file->completion = qn_unwire_text(&in);
    file->address.key[0] = '\0';
    return qn_s3_address_append(&file->address, key ? key : "", err);
}

static quern_status add_to_ticket(const qn_upload_log *uploads, uint64_t ticket, int flags,
                                  qn_wire *text, quern_error *err)
{
    char path[PATH_MAX];
    QN_TRY(qn_wire_check(text, err));
    QN_TRY(path_of_ticket(path, uploads, qn_name_of_ticket(ticket).text, err));
    if (uploads->depot)
        return add_in_depot(uploads->depot, path, flags & O_CREAT, qn_wire_content(text), err);
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | flags, 0600);
    quern_status st = fd < 0 ? qn_error_cause(err) : qn_write_all(fd, qn_wire_content(text), err);
    if (fd >= 0 && close(fd) != 0 && st == QUERN_OK)
        st = qn_error_cause(err);
    return qn_error_wrap(err, st, "%s", path);
}

/* ---- One upload ---- */

/* For a request that changes what S3 holds: were it cut off, we would not know whether it had. */
static quern_status call_to_the_end(qn_s3 *s3, const qn_s3_request *request, const char *result,
                                    quern_error *err)
{
    bool wound_up = s3->is_finishing;
    s3->is_finishing = true;
    quern_status st = qn_s3_call(s3, request, result, err);
    s3->is_finishing = wound_up;
    return st;
}

quern_status qn_s3_abort_upload(qn_s3 *s3, const qn_s3_address *address, const char *id,
                                quern_error *err)
{
    quern_status st = call_to_the_end(
        s3, &(qn_s3_request){"DELETE", address, .query = {{"uploadId", id}}}, NULL, err);
    return s3->status == 404 || qn_s3_error_body_is(&s3->error_body, "NoSuchUpload") ? QUERN_OK
                                                                                     : st;
}

quern_status qn_upload_log_begin(const qn_upload_log *uploads, uint64_t ticket,
                                 const qn_s3_address *address, qn_wire *id, quern_error *err)
{
    qn_s3 *s3 = uploads->s3;
    if (!uploads->depot && access(uploads->tickets, W_OK) != 0)
        return qn_error_errno(err, "%s", uploads->tickets);
    qn_ticket_name name = qn_name_of_ticket(ticket);
    qn_s3_request request = {
        "POST", address, {{"uploads", ""}}, .headers = {{QN_TICKET_HEADER, name.text}}};
    QN_SCOPED(qn_wire) head = {0};
    qn_wire_text(&head, address->key);
    if (uploads->depot) /* see abort_empty_uploads */
        QN_TRY(add_to_ticket(uploads, ticket, O_CREAT, &head, err));
    QN_TRY(call_to_the_end(s3, &request, "InitiateMultipartUploadResult", err));
    QN_TRY(qn_xml_find(qn_wire_content(&s3->answer), "InitiateMultipartUploadResult/UploadId", id,
                       err));
    qn_wire_text(&head, id->data);
    quern_status st = add_to_ticket(uploads, ticket, O_CREAT | O_EXCL, &head, err);
    quern_error ignored;
    if (st != QUERN_OK)
        (void)qn_s3_abort_upload(s3, address, id->data, &ignored);
    return st;
}

quern_status qn_upload_log_finish(const qn_upload_log *uploads, uint64_t ticket,
                                  const char *completion, quern_error *err)
{
    QN_SCOPED(qn_wire) tail = {0};
    qn_wire_text(&tail, completion);
    return add_to_ticket(uploads, ticket, 0, &tail, err);
}

bool qn_upload_log_is_finished(const qn_upload_log *uploads, uint64_t ticket,
                               const qn_s3_address *address)
{
    ticket_file file;
    quern_error unused;
    bool is_finished =
        read_ticket(&file, uploads, qn_name_of_ticket(ticket).text, &unused) == QUERN_OK &&
        file.completion && strcmp(file.address.key, address->key) == 0;
    qn_wire_release(&file.content);
    return is_finished;
}

quern_status qn_upload_log_give_up(const qn_upload_log *uploads, uint64_t ticket, quern_error *err)
{
    char from[PATH_MAX], to[PATH_MAX];
    QN_TRY(path_of_ticket(from, uploads, qn_name_of_ticket(ticket).text, err));
    QN_TRY(path_of_ticket(to, uploads, qn_name_of_ticket(qn_random()).text, err));
    if (!uploads->depot)
        return rename(from, to) == 0 ? QUERN_OK : qn_error_errno(err, "%s", from);
    QN_SCOPED(qn_wire) content = {0};
    QN_TRY(qn_depot_get_bytes(uploads->depot, from, &content, err));
    return qn_depot_put_bytes(uploads->depot, to, qn_wire_content(&content), err);
}

quern_status qn_upload_log_has_made(qn_s3 *s3, uint64_t ticket, const qn_s3_address *address,
                                    bool *has_made, quern_error *err)
{
    QN_TRY(qn_s3_look_up(s3, address, has_made, err));
    if (!*has_made && s3->status != 404)
        return qn_error(err, QUERN_FAILED, "the server answers HTTP %d", s3->status);
    *has_made &=
        strcmp(qn_http_header(s3->http, QN_TICKET_HEADER), qn_name_of_ticket(ticket).text) == 0;
    return QUERN_OK;
}

static quern_status send_completion(qn_s3 *s3, const ticket_file *file, const char *replaced,
                                    quern_error *err)
{
    char etag[QN_ETAG_BYTES + 2];
    (void)snprintf(etag, sizeof etag, "\"%s\"", replaced ? replaced : "");
    qn_s3_request request = {"POST",
                             &file->address,
                             {{"uploadId", file->id}},
                             {{"content-type", "application/xml"},
                              {"if-match", replaced && *replaced ? etag : NULL},
                              {"if-none-match", replaced && !*replaced ? "*" : NULL}},
                             .body = {file->completion, .size = strlen(file->completion)}};
    return call_to_the_end(s3, &request, "CompleteMultipartUploadResult", err);
}

/* For a server without conditional writes: the best that is left is to look just before. */
static quern_status look_and_complete(qn_s3 *s3, const ticket_file *file, const char *replaced,
                                      quern_error *err)
{
    bool exists;
    char etag[QN_ETAG_BYTES] = "";
    QN_TRY(qn_s3_look_up(s3, &file->address, &exists, err));
    if (exists)
        QN_TRY(qn_s3_keep_etag(etag, qn_http_header(s3->http, "etag"), err));
    if (strcmp(etag, replaced) != 0)
        return qn_error(err, QUERN_FAILED, QN_OVERTAKEN);
    return send_completion(s3, file, NULL, err);
}

static quern_status complete(qn_s3 *s3, const ticket_file *file, uint64_t ticket,
                             const char *replaced, quern_error *err)
{
    if (!file->completion)
        return qn_error(err, QUERN_FAILED, "%s is damaged", file->path);
    quern_status st = send_completion(s3, file, replaced, err);
    if (replaced && (s3->status == 501 || s3->status == 400)) /* Google answers the second */
        st = look_and_complete(s3, file, replaced, err);
    else if (s3->status == 412 || (replaced && qn_s3_error_body_is(&s3->error_body, "NoSuchKey")))
        st = qn_error(err, QUERN_FAILED, QN_OVERTAKEN);
    /* If the answer to one try was lost, the next finds the upload gone. */
    bool has_made = false;
    quern_error unused;
    qn_s3_error_body error_body = s3->error_body;
    if (st == QUERN_FAILED)
        (void)qn_upload_log_has_made(s3, ticket, &file->address, &has_made, &unused);
    s3->error_body = error_body; /* the caller wants to know why it failed */
    return has_made ? QUERN_OK : st;
}

quern_status qn_upload_log_complete(const qn_upload_log *uploads, uint64_t ticket,
                                    const char *replaced, quern_error *err)
{
    ticket_file file;
    quern_status st = read_ticket(&file, uploads, qn_name_of_ticket(ticket).text, err);
    if (st == QUERN_OK)
        st = complete(uploads->s3, &file, ticket, replaced, err);
    if (st == QUERN_OK)
        delete_ticket(uploads, file.path);
    qn_wire_release(&file.content);
    return st;
}

/* ---- All of them ---- */

typedef struct sweep {
    const qn_upload_log *uploads;
    bool was_refused;
} sweep;

typedef struct upload_list {
    const char *key;
    bool has_that_key; /* the entry at hand */
    qn_wire id, ids;
} upload_list;

static quern_status note_upload(void *context, const char *path, char *text, quern_error *err)
{
    upload_list *list = context;
    if (strcmp(path, "ListMultipartUploadsResult/Upload/Key") == 0) {
        list->has_that_key = strcmp(text, list->key) == 0;
    } else if (strcmp(path, "ListMultipartUploadsResult/Upload/UploadId") == 0) {
        list->id.size = 0;
        qn_wire_raw(&list->id, quern_text(text));
    } else if (strcmp(path, "ListMultipartUploadsResult/Upload") == 0 && list->has_that_key) {
        qn_wire_text(&list->ids, list->id.data);
    }
    return qn_wire_check(&list->ids, err);
}

static quern_status abort_if_empty(qn_s3 *s3, const qn_s3_address *address, const char *id,
                                   quern_error *err)
{
    qn_s3_request request = {"GET", address, .query = {{"max-parts", "1"}, {"uploadId", id}}};
    QN_TRY(qn_s3_call(s3, &request, "ListPartsResult", err));
    return strstr(s3->answer.data, "<Part>") ? QUERN_OK : qn_s3_abort_upload(s3, address, id, err);
}

/* A ticket without an id is from a process that was killed while it began an upload. That upload is
 * at the ticket's key, and has no parts. */
static quern_status abort_empty_uploads(qn_s3 *s3, const qn_s3_address *address, quern_error *err)
{
    qn_s3_address bucket = *address;
    bucket.key[0] = '\0';
    upload_list list = {.key = address->key};
    qn_s3_request request = {"GET", &bucket, .query = {{"prefix", address->key}, {"uploads", ""}}};
    quern_status st = qn_s3_call(s3, &request, "ListMultipartUploadsResult", err);
    if (st == QUERN_OK)
        st = qn_xml_visit(qn_wire_content(&s3->answer), note_upload, &list, err);
    qn_unwire ids = {qn_wire_content(&list.ids), false};
    for (const char *id; st == QUERN_OK && (id = qn_unwire_text(&ids));)
        st = abort_if_empty(s3, address, id, err);
    qn_wire_release(&list.id);
    qn_wire_release(&list.ids);
    return st == QUERN_FAILED ? QUERN_OK : st; /* the user may lack the right to list uploads */
}

/* A refusal must not bar later jobs from the output. The ticket stays, since it has the only copy
 * of the upload's id, and a later job may have the rights that this one lacks. */
static quern_status abort_ticket(void *context, int folder, const char *name, quern_error *err)
{
    (void)folder;
    sweep *this_sweep = context;
    ticket_file file;
    quern_status st = read_ticket(&file, this_sweep->uploads, name, err);
    if (st == QUERN_OK && file.id)
        st = qn_s3_abort_upload(this_sweep->uploads->s3, &file.address, file.id, err);
    else if (st == QUERN_OK && this_sweep->uploads->depot)
        st = abort_empty_uploads(this_sweep->uploads->s3, &file.address, err);
    qn_wire_release(&file.content);
    if (st == QUERN_OK)
        delete_ticket(this_sweep->uploads, file.path);
    this_sweep->was_refused |= st == QUERN_FAILED;
    return st == QUERN_FAILED ? QUERN_OK : st;
}

/* A worker may take its ticket back just after the listing. */
static quern_status abort_listed(void *context, const char *name, quern_error *err)
{
    size_t length = strlen(name);
    qn_upload_log uploads = *((const sweep *)context)->uploads;
    if (length <= BUCKET_AT + END_BYTES)
        return QUERN_OK;
    *uploads.tickets = '\0';
    (void)snprintf(uploads.output.bucket, sizeof uploads.output.bucket, "%.*s",
                   (int)(length - BUCKET_AT - END_BYTES), name + BUCKET_AT);
    quern_status st = abort_ticket(&(sweep){.uploads = &uploads}, -1, name, err);
    return st == QUERN_DAMAGED ? QUERN_OK : st;
}

quern_status qn_upload_log_abort_any(qn_s3 *s3, qn_depot *depot, quern_error *err)
{
    sweep this_sweep = {.uploads = &(qn_upload_log){s3, .depot = depot}};
    return depot->ops->list(depot, QN_TICKET_PREFIX, abort_listed, &this_sweep, err);
}

static quern_status abort_all(sweep *this_sweep, quern_error *err)
{
    qn_depot *depot = this_sweep->uploads->depot;
    if (depot)
        return depot->ops->list(depot, this_sweep->uploads->tickets, abort_listed, this_sweep, err);
    return qn_visit_names(AT_FDCWD, this_sweep->uploads->tickets, O_NOFOLLOW, abort_ticket,
                          this_sweep, err);
}

quern_status qn_upload_log_find(qn_upload_log *uploads, qn_s3 *s3, const qn_s3_address *output,
                                qn_store *store, quern_error *err)
{
    char path[PATH_MAX], work_folder[PATH_MAX], place[PATH_MAX];
    QN_TRY(qn_store_path(store, 0, path, err));
    qn_path_parent(work_folder, path);
    qn_path_parent(place, work_folder);
    return qn_upload_log_find_in(uploads, s3, output, place, qn_store_depot(store), err);
}

quern_status qn_upload_log_find_in(qn_upload_log *uploads, qn_s3 *s3, const qn_s3_address *output,
                                   const char *place, qn_depot *depot, quern_error *err)
{
    char path[PATH_MAX];
    QN_TRY(qn_path_join(uploads->place, "", place, err));
    uploads->s3 = s3;
    uploads->output = *output;
    uploads->depot = depot;
    if (depot) { /* other machines may know the server, and the user, by other names */
        (void)snprintf(uploads->tickets, sizeof uploads->tickets,
                       QN_TICKET_PREFIX "%016" PRIx64 "-%s-", qn_hash(quern_text(output->key), 0),
                       output->bucket);
        return QUERN_OK;
    }

    const char *const facts[] = {s3->config.endpoint, output->bucket, output->key};
    qn_digest digest = {.low = geteuid()};
    for (size_t i = 0; i < QN_COUNT_OF(facts); i++)
        digest = qn_digest_add(digest, quern_text(facts[i]));
    (void)snprintf(uploads->name, sizeof uploads->name, QN_HIDDEN_PREFIX "uploads-%016" PRIx64,
                   digest.low);
    QN_TRY(qn_path_join(path, uploads->place, uploads->name, err));
    return qn_path_join(uploads->tickets, path, "tickets", err);
}

quern_status qn_upload_log_hold(qn_upload_log *uploads, quern_error *err)
{
    if (uploads->depot) /* its lease is the lock, and the folder is only for the spool */
        return qn_own_folder_make(&uploads->folder, qn_machine_scratch_place(), QN_SCRATCH_PREFIX,
                                  err);
    QN_TRY(qn_own_folder_take(&uploads->folder, uploads->place, uploads->name, err));
    if (mkdir(uploads->tickets, 0700) != 0 && errno != EEXIST)
        return qn_error_errno(err, "%s", uploads->tickets);
    return QUERN_OK;
}

void qn_upload_log_leave(qn_upload_log *uploads)
{
    if (uploads->depot)
        qn_own_folder_delete(&uploads->folder);
    qn_own_folder_leave(&uploads->folder);
}

quern_status qn_upload_log_take(qn_upload_log *uploads, quern_error *err)
{
    QN_TRY(qn_upload_log_hold(uploads, err));
    return abort_all(&(sweep){.uploads = uploads}, err);
}

/* Workers may still be adding tickets. Once the folder is gone they cannot, and abort their own. */
void qn_upload_log_release(qn_upload_log *uploads)
{
    quern_error ignored;
    sweep this_sweep = {.uploads = uploads};
    if (uploads->depot && uploads->folder.is_held) { /* late ones go when the depot is emptied */
        (void)abort_all(&this_sweep, &ignored);
        qn_own_folder_delete(&uploads->folder);
    }
    for (int round = 0; uploads->folder.is_held && round < MOST_SWEEPS; round++) {
        if (rmdir(uploads->tickets) == 0 || errno == ENOENT)
            qn_own_folder_delete(&uploads->folder);
        else if (abort_all(&this_sweep, &ignored) != QUERN_OK || this_sweep.was_refused)
            break;
    }
    qn_own_folder_leave(&uploads->folder);
}
