/* store.h: write-once objects with ranged reads, for runs, results and the splits of a stream.
 *
 * An object stays in memory while the store's budget allows, and is a file in the work folder
 * otherwise; or, if the store has a depot, it moves there when it is finished. No id is written
 * twice, so nothing is renamed or appended to, and an attempt that was given up harms nobody by
 * writing on. Threads share a store; a writer or an open object belongs to one. */
#ifndef QN_STORE_H
#define QN_STORE_H

#include "base/hash.h"
#include "store/depot.h"
#include "store/workdir.h"

#include <limits.h>

typedef struct qn_store qn_store;
typedef uint64_t qn_object_id;

/* The master's store, which keeps up to `memory_bytes` in memory. */
quern_status qn_store_new(qn_store **store, qn_workdir *workdir, size_t memory_bytes,
                          quern_error *err);
/* A worker process's view of the same files. */
quern_status qn_store_join(qn_store **store, const char *folder, quern_error *err);
/* Call before any object is used. The depot stays the caller's. */
void qn_store_set_depot(qn_store *store, qn_depot *depot);
/* For a worker's store: opens the depot that `work_folder` names, if it names one. */
quern_status qn_store_join_depot(qn_store *store, const quern_options *options, quern_error *err);
/* NULL if it has none. */
qn_depot *qn_store_depot(const qn_store *store);
/* Leaves the files: they go with the work folder. */
void qn_store_free(qn_store *store);

/* The object need not exist, but must not be open. */
void qn_store_delete(qn_store *store, qn_object_id id);
/* Whether the object is whole, as far as its size shows. */
bool qn_store_holds(qn_store *store, qn_object_id id, uint64_t size);
bool qn_store_in_memory(qn_store *store, qn_object_id id);
/* The work folder, which this makes if need be. */
quern_status qn_store_folder(qn_store *store, const char **folder, quern_error *err);
/* Where the object is, or would be, as a file. */
quern_status qn_store_path(qn_store *store, qn_object_id id, char path[PATH_MAX], quern_error *err);
/* Makes sure that an object which is not in memory is at that path, until qn_store_drop_copy. That
 * takes a copy only if there is a depot. It is QUERN_DAMAGED if the object is missing or short. */
quern_status qn_store_fetch_copy(qn_store *store, qn_object_id id, uint64_t size, quern_error *err);
void qn_store_drop_copy(qn_store *store, qn_object_id id);

typedef struct qn_object_name {
    char text[24];
} qn_object_name;
/* In the work folder, or in the depot. */
qn_object_name qn_name_of_object(qn_object_id id);
/* Whether a name of the work folder or the depot belongs to an object, and to which. */
bool qn_object_id_of_name(const char *name, qn_object_id *id);

/* Call order: init; writes; finish; release, which deletes an unfinished object. Nothing is made
 * before the first write, so an object of no bytes does not exist. */
typedef struct qn_object_writer {
    qn_writer writer;
    qn_store *store;
    qn_object_id id;
    uint64_t size, file_bytes; /* the rest of `size` is in `memory` */
    size_t expected_bytes;
    qn_region memory;
    int fd; /* when `on_disk` */
    bool on_disk;
    /* The caller may set this. Results leave soon, so some of the budget is kept for them. */
    bool is_result;
    bool keeps_copy;        /* the caller may set this, which is as good as qn_store_fetch_copy */
    qn_hasher *file_hasher; /* if the caller sets it, it gets the bytes that go to a file */
} qn_object_writer;

/* `expected_bytes` is a hint, or 0. */
void qn_object_writer_init(qn_object_writer *writer, qn_store *store, qn_object_id id,
                           size_t expected_bytes);
/* Where the next `size` bytes will lie, with slack after them, if the object has that memory
 * already; else NULL. Bytes that are made there and then written need no copy. Any write ends the
 * loan. */
char *qn_object_writer_lend(const qn_object_writer *writer, size_t size);
quern_status qn_object_writer_finish(qn_object_writer *writer, quern_error *err);
void qn_object_writer_release(qn_object_writer *writer);

/* An object that is missing or too short is QUERN_DAMAGED. */
typedef struct qn_object {
    qn_store *store;
    qn_object_id id;
    quern_bytes memory; /* all of it, followed by QN_SLACK; or no `data` if it is a file */
    int fd;             /* when `is_open` */
    bool is_open;
    bool is_in_depot; /* known after the first read */
    bool keep_open;   /* else each read opens the file again, for when descriptors are few */
} qn_object;

void qn_object_init(qn_object *object, qn_store *store, qn_object_id id, bool keep_open);
/* Points `*data` at a range of the object, with QN_SLACK after it: in place if the object is in
 * memory, else read into `scratch`. */
quern_status qn_object_view(qn_object *object, uint64_t offset, size_t size, qn_region *scratch,
                            const char **data, quern_error *err);
void qn_object_release(qn_object *object);

/* A reader of the object's first `size` bytes. */
quern_status qn_object_reader(qn_reader **reader, qn_store *store, qn_object_id id, uint64_t size,
                              quern_error *err);

#endif
