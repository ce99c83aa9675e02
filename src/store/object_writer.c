/* Writing the store's objects: in memory while the budget allows, and from then on to a file. */
#include "store/store_parts.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define ROUND_BYTES (256 * QN_KIB)
#define SMALL_OBJECT_BYTES (64 * QN_KIB)
#define MAX_RESERVE_BYTES (256 * QN_MIB)

/* Call straight after the failure, while errno is still its own. */
static quern_status in_work_folder(qn_store *store, quern_status st, quern_error *err)
{
    if (st == QUERN_OK)
        return st;
    bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    return qn_error_wrap(err, st, "work folder %s%s", qn_store_folder_if_made(store),
                         !is_full                ? ""
                         : qn_store_depot(store) ? " ($TMPDIR moves it)"
                                                 : " ($TMPDIR or --work moves it)");
}

static quern_status write_to_file(qn_object_writer *writer, quern_bytes bytes, quern_error *err)
{
    if (writer->file_hasher && bytes.size)
        qn_hasher_add(writer->file_hasher, bytes);
    writer->file_bytes += bytes.size;
    return in_work_folder(writer->store, qn_write_all(writer->fd, bytes, err), err);
}

/* What is in `memory`, and not yet in the file. */
static quern_bytes held_bytes(const qn_object_writer *writer)
{
    return qn_bytes(writer->memory.data, writer->size - writer->file_bytes);
}

static quern_status write_held(qn_object_writer *writer, size_t size, quern_error *err)
{
    QN_TRY(write_to_file(writer, qn_bytes(writer->memory.data, size), err));
    if (held_bytes(writer).size)
        memmove(writer->memory.data, writer->memory.data + size, held_bytes(writer).size);
    return QUERN_OK;
}

/* The system keeps a file's pages in larger pieces, at much less cost, if each write ends at a
 * round offset. So the bytes after the last such offset wait. */
static quern_status write_round_part(qn_object_writer *writer, quern_error *err)
{
    uint64_t end = writer->size / ROUND_BYTES * ROUND_BYTES;
    return end > writer->file_bytes ? write_held(writer, end - writer->file_bytes, err) : QUERN_OK;
}

/* A file gets a buffer if the budget has room for one. */
static quern_status move_to_file(qn_object_writer *writer, quern_error *err)
{
    char path[PATH_MAX];
    QN_TRY(qn_store_path(writer->store, writer->id, path, err));
    writer->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    writer->on_disk = writer->fd >= 0;
    if (!writer->on_disk)
        return in_work_folder(writer->store, qn_error_errno(err, "making a file"), err);
    QN_TRY(write_held(writer, writer->size, err));
    qn_region_release(&writer->memory);
    quern_error unused;
    (void)qn_region_reserve(&writer->memory, 2 * ROUND_BYTES, &unused);
    return QUERN_OK;
}

static bool grow(qn_object_writer *writer, size_t bytes)
{
    quern_error unused;
    qn_budget *budget = qn_store_budget(writer->store);
    size_t reserve = writer->is_result ? 0 : qn_min(budget->limit_bytes / 8, MAX_RESERVE_BYTES);
    return qn_budget_left(budget) >= reserve &&
           qn_region_grow(&writer->memory, bytes, &unused) == QUERN_OK;
}

static bool make_room(qn_object_writer *writer, size_t bytes)
{
    if (!writer->memory.data && bytes >= QN_LEAST_SPARE_BYTES / 2)
        writer->memory = qn_store_take_spare(writer->store);
    if (bytes <= writer->memory.capacity || grow(writer, bytes))
        return true;
    qn_store_release_spares(writer->store);
    return grow(writer, bytes);
}

/* One call for the fresh pages of a large write costs far less than a fault for each. */
static void put_in_memory(qn_object_writer *writer, quern_bytes bytes)
{
    char *to = writer->memory.data + held_bytes(writer).size;
    if (to == bytes.data)
        return;
#ifdef MADV_POPULATE_WRITE
    enum { PAGE_BYTES = 4096, LEAST_BYTES = 8 * PAGE_BYTES };
    size_t before = (uintptr_t)to % PAGE_BYTES;
    if (bytes.size >= LEAST_BYTES && !writer->on_disk &&
        writer->memory.capacity < QN_LEAST_SPARE_BYTES)
        (void)madvise(to - before, before + bytes.size, MADV_POPULATE_WRITE);
#endif
    qn_put(to, bytes);
}

