#include "store/s3/folder_commit.h"

#include "base/take.h"
#include "store/targets/manifest.h"

#include <stdio.h>

void qn_folder_commit_add_part(qn_wire *parts, uint64_t ticket, const char *name)
{
    qn_wire_number(parts, ticket);
    qn_wire_text(parts, name);
}

static quern_status delete_object(const qn_folder_commit *steps, const char *name, quern_error *err)
{
    qn_s3 *s3 = steps->uploads->s3;
    qn_s3_address address;
    QN_TRY(qn_upload_log_address_of(steps->uploads, name, &address, err));
    quern_status st = qn_s3_call(s3, &(qn_s3_request){"DELETE", .address = &address}, NULL, err);
    return s3->status == 404 ? QUERN_OK : st; /* Google says so if there was nothing to delete */
}

static quern_status put_object(const qn_folder_commit *steps, const char *name, quern_bytes content,
                               quern_error *err)
{
    qn_s3_address address;
    QN_TRY(qn_upload_log_address_of(steps->uploads, name, &address, err));
    qn_ticket_name ticket = qn_name_of_ticket(steps->ticket);
    qn_s3_request request = {"PUT", &address, .headers = {{QN_TICKET_HEADER, ticket.text}},
                             .body = {content.data, .size = content.size}, .sends_md5 = true};
    return qn_s3_call(steps->uploads->s3, &request, NULL, err);
}

static quern_status is_from(const qn_folder_commit *steps, uint64_t ticket, const char *name,
                            bool *is, quern_error *err)
{
    qn_s3_address address;
    QN_TRY(qn_upload_log_address_of(steps->uploads, name, &address, err));
    return qn_upload_log_has_made(steps->uploads->s3, ticket, &address, is, err);
}

/* `*is_lost` says that it failed because the upload is gone. */
static quern_status show_part(const qn_folder_commit *steps, uint64_t ticket, const char *name,
                              bool *is_lost, quern_error *err)
{
    qn_s3_address address;
    QN_TRY(qn_upload_log_address_of(steps->uploads, name, &address, err));
    if (qn_upload_log_is_finished(steps->uploads, ticket, &address)) {
        quern_status st = qn_upload_log_complete(steps->uploads, ticket, NULL, err);
        *is_lost = st == QUERN_FAILED &&
                   qn_s3_error_body_is(&steps->uploads->s3->error_body, "NoSuchUpload");
        return st;
    }
    bool is_shown; /* by an earlier run */
    QN_TRY(is_from(steps, ticket, name, &is_shown, err));
    *is_lost = !is_shown;
    return is_shown ? QUERN_OK : qn_error(err, QUERN_FAILED, "the upload of %s is lost", name);
}

static quern_status delete_stale(const qn_folder_commit *steps, quern_error *err)
{
    for (quern_bytes rest = steps->stale_names; rest.size;) {
        char name[QN_MAX_KEY_BYTES + 1];
        quern_bytes line = qn_take_until(&rest, '\n');
        (void)snprintf(name, sizeof name, "%.*s", (int)line.size, line.data);
        QN_TRY(delete_object(steps, name, err));
    }
    return QUERN_OK;
}

/* A job that began during our commit took it for one that was cut off, and may have committed too.
 * Its _SUCCESS would then vouch for some of our parts. */
static quern_status check_is_alone(const qn_folder_commit *steps, quern_error *err)
{
    bool is_ours;
    QN_TRY(is_from(steps, steps->ticket, QN_MANIFEST_NAME, &is_ours, err));
    if (is_ours)
        return QUERN_OK;
    QN_TRY(delete_object(steps, QN_SUCCESS_NAME, err));
    return qn_error(err, QUERN_FAILED, QN_OVERTAKEN);
}

