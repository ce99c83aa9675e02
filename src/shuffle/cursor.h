/* cursor.h: pairs in sorted order, from a buffer that was just sorted or from a merge of runs. */
#ifndef QN_CURSOR_H
#define QN_CURSOR_H

#include "base/pair.h"
#include "base/scan.h"

typedef struct qn_cursor qn_cursor;

struct qn_cursor {
    /* Moves to the first or next pair. Returns false at the end, or with `status` set. */
    bool (*next)(qn_cursor *cursor);
    qn_pair pair; /* until the next move; each part has slack after it */
    quern_status status;
    quern_error *err; /* says why */
};

/* Copies whole vectors, so both sides need slack. A call to memcpy would spend longer choosing
 * among its sizes than this does copying. Returns the end of the copy. */
static inline char *qn_put_wide(char *to, quern_bytes from)
{
    size_t i = 0;
    do {
        memcpy(to + i, from.data + i, 32);
        i += 32;
    } while (i < from.size);
    return to + from.size;
}

/* qn_head_of for bytes that have slack after them. */
static inline qn_head qn_head_wide(const char *data, size_t size)
{
    const unsigned char *mask = qn_head_masks + 16 - size;
    return (qn_head){qn_load64(data) & qn_load64(mask), qn_load64(data + 8) & qn_load64(mask + 8)};
}

/* quern_equal for bytes that have slack after them. */
static inline bool qn_equal_wide(quern_bytes a, quern_bytes b)
{
    const unsigned char *mask = qn_head_masks + 16 - qn_min(a.size, 16);
    uint64_t differ = (a.size ^ b.size) |
                      ((qn_load64(a.data) ^ qn_load64(b.data)) & qn_load64(mask)) |
                      ((qn_load64(a.data + 8) ^ qn_load64(b.data + 8)) & qn_load64(mask + 8));
    return !differ && (a.size <= 16 || memcmp(a.data + 16, b.data + 16, a.size - 16) == 0);
}

#endif
