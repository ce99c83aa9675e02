/* -o: one multipart upload, which replaces the old object in one step when it is completed. It
 * begins at once, so a job that may not write there fails before any work. */
#include "base/hash.h"
#include "base/number.h"
#include "store/s3/keys.h"
#include "store/s3/upload.h"

#include <stdlib.h>

typedef struct object_target {
    qn_target target;
    qn_access access;
    qn_upload_log uploads;
    qn_upload upload;
    qn_compressor *compressor;
    const char *read_etag; /* of the object that it replaces, if the job has read that */
    bool revocable, is_new;
    qn_upload old_copy; /* never completed, unless the commit is revoked */
} object_target;

static quern_status write_object(qn_target *target, quern_bytes bytes, quern_error *err)
{
    object_target *t = (object_target *)target;
    qn_writer *writer = qn_compressor_writer(t->compressor);
    return qn_target_error(target, writer->write(writer, bytes, err), err);
}

/* If it fails, as without the right to read, the commit just cannot be revoked. */
static quern_status copy_old_object(object_target *t, quern_error *err)
{
    qn_s3 *s3 = t->access.s3;
    bool exists;
    int64_t size;
    QN_TRY(qn_s3_look_up(s3, &t->upload.address, &exists, err));
    t->is_new = s3->status == 404;
    if (!exists || !qn_parse_int(quern_text(qn_http_header(s3->http, "content-length")), &size))
        return QUERN_OK;
    QN_TRY(qn_upload_begin(&t->old_copy, &t->uploads, qn_random(), &t->upload.address, err));
    QN_TRY(qn_upload_copy_present(&t->old_copy, (uint64_t)size, err));
    return qn_upload_finish(&t->old_copy, err);
}

static quern_status prepare_object(qn_target *target, quern_error *err)
{
    object_target *t = (object_target *)target;
    quern_status st = qn_compressor_finish(t->compressor, err);
    if (st == QUERN_OK)
        st = qn_upload_finish(&t->upload, err);
    quern_error ignored;
    if (st == QUERN_OK && t->revocable && copy_old_object(t, &ignored) != QUERN_OK)
        qn_upload_release(&t->old_copy);
    return qn_target_error(target, st, err);
}

static quern_status mark_object(qn_target *target, qn_wire *mark, quern_error *err)
{
    const object_target *t = (object_target *)target;
    qn_wire_number(mark, t->upload.ticket);
    qn_wire_text(mark, t->upload.id.data);
    qn_wire_number(mark, t->is_new);
    qn_wire_text(mark, t->old_copy.id.data);
    qn_wire_text(mark, t->old_copy.completion.data);
    return qn_wire_check(mark, err);
}

static quern_status commit_object(qn_target *target, quern_error *err)
{
    object_target *t = (object_target *)target;
    t->access.s3->is_finishing = true;
    quern_status st = qn_upload_log_complete(&t->uploads, t->upload.ticket, t->read_etag, err);
    target->is_in_doubt = st != QUERN_OK && st != QUERN_FAILED;
    return qn_error_wrap(err, st, "%s%s", t->target.name,
                         target->is_in_doubt ? ": it may or may not have been written" : "");
}

static void revoke_object(qn_target *target)
{
    object_target *t = (object_target *)target;
    quern_error ignored;
    if (t->is_new)
        (void)qn_s3_call(t->access.s3, &(qn_s3_request){"DELETE", .address = &t->upload.address},
                         NULL, &ignored);
    else if (t->old_copy.uploads)
        (void)qn_upload_log_complete(&t->uploads, t->old_copy.ticket, NULL, &ignored);
}

static void close_object(qn_target *target)
{
    object_target *t = (object_target *)target;
    qn_compressor_free(t->compressor);
    qn_upload_release(&t->upload);
    qn_upload_release(&t->old_copy);
    qn_upload_log_release(&t->uploads);
    qn_access_release(&t->access);
    free(t);
}

static quern_status refuse_folder(quern_error *err)
{
    return qn_error(err, QUERN_FAILED, "is a folder; -o takes a file, and -O a folder");
}

static quern_status refuse_entry(void *unused, const qn_s3_entry *entry, quern_error *err)
{
    (void)unused, (void)entry;
    return refuse_folder(err);
}

/* Someone who may write but not list cannot be told. */
static quern_status check_is_no_folder(qn_s3 *s3, qn_s3_address address, quern_error *err)
{
    if (qn_s3_address_make_folder(&address, err) != QUERN_OK)
        return QUERN_OK; /* no longer key can exist */
    quern_status st = qn_s3_walk_keys(s3, &(qn_s3_walk){&address, refuse_entry, NULL}, err);
    return s3->status == 403 ? QUERN_OK : st;
}

