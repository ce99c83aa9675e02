/* Only the objects in memory are listed, in a chained hash table. Any other is a file named for its
 * id, so processes share those without telling each other anything. */
#include "store/store.h"

#include "base/file.h"
#include "base/hash.h"
#include "store/path.h"
#include "store/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_SUFFIX ".object"
#define SMALL_OBJECT_BYTES (64 * QN_KIB)

enum { ID_DIGITS = 16, FIRST_BUCKET_COUNT = 64, MAX_SPARES = 2 };
#define LEAST_SPARE_BYTES (2 * QN_MIB)
#define MAX_SPARE_BYTES (48 * QN_MIB)
#define MAX_RESERVE_BYTES (256 * QN_MIB)

typedef struct resident {
    struct resident *next;
    qn_object_id id;
    size_t size;
    qn_region memory;
} resident;

struct qn_store {
    qn_workdir *workdir; /* NULL in a joined store, which has `joined_folder` */
    qn_depot *depot;
    bool owns_depot;
    qn_budget budget;
    pthread_mutex_t lock; /* over all that follows */
    resident **buckets;
    size_t bucket_count, resident_count;
    qn_region spares[MAX_SPARES];
    size_t spare_count;
    char joined_folder[];
};

/* ---- The objects in memory ---- */

static resident **link_to(const qn_store *store, qn_object_id id)
{
    uint64_t hash = qn_hash(qn_bytes(&id, sizeof id), 0);
    resident **link = &store->buckets[hash & (store->bucket_count - 1)];
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    return link;
}

/* Without memory for that, the chains just get longer. */
static void double_buckets(qn_store *store)
{
    resident **old = store->buckets, **larger = calloc(2 * store->bucket_count, sizeof *larger);
    if (!larger)
        return;
    size_t old_count = store->bucket_count;
    store->buckets = larger;
    store->bucket_count *= 2;
    for (size_t i = 0; i < old_count; i++) {
        while (old[i]) {
            resident *moved = old[i];
            old[i] = moved->next;
            moved->next = NULL;
            *link_to(store, moved->id) = moved;
        }
    }
    free(old);
}

static void add_resident(qn_store *store, resident *object)
{
    pthread_mutex_lock(&store->lock);
    if (++store->resident_count > store->bucket_count)
        double_buckets(store);
    *link_to(store, object->id) = object;
    pthread_mutex_unlock(&store->lock);
}

static resident *remove_resident(qn_store *store, qn_object_id id)
{
    pthread_mutex_lock(&store->lock);
    resident **link = link_to(store, id), *object = *link;
    if (object) {
        *link = object->next;
        store->resident_count--;
    }
    pthread_mutex_unlock(&store->lock);
    return object;
}

static quern_bytes resident_bytes(qn_store *store, qn_object_id id)
{
    pthread_mutex_lock(&store->lock);
    const resident *object = *link_to(store, id);
    quern_bytes bytes = object ? qn_bytes(object->memory.data, object->size) : qn_bytes(NULL, 0);
    pthread_mutex_unlock(&store->lock);
    return bytes;
}

static void free_resident(resident *object)
{
    qn_region_release(&object->memory);
    free(object);
}

/* ---- Spare memory ----
 *
 * Results pass through as one object after another. The system would zero the memory of each, which
 * costs as much as writing it, so that of a deleted object goes to the next. It stays in the
 * budget, and makes way for whatever needs that. */

static void keep_spare(qn_store *store, qn_region *memory)
{
    pthread_mutex_lock(&store->lock);
    if (store->spare_count < MAX_SPARES && memory->capacity >= LEAST_SPARE_BYTES - QN_SLACK &&
        memory->capacity <= MAX_SPARE_BYTES) {
        store->spares[store->spare_count++] = *memory;
        *memory = (qn_region){0};
    }
    pthread_mutex_unlock(&store->lock);
}

/* An empty region, if there is none. */
static qn_region take_spare(qn_store *store)
{
    pthread_mutex_lock(&store->lock);
    qn_region spare = store->spare_count ? store->spares[--store->spare_count]
                                         : (qn_region){.budget = &store->budget};
    pthread_mutex_unlock(&store->lock);
    return spare;
}

