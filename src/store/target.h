/* target.h: where the master publishes results: the half of a sink that commits.
 *
 * Attempts encode rows into pieces (records/rows.h), and never touch the output. The master passes
 * the pieces of accepted attempts to a target, in order, so every target is exactly-once without
 * knowing of attempts. A named target shows nothing before its commit.
 *
 * Call order: open; for each piece, `write`s or one `claim` or `adopt`, then `end_piece`; prepare;
 * commit; close. Closing without a commit leaves the old output as it was and nothing else behind.
 * One thread at a time. Messages name the output. */
#ifndef QN_TARGET_H
#define QN_TARGET_H

#include "store/codec.h"
#include "store/store.h"

typedef struct qn_target qn_target;

/* Only `write`, `commit` and `close` are needed. */
typedef struct qn_target_ops {
    quern_status (*write)(qn_target *target, quern_bytes bytes, quern_error *err);
    /* Takes the piece in `object` from where its attempt has sent it, if it has. Then no bytes
     * follow. */
    quern_status (*claim)(qn_target *target, qn_object_id object, bool *claimed, quern_error *err);
    /* Takes the finished file at `path` as the whole piece, by a link. If it cannot, it leaves
     * `*adopted` false, and the bytes follow as writes. */
    quern_status (*adopt)(qn_target *target, const char *path, bool *adopted, quern_error *err);
    quern_status (*end_piece)(qn_target *target, quern_error *err);
    /* Does all that is slow or likely to fail, so that several targets can commit close together.
     */
    quern_status (*prepare)(qn_target *target, quern_error *err);
    quern_status (*commit)(qn_target *target, quern_error *err);
    /* After the commit of a `revocable` target: puts the old output back, if it can. */
    void (*revoke)(qn_target *target);
    void (*close)(qn_target *target);
} qn_target_ops;

struct qn_target {
    const qn_target_ops *ops;
    bool writes_through; /* what is written is seen at once, and cannot be taken back */
};

/* For a small file: writes all that it holds, and commits. */
static inline quern_status qn_target_commit_whole(qn_target *target, quern_bytes content,
                                                  quern_error *err)
{
    QN_TRY(target->ops->write(target, content, err));
    if (target->ops->prepare)
        QN_TRY(target->ops->prepare(target, err));
    return target->ops->commit(target, err);
}

typedef struct qn_target_config {
    qn_codec codec;
    bool replace;
    bool omit_empty_parts;
    qn_budget *budget;       /* for the compressor */
    const atomic_bool *stop; /* a write that waits on a pipe ends with QUERN_CANCELLED once set */
    const quern_options *options; /* for a remote target */
    qn_store *store;              /* likewise */
    bool revocable;               /* another target commits after this one, and may fail */
} qn_target_config;

typedef quern_status qn_target_opener(qn_target **target, const char *path,
                                      const qn_target_config *config, quern_error *err);

/* One file of all the pieces, compressed as one stream; NULL or "-" is standard output. A file is
 * written beside its target, synced and renamed, keeping the mode, and a symbolic link's target is
 * what gets replaced. Devices, pipes and /dev/stdout are written through. A closed pipe is
 * QUERN_CLOSED. */
quern_status qn_file_target_open(qn_target **target, const char *path,
                                 const qn_target_config *config, quern_error *err);

/* A folder with a file for each piece, part-00000 and on, and _SUCCESS. The pieces come compressed:
 * `codec` only gives the parts their suffix. A folder that holds anything is refused, unless
 * `replace` is set and quern's manifest in it lists every entry. The folder appears in one step,
 * unless it cannot be swapped (a mount point, the current folder): there _SUCCESS comes last. */
quern_status qn_folder_target_open(qn_target **target, const char *path,
                                   const qn_target_config *config, quern_error *err);

#endif
