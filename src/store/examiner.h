/* examiner.h: looks into the files of a listing, to read archives as folders and to leave out
 * pictures and the like.
 *
 * Files are examined before the job starts. A stream may keep us waiting, so it is examined only
 * when it is about to be read. Whatever is not examined, and is no text, is refused by qn_decode.
 * Use from one thread at a time, and do not move it. */
#ifndef QN_EXAMINER_H
#define QN_EXAMINER_H

#include "base/wire.h"
#include "store/inputs/unpacker.h"

/* Start from the first two members. */
typedef struct qn_examiner {
    const char *encoding; /* any that the user gave, or NULL */
    qn_unpacker unpacker;

    bool takes_any_bytes; /* the job does, so only archives matter */
    bool has_refusal;
    quern_error refusal; /* of the first file that is no text, and cannot be left out */
    qn_stream *streams;
    size_t left_out_count;
    qn_wire left_out; /* the first few, each with what it is */
} qn_examiner;

/* Replaces each archive by its members, and leaves out what was found in a folder and holds no
 * records. The listing is the result of `search`, and from now on borrows from the examiner. */
quern_status qn_examine_listing(qn_examiner *examiner, qn_listing *listing, const qn_search *search,
                                size_t memory_bytes, quern_error *err);

/* Leaves out one more input, which the notice will call `noun`. Later inputs move up. */
void qn_examiner_leave_out(qn_examiner *examiner, qn_listing *listing, size_t position,
                           const char *noun);

/* For when `prepare` has settled what the job reads. A job of text is refused if a file that is no
 * text remains. Any other job gets back what was left out. */
quern_status qn_examiner_settle(qn_examiner *examiner, qn_listing *listing, bool reads_text,
                                quern_error *err);

/* If the input is a stream that turns out to be an archive, `*members` is what it holds; else NULL.
 * It may wait for the stream, but only the first time. Messages name the input. */
quern_status qn_examine_stream(const qn_input *input, qn_access *access, qn_budget *budget,
                               const qn_listing **members, quern_error *err);

/* The same, but it gives up on a stream that stays silent for a moment, and leaves it unexamined.
 */
quern_status qn_examine_ready_stream(const qn_input *input, qn_access *access, qn_budget *budget,
                                     const qn_listing **members, quern_error *err);

/* A sentence for the user on what was left out, or NULL if nothing was. Call it once. */
const char *qn_examiner_notice(qn_examiner *examiner);
void qn_examiner_release(qn_examiner *examiner);

#endif