static void release_spares(qn_store *store)
{
    for (qn_region spare; (spare = take_spare(store)).data;)
        qn_region_release(&spare);
}

/* ---- The store ---- */

static quern_status new_store(qn_store **out, qn_workdir *workdir, const char *folder,
                              size_t memory_bytes, quern_error *err)
{
    size_t folder_bytes = strlen(folder) + 1;
    qn_store *store = calloc(1, sizeof *store + folder_bytes);
    resident **buckets = calloc(FIRST_BUCKET_COUNT, sizeof *buckets);
    *out = NULL;
    if (!store || !buckets) {
        free(store);
        free(buckets);
        return qn_error_oom(err);
    }
    store->workdir = workdir;
    store->depot = workdir ? qn_workdir_depot(workdir) : NULL;
    store->budget.limit_bytes = memory_bytes;
    pthread_mutex_init(&store->lock, NULL);
    store->buckets = buckets;
    store->bucket_count = FIRST_BUCKET_COUNT;
    memcpy(store->joined_folder, folder, folder_bytes);
    *out = store;
    return QUERN_OK;
}

quern_status qn_store_new(qn_store **store, qn_workdir *workdir, size_t memory_bytes,
                          quern_error *err)
{
    return new_store(store, workdir, "", memory_bytes, err);
}

quern_status qn_store_join(qn_store **store, const char *folder, quern_error *err)
{
    return new_store(store, NULL, folder, 0, err);
}

void qn_store_set_depot(qn_store *store, qn_depot *depot)
{
    store->depot = depot;
}

quern_status qn_store_join_depot(qn_store *store, const quern_options *options, quern_error *err)
{
    QN_TRY(qn_depot_open(&store->depot, options, err));
    store->owns_depot = store->depot != NULL;
    if (store->depot)
        store->depot->is_guest = true;
    return QUERN_OK;
}

qn_depot *qn_store_depot(const qn_store *store)
{
    return store->depot;
}

void qn_store_free(qn_store *store)
{
    if (!store)
        return;
    for (size_t i = 0; i < store->bucket_count; i++) {
        while (store->buckets[i]) {
            resident *object = store->buckets[i];
            store->buckets[i] = object->next;
            free_resident(object);
        }
    }
    release_spares(store);
    if (store->owns_depot)
        qn_depot_close(store->depot);
    pthread_mutex_destroy(&store->lock);
    free(store->buckets);
    free(store);
}

static const char *folder_if_made(qn_store *store)
{
    return store->workdir ? qn_workdir_path_if_made(store->workdir) : store->joined_folder;
}

quern_status qn_store_folder(qn_store *store, const char **folder, quern_error *err)
{
    *folder = folder_if_made(store);
    return *folder ? QUERN_OK : qn_workdir_path(store->workdir, folder, err);
}

quern_status qn_store_path(qn_store *store, qn_object_id id, char path[PATH_MAX], quern_error *err)
{
    const char *folder;
    QN_TRY(qn_store_folder(store, &folder, err));
    return qn_path_join(path, folder, qn_name_of_object(id).text, err);
}

qn_object_name qn_name_of_object(qn_object_id id)
{
    qn_object_name name;
    (void)snprintf(name.text, sizeof name.text, "%0*" PRIx64 NAME_SUFFIX, ID_DIGITS, id);
    return name;
}

bool qn_object_id_of_name(const char *name, qn_object_id *id)
{
    if (strspn(name, "0123456789abcdef") != ID_DIGITS ||
        !quern_equal(qn_bytes(name + ID_DIGITS, strcspn(name + ID_DIGITS, "+")),
                     quern_text(NAME_SUFFIX)))
        return false;
    *id = strtoull(name, NULL, 16);
    return true;
}

/* Asking after an object is no reason to make a scratch folder. */
static bool may_be_file(qn_store *store, qn_object_id id, char path[PATH_MAX])
{
    quern_error ignored;
    return folder_if_made(store) && qn_store_path(store, id, path, &ignored) == QUERN_OK;
}

