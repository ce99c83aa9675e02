/* Each step is appended, so one that is cut short reads as not taken. */
#include "master/receipt.h"

#include "base/file.h"
#include "base/take.h"
#include "db/remote.h"
#include "master/rewrites.h"
#include "store/targets/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { FORMAT = 0x71726333, CONFIRMATION = 'c' };

/* ---- What a command reads and appends to ---- */

/* A place is a hash, whose lowest bit is set for a folder that only holds an input. */
static void add_place(qn_wire *places, quern_bytes path, bool only_holds_input)
{
    uint64_t place = qn_hash(path, 0) << 1 | only_holds_input;
    qn_wire_raw(places, qn_bytes(&place, sizeof place));
}

void qn_receipt_add_input(qn_receipt *receipt, quern_bytes name, quern_bytes place)
{
    uint64_t hash = qn_hash(name, 0);
    qn_wire_raw(&receipt->inputs, qn_bytes(&hash, sizeof hash));
    if (!receipt->options->append)
        return;
    add_place(&receipt->places, place, false);
    while ((place.size = qn_through_last(place, '/')) > 1) {
        place.size--;
        add_place(&receipt->places, place, true);
    }
}

static int compare_places(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint64_t));
}

static bool share_an_input(quern_bytes earlier, qn_wire *present)
{
    const size_t size = sizeof(uint64_t), count = present->size / size;
    if (count == 0)
        return false;
    qsort(present->data, count, size, compare_places);
    for (; earlier.size >= size; earlier = qn_skip(earlier, size)) {
        uint64_t place;
        memcpy(&place, earlier.data, size);
        uint64_t as_input = place & ~UINT64_C(1), as_folder = place | 1;
        if (bsearch(&as_input, present->data, count, size, compare_places) ||
            (place == as_input && bsearch(&as_folder, present->data, count, size, compare_places)))
            return true;
    }
    return false;
}

/* The same for a table's name in any case, and with or without its schema. 0 for no --append. */
static uint64_t hash_appended_table(const quern_options *options)
{
    if (!options->append || !options->into)
        return 0;
    uint64_t hash = 1;
    for (const char *at = options->into + qn_through_last(quern_text(options->into), '.'); *at;
         at++)
        hash = qn_hash(qn_bytes(&(char){(char)tolower((unsigned char)*at)}, 1), hash);
    return hash | 1;
}

/* ---- Writing ---- */

static quern_status write_step(const qn_receipt *receipt, qn_wire *step, bool is_first,
                               quern_error *err)
{
    char path[PATH_MAX];
    QN_TRY(qn_wire_check(step, err));
    QN_TRY(qn_workdir_check_owner(receipt->workdir, err));
    QN_TRY(qn_path_join(path, receipt->folder, QN_RECEIPT_NAME, err));
    int flags = is_first ? O_CREAT | O_TRUNC : O_APPEND;
    int fd = open(path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC | flags, 0600);
    if (fd < 0)
        return qn_error_errno(err, "%s", path);
    quern_status st = qn_write_all(fd, qn_wire_content(step), err);
    if (st == QUERN_OK)
        st = is_first ? qn_sync_at(AT_FDCWD, receipt->folder, err) : qn_sync(fd, err);
    close(fd);
    QN_TRY(qn_error_wrap(err, st, "%s", path));
    return qn_workdir_save_note(receipt->workdir, QN_RECEIPT_NAME, err);
}

/* Releases `step`. */
static quern_status add_step(const qn_receipt *receipt, qn_wire *step, bool is_first,
                             quern_error *err)
{
    quern_status st = receipt->folder ? write_step(receipt, step, is_first, err) : QUERN_OK;
    qn_wire_release(step);
    return st;
}

static void save_digest(qn_wire *out, qn_digest digest)
{
    qn_wire_number(out, digest.low);
    qn_wire_number(out, digest.high);
}

quern_status qn_receipt_begin(qn_receipt *receipt, quern_error *err)
{
    if (!receipt->folder)
        return QUERN_OK;
    qn_receipt_tidy(receipt);
    qn_wire_release(&receipt->marks);
    receipt->is_confirmed = false;
    qn_wire step = {0};
    qn_wire_number(&step, FORMAT);
    save_digest(&step, receipt->command);
    qn_wire_bytes(&step, qn_wire_content(&receipt->inputs));
    qn_wire_number(&step, hash_appended_table(receipt->options));
    qn_wire_bytes(&step, qn_wire_content(&receipt->places));
    save_digest(&step, receipt->fingerprint);
    qn_wire_number(&step, receipt->rerun);
    qn_wire_number(&step, receipt->results_hash);
    return add_step(receipt, &step, true, err);
}

