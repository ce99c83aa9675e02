/* The first touch of fresh memory costs more than most of what we then do with it, and one fault on
 * a huge page is far cheaper than 512 small ones. So we align large regions for huge pages
 * ourselves, which older kernels do not do, and grow them with mremap instead of copying.
 *
 * We avoid malloc for them because it keeps freed memory, in an arena for each thread, and the
 * budget is a promise about resident memory. */
#include "base/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

#define PAGE_BYTES (64 * QN_KIB) /* a multiple of every page size that Linux uses */
#define HUGE_PAGE_BYTES (2 * QN_MIB)
#define LEAST_MAPPED_BYTES (96 * QN_KIB)

quern_status qn_budget_take(qn_budget *budget, size_t bytes, quern_error *err)
{
    if (!budget)
        return QUERN_OK;
    if (budget->shared)
        return qn_budget_take(budget->shared, bytes, err);
    size_t used = atomic_load(&budget->used_bytes);
    do {
        if (bytes > budget->limit_bytes - used)
            return qn_error(err, QUERN_NO_MEMORY,
                            "needs %zu MiB more than the budget allows; raise --memory",
                            qn_divide_up(bytes - (budget->limit_bytes - used), QN_MIB));
    } while (!atomic_compare_exchange_weak(&budget->used_bytes, &used, used + bytes));
    return QUERN_OK;
}

void qn_budget_give(qn_budget *budget, size_t bytes)
{
    if (budget && budget->shared)
        qn_budget_give(budget->shared, bytes);
    else if (budget)
        atomic_fetch_sub(&budget->used_bytes, bytes);
}

size_t qn_budget_left(const qn_budget *budget)
{
    if (budget && budget->shared)
        return qn_budget_left(budget->shared);
    return budget ? budget->limit_bytes - atomic_load(&budget->used_bytes) : SIZE_MAX / 2;
}

size_t qn_region_cost(size_t capacity)
{
    size_t bytes = capacity + QN_SLACK;
    return bytes < LEAST_MAPPED_BYTES ? bytes : qn_round_up(bytes, PAGE_BYTES);
}

static size_t held_bytes(const qn_region *region)
{
    return region->data ? region->capacity + QN_SLACK : 0;
}

/* ---- Spare mappings ---- */

enum { MAX_SPARES = 32 };

typedef struct mapping {
    char *data;
    size_t bytes;
} mapping;

static _Thread_local struct {
    mapping items[MAX_SPARES]; /* the oldest first */
    size_t count, bytes, limit_bytes;
} spares;

static mapping remove_spare(size_t index)
{
    mapping spare = spares.items[index];
    spares.bytes -= spare.bytes;
    memmove(&spares.items[index], &spares.items[index + 1],
            (--spares.count - index) * sizeof spare);
    return spare;
}

static void unmap_oldest_spare(void)
{
    mapping oldest = remove_spare(0);
    munmap(oldest.data, oldest.bytes);
}

void qn_keep_spare_regions(size_t bytes)
{
    spares.limit_bytes = bytes;
    while (spares.bytes > bytes)
        unmap_oldest_spare();
}

/* NULL if there is none of this size. */
static char *take_spare(size_t bytes)
{
    for (size_t i = spares.count; i--;)
        if (spares.items[i].bytes == bytes)
            return remove_spare(i).data;
    return NULL;
}

static void free_block(char *data, size_t bytes)
{
    if (bytes < LEAST_MAPPED_BYTES) {
        free(data);
    } else if (bytes > spares.limit_bytes / 2) {
        munmap(data, bytes);
    } else {
        while (spares.count == MAX_SPARES || spares.bytes + bytes > spares.limit_bytes)
            unmap_oldest_spare();
        spares.items[spares.count++] = (mapping){data, bytes};
        spares.bytes += bytes;
    }
}

/* ---- Regions ---- */

