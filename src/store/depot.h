/* depot.h: a place for scratch objects that is no folder, such as a bucket.
 *
 * With a depot, the processes of a job share no files. Each has a folder of its own, in which an
 * object is written before it is put in the depot whole. It is read from there by range.
 *
 * A depot holds byte strings by name, and a name has no slash. What is missing is QUERN_DAMAGED.
 * Threads share a depot, and a forked child may go on using it. */
#ifndef QN_DEPOT_H
#define QN_DEPOT_H

#include "base/wire.h"
#include "store/stream.h"

#include <stdatomic.h>

typedef struct qn_depot qn_depot;

/* A stretch of an open file. */
typedef struct qn_file_range {
    int fd;
    uint64_t offset, size;
} qn_file_range;

/* Start from {0}, and release the content. */
typedef struct qn_versioned {
    qn_wire content;
    char version[256];
    uint64_t least_age_ms; /* by the depot's own clock; 0 if it does not tell */
} qn_versioned;

/* How the name starts of each record of an output's unfinished upload. */
#define QN_TICKET_PREFIX "upload-"

typedef quern_status qn_depot_visitor(void *context, const char *name, quern_error *err);

/* A store calls only the first four. The last three are for the master (depots/keeper.h). */
typedef struct qn_depot_ops {
    quern_status (*put)(qn_depot *depot, const char *name, qn_file_range content, quern_error *err);
    /* One request for the whole range, which is not empty. If less is there, a read fails with
     * QUERN_DAMAGED. */
    quern_status (*open)(qn_depot *depot, const char *name, uint64_t offset, uint64_t size,
                         qn_reader **reader, quern_error *err);
    quern_status (*size_of)(qn_depot *depot, const char *name, uint64_t *size, quern_error *err);
    /* `names` follow one another, each with its NUL. They need not exist. */
    quern_status (*remove)(qn_depot *depot, quern_bytes names, quern_error *err);
    /* Visits the names that start with `prefix`, in order. `visit` may use the depot. */
    quern_status (*list)(qn_depot *depot, const char *prefix, qn_depot_visitor *visit,
                         void *context, quern_error *err);
    void (*close)(qn_depot *depot);

    /* For something small. Messages give the cause alone. */
    quern_status (*get_versioned)(qn_depot *depot, const char *name, qn_versioned *found,
                                  quern_error *err);
    /* Writes only over that `version`; with NULL, only if nothing is there. It tries once, and
     * after QUERN_SYSTEM it may or may not have written. */
    quern_status (*put_if)(qn_depot *depot, const char *name, quern_bytes content,
                           const char *version, bool *is_written, quern_error *err);
    /* Aborts the upload of each ticket in `tickets`, and removes the ticket. */
    quern_status (*abort_uploads)(qn_depot *depot, qn_depot *tickets, quern_error *err);
} qn_depot_ops;

struct qn_depot {
    const qn_depot_ops *ops;
    uint64_t most_bytes;     /* that one `put` takes */
    _Atomic uint64_t *beats; /* NULL, or it goes up while bytes move */
    bool is_guest;           /* this is a worker process */
};

/* These three are for content of any size. Beyond `most_bytes` it continues under the names NAME+1,
 * NAME+2 and so on. A put fails, and leaves nothing, once the lease is gone or closing. */
quern_status qn_depot_put(qn_depot *depot, const char *name, qn_file_range content,
                          quern_error *err);
quern_status qn_depot_reader(qn_reader **reader, qn_depot *depot, const char *name, uint64_t offset,
                             uint64_t size, quern_error *err);
quern_status qn_depot_size_of(qn_depot *depot, const char *name, uint64_t *size, quern_error *err);

/* Reads a range into memory. */
quern_status qn_depot_read(qn_depot *depot, const char *name, uint64_t offset, size_t size,
                           char *into, quern_error *err);
/* Writes the first `size` bytes to `fd`. */
quern_status qn_depot_copy(qn_depot *depot, const char *name, uint64_t size, int fd,
                           quern_error *err);
/* For something small: all of it at once. `content` is appended to. */
quern_status qn_depot_put_bytes(qn_depot *depot, const char *name, quern_bytes content,
                                quern_error *err);
quern_status qn_depot_get_bytes(qn_depot *depot, const char *name, qn_wire *content,
                                quern_error *err);
/* What this fails to remove goes with the rest of the work. */
void qn_depot_remove(qn_depot *depot, const char *name);
/* Takes NULL too. */
void qn_depot_close(qn_depot *depot);

#endif