static void delete_file(qn_store *store, qn_object_id id)
{
    char path[PATH_MAX];
    if (may_be_file(store, id, path))
        unlink(path);
}

void qn_store_delete(qn_store *store, qn_object_id id)
{
    resident *object = remove_resident(store, id);
    if (object) {
        keep_spare(store, &object->memory);
        free_resident(object);
        return;
    }
    delete_file(store, id);
    if (store->depot)
        qn_depot_remove(store->depot, qn_name_of_object(id).text);
}

static bool depot_holds(qn_depot *depot, qn_object_id id, uint64_t size)
{
    uint64_t found;
    quern_error unused;
    quern_status st = qn_depot_size_of(depot, qn_name_of_object(id).text, &found, &unused);
    return st == QUERN_OK ? found == size : st != QUERN_DAMAGED;
}

bool qn_store_holds(qn_store *store, qn_object_id id, uint64_t size)
{
    quern_bytes bytes = resident_bytes(store, id);
    char path[PATH_MAX];
    struct stat status;
    if (bytes.data || !may_be_file(store, id, path))
        return bytes.size == size;
    if (stat(path, &status) == 0)
        return (uint64_t)status.st_size == size;
    if (size == 0 || errno != ENOENT)
        return true; /* reading it will tell what is wrong */
    return store->depot && depot_holds(store->depot, id, size);
}

quern_status qn_store_fetch_copy(qn_store *store, qn_object_id id, uint64_t size, quern_error *err)
{
    char path[PATH_MAX];
    if (!store->depot || !size || qn_store_in_memory(store, id))
        return QUERN_OK;
    QN_TRY(qn_store_path(store, id, path, err));
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno == EEXIST ? QUERN_OK : qn_error_errno(err, "%s", path);
    quern_status st = qn_depot_copy(store->depot, qn_name_of_object(id).text, size, fd, err);
    if (close(fd) != 0 && st == QUERN_OK)
        st = qn_error_errno(err, "close");
    if (st != QUERN_OK)
        unlink(path);
    return qn_error_wrap(err, st, "fetching %s", path);
}

void qn_store_drop_copy(qn_store *store, qn_object_id id)
{
    if (store->depot)
        delete_file(store, id);
}

bool qn_store_in_memory(qn_store *store, qn_object_id id)
{
    return resident_bytes(store, id).data != NULL;
}

void qn_object_init(qn_object *object, qn_store *store, qn_object_id id, bool keep_open)
{
    *object = (qn_object){
        .store = store, .id = id, .memory = resident_bytes(store, id), .keep_open = keep_open};
}

/* ---- Writing an object ---- */

/* Call straight after the failure, while errno is still its own. */
static quern_status in_work_folder(qn_store *store, quern_status st, quern_error *err)
{
    if (st == QUERN_OK)
        return st;
    bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    return qn_error_wrap(err, st, "work folder %s%s", folder_if_made(store),
                         !is_full       ? ""
                         : store->depot ? " ($TMPDIR moves it)"
                                        : " ($TMPDIR or --work moves it)");
}

static quern_status write_to_file(qn_object_writer *writer, quern_bytes bytes, quern_error *err)
{
    if (writer->file_hasher && bytes.size)
        qn_hasher_add(writer->file_hasher, bytes);
    return qn_write_all(writer->fd, bytes, err);
}

static quern_status move_to_file(qn_object_writer *writer, quern_error *err)
{
    char path[PATH_MAX];
    QN_TRY(qn_store_path(writer->store, writer->id, path, err));
    writer->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    writer->on_disk = writer->fd >= 0;
    quern_status st = writer->on_disk
                          ? write_to_file(writer, qn_bytes(writer->memory.data, writer->size), err)
                          : qn_error_errno(err, "making a file");
    QN_TRY(in_work_folder(writer->store, st, err));
    qn_region_release(&writer->memory);
    return QUERN_OK;
}

