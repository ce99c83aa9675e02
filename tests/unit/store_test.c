#include "scene.h"
#include "streams.h"

#include "base/thread.h"
#include "store/store.h"

#include <unistd.h>

static quern_error err;
static qn_workdir *workdir;
static qn_store *store;
static char noise[3 * QN_MIB];

static void open_store(size_t memory_bytes)
{
    assert_ok(qn_workdir_open(&workdir, NULL, &err));
    assert_ok(qn_store_new(&store, workdir, memory_bytes, &err));
}

static void close_store(void)
{
    qn_store_free(store);
    qn_workdir_close(workdir, false);
    assert_int_equal(count_entries("."), 0);
}

/* An object's content depends on its id. */
static quern_bytes content_of(qn_object_id id, size_t size)
{
    return qn_bytes(noise + id % 1000, size);
}

static quern_status put(qn_store *into, qn_object_id id, size_t size, size_t hint, quern_error *e)
{
    enum { STEP = 50000 };
    qn_object_writer writer;
    qn_object_writer_init(&writer, into, id, hint);
    quern_status st = QUERN_OK;
    for (size_t at = 0; at < size && st == QUERN_OK; at += STEP)
        st = writer.writer.write(&writer.writer,
                                 qn_skip(content_of(id, qn_min(at + STEP, size)), at), e);
    if (st == QUERN_OK)
        st = qn_object_writer_finish(&writer, e);
    qn_object_writer_release(&writer);
    return st;
}

static quern_status read_back(qn_object_id id, size_t size, quern_error *e)
{
    qn_reader *reader;
    qn_wire found = {0};
    QN_TRY(qn_object_reader(&reader, store, id, size, e));
    quern_status st = read_to_end(reader, 30000, &found, e);
    if (st == QUERN_OK && !quern_equal(qn_wire_content(&found), content_of(id, size)))
        st = qn_error(e, QUERN_FAILED, "other bytes came back");
    qn_reader_close(reader);
    qn_wire_release(&found);
    return st;
}

static void what_fits_never_touches_the_disk(void **state)
{
    (void)state;
    open_store(QN_MIB);
    for (qn_object_id id = 0; id < 1000; id++)
        assert_ok(put(store, id << 32, 100, 200 * QN_KIB, &err));
    for (qn_object_id id = 0; id < 1000; id++) {
        assert_ok(read_back(id << 32, 100, &err));
        qn_store_delete(store, id << 32);
        assert_false(qn_store_holds(store, id << 32, 100));
    }
    assert_ok(put(store, 1, 900 * QN_KIB, 0, &err));
    assert_true(qn_store_in_memory(store, 1));
    qn_store_delete(store, 2);
    assert_ok(put(store, 3, 0, QN_GIB, &err));
    assert_true(qn_store_holds(store, 3, 0));
    assert_ok(read_back(3, 0, &err));
    assert_int_equal(count_entries("."), 0);
    close_store();
}

static void an_object_that_outgrows_memory_moves_to_a_file(void **state)
{
    (void)state;
    open_store(QN_MIB);
    assert_ok(put(store, 7, 2 * QN_MIB, 0, &err));
    assert_false(qn_store_in_memory(store, 7));
    assert_true(qn_store_holds(store, 7, 2 * QN_MIB));
    assert_ok(read_back(7, 2 * QN_MIB, &err));
    assert_ok(put(store, 8, 900 * QN_KIB, 0, &err));
    assert_true(qn_store_in_memory(store, 8));

    char path[PATH_MAX];
    qn_object_id id;
    assert_ok(qn_store_path(store, 7, path, &err));
    assert_true(qn_object_id_of_name(strrchr(path, '/') + 1, &id) && id == 7);
    assert_false(qn_object_id_of_name("journal", &id));
    qn_store_delete(store, 7);
    assert_int_not_equal(access(path, F_OK), 0);
    close_store();
}

static void bytes_made_in_lent_memory_join_the_others(void **state)
{
    for (uint64_t round = 0, loans = 0; round < 40; round++) {
        uint64_t seed = round;
        const size_t size = sizeof noise - 1000;
        open_store((size_t[]){0, QN_MIB, 3 * QN_MIB, 64 * QN_MIB}[round % 4]);
        qn_object_writer writer;
        qn_object_writer_init(&writer, store, 1, 0);
        for (size_t at = 0, step; at < size; at += step) {
            step = qn_min(size - at, random_below(&seed, random_below(&seed, 9) ? 99000 : 700000));
            quern_bytes bytes = qn_skip(content_of(1, at + step), at);
            char *lent = random_below(&seed, 4) ? qn_object_writer_lend(&writer, step + 9) : NULL;
            if (lent)
                bytes.data = memcpy(lent, bytes.data, step);
            loans += lent != NULL;
            assert_ok(writer.writer.write(&writer.writer, bytes, &err));
        }
        assert_ok(qn_object_writer_finish(&writer, &err));
        qn_object_writer_release(&writer);
        assert_true(qn_store_holds(store, 1, size));
        assert_ok(read_back(1, size, &err));
        assert_true(loans >= round);
        close_store();
    }
}

