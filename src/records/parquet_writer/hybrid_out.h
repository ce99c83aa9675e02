/* hybrid_out.h: writes levels and dictionary indexes, as Parquet's mix of repeats and packed bits.
 */
#ifndef QN_PARQUET_HYBRID_OUT_H
#define QN_PARQUET_HYBRID_OUT_H

#include "base/bytes.h"

/* The most that qn_pq_put_hybrid writes, or scribbles on. */
static inline size_t qn_pq_hybrid_room(size_t count)
{
    return 3 * count + 64;
}

/* Each number has at most `width` bits, which is from 1 to 16. Returns the end of what it wrote. */
char *qn_pq_put_hybrid(char *to, const uint16_t *numbers, size_t count, unsigned width);

#endif
