/* pager.h: memory for bookkeeping that grows with the input, of which only a little stays in RAM.
 *
 * The first few MiB come from malloc. The rest is mapped from unnamed files. Each time a few MiB
 * have been touched, the pages are dropped, and the kernel reads back those that are needed again.
 * The caller only has to report roughly how much it touches; otherwise this is plain memory.
 *
 * Nothing is moved or freed before the release. Start from {.folder = ...}, and use it from one
 * thread at a time. */
#ifndef QN_PAGER_H
#define QN_PAGER_H

#include "base/bytes.h"
#include "base/error.h"

typedef struct qn_pager {
    const char *folder; /* for the files; NULL is the place for scratch */
    size_t spare_bytes; /* it may keep this much more in RAM */
    struct qn_pager_block *blocks, *mappings;
    size_t held_bytes, touched_bytes;
    size_t free_bytes; /* at the end of the latest mapping */
} qn_pager;

/* Points `*bytes` at a copy of them, which is aligned for any type. */
quern_status qn_pager_keep(qn_pager *pager, quern_bytes *bytes, quern_error *err);
/* As qn_array_reserve, for an array that starts as NULL. */
quern_status qn_pager_reserve(qn_pager *pager, void *array, size_t *capacity, size_t count,
                              size_t item_size, quern_error *err);
/* A pass over many items must call this as it goes. The two above do so themselves. */
void qn_pager_touch(qn_pager *pager, size_t bytes);
void qn_pager_release(qn_pager *pager);

#endif
