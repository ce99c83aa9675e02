/* faults.h: makes the library's calls to the system fail, in this process and in its workers.
 *
 * It works through the linker's --wrap, which tests/CMakeLists.txt sets for the fault sweep. */
#ifndef FAULTS_H
#define FAULTS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum fault_kind {
    FAULT_MEMORY,
    FAULT_SPAWN, /* a thread, a process, or a descriptor to wake it by */
    FAULT_OPEN,
    FAULT_STATUS, /* finding, locking or changing a file's metadata */
    FAULT_READ,
    FAULT_FULL_DISK,
    FAULT_SHORT_TRANSFER,
    FAULT_SYNC,
    FAULT_CLOSE,
    FAULT_RENAME,
    FAULT_DELETE, /* listing a folder, or deleting from it */
    FAULT_KINDS,
} fault_kind;

typedef struct fault {
    fault_kind kind;
    uint64_t call; /* the first of its kind that fails, from 1 */
    bool lasts;    /* all later ones fail too */
} fault;

/* Each process calls this first. They count their calls together, in the file at `path`. */
void faults_join(const char *path);
void faults_begin(fault planned);
/* Returns the name of the first call that was made to fail, or NULL. */
const char *faults_end(void);

/* What this process has mapped and not unmapped, which LeakSanitizer does not see. */
int64_t faults_mapped_bytes(void);

#endif
