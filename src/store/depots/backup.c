#include "store/depots/backup.h"

#include "base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A series of many small segments is slow to restore, so it is replaced by a new one. */
enum { FEW_SEGMENTS = 64 };
#define LARGE_SEGMENT_BYTES (256 * QN_KIB)

enum { DIGITS = 16, SERIES_AT = sizeof QN_BACKUP_PREFIX - 1, OFFSET_AT = SERIES_AT + DIGITS + 1 };
enum { NAME_BYTES = OFFSET_AT + DIGITS + 1 };

static uint64_t number_at(const char *name, size_t place)
{
    return strtoull(name + place, NULL, 16);
}

static quern_status note_name(void *context, const char *name, quern_error *err)
{
    qn_backup *backup = context;
    if (strlen(name) + 1 != NAME_BYTES)
        return QUERN_OK;
    backup->series = qn_max(backup->series, number_at(name, SERIES_AT));
    qn_wire_raw(&backup->names, qn_bytes(name, NAME_BYTES));
    return qn_wire_check(&backup->names, err);
}

static quern_status append_segment(qn_backup *backup, const char *name, uint64_t *file_bytes,
                                   quern_error *err)
{
    uint64_t size;
    QN_TRY(qn_depot_size_of(backup->depot, name, &size, err));
    *file_bytes += size;
    return qn_depot_copy(backup->depot, name, size, backup->fd, err);
}

quern_status qn_backup_restore(qn_backup *backup, const char *path, quern_error *err)
{
    qn_backup_release(backup);
    backup->fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (backup->fd < 0)
        return qn_error_errno(err, "%s", path);
    QN_TRY(backup->depot->ops->list(backup->depot, QN_BACKUP_PREFIX, note_name, backup, err));
    const char *names = backup->names.data;
    size_t first = backup->names.size;
    for (size_t at = 0; at < backup->names.size; at += NAME_BYTES)
        if (number_at(names + at, OFFSET_AT) == 0)
            first = at;
    uint64_t file_bytes = 0;
    for (size_t at = first; at < backup->names.size; at += NAME_BYTES) {
        if (number_at(names + at, SERIES_AT) != number_at(names + first, SERIES_AT))
            break;
        /* A save that seemed to fail may have left a segment which the next one covers. */
        if (number_at(names + at, OFFSET_AT) == file_bytes)
            QN_TRY(append_segment(backup, names + at, &file_bytes, err));
    }
    return QUERN_OK;
}

quern_status qn_backup_save(qn_backup *backup, uint64_t size, quern_error *err)
{
    if (size == backup->saved_bytes)
        return QUERN_OK;
    bool is_new = !backup->segment_count || (backup->segment_count >= FEW_SEGMENTS &&
                                             backup->segment_count >= size / LARGE_SEGMENT_BYTES);
    uint64_t series = backup->series + is_new, offset = is_new ? 0 : backup->saved_bytes;
    char name[NAME_BYTES];
    (void)snprintf(name, sizeof name, QN_BACKUP_PREFIX "%016" PRIx64 "-%016" PRIx64, series,
                   offset);
    QN_TRY(
        qn_depot_put(backup->depot, name, (qn_file_range){backup->fd, offset, size - offset}, err));
    if (is_new) {
        quern_error unused; /* they then go with the rest of the work */
        (void)backup->depot->ops->remove(backup->depot, qn_wire_content(&backup->names), &unused);
        qn_wire_release(&backup->names);
        backup->segment_count = 0;
    }
    qn_wire_raw(&backup->names, qn_bytes(name, sizeof name));
    backup->series = series;
    backup->saved_bytes = size;
    backup->segment_count++;
    return QUERN_OK;
}

void qn_backup_release(qn_backup *backup)
{
    if (backup->fd >= 0)
        close(backup->fd);
    qn_wire_release(&backup->names);
    *backup = (qn_backup){backup->depot, .fd = -1};
}
