/* target.h: where the master publishes results: the half of a sink that commits.
 *
 * Attempts encode rows into pieces (records/results/rows.h), and never touch the output. The master
 * passes the pieces of accepted attempts to a target, in order, so every target is exactly-once
 * without knowing of attempts. A named target shows nothing before its commit.
 *
 * Call order: open; for each piece, perhaps `name_part`, then `write`s or one `claim` or `adopt`,
 * then `end_piece`; prepare; mark, if the job keeps a receipt; commit; close. Closing without a
 * commit leaves the old output as it was and nothing else behind. One thread at a time. Messages
 * name the output. */
#ifndef QN_TARGET_H
#define QN_TARGET_H

#include "base/wire.h"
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
    /* A folder's: gives the next part this path in it, in place of its numbered name. */
    quern_status (*name_part)(qn_target *target, const char *name, quern_error *err);
    quern_status (*end_piece)(qn_target *target, quern_error *err);
    /* Does all that is slow or likely to fail, so that several targets can commit close together.
     */
    quern_status (*prepare)(qn_target *target, quern_error *err);
    /* Appends what the target's settler needs, to learn after a kill whether the commit happened.
     */
    quern_status (*mark)(qn_target *target, qn_wire *mark, quern_error *err);
    quern_status (*commit)(qn_target *target, quern_error *err);
    /* After the commit of a `revocable` target: puts the old output back, if it can. */
    void (*revoke)(qn_target *target);
    void (*close)(qn_target *target);
} qn_target_ops;

struct qn_target {
    const qn_target_ops *ops;
    const char *name;        /* for messages, if it comes from qn_target_new */
    bool writes_through;     /* what is written is seen at once, and cannot be taken back */
    bool takes_large_writes; /* they need no memory, and do not delay a stop */
    bool is_closed;          /* by its reader; the caller notes this, and writes no more */
    bool is_in_doubt;        /* its commit has failed, but may have happened in whole or in part */
};

static inline bool qn_target_can_mark(const qn_target *target)
{
    return target->ops->mark && !target->writes_through;
}

/* A commit that an earlier master had marked. */
typedef struct qn_marked_commit {
    const char *output; /* its path or address */
    quern_bytes mark;
    const quern_options *options;
    const atomic_bool *stop;
    bool is_confirmed; /* that master saw it succeed */
} qn_marked_commit;

typedef enum qn_commit_state {
    QN_COMMIT_ABSENT,   /* it did not happen, or the output has been deleted since */
    QN_COMMIT_PARTIAL,  /* some of the results can be seen */
    QN_COMMIT_PRESENT,  /* all of them can */
    QN_COMMIT_REPLACED, /* it happened, and something else has taken the output's place since */
} qn_commit_state;

/* Each kind of target that can mark has one of these. Only `settle` is needed. */
typedef struct qn_settler {
    /* Finishes a commit that had stopped midway, if it can, and says what came of it. */
    quern_status (*settle)(const qn_marked_commit *commit, qn_commit_state *state,
                           quern_error *err);
    /* As the target's `revoke`, if the commit happened. */
    void (*revoke)(const qn_marked_commit *commit);
    /* Removes what a confirmed commit has left beside the output. */
    void (*tidy)(const qn_marked_commit *commit);
    /* Loads the libraries that `settle` would. A job's fingerprint covers the loaded libraries, so
     * they must be the same whether or not there is a commit to settle. `commit` has no mark. */
    quern_status (*load)(const qn_marked_commit *commit, quern_error *err);
} qn_settler;

extern const qn_settler qn_file_settler, qn_folder_settler;

/* For an opener: allocates a zeroed struct that starts with a qn_target, or returns NULL. */
void *qn_target_new(size_t bytes, const qn_target_ops *ops, const char *name);
/* An opener's last step: sets `*target` to `made`, or closes that if `status` is a failure. */
quern_status qn_target_opened(qn_target **target, qn_target *made, quern_status status,
                              quern_error *err);
/* Puts the target's name before the message of a failure. */
quern_status qn_target_error(const qn_target *target, quern_status status, quern_error *err);

/* Writes the last bytes of a target that is used alone, then prepares and commits it. */
quern_status qn_target_commit_whole(qn_target *target, quern_bytes content, quern_error *err);

typedef struct qn_target_config {
    qn_codec codec;
    bool replace;
    bool omit_empty_parts;
    qn_budget *budget;       /* for the compressor */
    const atomic_bool *stop; /* a write that waits on a pipe ends with QUERN_CANCELLED once set */
    const quern_options *options;       /* for a remote target */
    qn_store *store;                    /* likewise */
    struct qn_destination *destination; /* for a table; see db/table_target.h */
    bool revocable;                     /* another target commits after this one, and may fail */
    uint64_t read_bytes;                /* of the file that is replaced, if the job has read it */
    const char *read_version; /* the same for a remote file, or a part of a folder; or NULL */
} qn_target_config;

typedef quern_status qn_target_opener(qn_target **target, const char *path,
                                      const qn_target_config *config, quern_error *err);

/* One file of all the pieces, compressed as one stream; NULL or "-" is standard output. A file is
 * written beside its target, synced and renamed, keeping the mode, and a symbolic link's target is
 * what gets replaced. Devices, pipes and /dev/stdout are written through. A closed pipe is
 * QUERN_CLOSED. What others add to the old file past `read_bytes` is moved to the new one. */
quern_status qn_file_target_open(qn_target **target, const char *path,
                                 const qn_target_config *config, quern_error *err);

/* A folder with a file for each piece, part-00000 and on, and _SUCCESS. The pieces come compressed:
 * `codec` and `options` only give the parts their suffix. A folder that holds anything is refused,
 * unless `replace` is set and quern's manifest in it lists every entry. The folder appears in one
 * step, unless it cannot be swapped (a mount point, the current folder): there _SUCCESS comes last.
 */
quern_status qn_folder_target_open(qn_target **target, const char *path,
                                   const qn_target_config *config, quern_error *err);

#endif