static quern_status take_mark(qn_wire *marks, qn_target *target, quern_error *err)
{
    qn_wire mark = {0};
    quern_status st = qn_target_can_mark(target) ? target->ops->mark(target, &mark, err) : QUERN_OK;
    qn_wire_bytes(marks, qn_wire_content(&mark));
    marks->failed |= mark.failed;
    qn_wire_release(&mark);
    return st == QUERN_OK ? qn_wire_check(marks, err) : st;
}

quern_status qn_receipt_add_marks(qn_receipt *receipt, qn_target *const *targets, size_t count,
                                  quern_error *err)
{
    QN_TRY(qn_workdir_check_owner(receipt->workdir, err));
    if (!receipt->folder)
        return qn_workdir_save_note(receipt->workdir, QN_RECEIPT_NAME, err);
    for (size_t i = 0; i < count; i++)
        QN_TRY(take_mark(&receipt->marks, targets[i], err));
    qn_wire step = {0};
    qn_wire_bytes(&step, qn_wire_content(&receipt->marks));
    return add_step(receipt, &step, false, err);
}

void qn_receipt_confirm(qn_receipt *receipt)
{
    if (!receipt->folder || receipt->is_confirmed)
        return;
    qn_wire step = {0};
    quern_error unused; /* the marks then stay, and tell the same */
    qn_wire_number(&step, CONFIRMATION);
    receipt->is_confirmed = add_step(receipt, &step, false, &unused) == QUERN_OK;
}

/* ---- The outputs that it tells of ---- */

static const qn_settler *settler_of(const qn_receipt *receipt, size_t output)
{
    const qn_remote *remote = qn_remote_of(qn_output_path(receipt->options, output));
    if (output == 0 && receipt->options->output_folder)
        return remote ? remote->folder_settler : &qn_folder_settler;
    return remote ? remote->file_settler : &qn_file_settler;
}

/* Takes the output's mark from `marks`. */
static qn_marked_commit commit_of(const qn_receipt *receipt, size_t output, qn_unwire *marks)
{
    const char *path = qn_output_path(receipt->options, output);
    return (qn_marked_commit){output == 0 && receipt->address ? receipt->address : path,
                              qn_unwire_bytes(marks), receipt->options, receipt->stop,
                              receipt->is_confirmed};
}

quern_status qn_receipt_load_settler(const qn_receipt *receipt, quern_error *err)
{
    const qn_settler *settler = settler_of(receipt, 0);
    if (!settler || !settler->load)
        return QUERN_OK;
    qn_marked_commit commit = commit_of(receipt, 0, &(qn_unwire){quern_text(""), false});
    return qn_error_wrap(err, settler->load(&commit, err), "%s",
                         qn_output_path(receipt->options, 0));
}

static void tidy_or_revoke(const qn_receipt *receipt)
{
    qn_unwire marks = {qn_wire_content(&receipt->marks), false};
    for (size_t i = 0; i <= qn_list_length(receipt->options->side_outputs); i++) {
        qn_marked_commit commit = commit_of(receipt, i, &marks);
        if (!commit.mark.size)
            continue;
        const qn_settler *settler = settler_of(receipt, i);
        if (receipt->is_confirmed && settler->tidy)
            settler->tidy(&commit);
        else if (!receipt->is_confirmed && settler->revoke)
            settler->revoke(&commit);
    }
}

void qn_receipt_tidy(const qn_receipt *receipt)
{
    if (receipt->is_confirmed)
        tidy_or_revoke(receipt);
}

void qn_receipt_discard(qn_receipt *receipt)
{
    char path[PATH_MAX];
    quern_error unused;
    qn_receipt_tidy(receipt);
    if (receipt->folder && qn_workdir_check_owner(receipt->workdir, &unused) == QUERN_OK &&
        qn_path_join(path, receipt->folder, QN_RECEIPT_NAME, &unused) == QUERN_OK &&
        unlink(path) == 0)
        (void)qn_workdir_save_note(receipt->workdir, QN_RECEIPT_NAME, &unused);
    qn_wire_release(&receipt->marks);
    receipt->is_confirmed = false;
}

void qn_receipt_release(qn_receipt *receipt)
{
    qn_wire_release(&receipt->inputs);
    qn_wire_release(&receipt->places);
    qn_wire_release(&receipt->marks);
}

/* ---- Settling ---- */

static qn_digest load_digest(qn_unwire *in)
{
    uint64_t low = qn_unwire_number(in);
    return (qn_digest){low, qn_unwire_number(in)};
}

/* A pattern such as `*.csv` may have matched more files since, and the command is still the same.
 */
static bool are_among(quern_bytes earlier, quern_bytes present)
{
    const size_t step = sizeof(uint64_t);
    for (; earlier.size >= step && present.size >= step; present = qn_skip(present, step))
        if (memcmp(earlier.data, present.data, step) == 0)
            earlier = qn_skip(earlier, step);
    return earlier.size == 0;
}