char *qn_object_writer_lend(const qn_object_writer *writer, size_t size)
{
    size_t held = held_bytes(writer).size;
    size_t least = writer->on_disk ? 0 : qn_max(writer->expected_bytes, QN_LEAST_SPARE_BYTES);
    return writer->memory.capacity >= qn_max(held + size, least) ? writer->memory.data + held
                                                                 : NULL;
}

static quern_status write_object(qn_writer *base, quern_bytes bytes, quern_error *err)
{
    qn_object_writer *writer = (qn_object_writer *)base;
    if (!bytes.size)
        return QUERN_OK;
    size_t wanted = qn_max(writer->size + bytes.size, writer->expected_bytes);
    if (!writer->on_disk && !make_room(writer, wanted))
        QN_TRY(move_to_file(writer, err));
    if (writer->on_disk && held_bytes(writer).size + bytes.size > writer->memory.capacity) {
        QN_TRY(write_held(writer, held_bytes(writer).size, err));
        writer->size += bytes.size;
        return write_to_file(writer, bytes, err);
    }
    put_in_memory(writer, bytes);
    writer->size += bytes.size;
    return writer->on_disk ? write_round_part(writer, err) : QUERN_OK;
}

void qn_object_writer_init(qn_object_writer *writer, qn_store *store, qn_object_id id,
                           size_t expected_bytes)
{
    *writer = (qn_object_writer){.writer = {write_object},
                                 .store = store,
                                 .id = id,
                                 .expected_bytes = expected_bytes,
                                 .memory = {.budget = qn_store_budget(store)},
                                 .fd = -1};
}

/* Trimming leaves a mapping of some size, which many small objects cannot afford. */
static void fit(qn_region *memory, size_t size)
{
    /* Trimming also splits a huge page, and is not worth that for a little. */
    if (size < QN_LEAST_SPARE_BYTES ||
        memory->capacity - size > qn_min(size / 3, QN_LEAST_SPARE_BYTES))
        qn_region_trim(memory, size);
    qn_region exact = {.budget = memory->budget};
    quern_error ignored;
    if (size > SMALL_OBJECT_BYTES || size > memory->capacity / 2 ||
        qn_region_reserve(&exact, size, &ignored) != QUERN_OK)
        return;
    qn_put(exact.data, qn_bytes(memory->data, size));
    qn_region_release(memory);
    *memory = exact;
}

static quern_status finish_file(qn_object_writer *writer, quern_error *err)
{
    qn_store *store = writer->store;
    QN_TRY(write_held(writer, held_bytes(writer).size, err));
    qn_region_release(&writer->memory);
    if (qn_store_depot(store))
        QN_TRY(qn_depot_put(qn_store_depot(store), qn_name_of_object(writer->id).text,
                            (qn_file_range){writer->fd, 0, writer->size}, err));
    quern_status st = close(writer->fd) == 0 ? QUERN_OK : qn_error_errno(err, "close");
    st = in_work_folder(store, st, err);
    writer->fd = -1;
    if (st != QUERN_OK || (qn_store_depot(store) && !writer->keeps_copy))
        qn_store_delete_file(store, writer->id);
    return st;
}

quern_status qn_object_writer_finish(qn_object_writer *writer, quern_error *err)
{
    if (writer->on_disk)
        return finish_file(writer, err);
    if (!writer->size)
        return QUERN_OK;
    /* A large result soon passes its memory on to the next, which may need all of it. */
    const qn_budget *budget = writer->memory.budget;
    if (!writer->is_result || writer->size < QN_LEAST_SPARE_BYTES ||
        qn_budget_left(budget) < budget->limit_bytes / 2)
        fit(&writer->memory, writer->size);
    return qn_store_keep(writer->store, writer->id, writer->size, &writer->memory, err);
}

void qn_object_writer_release(qn_object_writer *writer)
{
    if (writer->on_disk && writer->fd >= 0) {
        close(writer->fd);
        writer->fd = -1;
        qn_store_delete_file(writer->store, writer->id);
    }
    qn_region_release(&writer->memory);
}
