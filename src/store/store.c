/* Only the objects in memory are listed, in a chained hash table. Any other is a file named for its
 * id, so processes share those without telling each other anything. */
#include "store/store_parts.h"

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
#include <sys/stat.h>
#include <unistd.h>

#define NAME_SUFFIX ".object"

enum { ID_DIGITS = 16, FIRST_BUCKET_COUNT = 64, MAX_SPARES = 6 };
#define MAX_SPARE_BYTES (48 * QN_MIB)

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

quern_status qn_store_keep(qn_store *store, qn_object_id id, size_t size, qn_region *memory,
                           quern_error *err)
{
    resident *object = malloc(sizeof *object);
    if (!object)
        return qn_error_oom(err);
    *object = (resident){.id = id, .size = size, .memory = *memory};
    *memory = (qn_region){0};
    pthread_mutex_lock(&store->lock);
    if (++store->resident_count > store->bucket_count)
        double_buckets(store);
    *link_to(store, id) = object;
    pthread_mutex_unlock(&store->lock);
    return QUERN_OK;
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
    if (store->spare_count < MAX_SPARES && memory->capacity >= QN_LEAST_SPARE_BYTES - QN_SLACK &&
        memory->capacity <= MAX_SPARE_BYTES) {
        store->spares[store->spare_count++] = *memory;
        *memory = (qn_region){0};
    }
    pthread_mutex_unlock(&store->lock);
}

qn_region qn_store_take_spare(qn_store *store)
{
    pthread_mutex_lock(&store->lock);
    qn_region spare = store->spare_count ? store->spares[--store->spare_count]
                                         : (qn_region){.budget = &store->budget};
    pthread_mutex_unlock(&store->lock);
    return spare;
}

void qn_store_release_spares(qn_store *store)
{
    for (qn_region spare; (spare = qn_store_take_spare(store)).data;)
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

qn_budget *qn_store_budget(qn_store *store)
{
    return &store->budget;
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
    qn_store_release_spares(store);
    if (store->owns_depot)
        qn_depot_close(store->depot);
    pthread_mutex_destroy(&store->lock);
    free(store->buckets);
    free(store);
}

const char *qn_store_folder_if_made(qn_store *store)
{
    return store->workdir ? qn_workdir_path_if_made(store->workdir) : store->joined_folder;
}

quern_status qn_store_folder(qn_store *store, const char **folder, quern_error *err)
{
    *folder = qn_store_folder_if_made(store);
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
    return qn_store_folder_if_made(store) && qn_store_path(store, id, path, &ignored) == QUERN_OK;
}

void qn_store_delete_file(qn_store *store, qn_object_id id)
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
    qn_store_delete_file(store, id);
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
        qn_store_delete_file(store, id);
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
