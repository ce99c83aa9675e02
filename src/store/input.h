/* input.h: finding the user's input files, and reading them as they were found. */
#ifndef QN_INPUT_H
#define QN_INPUT_H

#include "store/inputs/file_type.h"
#include "store/inputs/hidden.h"
#include "store/stream.h"

/* What tells a file from the one that later replaces it. The device is left out: it differs between
 * the machines that mount one file system. */
typedef struct qn_file_stamp {
    uint64_t size, inode, modified_ns, changed_ns;
    uint64_t born_ns; /* since an inode's number is used again; 0 if unknown */
    /* A hash of the first and the last bytes, which tells a file that has grown from one that was
     * overwritten with more; 0 if not taken. */
    uint64_t ends_hash;
} qn_file_stamp;

typedef struct qn_input {
    const char *path;    /* as the user would write it; "-" for standard input */
    qn_file_stamp stamp; /* zero for a stream */
    uint32_t index;      /* of the argument that it was found under */
    /* It can be read only once, or its size says nothing: a pipe, a device, a file of /proc. */
    bool is_stream;
    bool is_left_out;  /* see examiner.h */
    bool is_table;     /* as its first bytes have shown, whatever its name */
    uint8_t container; /* the qn_container that it is a member of */
    uint8_t depth;     /* how many archives it lies in */
    /* How much of the path the user has named. The folders after that may give rows columns. */
    uint16_t named_bytes;
    /* What tells a remote input from the one that later replaces it; NULL for a local one. Of its
     * stamp, only the size is set. */
    const char *version;
    struct qn_row_source
        *rows; /* of a table or a query, in the master; see records/parsers/row_source.h */
    /* A member of an archive lies in this scratch file, and its path is the archive's, a slash and
     * its own. Of its stamp, only the size and `ends_hash`, a hash of all its bytes, are set. */
    const char *unpacked_file;
    union {
        uint64_t unpacked_offset;
        struct qn_stream *stream; /* if `is_stream`, in the master; may be NULL */
    };
} qn_input;

/* Start from {0}. */
typedef struct qn_listing {
    qn_input *inputs;
    size_t count;
    uint64_t total_bytes;
    size_t hidden_count;   /* names in folders; see hidden.h */
    size_t left_out_count; /* of pictures and the like, which follow the `count` inputs */
    const char *lake;      /* see lakes.h */
    size_t memory_bytes;   /* what the listing itself takes */

    size_t capacity;
    struct qn_name_block *names;
} qn_listing;

/* A stream whose start may have been looked at, to see whether it is an archive. */
typedef struct qn_stream {
    qn_reader *reader; /* which gives all of it, and goes to whoever opens the input next */
    bool is_examined, is_archive;
    qn_listing members;
    struct qn_examiner *examiner;
    struct qn_stream *next;
} qn_stream;

typedef struct qn_remote qn_remote;
typedef struct qn_s3 qn_s3;

/* The bytes of a file that have been read. Finding its end counts as reading the byte after it.
 * Start from {0}. */
typedef struct qn_reach {
    uint64_t begin, end;
} qn_reach;

/* One thread's way to remote inputs, which keeps its connections from one input to the next. Start
 * from the first three members, any of which may be NULL, and do not move it after that. */
typedef struct qn_access {
    const quern_options *options; /* for the timeout */
    const atomic_bool *stop;
    _Atomic uint64_t *beats; /* goes up while bytes move */
    qn_s3 *s3;               /* made when first needed */
    qn_reach *reach;         /* if set, reads of local inputs widen it */
    struct qn_depot *depot;  /* if set, the members of archives are read from there */
} qn_access;

void qn_access_release(qn_access *access);

typedef struct qn_search {
    const char *const *arguments;
    const char *const *excluded; /* the job's outputs and work folder, which need not exist */
    size_t limit_bytes;
    const qn_remote *(*remote_of)(const char *argument); /* may be NULL, if all are local */
    const quern_options *options;                        /* for the remotes */
    qn_access *access;
    qn_hiding hiding;
    uint32_t first_argument; /* those before it are not files */
} qn_search;

/* Lists the arguments in order, folders recursively and by name as bytes. The walk leaves out
 * hidden names, special files, symbolic links that loop, and the file that is standard output, and
 * the excluded paths; an argument is taken whatever it is. Fails on what is missing or unreadable,
 * and with QUERN_NO_MEMORY past `limit_bytes`. Few descriptors are open at a time. */
quern_status qn_list_inputs(qn_listing *listing, const qn_search *search, quern_error *err);
/* Copies the input's path and version, each of which is shorter than PATH_MAX. */
quern_status qn_listing_add(qn_listing *listing, qn_input input, size_t limit_bytes,
                            quern_error *err);
/* Orders two paths as a walk of their folders would. */
int qn_compare_paths(const char *first, const char *second);
/* The same for two qn_inputs, as qsort wants it. */
int qn_compare_inputs(const void *first, const void *second);
/* Whether any input is not a table or a dataset. */
bool qn_listing_has_files(const qn_listing *listing);
void qn_listing_release(qn_listing *listing);

/* As messages name the input. */
const char *qn_input_name(const qn_input *input);
bool qn_input_is_remote(const qn_input *input);

/* Names the path in its message. */
quern_status qn_file_stamp_of(const char *path, qn_file_stamp *stamp, quern_error *err);

/* Reads from `offset` to the end of the file, which may have grown since it was listed. A file that
 * has been replaced, has shrunk or was rewritten is QUERN_FAILED, whenever that is noticed. A
 * stream ignores `offset`, and stops waiting with QUERN_CANCELLED once `*stop` is set. */
quern_status qn_input_open(qn_reader **reader, const qn_input *input, uint64_t offset,
                           const atomic_bool *stop, quern_error *err);

/* Reading may go on past `expected_end`, which only tells a remote input how much to ask for. */
typedef struct qn_stretch {
    uint64_t begin, expected_end;
    bool is_exact; /* reading does end there */
} qn_stretch;

/* As qn_input_open, for a caller that opens many. Only the newest of its readers may be read. */
quern_status qn_access_open(qn_access *access, qn_reader **reader, const qn_input *input,
                            qn_stretch stretch, quern_error *err);

/* An input that is no stream, for reading at any place. */
typedef struct qn_input_file {
    qn_access *access;
    const qn_input *input;
} qn_input_file;

/* Reads exactly these bytes, which must lie within the size that was listed. It counts as the
 * access's newest reader. */
quern_status qn_input_read_at(qn_input_file file, uint64_t offset, char *into, size_t size,
                              quern_error *err);

#endif
