/* -O: S3 cannot rename, so each part is uploaded to its final key but not completed, and stays
 * unseen. Copying from a hidden prefix would move every byte twice. The commit then takes one small
 * request for each object (folder_commit.h). Its first succeeds only if the manifest is still the
 * one that the job found at its start, which keeps two jobs from mixing their parts. */
#include "base/hash.h"
#include "store/s3/folder_commit.h"
#include "store/s3/keys.h"
#include "store/s3/upload.h"
#include "store/targets/manifest.h"

#include <stdlib.h>

typedef struct prefix_target {
    qn_target target;
    qn_target_config config;
    qn_access access;
    qn_upload_log uploads;
    qn_upload first_manifest, part;
    bool part_is_claimed;
    qn_wire part_path; /* if the part has been given one */
    qn_wire parts;     /* those that are not left out, as qn_folder_commit lists them */
    size_t part_count; /* that have ended */

    qn_manifest old, fresh;
    char old_etag[QN_ETAG_BYTES]; /* of the manifest when the job began, or "" */
    bool is_empty, is_marked;
    qn_wire stale_names; /* old objects that no new one replaces, a line for each */
} prefix_target;

static quern_status begin_upload(qn_upload *upload, const qn_upload_log *uploads, uint64_t ticket,
                                 const char *name, quern_error *err)
{
    qn_s3_address address;
    QN_TRY(qn_upload_log_address_of(uploads, name, &address, err));
    return qn_upload_begin(upload, uploads, ticket, &address, err);
}

static quern_status find_upload_log(qn_upload_log *uploads, const char *name, qn_access *access,
                                    qn_store *store, quern_error *err)
{
    qn_s3_address folder;
    QN_TRY(qn_s3_address_parse(&folder, name, err));
    QN_TRY(qn_s3_address_make_folder(&folder, err));
    QN_TRY(qn_s3_connect(access, err));
    return qn_upload_log_find(uploads, access->s3, &folder, store, err);
}

/* ---- What is there ---- */

static quern_status load_old_manifest(prefix_target *t, char etag[QN_ETAG_BYTES], quern_error *err)
{
    qn_s3 *s3 = t->access.s3;
    qn_manifest_release(&t->old);
    qn_s3_address address;
    QN_TRY(qn_upload_log_address_of(&t->uploads, QN_MANIFEST_NAME, &address, err));
    quern_status st = qn_s3_call(s3, &(qn_s3_request){"GET", .address = &address}, NULL, err);
    if (st != QUERN_OK)
        return s3->status == 404 ? QUERN_OK : st;
    QN_TRY(qn_s3_keep_etag(etag, qn_http_header(s3->http, "etag"), err));
    return qn_manifest_parse(&t->old, qn_wire_content(&s3->answer), err);
}

static quern_status inspect_entry(void *context, const qn_s3_entry *entry, quern_error *err)
{
    prefix_target *t = context;
    if (!*entry->name && qn_s3_is_folder_mark(entry))
        return QUERN_OK;
    t->is_empty = false;
    QN_TRY(qn_manifest_admit(&t->old, t->config.replace, entry->name, err));
    if (t->fresh.count && !qn_manifest_lists(&t->fresh, entry->name))
        qn_wire_printf(&t->stale_names, "%s\n", entry->name);
    return qn_wire_check(&t->stale_names, err);
}

static quern_status inspect(prefix_target *t, char etag[QN_ETAG_BYTES], quern_error *err)
{
    t->is_empty = true;
    if (t->config.replace)
        QN_TRY(load_old_manifest(t, etag, err));
    return qn_s3_walk_keys(t->access.s3, &(qn_s3_walk){&t->uploads.output, inspect_entry, t}, err);
}

static quern_status check_is_no_object(qn_s3 *s3, qn_s3_address address, quern_error *err)
{
    bool exists = false;
    size_t length = strlen(address.key);
    if (length > 1) {
        address.key[length - 1] = '\0';
        QN_TRY(qn_s3_look_up(s3, &address, &exists, err));
    }
    return exists ? qn_error(err, QUERN_FAILED, "is not a folder; -O takes a folder, and -o a file")
                  : QUERN_OK;
}

