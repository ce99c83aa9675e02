/* sort.h: a stable sort of byte strings that lie in one block of memory. */
#ifndef QN_SORT_H
#define QN_SORT_H

#include "base/bytes.h"

/* A string's next bytes travel with it, so most of the sort never looks at the string itself. */
typedef struct qn_sort_item {
    uint64_t prefix; /* the sort's own */
    uint32_t offset, size;
} qn_sort_item;

enum { QN_PREFIX_BYTES = 7 };

/* Seven bytes, big-endian, and then how many bytes are left, up to eight. So prefixes order as
 * their strings do, and equal ones mean equal strings unless the last byte is 8. Reads eight bytes.
 */
static inline uint64_t qn_sort_prefix(const char *data, size_t size)
{
    static const uint64_t kept[] = {0,           ~0ULL << 56, ~0ULL << 48, ~0ULL << 40, ~0ULL << 32,
                                    ~0ULL << 24, ~0ULL << 16, ~0ULL << 8,  ~0ULL << 8};
    size = qn_min(size, 8);
    return (__builtin_bswap64(qn_load64(data)) & kept[size]) | size;
}

static inline bool qn_prefix_is_whole(uint64_t prefix)
{
    return (prefix & 0xff) <= QN_PREFIX_BYTES;
}

/* Items, and the room to sort them. Each item's string is at `base + offset`, and has slack after
 * it. The strings agree on their first `depth` bytes, and the prefixes are of what follows. */
typedef struct qn_items {
    const char *base;
    qn_sort_item *items, *spare; /* `count` of each */
    size_t count, depth;
    uint32_t *counts; /* of qn_sort_counts_bytes */
} qn_items;

size_t qn_sort_counts_bytes(size_t count);

void qn_sort(qn_items list);

/* After a sort, this is the prefix of an item whose string equals that of the item before. */
enum { QN_REPEAT = 0xff };

static inline qn_items qn_items_between(qn_items list, size_t first, size_t end)
{
    list.items += first;
    list.spare += first;
    list.count = end - first;
    return list;
}

#endif
