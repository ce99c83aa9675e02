/* remote.h: inputs and outputs that are not local files, such as s3://bucket/key.
 *
 * Each kind is a qn_remote, and is recognised by how its names start. To add one, define its
 * qn_remote in a new file and list it in remote.c. It needs only the members that it supports.
 * All databases share one remote (db/remote.h), and a new database is a new driver. */
#ifndef QN_REMOTE_H
#define QN_REMOTE_H

#include "store/input.h"
#include "store/target.h"

/* A finished piece that will be a part of the output folder `name`, if its attempt is accepted. */
typedef struct qn_remote_part {
    const char *name;
    size_t number;
    qn_codec codec;
    qn_store *store;
    qn_object_id object;
} qn_remote_part;

struct qn_remote {
    const char *scheme;  /* with its punctuation, as in "s3://" */
    size_t client_bytes; /* the memory that a target holds, or an attempt that reads or sends */

    /* Calls qn_listing_add for each input that the search's argument number `index` stands for.
     * Messages name the argument. */
    quern_status (*list)(qn_listing *listing, const qn_search *search, uint32_t index,
                         quern_error *err);
    /* As qn_access_open. With no `access`, the reader has one of its own, which heeds `stop`. */
    quern_status (*open)(qn_reader **reader, const qn_input *input, qn_stretch stretch,
                         qn_access *access, const atomic_bool *stop, quern_error *err);
    /* Closes the connections that it has kept in `access`, if any. */
    void (*release)(qn_access *access);
    /* Called once in a worker process, before that forks any attempt. */
    void (*before_fork)(void);

    /* For -o and -O, as qn_file_target_open and qn_folder_target_open. */
    qn_target_opener *open_file, *open_folder;
    /* Needed by a target that has `mark`. */
    const qn_settler *file_settler, *folder_settler;
    /* Lets a cluster's worker upload its own part, for the master's target to `claim`. If this
     * fails, the master uploads the part instead. */
    quern_status (*send_part)(const qn_remote_part *part, qn_access *access, quern_error *err);
    /* Called for -o before the inputs are listed, so that the target can later tell whether the
     * output has changed while the job ran. */
    quern_status (*note_output)(struct qn_destination *destination, const quern_options *options,
                                const atomic_bool *stop, quern_error *err);

    /* For --work: the depot at `options->work_folder`. It sends no request yet. */
    quern_status (*open_depot)(qn_depot **depot, const quern_options *options, quern_error *err);

    /* If an address may hold a password: appends the name to use in messages and files. */
    quern_status (*public_name)(const char *address, qn_wire *name, quern_error *err);
    /* The local file that an address stands for, or NULL. */
    const char *(*local_file)(const char *address);
};

/* The remote whose files have such names. NULL for any other name, and for NULL. */
const qn_remote *qn_file_remote_of(const char *name);
/* `name`, or NULL if that is a remote's. */
static inline const char *qn_local_path(const char *name)
{
    return qn_file_remote_of(name) ? NULL : name;
}
/* Sets `*depot` to NULL if `options->work_folder` names none. */
quern_status qn_depot_open(qn_depot **depot, const quern_options *options, quern_error *err);
/* What is set when the caller cancels; or NULL. */
static inline const atomic_bool *qn_stop_flag_of(const quern_options *options)
{
    return options->canceller ? (const atomic_bool *)&options->canceller->requested : NULL;
}
/* Calls each remote's `before_fork`. */
void qn_remotes_before_fork(void);

#endif
