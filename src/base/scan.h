/* scan.h: finding bytes 64 at a time.
 *
 * A scan turns text into bitmaps: bit i of word w is set when text[64 * w + i] is wanted. One
 * bitmap serves every record or word in its stretch, where memchr would start again at each. The
 * plain C kernels define the result; SSE2, AVX2, AVX-512 and NEON ones give the same, and are
 * chosen at run time.
 */
#ifndef QN_SCAN_H
#define QN_SCAN_H

#include "base/lanes.h"

enum { QN_SPARE_EDGES = 66 };

/* Each reads the 64 * `blocks` bytes of `text`, and no more. */
typedef struct qn_scanner {
    const char *name;
    void (*byte)(const char *text, size_t blocks, char byte, uint64_t *bits);
    /* Lists where words between ASCII whitespace start and end, in turns, and returns the count. It
     * stops at the first block that makes `enough`, beyond which it needs room for QN_SPARE_EDGES.
     */
    size_t (*edges)(const char *text, size_t blocks, size_t enough, uint16_t *edges);
    size_t (*count)(const char *text, size_t blocks, char byte);
    /* Writes the places of `byte` in up to 64 KiB, and may scribble on QN_LIST_SLACK more. Returns
     * their number. */
    size_t (*list)(const char *text, size_t blocks, char byte, uint16_t *places);
} qn_scanner;
enum { QN_LIST_SLACK = 32 };

/* The kernels that this CPU can run, slowest first; NULL ends them. */
const qn_scanner *const *qn_scanners(void);
/* The last of those. */
const qn_scanner *qn_scanner_best(void);

/* These two read no byte past the end. */
size_t qn_count_byte(quern_bytes text, char byte);
size_t qn_common_prefix(const char *a, const char *b, size_t most);

static inline bool qn_is_space(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/* Takes the lowest set bit, of which there must be one, out of `bits`; returns its position. */
static inline unsigned qn_take_bit(uint64_t *bits)
{
    unsigned position = (unsigned)__builtin_ctzll(*bits);
    *bits &= *bits - 1;
    return position;
}

#endif
