/* census.h: which keys a map attempt emits most, for the `census` option.
 *
 * It looks at the buffer's new rows just before they are settled. So emitting does nothing more for
 * it, and it sees pairs that a fold is about to merge. Counts are exact for the first few thousand
 * pairs, and then estimates from a sample of bounded size. */
#ifndef QN_CENSUS_H
#define QN_CENSUS_H

#include "shuffle/buffer.h"
#include "shuffle/sample.h"
#include "task/trace.h"

typedef struct qn_census {
    qn_sample sample;
    size_t prefix_bytes; /* before each key */
    uint64_t taken_count;
} qn_census;

void qn_census_init(qn_census *census, size_t prefix_bytes);
void qn_census_take(qn_census *census, const qn_buffer *buffer);
/* Adds the heaviest keys to the attempt's notes, and releases the census. */
void qn_census_finish(qn_census *census, qn_trace *trace);

#endif