static void ranges_are_viewed_and_damage_is_noticed(void **state)
{
    (void)state;
    for (size_t memory_bytes = 0; memory_bytes <= QN_MIB; memory_bytes += QN_MIB) {
        open_store(memory_bytes);
        assert_ok(put(store, 0, 1000, 0, &err));
        qn_object object;
        qn_region scratch = {0};
        const char *data;
        qn_object_init(&object, store, 0, false);
        assert_ok(qn_object_view(&object, 900, 100, &scratch, &data, &err));
        assert_memory_equal(data, noise + 900, 100);
        assert_false(object.is_open);
        assert_status(qn_object_view(&object, 900, 101, &scratch, &data, &err), QUERN_DAMAGED);
        qn_object_release(&object);
        qn_region_release(&scratch);
        assert_false(qn_store_holds(store, 0, 1001));
        assert_status(read_back(0, 1001, &err), QUERN_DAMAGED);
        assert_status(read_back(1, 1, &err), QUERN_DAMAGED);
        close_store();
    }
}

static void a_worker_shares_the_files(void **state)
{
    (void)state;
    open_store(QN_MIB);
    const char *folder;
    qn_store *joined;
    assert_ok(qn_workdir_path(workdir, &folder, &err));
    assert_ok(qn_store_join(&joined, folder, &err));
    assert_ok(put(joined, 5, 10, 0, &err));
    qn_store_free(joined);
    assert_ok(read_back(5, 10, &err));
    close_store();
}

static void a_full_disk_says_where_and_leaves_no_object(void **state)
{
    (void)state;
    open_store(0);
    limit_file_size(70000);
    quern_status st = put(store, 1, 100000, 0, &err);
    limit_file_size(UINT64_MAX);
    assert_status(st, QUERN_SYSTEM);
    assert_contains(err.message, *state);
    assert_contains(err.message, "$TMPDIR or --work");
    assert_shell("test -z \"$(ls quern-scratch-*)\"");
    close_store();
}

typedef struct user {
    pthread_t thread;
    uint64_t seed;
    quern_status status;
    quern_error err;
} user;

static void *use_store(void *argument)
{
    user *u = argument;
    for (int i = 0; i < 150 && u->status == QUERN_OK; i++) {
        qn_object_id id = random_next(&u->seed);
        size_t size = random_below(&u->seed, i % 10 ? 2000 : 400000);
        u->status = put(store, id, size, 0, &u->err);
        if (u->status == QUERN_OK)
            u->status = read_back(id, size, &u->err);
        if (i % 3)
            qn_store_delete(store, id);
    }
    return NULL;
}

static void threads_share_a_store(void **state)
{
    (void)state;
    open_store(QN_MIB);
    user users[4];
    for (size_t i = 0; i < QN_COUNT_OF(users); i++) {
        users[i] = (user){.seed = i};
        assert_ok(qn_thread_start(&users[i].thread, use_store, &users[i], &err));
    }
    for (size_t i = 0; i < QN_COUNT_OF(users); i++) {
        pthread_join(users[i].thread, NULL);
        err = users[i].err;
        assert_ok(users[i].status);
    }
    close_store();
}

static void spare_memory_makes_way_and_results_have_a_reserve(void **state)
{
    enum { SMALL = 90000 };
    open_store(8 * QN_MIB);
    assert_ok(put(store, 1, 2 * QN_MIB, 2 * QN_MIB, &err));
    qn_store_delete(store, 1);
    qn_object_id id = 1;
    do
        assert_ok(put(store, ++id, SMALL, SMALL, &err));
    while (qn_store_in_memory(store, id));
    assert_in_range((id - 2) * SMALL, 13 * QN_MIB / 2, 15 * QN_MIB / 2);

    qn_object_writer result;
    qn_object_writer_init(&result, store, ++id, 0);
    result.is_result = true;
    assert_ok(result.writer.write(&result.writer, content_of(id, SMALL), &err));
    assert_ok(qn_object_writer_finish(&result, &err));
    qn_object_writer_release(&result);
    assert_true(qn_store_in_memory(store, id));
    close_store();
}

int main(void)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof noise; i += 8)
        qn_store64(noise + i, random_next(&seed));
    const struct CMUnitTest tests[] = {
        test_in_folder(what_fits_never_touches_the_disk),
        test_in_folder(an_object_that_outgrows_memory_moves_to_a_file),
        test_in_folder(bytes_made_in_lent_memory_join_the_others),
        test_in_folder(ranges_are_viewed_and_damage_is_noticed),
        test_in_folder(a_worker_shares_the_files),
        test_in_folder(a_full_disk_says_where_and_leaves_no_object),
        test_in_folder(spare_memory_makes_way_and_results_have_a_reserve),
        test_in_folder(threads_share_a_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
