/* memory.h: the memory budget, and the growable regions that draw on it.
 *
 * The master divides --memory between the attempts that run at once, so an attempt has a budget of
 * its own and never waits for another. One that needs more fails with QUERN_NO_MEMORY, and the
 * scheduler runs it again with the shares of several slots. */
#ifndef QN_MEMORY_H
#define QN_MEMORY_H

#include "base/bytes.h"
#include "base/error.h"

#include <stdatomic.h>

/* Threads may share one. Everywhere, a NULL budget has no limit. */
typedef struct qn_budget {
    size_t limit_bytes;
    atomic_size_t used_bytes;
    struct qn_budget *shared; /* if set, all is taken from that one instead */
} qn_budget;

/* Fails with QUERN_NO_MEMORY and a message that names --memory; the caller wraps it in what the
 * memory was for. */
quern_status qn_budget_take(qn_budget *budget, size_t bytes, quern_error *err);
void qn_budget_give(qn_budget *budget, size_t bytes);
size_t qn_budget_left(const qn_budget *budget);

/* Bytes that may be read or scribbled on past a region's capacity, so that vector code and wide
 * stores need no special case at the end. */
#define QN_SLACK 128

/* A block of memory. Small ones come from malloc; large ones are mapped, in huge pages, grow
 * without a copy, and go back to the system when released. Start from {.budget = ...}. */
typedef struct qn_region {
    char *data;
    size_t capacity;
    qn_budget *budget;
} qn_region;

/* Grows to at least `capacity`, keeping the content; `data` may move. New bytes are undefined. */
quern_status qn_region_reserve(qn_region *region, size_t capacity, quern_error *err);
/* The same, with room to spare where the budget has it, for a region that grows step by step. */
quern_status qn_region_grow(qn_region *region, size_t capacity, quern_error *err);
/* Drops the content, and makes the region `capacity` zero bytes. */
quern_status qn_region_zero(qn_region *region, size_t capacity, quern_error *err);
/* Gives back what it cheaply can beyond `capacity`. */
void qn_region_trim(qn_region *region, size_t capacity);
/* The region stays usable, empty. */
void qn_region_release(qn_region *region);

/* Lets this thread keep up to `bytes` of the regions that it releases, for those that it makes
 * next. A short task spends more on fresh pages than on its work. No budget counts these bytes, so
 * the caller must set them aside. Call it with 0 before the thread ends. */
void qn_keep_spare_regions(size_t bytes);

/* The same for the one large region that each task has, though their sizes differ. `shelve`
 * releases it, and `unshelve` gives an empty region up to about `capacity` of its pages, if there
 * are any. */
void qn_keep_shelved_region(size_t bytes);
void qn_region_shelve(qn_region *region);
void qn_region_unshelve(qn_region *region, size_t capacity);

/* What a region of this capacity takes from its budget. */
size_t qn_region_cost(size_t capacity);

/* For bookkeeping outside the budget: makes `*array`, which is from malloc, hold at least `count`
 * items. New items are zero. `array` is the address of a pointer to the items. */
quern_status qn_array_reserve(void *array, size_t *capacity, size_t count, size_t item_size,
                              quern_error *err);

#endif
