/* Reading the store's objects, by range or as a stream. */
#include "store/store.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static quern_status damaged(const qn_object *object, const char *how, quern_error *err)
{
    return qn_error(err, QUERN_DAMAGED, "work file %016" PRIx64 " is %s", object->id, how);
}

static quern_status open_file(qn_object *object, quern_error *err)
{
    char path[PATH_MAX];
    QN_TRY(qn_store_path(object->store, object->id, path, err));
    object->fd = open(path, O_RDONLY | O_CLOEXEC);
    object->is_open = object->fd >= 0;
    object->is_in_depot = !object->is_open && errno == ENOENT && qn_store_depot(object->store);
    if (object->is_open || object->is_in_depot)
        return QUERN_OK;
    return errno == ENOENT ? damaged(object, "missing", err) : qn_error_errno(err, "%s", path);
}

static quern_status read_file(qn_object *object, uint64_t offset, size_t size, char *into,
                              quern_error *err)
{
    if (!object->is_open && !object->is_in_depot)
        QN_TRY(open_file(object, err));
    if (object->is_in_depot)
        return qn_depot_read(qn_store_depot(object->store), qn_name_of_object(object->id).text,
                             offset, size, into, err);
    size_t got;
    quern_status st = qn_read_at(object->fd, into, size, offset, &got, err);
    if (!object->keep_open)
        qn_object_release(object);
    if (st == QUERN_OK && got < size)
        return damaged(object, "too short", err);
    return qn_error_wrap(err, st, "work file %016" PRIx64, object->id);
}

static quern_status view_memory(const qn_object *object, uint64_t offset, size_t size,
                                const char **data, quern_error *err)
{
    if (offset > object->memory.size || size > object->memory.size - offset)
        return damaged(object, "too short", err);
    *data = object->memory.data + offset;
    return QUERN_OK;
}

quern_status qn_object_view(qn_object *object, uint64_t offset, size_t size, qn_region *scratch,
                            const char **data, quern_error *err)
{
    if (object->memory.data)
        return view_memory(object, offset, size, data, err);
    QN_TRY(qn_region_reserve(scratch, size, err));
    *data = scratch->data;
    return size ? read_file(object, offset, size, scratch->data, err) : QUERN_OK;
}

void qn_object_release(qn_object *object)
{
    if (object->is_open)
        close(object->fd);
    object->is_open = false;
}

typedef struct object_reader {
    qn_reader reader;
    qn_object object;
    uint64_t offset, size;
} object_reader;

static quern_status read_object(qn_reader *base, char *into, size_t size, size_t *got,
                                quern_error *err)
{
    object_reader *reader = (object_reader *)base;
    size = qn_min(size, reader->size - reader->offset);
    *got = 0;
    if (reader->object.memory.data) {
        const char *data;
        QN_TRY(view_memory(&reader->object, reader->offset, size, &data, err));
        qn_put(into, qn_bytes(data, size));
    } else if (size) {
        QN_TRY(read_file(&reader->object, reader->offset, size, into, err));
    }
    reader->offset += size;
    *got = size;
    return QUERN_OK;
}

static void close_object(qn_reader *base)
{
    qn_object_release(&((object_reader *)base)->object);
    free(base);
}

quern_status qn_object_reader(qn_reader **reader, qn_store *store, qn_object_id id, uint64_t size,
                              quern_error *err)
{
    static const qn_reader_ops ops = {.read = read_object, .close = close_object};
    if (qn_store_depot(store) && !qn_store_in_memory(store, id))
        return qn_depot_reader(reader, qn_store_depot(store), qn_name_of_object(id).text, 0, size,
                               err);
    object_reader *made = malloc(sizeof *made);
    *reader = (qn_reader *)made;
    if (!made)
        return qn_error_oom(err);
    *made = (object_reader){.reader = {&ops}, .size = size};
    qn_object_init(&made->object, store, id, true);
    return QUERN_OK;
}