/* Beginning the manifest now shows whether we may write there. */
static quern_status open_prefix(prefix_target *t, quern_error *err)
{
    if (t->config.read_version && !t->config.options->work_folder)
        return qn_error(err, QUERN_USAGE,
                        "the job would replace its own input, which S3 cannot do in one step; "
                        "add --work DIR, so that the same command can finish it after a failure");
    QN_TRY(find_upload_log(&t->uploads, t->target.name, &t->access, t->config.store, err));
    t->access.s3->doubts_endpoint = true;
    QN_TRY(check_is_no_object(t->access.s3, t->uploads.output, err));
    QN_TRY(qn_upload_log_take(&t->uploads, err));
    QN_TRY(inspect(t, t->old_etag, err));
    return begin_upload(&t->first_manifest, &t->uploads, qn_random(), QN_MANIFEST_NAME, err);
}

/* ---- Parts ---- */

static quern_status name_part(qn_target *target, const char *name, quern_error *err)
{
    prefix_target *t = (prefix_target *)target;
    qn_wire_raw(&t->part_path, quern_text(name));
    return qn_wire_check(&t->part_path, err);
}

static const char *name_of_part(const prefix_target *t, qn_part_name *room)
{
    *room = qn_name_of_part(t->part_count, t->config.codec, t->config.options);
    return t->part_path.size ? t->part_path.data : room->text;
}

static quern_status note_ticket(prefix_target *t, uint64_t ticket, quern_error *err)
{
    qn_part_name room;
    qn_folder_commit_add_part(&t->parts, ticket, name_of_part(t, &room));
    return qn_wire_check(&t->parts, err);
}

static quern_status open_part(prefix_target *t, quern_error *err)
{
    if (t->part.uploads)
        return QUERN_OK;
    uint64_t ticket = qn_random();
    QN_TRY(note_ticket(t, ticket, err));
    qn_part_name room;
    return begin_upload(&t->part, &t->uploads, ticket, name_of_part(t, &room), err);
}

static quern_status write_part(qn_target *target, quern_bytes bytes, quern_error *err)
{
    prefix_target *t = (prefix_target *)target;
    quern_status st = open_part(t, err);
    return qn_target_error(
        target, st == QUERN_OK ? t->part.writer.write(&t->part.writer, bytes, err) : st, err);
}

static quern_status adopt_part(qn_target *target, const char *path, bool *adopted, quern_error *err)
{
    prefix_target *t = (prefix_target *)target;
    *adopted = true;
    quern_status st = open_part(t, err);
    return qn_target_error(target, st == QUERN_OK ? qn_upload_send_file(&t->part, path, err) : st,
                           err);
}

/* A worker's ticket has the number of its piece. */
static quern_status claim_part(qn_target *target, qn_object_id piece, bool *claimed,
                               quern_error *err)
{
    prefix_target *t = (prefix_target *)target;
    qn_s3_address address;
    qn_part_name name = qn_name_of_part(t->part_count, t->config.codec, t->config.options);
    QN_TRY(qn_target_error(target, qn_upload_log_address_of(&t->uploads, name.text, &address, err),
                           err));
    *claimed = t->part_is_claimed = qn_upload_log_is_finished(&t->uploads, piece, &address);
    return *claimed ? note_ticket(t, piece, err) : QUERN_OK;
}

static quern_status close_part(prefix_target *t, quern_error *err)
{
    if (!t->part.uploads) {
        QN_TRY(open_part(t, err));
        QN_TRY(qn_compress_nothing(t->config.codec, &t->part.writer, t->config.budget, err));
    }
    return qn_upload_finish(&t->part, err);
}

static quern_status end_part(qn_target *target, quern_error *err)
{
    prefix_target *t = (prefix_target *)target;
    quern_status st = QUERN_OK;
    if (t->part_is_claimed || t->part.uploads || !t->config.omit_empty_parts) {
        qn_part_name room;
        qn_manifest_add_part(&t->fresh, name_of_part(t, &room));
        st = t->part_is_claimed ? QUERN_OK : close_part(t, err);
    }
    qn_upload_release(&t->part);
    t->part_is_claimed = false;
    t->part_path.size = 0;
    t->part_count++;
    return qn_target_error(target, st, err);
}