typedef enum owner { OTHER_COMMAND, THIS_COMMAND, SIMILAR_COMMAND } owner;

static owner parse(qn_receipt *receipt, quern_bytes content)
{
    qn_unwire in = {content, false};
    if (content.size == 0) /* killed before it could say; the fingerprint will tell */
        return THIS_COMMAND;
    if (qn_unwire_number(&in) != FORMAT)
        return OTHER_COMMAND;
    bool is_ours = qn_digest_equal(load_digest(&in), receipt->command);
    is_ours &= are_among(qn_unwire_bytes(&in), qn_wire_content(&receipt->inputs));
    uint64_t table = qn_unwire_number(&in);
    quern_bytes places = qn_unwire_bytes(&in);
    if (!is_ours && !(table && table == hash_appended_table(receipt->options) &&
                      share_an_input(places, &receipt->places)))
        return OTHER_COMMAND;
    receipt->fingerprint = load_digest(&in);
    receipt->rerun = (qn_rerun)qn_unwire_number(&in);
    receipt->results_hash = qn_unwire_number(&in);
    qn_wire_raw(&receipt->marks, qn_unwire_bytes(&in));
    receipt->is_confirmed = qn_unwire_number(&in) == CONFIRMATION;
    return is_ours ? THIS_COMMAND : SIMILAR_COMMAND;
}

static quern_status load(qn_receipt *receipt, owner *found, quern_error *err)
{
    char path[PATH_MAX];
    *found = OTHER_COMMAND;
    QN_TRY(qn_path_join(path, receipt->folder, QN_RECEIPT_NAME, err));
    if (access(path, F_OK) != 0)
        return errno == ENOENT ? QUERN_OK : qn_error_errno(err, "%s", path);
    qn_wire content = {0};
    quern_status st = qn_read_file(path, &content, err);
    if (st == QUERN_OK)
        *found = parse(receipt, qn_wire_content(&content));
    qn_wire_release(&content);
    return st == QUERN_OK ? qn_wire_check(&receipt->marks, err) : st;
}

/* The main output commits last, so it speaks for all. */
static quern_status ask_main_output(const qn_receipt *receipt, qn_commit_state *state,
                                    quern_error *err)
{
    qn_marked_commit commit =
        commit_of(receipt, 0, &(qn_unwire){qn_wire_content(&receipt->marks), false});
    *state = QN_COMMIT_ABSENT;
    quern_status st =
        commit.mark.size ? settler_of(receipt, 0)->settle(&commit, state, err) : QUERN_OK;
    return qn_error_wrap(err, st,
                         "%s: cannot tell whether the last run wrote it (look, and delete %s to "
                         "write it now)",
                         qn_output_path(receipt->options, 0), qn_workdir_name(receipt->workdir));
}

quern_status qn_receipt_settle(qn_receipt *receipt, qn_settlement *settlement, quern_error *err)
{
    owner found;
    qn_commit_state state;
    QN_TRY(load(receipt, &found, err));
    QN_TRY(ask_main_output(receipt, &state, err));
    if (found == SIMILAR_COMMAND && state != QN_COMMIT_ABSENT)
        return qn_error(
            err, QUERN_FAILED,
            "the last run appended to %s from the same input, and was stopped before it "
            "could say so; this command differs, but may add the same rows again "
            "(repeat that one as it was given, or delete %s to append now)",
            qn_excerpt_of(quern_text(receipt->options->into)).text,
            qn_workdir_name(receipt->workdir));
    if (state == QN_COMMIT_PARTIAL && receipt->options->replace && receipt->rerun == QN_RERUN_NEVER)
        return qn_error(err, QUERN_FAILED,
                        "%s: the last run stopped while it replaced its own input, which is now "
                        "partly old and partly new (mend it, and delete %s)",
                        qn_output_path(receipt->options, 0), qn_workdir_name(receipt->workdir));
    bool stands = state == QN_COMMIT_PRESENT ||
                  (state == QN_COMMIT_REPLACED && receipt->rerun != QN_RERUN_IF_CHANGED);
    if (stands) {
        *settlement = QN_ENDED;
        qn_receipt_confirm(receipt);
        return QUERN_OK;
    }
    *settlement = state == QN_COMMIT_PARTIAL ? QN_BEGUN_IN_SIGHT
                  : found == THIS_COMMAND    ? QN_BEGUN
                                             : QN_NOT_BEGUN;
    if (state == QN_COMMIT_ABSENT && !receipt->is_confirmed)
        tidy_or_revoke(receipt);
    qn_receipt_discard(receipt);
    return QUERN_OK;
}
