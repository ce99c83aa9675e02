/* The file is a few numbers in one sector, so it is overwritten whole or not at all. */
#include "db/receipt.h"

#include "base/file.h"
#include "store/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { JOB_LOW, JOB_HIGH, MARK, ROWS_HASH, IS_COMMITTED, FIELD_COUNT };

static quern_status save(const qn_receipt *receipt, quern_error *err)
{
    const uint64_t fields[FIELD_COUNT] = {receipt->job.low, receipt->job.high, receipt->mark,
                                          receipt->rows_hash, receipt->is_committed};
    char path[PATH_MAX];
    QN_TRY(qn_path_join(path, receipt->folder, QN_RECEIPT_NAME, err));
    int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return qn_error_errno(err, "%s", path);
    quern_status st = qn_write_all(fd, qn_bytes(fields, sizeof fields), err);
    if (st == QUERN_OK)
        st = qn_sync(fd, err);
    close(fd);
    if (st == QUERN_OK)
        st = qn_sync_at(AT_FDCWD, receipt->folder, err);
    return qn_error_wrap(err, st, "%s", path);
}

static quern_status load(qn_receipt *receipt, bool *found, quern_error *err)
{
    char path[PATH_MAX];
    *found = false;
    QN_TRY(qn_path_join(path, receipt->folder, QN_RECEIPT_NAME, err));
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? QUERN_OK : qn_error_errno(err, "%s", path);
    uint64_t fields[FIELD_COUNT];
    size_t got;
    quern_status st = qn_read_at(fd, (char *)fields, sizeof fields, 0, &got, err);
    close(fd);
    *found = st == QUERN_OK && got == sizeof fields &&
             qn_digest_equal(receipt->job, (qn_digest){fields[JOB_LOW], fields[JOB_HIGH]});
    if (*found)
        *receipt = (qn_receipt){receipt->folder, receipt->job, fields[MARK], fields[ROWS_HASH],
                                fields[IS_COMMITTED]};
    return qn_error_wrap(err, st, "%s", path);
}

quern_status qn_receipt_recover(qn_receipt *receipt, const char *address, const atomic_bool *stop,
                                quern_error *err)
{
    bool found;
    QN_TRY(load(receipt, &found, err));
    if (!found || receipt->is_committed)
        return QUERN_OK;
    qn_database *db = NULL;
    QN_TRY(qn_db_open(&db, address, QN_DB_TRY_WRITING, stop, err));
    quern_status st =
        db->driver->writing->was_committed(db, receipt->mark, &receipt->is_committed, err);
    qn_db_close(db);
    return qn_error_wrap(err, st,
                         "cannot tell whether the last run wrote the table (look, and delete %s "
                         "to write it now)",
                         receipt->folder);
}

quern_status qn_receipt_write(qn_receipt *receipt, qn_database *db, uint64_t rows_hash,
                              quern_error *err)
{
    if (!receipt->folder)
        return QUERN_OK;
    receipt->rows_hash = rows_hash;
    receipt->is_committed = false;
    QN_TRY(db->driver->writing->mark(db, &receipt->mark, err));
    return save(receipt, err);
}

void qn_receipt_confirm(qn_receipt *receipt, qn_database *db)
{
    const qn_db_writing *writing = db->driver->writing;
    quern_error unused;
    receipt->is_committed = true;
    if (receipt->folder && save(receipt, &unused) == QUERN_OK && writing->unmark)
        (void)writing->unmark(db, receipt->mark, &unused);
}