static quern_status open_object(object_target *t, const qn_target_config *config, quern_error *err)
{
    qn_s3_address address;
    QN_TRY(qn_s3_address_parse(&address, t->target.name, err));
    if (qn_s3_address_is_folder(&address))
        return refuse_folder(err);
    QN_TRY(qn_s3_connect(&t->access, err));
    qn_s3 *s3 = t->access.s3;
    s3->doubts_endpoint = true;
    QN_TRY(check_is_no_folder(s3, address, err));
    QN_TRY(qn_upload_log_find(&t->uploads, s3, &address, config->store, err));
    QN_TRY(qn_upload_log_take(&t->uploads, err));
    QN_TRY(qn_upload_begin(&t->upload, &t->uploads, qn_random(), &address, err));
    return qn_compressor_new(&t->compressor, config->codec, &t->upload.writer, config->budget, err);
}

quern_status qn_s3_file_target_open(qn_target **target, const char *path,
                                    const qn_target_config *config, quern_error *err)
{
    static const qn_target_ops ops = {.write = write_object,
                                      .prepare = prepare_object,
                                      .mark = mark_object,
                                      .commit = commit_object,
                                      .revoke = revoke_object,
                                      .close = close_object};
    object_target *t = qn_target_new(sizeof *t, &ops, path);
    *target = NULL;
    if (!t)
        return qn_error_oom(err);
    t->read_etag = config->read_version;
    t->revocable = config->revocable;
    t->access = (qn_access){config->options, .stop = config->stop};
    return qn_target_opened(target, &t->target, open_object(t, config, err), err);
}

/* ---- After a kill ---- */

static quern_status settle_object(const qn_marked_commit *commit, qn_commit_state *state,
                                  quern_error *err)
{
    QN_SCOPED(qn_access) access = {commit->options, .stop = commit->stop};
    qn_unwire mark = {commit->mark, false};
    uint64_t ticket = qn_unwire_number(&mark);
    const char *id = qn_unwire_text(&mark);
    qn_s3_address address;
    QN_TRY(qn_s3_address_parse(&address, commit->output, err));
    QN_TRY(qn_s3_connect(&access, err));
    /* The dead master's request may still be on its way, and must not succeed after our look. */
    if (id && !commit->is_confirmed)
        (void)qn_s3_abort_upload(access.s3, &address, id, err);
    bool is_ours;
    quern_status st = qn_upload_log_has_made(access.s3, ticket, &address, &is_ours, err);
    if (st == QUERN_FAILED && commit->is_confirmed) /* we may write there, but not read */
        is_ours = true;
    else
        QN_TRY(st);
    bool is_replaced = commit->is_confirmed && access.s3->status == 200;
    *state = is_ours ? QN_COMMIT_PRESENT : is_replaced ? QN_COMMIT_REPLACED : QN_COMMIT_ABSENT;
    return QUERN_OK;
}

/* The copy of the old object is still an unfinished upload, which the killed master has left. */
static quern_status put_old_object_back(const qn_marked_commit *commit, quern_error *err)
{
    qn_commit_state state;
    QN_TRY(settle_object(commit, &state, err));
    qn_unwire mark = {commit->mark, false};
    (void)qn_unwire_number(&mark);
    (void)qn_unwire_text(&mark);
    bool is_new = qn_unwire_number(&mark);
    const char *id = qn_unwire_text(&mark), *completion = qn_unwire_text(&mark);
    if (state != QN_COMMIT_PRESENT || !(is_new || (id && completion)))
        return QUERN_OK;
    QN_SCOPED(qn_access) access = {commit->options, .stop = commit->stop};
    qn_s3_address address;
    QN_TRY(qn_s3_address_parse(&address, commit->output, err));
    QN_TRY(qn_s3_connect(&access, err));
    access.s3->is_finishing = true;
    if (is_new)
        return qn_s3_call(access.s3, &(qn_s3_request){"DELETE", .address = &address}, NULL, err);
    qn_s3_request request = {"POST",
                             &address,
                             {{"uploadId", id}},
                             {{"content-type", "application/xml"}},
                             .body = {completion, .size = strlen(completion)}};
    return qn_s3_call(access.s3, &request, "CompleteMultipartUploadResult", err);
}

static void revoke_marked_object(const qn_marked_commit *commit)
{
    quern_error ignored;
    (void)put_old_object_back(commit, &ignored);
}

const qn_settler qn_s3_file_settler = {.settle = settle_object, .revoke = revoke_marked_object};