static bool grow(qn_object_writer *writer, size_t bytes)
{
    quern_error unused;
    qn_budget *budget = &writer->store->budget;
    size_t reserve = writer->is_result ? 0 : qn_min(budget->limit_bytes / 8, MAX_RESERVE_BYTES);
    return qn_budget_left(budget) >= reserve &&
           qn_region_grow(&writer->memory, bytes, &unused) == QUERN_OK;
}

static bool make_room(qn_object_writer *writer, size_t bytes)
{
    if (!writer->memory.data && bytes >= LEAST_SPARE_BYTES / 2)
        writer->memory = take_spare(writer->store);
    if (bytes <= writer->memory.capacity || grow(writer, bytes))
        return true;
    release_spares(writer->store);
    return grow(writer, bytes);
}

/* One call for the fresh pages of a large write costs far less than a fault for each. */
static void put_in_memory(qn_object_writer *writer, quern_bytes bytes)
{
    char *to = writer->memory.data + writer->size;
#ifdef MADV_POPULATE_WRITE
    enum { PAGE_BYTES = 4096, LEAST_BYTES = 8 * PAGE_BYTES };
    size_t before = (uintptr_t)to % PAGE_BYTES;
    if (bytes.size >= LEAST_BYTES && writer->memory.capacity < LEAST_SPARE_BYTES)
        (void)madvise(to - before, before + bytes.size, MADV_POPULATE_WRITE);
#endif
    qn_put(to, bytes);
}

static quern_status write_object(qn_writer *base, quern_bytes bytes, quern_error *err)
{
    qn_object_writer *writer = (qn_object_writer *)base;
    if (!bytes.size)
        return QUERN_OK;
    size_t wanted = qn_max(writer->size + bytes.size, writer->expected_bytes);
    if (!writer->on_disk && !make_room(writer, wanted))
        QN_TRY(move_to_file(writer, err));
    if (writer->on_disk)
        QN_TRY(in_work_folder(writer->store, write_to_file(writer, bytes, err), err));
    else
        put_in_memory(writer, bytes);
    writer->size += bytes.size;
    return QUERN_OK;
}

void qn_object_writer_init(qn_object_writer *writer, qn_store *store, qn_object_id id,
                           size_t expected_bytes)
{
    *writer = (qn_object_writer){.writer = {write_object},
                                 .store = store,
                                 .id = id,
                                 .expected_bytes = expected_bytes,
                                 .memory = {.budget = &store->budget},
                                 .fd = -1};
}

/* Trimming leaves a mapping of some size, which many small objects cannot afford. */
static void fit(qn_region *memory, size_t size)
{
    /* Trimming also splits a huge page, and is not worth that for a little. */
    if (size < LEAST_SPARE_BYTES || memory->capacity - size > qn_min(size / 3, LEAST_SPARE_BYTES))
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
    if (store->depot)
        QN_TRY(qn_depot_put(store->depot, qn_name_of_object(writer->id).text,
                            (qn_file_range){writer->fd, 0, writer->size}, err));
    quern_status st = close(writer->fd) == 0 ? QUERN_OK : qn_error_errno(err, "close");
    st = in_work_folder(store, st, err);
    writer->fd = -1;
    if (st != QUERN_OK || (store->depot && !writer->keeps_copy))
        delete_file(store, writer->id);
    return st;
}

quern_status qn_object_writer_finish(qn_object_writer *writer, quern_error *err)
{
    if (writer->on_disk)
        return finish_file(writer, err);
    if (!writer->size)
        return QUERN_OK;
    resident *object = malloc(sizeof *object);
    if (!object)
        return qn_error_oom(err);
    fit(&writer->memory, writer->size);
    *object = (resident){.id = writer->id, .size = writer->size, .memory = writer->memory};
    writer->memory = (qn_region){0};
    add_resident(writer->store, object);
    return QUERN_OK;
}

void qn_object_writer_release(qn_object_writer *writer)
{
    if (writer->on_disk && writer->fd >= 0) {
        close(writer->fd);
        writer->fd = -1;
        delete_file(writer->store, writer->id);
    }
    qn_region_release(&writer->memory);
}
