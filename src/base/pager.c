/* The master keeps a record of every task, and two simpler ways to bound that memory do not work.
 * It cannot forget finished tasks, because any result may be lost and have to be made again. It
 * cannot charge them to the budget, because a long enough stream would then fail. */
#include "base/pager.h"

#include "base/file.h"
#include "base/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define UNPAGED_BYTES (4 * QN_MIB)
#define RESIDENT_BYTES (1 * QN_MIB)

typedef struct qn_pager_block {
    struct qn_pager_block *next;
    size_t size;
    char *data;
    max_align_t own_data[]; /* unless it is mapped */
} block;

/* The room on disk is taken now, since a full disk would later be a SIGBUS. */
static quern_status map_file(const char *folder, size_t size, char **data, quern_error *err)
{
    int fd;
    QN_TRY(qn_open_unnamed_file(folder, &fd, err));
    quern_status st = QUERN_OK;
    if ((errno = posix_fallocate(fd, 0, (off_t)size)) != 0)
        st = qn_error_errno(err, "write");
    else if ((*data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) == MAP_FAILED)
        st = qn_error_errno(err, "map");
    else
        madvise(*data, size, MADV_RANDOM); /* or one touch may bring in megabytes */
    close(fd);
    return st;
}

static quern_status add_mapping(qn_pager *pager, size_t least_bytes, quern_error *err)
{
    block *added = malloc(sizeof *added);
    if (!added)
        return qn_error_oom(err);
    *added = (block){pager->mappings,
                     qn_round_up(qn_max(least_bytes, pager->held_bytes / 4), QN_MIB), NULL};
    const char *folder = pager->folder ? pager->folder : qn_machine_scratch_place();
    quern_status st = map_file(folder, added->size, &added->data, err);
    if (st != QUERN_OK) {
        free(added);
        return qn_error_wrap(err, st, "keeping the list of tasks in %s", folder);
    }
    pager->mappings = added;
    pager->held_bytes += added->size;
    pager->free_bytes = added->size;
    return QUERN_OK;
}

static quern_status take_zeroed(qn_pager *pager, size_t size, char **data, quern_error *err)
{
    if (pager->held_bytes + size <= UNPAGED_BYTES + pager->spare_bytes / 4 * 3) {
        block *added = calloc(1, sizeof *added + size);
        if (!added)
            return qn_error_oom(err);
        added->next = pager->blocks;
        pager->blocks = added;
        pager->held_bytes += sizeof *added + size;
        *data = (char *)added->own_data;
        return QUERN_OK;
    }
    size = qn_round_up(size, _Alignof(max_align_t));
    if (size > pager->free_bytes)
        QN_TRY(add_mapping(pager, size, err));
    *data = pager->mappings->data + pager->mappings->size - pager->free_bytes;
    pager->free_bytes -= size;
    return QUERN_OK;
}

static void copy(qn_pager *pager, char *to, quern_bytes from)
{
    for (size_t step; from.size; from = qn_skip(from, step)) {
        step = qn_min(from.size, RESIDENT_BYTES / 2);
        to = qn_put(to, qn_bytes(from.data, step));
        qn_pager_touch(pager, 2 * step);
    }
}

quern_status qn_pager_keep(qn_pager *pager, quern_bytes *bytes, quern_error *err)
{
    char *data = "";
    if (bytes->size)
        QN_TRY(take_zeroed(pager, bytes->size, &data, err));
    copy(pager, data, *bytes);
    bytes->data = data;
    return QUERN_OK;
}

quern_status qn_pager_reserve(qn_pager *pager, void *array, size_t *capacity, size_t count,
                              size_t item_size, quern_error *err)
{
    qn_pager_touch(pager, item_size);
    if (count <= *capacity)
        return QUERN_OK;
    size_t larger = qn_max(qn_max(count, 8), *capacity * 2);
    char *old, *items = NULL;
    memcpy(&old, array, sizeof old);
    QN_TRY(take_zeroed(pager, larger * item_size, &items, err));
    copy(pager, items, qn_bytes(old, *capacity * item_size));
    memcpy(array, &items, sizeof items);
    *capacity = larger;
    return QUERN_OK;
}

void qn_pager_touch(qn_pager *pager, size_t bytes)
{
    pager->touched_bytes += bytes;
    if (pager->touched_bytes < RESIDENT_BYTES + pager->spare_bytes / 4)
        return;
    pager->touched_bytes = 0;
    for (const block *mapping = pager->mappings; mapping; mapping = mapping->next)
        madvise(mapping->data, mapping->size, MADV_DONTNEED);
}

static void free_blocks(block *first)
{
    for (block *next; first; first = next) {
        next = first->next;
        if (first->data)
            munmap(first->data, first->size);
        free(first);
    }
}

void qn_pager_release(qn_pager *pager)
{
    free_blocks(pager->blocks);
    free_blocks(pager->mappings);
    *pager = (qn_pager){.folder = pager->folder};
}
