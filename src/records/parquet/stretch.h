/* stretch.h: reads one stretch of a Parquet file, such as the footer or a column chunk, in order.
 *
 * Many are read side by side, but a thread has only one connection to S3. So each read asks for
 * exactly its own bytes, and a stretch holds nothing open. */
#ifndef QN_PARQUET_STRETCH_H
#define QN_PARQUET_STRETCH_H

#include "store/input.h"

#define qn_pq_damaged(err, how) qn_error(err, QUERN_FAILED, "the Parquet file is damaged: %s", how)

/* Start from {.memory.budget = ...}; then `start`. */
typedef struct qn_pq_stretch {
    quern_bytes bytes; /* read but not yet taken, with slack after them */
    qn_input_file file;
    uint64_t offset; /* of what follows `bytes` */
    uint64_t expected_end, end;
    size_t read_bytes; /* how much to read at once, but never beyond `expected_end` unless asked */
    qn_region memory;
} qn_pq_stretch;

void qn_pq_stretch_start(qn_pq_stretch *stretch, qn_input_file file, qn_stretch place, uint64_t end,
                         size_t read_bytes);
void qn_pq_stretch_release(qn_pq_stretch *stretch);

static inline uint64_t qn_pq_stretch_left(const qn_pq_stretch *stretch)
{
    return stretch->bytes.size + stretch->end - stretch->offset;
}

/* Each of these fails if the stretch has less than `size` left. The first makes `bytes` hold that
 * much. The last takes the bytes, and puts them in `room` unless they have been read already. */
quern_status qn_pq_stretch_require(qn_pq_stretch *stretch, uint64_t size, quern_error *err);
quern_status qn_pq_stretch_skip(qn_pq_stretch *stretch, uint64_t size, quern_error *err);
quern_status qn_pq_stretch_take(qn_pq_stretch *stretch, uint64_t size, qn_region *room,
                                quern_bytes *taken, quern_error *err);

/* Grows a region whose content is of no further use. */
quern_status qn_pq_make_room(qn_region *room, size_t size, quern_error *err);

#endif