static char *map_aligned(size_t bytes)
{
    size_t spare = bytes >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : 0;
    char *map =
        mmap(NULL, bytes + spare, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (map == MAP_FAILED)
        return NULL;
    if (!spare)
        return map;
    size_t before = -(uintptr_t)map % HUGE_PAGE_BYTES;
    if (before)
        munmap(map, before);
    munmap(map + before + bytes, spare - before);
    return map + before;
}

/* Returns the region's content in a block of `bytes`, or NULL with the region as it was. */
static char *move_to_larger(const qn_region *region, size_t bytes)
{
    if (bytes < LEAST_MAPPED_BYTES)
        return realloc(region->data, bytes);
    char *spare = take_spare(bytes), *data = spare ? spare : map_aligned(bytes);
    if (!data)
        return NULL;
    size_t held = held_bytes(region);
    if (held < LEAST_MAPPED_BYTES || bytes <= spares.limit_bytes / 2) {
        if (bytes >= HUGE_PAGE_BYTES && !spare)
            madvise(data, bytes, MADV_HUGEPAGE);
        if (region->data)
            memcpy(data, region->data, region->capacity);
        free_block(region->data, held);
        return data;
    }
    if (mremap(region->data, held, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, data) == MAP_FAILED) {
        munmap(data, bytes);
        return NULL;
    }
    if (bytes >= HUGE_PAGE_BYTES)
        madvise(data, bytes, MADV_HUGEPAGE);
    return data;
}

quern_status qn_region_reserve(qn_region *region, size_t capacity, quern_error *err)
{
    if (region->data && capacity <= region->capacity)
        return QUERN_OK;
    if (capacity > SIZE_MAX / 2)
        return qn_error_oom(err);
    size_t bytes = qn_region_cost(capacity), more = bytes - held_bytes(region);
    QN_TRY(qn_budget_take(region->budget, more, err));
    char *data = move_to_larger(region, bytes);
    if (!data) {
        qn_budget_give(region->budget, more);
        return qn_error_oom(err);
    }
    region->data = data;
    region->capacity = bytes - QN_SLACK;
    return QUERN_OK;
}

quern_status qn_region_grow(qn_region *region, size_t capacity, quern_error *err)
{
    if (region->data && capacity <= region->capacity)
        return QUERN_OK;
    size_t roomy = qn_max(capacity, region->capacity * 2);
    if (roomy >= HUGE_PAGE_BYTES / 2)
        roomy = qn_round_up(roomy + QN_SLACK, HUGE_PAGE_BYTES) - QN_SLACK;
    size_t affordable = region->capacity + qn_budget_left(region->budget) / 2;
    return qn_region_reserve(region, qn_max(capacity, qn_min(roomy, affordable)), err);
}

quern_status qn_region_zero(qn_region *region, size_t capacity, quern_error *err)
{
    if (held_bytes(region) != qn_region_cost(capacity)) {
        qn_region_release(region);
        QN_TRY(qn_region_reserve(region, capacity, err));
        /* A fresh mapping is zero, but a spare is not. */
        if (held_bytes(region) >= LEAST_MAPPED_BYTES && held_bytes(region) > spares.limit_bytes / 2)
            return QUERN_OK;
    }
    memset(region->data, 0, capacity);
    return QUERN_OK;
}

void qn_region_trim(qn_region *region, size_t capacity)
{
    size_t held = held_bytes(region), kept = qn_region_cost(qn_max(capacity, LEAST_MAPPED_BYTES));
    if (kept >= held || munmap(region->data + kept, held - kept) != 0)
        return;
    qn_budget_give(region->budget, held - kept);
    region->capacity = kept - QN_SLACK;
}

void qn_region_release(qn_region *region)
{
    size_t held = held_bytes(region);
    free_block(region->data, held);
    qn_budget_give(region->budget, held);
    *region = (qn_region){.budget = region->budget};
}

/* ---- The shelf ---- */

static _Thread_local struct {
    qn_region region; /* without a budget */
    size_t limit_bytes;
} shelf;

void qn_keep_shelved_region(size_t bytes)
{
    shelf.limit_bytes = bytes;
    if (held_bytes(&shelf.region) > bytes)
        qn_region_release(&shelf.region);
}

void qn_region_shelve(qn_region *region)
{
    size_t held = held_bytes(region);
    if (held >= HUGE_PAGE_BYTES && held <= shelf.limit_bytes && !shelf.region.data) {
        shelf.region = (qn_region){region->data, region->capacity, NULL};
        qn_budget_give(region->budget, held);
        region->data = NULL;
    }
    qn_region_release(region);
}

void qn_region_unshelve(qn_region *region, size_t capacity)
{
    quern_error unused;
    if (region->data || !shelf.region.data)
        return;
    qn_region_trim(&shelf.region, qn_round_up(capacity + QN_SLACK, HUGE_PAGE_BYTES) - QN_SLACK);
    if (qn_budget_take(region->budget, held_bytes(&shelf.region), &unused) != QUERN_OK)
        return;
    *region = (qn_region){shelf.region.data, shelf.region.capacity, region->budget};
    shelf.region = (qn_region){0};
}

/* ---- Arrays ---- */

quern_status qn_array_reserve(void *array, size_t *capacity, size_t count, size_t item_size,
                              quern_error *err)
{
    if (count <= *capacity)
        return QUERN_OK;
    size_t larger = qn_max(qn_max(count, 8), *capacity + *capacity / 2);
    char *items;
    memcpy(&items, array, sizeof items);
    items = reallocarray(items, larger, item_size);
    if (!items)
        return qn_error_oom(err);
    memset(items + *capacity * item_size, 0, (larger - *capacity) * item_size);
    memcpy(array, &items, sizeof items);
    *capacity = larger;
    return QUERN_OK;
}
