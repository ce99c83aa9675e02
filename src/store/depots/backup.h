/* backup.h: the copy in a depot of a local file that only grows, such as the journal.
 *
 * A depot cannot append, so each save puts the new bytes there as a segment, named for its series
 * and offset. A series starts at offset 0, and the newest series is the one that counts. Each
 * master starts its own, so what an earlier one still writes is ignored. Use from one thread at a
 * time. */
#ifndef QN_BACKUP_H
#define QN_BACKUP_H

#include "store/depot.h"

#define QN_BACKUP_PREFIX "backup-"

/* Start from {depot, -1}. */
typedef struct qn_backup {
    qn_depot *depot;
    int fd;
    uint64_t series, saved_bytes;
    size_t segment_count; /* of our series; 0 before it has begun */
    qn_wire names;        /* of all segments in the depot */
} qn_backup;

/* Makes the file at `path` from what the depot has, which may be nothing. Until the first save, the
 * caller may change that file in any way. */
quern_status qn_backup_restore(qn_backup *backup, const char *path, quern_error *err);
/* Brings the copy up to the file's first `size` bytes. */
quern_status qn_backup_save(qn_backup *backup, uint64_t size, quern_error *err);
void qn_backup_release(qn_backup *backup);

#endif
