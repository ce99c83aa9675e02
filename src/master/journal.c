/* The file is a magic line and then records, as docs/protocol.md lays out. Opening reads them all,
 * cuts the file at the first that is not whole, and sorts their keys for binary search. Records
 * added later are not indexed: a master never asks for its own. */
#include "master/journal.h"

#include "base/file.h"
#include "base/memory.h"
#include "store/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char magic[] = "quern journal 3 " QUERN_VERSION "\n";

/* Where a record's fields are. The checksum covers all that follows it. */
enum { SIZE_AT = 8, KEY_AT = 16, VALUE_AT = 32, MAGIC_BYTES = sizeof magic - 1 };

typedef struct journal_entry {
    qn_digest key;
    uint64_t offset;
    bool taken;
} journal_entry;

struct qn_journal {
    qn_workdir *workdir; /* may be NULL */
    qn_digest scope;
    int fd;
    uint64_t size; /* up to the end of the last whole record */
    qn_wire path, plan;
    qn_region scratch;
    journal_entry *entries;
    size_t entry_count, entry_capacity;
};

typedef struct journal_record {
    bool is_whole;
    qn_digest key;
    quern_bytes value; /* in `scratch` */
} journal_record;

static uint64_t checksum_of(const char *record, size_t value_size, uint64_t offset)
{
    return qn_hash(qn_bytes(record + SIZE_AT, VALUE_AT - SIZE_AT + value_size), offset);
}

static quern_status read_record(qn_journal *journal, uint64_t offset, journal_record *record,
                                quern_error *err)
{
    *record = (journal_record){0};
    char head[VALUE_AT];
    size_t got;
    QN_TRY(qn_read_at(journal->fd, head, sizeof head, offset, &got, err));
    if (got < sizeof head || offset + VALUE_AT > journal->size)
        return QUERN_OK;
    uint64_t size = qn_load64(head + SIZE_AT);
    if (size > journal->size - offset - VALUE_AT)
        return QUERN_OK;
    QN_TRY(qn_region_grow(&journal->scratch, VALUE_AT + size, err));
    char *value = qn_put(journal->scratch.data, qn_bytes(head, sizeof head));
    QN_TRY(qn_read_at(journal->fd, value, size, offset + VALUE_AT, &got, err));
    record->is_whole =
        got == size && qn_load64(head) == checksum_of(journal->scratch.data, size, offset);
    record->key = (qn_digest){qn_load64(head + KEY_AT), qn_load64(head + KEY_AT + 8)};
    record->value = qn_bytes(value, size);
    return QUERN_OK;
}

/* It writes at `size`, so what a failed write has left is overwritten by the next. */
static quern_status append(qn_journal *journal, quern_bytes bytes, quern_error *err)
{
    if (lseek(journal->fd, (off_t)journal->size, SEEK_SET) < 0)
        return qn_error_errno(err, "seek");
    QN_TRY(qn_write_all(journal->fd, bytes, err));
    journal->size += bytes.size;
    return QUERN_OK;
}

static quern_status append_record(qn_journal *journal, qn_digest key, quern_bytes value,
                                  quern_error *err)
{
    QN_TRY(qn_region_grow(&journal->scratch, VALUE_AT + value.size, err));
    char *record = journal->scratch.data;
    qn_store64(record + SIZE_AT, value.size);
    qn_store64(record + KEY_AT, key.low);
    qn_store64(record + KEY_AT + 8, key.high);
    qn_put(record + VALUE_AT, value);
    qn_store64(record, checksum_of(record, value.size, journal->size));
    return append(journal, qn_bytes(record, VALUE_AT + value.size), err);
}