static quern_status finish(const qn_folder_commit *steps, bool *has_lost_a_part, quern_error *err)
{
    if (!steps->was_empty)
        QN_TRY(delete_object(steps, QN_SUCCESS_NAME, err));
    for (qn_unwire parts = {steps->parts, false}; parts.rest.size;) {
        uint64_t ticket = qn_unwire_number(&parts);
        const char *name = qn_unwire_text(&parts);
        if (!name)
            return qn_error(err, QUERN_FAILED, "the list of parts is damaged");
        QN_TRY(show_part(steps, ticket, name, has_lost_a_part, err));
    }
    if (!steps->was_empty) {
        QN_TRY(delete_stale(steps, err));
        QN_TRY(check_is_alone(steps, err));
        QN_TRY(put_object(steps, QN_MANIFEST_NAME, steps->manifest, err));
    }
    return put_object(steps, QN_SUCCESS_NAME, quern_text(""), err);
}

quern_status qn_folder_commit_finish(const qn_folder_commit *steps, quern_error *err)
{
    bool unused;
    return finish(steps, &unused, err);
}

/* ---- After a kill ---- */

void qn_folder_commit_save(const qn_folder_commit *steps, qn_wire *mark)
{
    qn_wire_text(mark, steps->uploads->place);
    qn_wire_number(mark, steps->ticket);
    qn_wire_number(mark, steps->was_empty);
    qn_wire_bytes(mark, steps->manifest);
    qn_wire_bytes(mark, steps->parts);
    qn_wire_bytes(mark, steps->stale_names);
}

static quern_status load(qn_folder_commit *steps, qn_upload_log *uploads, qn_access *access,
                         const qn_marked_commit *commit, quern_error *err)
{
    qn_unwire mark = {commit->mark, false};
    const char *place = qn_unwire_text(&mark);
    steps->uploads = uploads;
    steps->ticket = qn_unwire_number(&mark);
    steps->was_empty = qn_unwire_number(&mark);
    steps->manifest = qn_unwire_bytes(&mark);
    steps->parts = qn_unwire_bytes(&mark);
    steps->stale_names = qn_unwire_bytes(&mark);
    if (mark.failed || !place)
        return qn_error(err, QUERN_FAILED, "the receipt is damaged");
    qn_s3_address folder;
    QN_TRY(qn_s3_address_parse(&folder, commit->output, err));
    QN_TRY(qn_s3_address_make_folder(&folder, err));
    QN_TRY(qn_s3_connect(access, err));
    QN_TRY(qn_depot_open(&uploads->depot, commit->options, err));
    QN_TRY(qn_upload_log_find_in(uploads, access->s3, &folder, place, uploads->depot, err));
    return qn_upload_log_hold(uploads, err);
}

static quern_status settle(const qn_folder_commit *steps, bool is_confirmed, qn_commit_state *state,
                           quern_error *err)
{
    bool has_ended, has_begun, has_lost_a_part = false;
    QN_TRY(is_from(steps, steps->ticket, QN_SUCCESS_NAME, &has_ended, err));
    bool is_replaced = is_confirmed && steps->uploads->s3->status == 200;
    *state = has_ended ? QN_COMMIT_PRESENT : is_replaced ? QN_COMMIT_REPLACED : QN_COMMIT_ABSENT;
    if (has_ended || is_confirmed)
        return QUERN_OK;
    QN_TRY(is_from(steps, steps->ticket, QN_MANIFEST_NAME, &has_begun, err));
    if (!has_begun)
        return QUERN_OK;
    quern_status st = finish(steps, &has_lost_a_part, err);
    *state = st == QUERN_OK ? QN_COMMIT_PRESENT : QN_COMMIT_PARTIAL;
    return has_lost_a_part ? QUERN_OK : st;
}

static quern_status settle_folder(const qn_marked_commit *commit, qn_commit_state *state,
                                  quern_error *err)
{
    QN_SCOPED(qn_access) access = {commit->options, .stop = commit->stop};
    qn_upload_log uploads = {0};
    qn_folder_commit steps = {0};
    quern_status st = load(&steps, &uploads, &access, commit, err);
    if (st == QUERN_OK)
        st = settle(&steps, commit->is_confirmed, state, err);
    if (st != QUERN_OK)
        qn_upload_log_leave(&uploads);
    qn_upload_log_release(&uploads);
    qn_depot_close(uploads.depot);
    return st;
}

const qn_settler qn_s3_folder_settler = {.settle = settle_folder};
