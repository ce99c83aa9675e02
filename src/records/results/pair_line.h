/* pair_line.h: a pair as a line of ASCII text, for the shuffle of another system.
 *
 *     KEY  tab  ORDER  tab  RANK  tab  TYPE VALUE
 *
 * Lines that are sorted as text are in the engine's own order. docs/phase.md has the details. */
#ifndef QN_PAIR_LINE_H
#define QN_PAIR_LINE_H

#include "base/pair.h"
#include "records/results/rows.h"

/* `rank` counts the earlier pairs of the key. The value must have slack after it. */
void qn_pair_line_put(qn_rows *rows, const qn_pair *pair, uint64_t rank);

/* The room that the pair of a line of `size` bytes may need, with slack. */
static inline size_t qn_pair_line_room(size_t size)
{
    return size + (size_t)(QUERN_MAX_STATE_SIZE / 8) * QN_PACKED_BYTES + QN_SLACK;
}

/* `line` is without its end. The pair is written in `room`. Returns false if the line is no pair,
 * or holds a state of another size than `state_size`, which is 0 for a job without a fold. */
bool qn_pair_line_get(quern_bytes line, size_t state_size, char *room, qn_pair *pair);

#endif