quern_status qn_s3_send_part(const qn_remote_part *part, qn_access *access, quern_error *err)
{
    char path[PATH_MAX];
    qn_upload_log uploads = {0};
    QN_TRY(qn_store_path(part->store, part->object, path, err));
    QN_TRY(find_upload_log(&uploads, part->name, access, part->store, err));
    QN_SCOPED(qn_upload) upload = {0};
    QN_TRY(begin_upload(&upload, &uploads, part->object,
                        qn_name_of_part(part->number, part->codec, access->options).text, err));
    QN_TRY(qn_upload_send_file(&upload, path, err));
    return qn_upload_finish(&upload, err);
}

/* ---- Committing ---- */

static quern_status prepare(prefix_target *t, quern_error *err)
{
    qn_writer *out = &t->first_manifest.writer;
    QN_TRY(qn_manifest_finish(&t->fresh, err));
    char etag[QN_ETAG_BYTES] = "";
    QN_TRY(inspect(t, etag, err)); /* something may have been put there while the job ran */
    if (strcmp(etag, t->old_etag) != 0)
        return qn_error(err, QUERN_FAILED, QN_OVERTAKEN);
    QN_TRY(out->write(out, qn_wire_content(&t->fresh.text), err));
    QN_TRY(out->write(out, qn_wire_content(&t->stale_names), err));
    /* An ETag follows from the content, and this one must be new. Without a line end, the ticket's
     * name is no entry. */
    if (!t->is_empty)
        QN_TRY(out->write(out, quern_text(qn_name_of_ticket(t->first_manifest.ticket).text), err));
    return qn_upload_finish(&t->first_manifest, err);
}

static quern_status prepare_prefix(qn_target *target, quern_error *err)
{
    prefix_target *t = (prefix_target *)target;
    return qn_target_error(target, prepare(t, err), err);
}

static qn_folder_commit commit_of(const prefix_target *t)
{
    return (qn_folder_commit){&t->uploads,
                              t->first_manifest.ticket,
                              t->is_empty,
                              qn_wire_content(&t->fresh.text),
                              qn_wire_content(&t->parts),
                              qn_wire_content(&t->stale_names)};
}

static quern_status mark_prefix(qn_target *target, qn_wire *mark, quern_error *err)
{
    prefix_target *t = (prefix_target *)target;
    qn_folder_commit steps = commit_of(t);
    qn_folder_commit_save(&steps, mark);
    t->is_marked = true;
    return qn_wire_check(mark, err);
}

static quern_status commit_prefix(qn_target *target, quern_error *err)
{
    prefix_target *t = (prefix_target *)target;
    qn_folder_commit steps = commit_of(t);
    t->access.s3->is_finishing = true;
    quern_status st = qn_upload_log_complete(&t->uploads, steps.ticket, t->old_etag, err);
    if (st == QUERN_FAILED)
        return qn_target_error(target, st, err);
    if (st == QUERN_OK)
        st = qn_folder_commit_finish(&steps, err);
    target->is_in_doubt = st != QUERN_OK;
    return qn_error_wrap(err, st, "%s: the commit stopped midway; %s", t->target.name,
                         t->is_marked ? "the same command finishes it"
                                      : "run again with --replace");
}

static void close_prefix(qn_target *target)
{
    prefix_target *t = (prefix_target *)target;
    qn_upload_release(&t->part);
    qn_upload_release(&t->first_manifest);
    if (t->is_marked && target->is_in_doubt) /* the next run needs the uploads */
        qn_upload_log_leave(&t->uploads);
    qn_upload_log_release(&t->uploads);
    qn_access_release(&t->access);
    qn_manifest_release(&t->old);
    qn_manifest_release(&t->fresh);
    qn_wire_release(&t->stale_names);
    qn_wire_release(&t->parts);
    qn_wire_release(&t->part_path);
    free(t);
}

quern_status qn_s3_folder_target_open(qn_target **target, const char *path,
                                      const qn_target_config *config, quern_error *err)
{
    static const qn_target_ops ops = {.write = write_part,
                                      .claim = claim_part,
                                      .adopt = adopt_part,
                                      .name_part = name_part,
                                      .end_piece = end_part,
                                      .prepare = prepare_prefix,
                                      .mark = mark_prefix,
                                      .commit = commit_prefix,
                                      .close = close_prefix};
    prefix_target *t = qn_target_new(sizeof *t, &ops, path);
    *target = NULL;
    if (!t)
        return qn_error_oom(err);
    t->config = *config;
    t->access = (qn_access){config->options, .stop = config->stop};
    return qn_target_opened(target, &t->target, open_prefix(t, err), err);
}