static quern_status cut_at(qn_journal *journal, uint64_t size, quern_error *err)
{
    journal->size = size;
    return ftruncate(journal->fd, (off_t)size) == 0 ? QUERN_OK : qn_error_errno(err, "truncate");
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_keys(const void *left, const void *right)
{
    const journal_entry *a = left, *b = right;
    int order = compare_numbers(a->key.high, b->key.high);
    return order ? order : compare_numbers(a->key.low, b->key.low);
}

static int compare_keys_latest_first(const void *left, const void *right)
{
    const journal_entry *a = left, *b = right;
    int order = compare_keys(a, b);
    return order ? order : compare_numbers(b->offset, a->offset);
}

static void keep_latest_entries(qn_journal *journal)
{
    if (journal->entry_count == 0)
        return;
    journal_entry *entries = journal->entries;
    qsort(entries, journal->entry_count, sizeof *entries, compare_keys_latest_first);
    size_t kept = 1;
    for (size_t i = 1; i < journal->entry_count; i++)
        if (!qn_digest_equal(entries[i].key, entries[kept - 1].key))
            entries[kept++] = entries[i];
    journal->entry_count = kept;
}

static quern_status index_records(qn_journal *journal, uint64_t offset, quern_error *err)
{
    for (journal_record record;; offset += VALUE_AT + record.value.size) {
        QN_TRY(read_record(journal, offset, &record, err));
        if (!record.is_whole)
            break;
        QN_TRY(qn_array_reserve(&journal->entries, &journal->entry_capacity,
                                journal->entry_count + 1, sizeof *journal->entries, err));
        journal->entries[journal->entry_count++] = (journal_entry){record.key, offset, false};
    }
    keep_latest_entries(journal);
    return cut_at(journal, offset, err);
}

/* The first record's key is the job's fingerprint, and its value the plan. */
static quern_status resume_or_start(qn_journal *journal, qn_digest fingerprint, quern_bytes plan,
                                    qn_journal_state *state, quern_error *err)
{
    char found[MAGIC_BYTES];
    size_t got;
    journal_record first;
    QN_TRY(qn_read_at(journal->fd, found, sizeof found, 0, &got, err));
    QN_TRY(read_record(journal, MAGIC_BYTES, &first, err));
    bool is_ours = quern_equal(qn_bytes(found, got), quern_text(magic)) && first.is_whole &&
                   qn_digest_equal(first.key, fingerprint);
    qn_wire_raw(&journal->plan, is_ours ? first.value : plan);
    QN_TRY(qn_wire_check(&journal->plan, err));
    if (is_ours) {
        *state = QN_JOURNAL_RESUMED;
        return index_records(journal, MAGIC_BYTES + VALUE_AT + first.value.size, err);
    }
    *state = journal->size ? QN_JOURNAL_STALE : QN_JOURNAL_NEW;
    QN_TRY(cut_at(journal, 0, err));
    QN_TRY(append(journal, quern_text(magic), err));
    return append_record(journal, fingerprint, plan, err);
}

static quern_status open_file(qn_journal *journal, const char *folder, quern_error *err)
{
    qn_wire_printf(&journal->path, "%s/" QN_JOURNAL_NAME, folder);
    QN_TRY(qn_wire_check(&journal->path, err));
    journal->fd = open(journal->path.data, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct stat status;
    if (journal->fd < 0 || fstat(journal->fd, &status) != 0)
        return qn_error_errno(err, "open");
    journal->size = (uint64_t)status.st_size;
    return QUERN_OK;
}

quern_status qn_journal_open(qn_journal **journal, const char *folder, qn_digest fingerprint,
                             quern_bytes plan, qn_journal_state *state, quern_error *err)
{
    qn_journal *made = calloc(1, sizeof *made);
    if (!made)
        return qn_error_oom(err);
    made->fd = -1;
    quern_status st = open_file(made, folder, err);
    if (st == QUERN_OK)
        st = resume_or_start(made, fingerprint, plan, state, err);
    if (st == QUERN_OK)
        *journal = made;
    else
        qn_journal_close(made);
    return qn_error_wrap(err, st, "%s/" QN_JOURNAL_NAME, folder);
}

static quern_status empty_file(const char *folder, quern_error *err)
{
    char path[PATH_MAX];
    QN_TRY(qn_path_join(path, folder, QN_JOURNAL_NAME, err));
    int fd = open(path, O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0)
        close(fd);
    return fd >= 0 || errno == ENOENT ? QUERN_OK : qn_error_errno(err, "%s", path);
}

quern_status qn_journal_open_in(qn_journal **journal, qn_workdir *workdir, bool starts_afresh,
                                qn_digest fingerprint, quern_bytes plan, qn_journal_state *state,
                                quern_error *err)
{
    const char *folder;
    QN_TRY(qn_workdir_path(workdir, &folder, err));
    QN_TRY(qn_workdir_restore(workdir, QN_JOURNAL_NAME, err));
    if (starts_afresh)
        QN_TRY(empty_file(folder, err));
    QN_TRY(qn_journal_open(journal, folder, fingerprint, plan, state, err));
    (*journal)->workdir = workdir;
    return qn_workdir_back_up(workdir, (*journal)->size, *state != QN_JOURNAL_RESUMED, err);
}

bool qn_journal_has_entries(const qn_journal *journal)
{
    return journal->entry_count > 0;
}

quern_bytes qn_journal_plan(const qn_journal *journal)
{
    return qn_wire_content(&journal->plan);
}

void qn_journal_set_scope(qn_journal *journal, qn_digest scope)
{
    journal->scope = scope;
}

static qn_digest in_scope(const qn_journal *journal, qn_digest key)
{
    return (qn_digest){key.low ^ journal->scope.low, key.high ^ journal->scope.high};
}

quern_status qn_journal_add(qn_journal *journal, qn_digest key, quern_bytes value, quern_error *err)
{
    key = in_scope(journal, key);
    quern_status st = append_record(journal, key, value, err);
    QN_TRY(qn_error_wrap(err, st, "%s", journal->path.data));
    return qn_workdir_back_up(journal->workdir, journal->size, false, err);
}

quern_status qn_journal_sync(qn_journal *journal, quern_error *err)
{
    if (fsync(journal->fd) != 0)
        return qn_error_errno(err, "%s: sync", journal->path.data);
    return qn_workdir_back_up(journal->workdir, journal->size, true, err);
}

quern_status qn_journal_take(qn_journal *journal, qn_digest key, qn_wire *value, bool *found,
                             quern_error *err)
{
    key = in_scope(journal, key);
    *found = false;
    if (journal->entry_count == 0)
        return QUERN_OK;
    journal_entry *entry = bsearch(&(journal_entry){.key = key}, journal->entries,
                                   journal->entry_count, sizeof *entry, compare_keys);
    if (!entry || entry->taken)
        return QUERN_OK;
    entry->taken = true;
    journal_record record;
    quern_status st = read_record(journal, entry->offset, &record, err);
    if (st != QUERN_OK || !record.is_whole)
        return qn_error_wrap(err, st, "%s", journal->path.data);
    qn_wire_raw(value, record.value);
    *found = !value->failed;
    return qn_wire_check(value, err);
}

void qn_journal_close(qn_journal *journal)
{
    if (!journal)
        return;
    if (journal->fd >= 0)
        close(journal->fd);
    qn_wire_release(&journal->path);
    qn_wire_release(&journal->plan);
    qn_region_release(&journal->scratch);
    free(journal->entries);
    free(journal);
}
