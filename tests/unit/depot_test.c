/* What is built on a depot, tried on one that is a folder. tests/cluster/s3 tries a real bucket. */
#include "base/file.h"
#include "store/depots/backup.h"
#include "store/depots/job_files.h"
#include "store/depots/lease.h"
#include "store/path.h"
#include "streams.h"
#include "testing.h"
#include "worker/channel.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static size_t request_count;

static quern_status put(qn_depot *depot, const char *name, qn_file_range content, quern_error *err)
{
    char *bytes = malloc(content.size + 1);
    size_t got;
    assert_true(content.size <= depot->most_bytes);
    assert_int_equal(qn_read_at(content.fd, bytes, content.size, content.offset, &got, err),
                     QUERN_OK);
    write_file(name, qn_bytes(bytes, got));
    free(bytes);
    return QUERN_OK;
}

typedef struct range_reader {
    memory_reader range;
    qn_reader_ops ops;
    qn_wire file;
} range_reader;

static void close_reader(qn_reader *reader)
{
    qn_wire_release(&((range_reader *)reader)->file);
    free(reader);
}

static quern_status open_range(qn_depot *depot, const char *name, uint64_t offset, uint64_t size,
                               qn_reader **reader, quern_error *err)
{
    (void)depot;
    qn_wire file = {0};
    request_count++;
    if (qn_read_file(name, &file, err) != QUERN_OK || offset + size > file.size) {
        qn_wire_release(&file);
        return QUERN_DAMAGED;
    }
    range_reader *self = malloc(sizeof *self);
    *self = (range_reader){memory_reader_of(qn_bytes(file.data + offset, size), 7), .file = file};
    self->ops = (qn_reader_ops){.read = self->range.reader.ops->read, .close = close_reader};
    self->range.reader.ops = &self->ops;
    *reader = &self->range.reader;
    return QUERN_OK;
}

static quern_status size_of(qn_depot *depot, const char *name, uint64_t *size, quern_error *err)
{
    (void)depot, (void)err;
    struct stat status;
    if (stat(name, &status) != 0)
        return QUERN_DAMAGED;
    *size = (uint64_t)status.st_size;
    return QUERN_OK;
}

static quern_status remove_all(qn_depot *depot, quern_bytes names, quern_error *err)
{
    (void)depot, (void)err;
    for (; names.size; names = qn_skip(names, strlen(names.data) + 1))
        (void)unlink(names.data);
    return QUERN_OK;
}

static quern_status list(qn_depot *depot, const char *prefix, qn_depot_visitor *visit,
                         void *context, quern_error *err)
{
    (void)depot;
    char pattern[64];
    glob_t found = {0};
    (void)snprintf(pattern, sizeof pattern, "%s*", prefix);
    (void)glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        assert_int_equal(visit(context, found.gl_pathv[i], err), QUERN_OK);
    globfree(&found);
    return QUERN_OK;
}

static qn_depot new_depot(uint64_t most_bytes)
{
    static const qn_depot_ops ops = {put, open_range, size_of, remove_all, .list = list};
    write_file(QN_LEASE_NAME, quern_text("h"));
    return (qn_depot){&ops, .most_bytes = most_bytes};
}

static void content_of_any_size_is_read_back_with_one_request_for_each_segment(void **state)
{
    (void)state;
    static const char text[] = "0123456789abcdefghijABCDEFGHIJ";
    quern_error err;
    qn_depot depot = new_depot(10);
    for (size_t size = 1; size < sizeof text; size++) {
        uint64_t found;
        assert_ok(qn_depot_put_bytes(&depot, "a", qn_bytes(text, size), &err));
        assert_ok(qn_depot_size_of(&depot, "a", &found, &err));
        assert_int_equal(found, size);
        for (size_t offset = 0; offset < size; offset++) {
            char room[sizeof text];
            request_count = 0;
            assert_ok(qn_depot_read(&depot, "a", offset, size - offset, room, &err));
            assert_memory_equal(room, text + offset, size - offset);
            assert_int_equal(request_count, (size - 1) / 10 - offset / 10 + 1);
        }
    }
}

static void what_is_put_after_the_job_has_ended_is_taken_back(void **state)
{
    (void)state;
    quern_error err;
    qn_depot depot = new_depot(10);
    write_file(QN_LEASE_NAME, quern_text("c"));
    assert_status(qn_depot_put_bytes(&depot, "a", quern_text("late"), &err), QUERN_SYSTEM);
    assert_int_equal(unlink(QN_LEASE_NAME), 0);
    assert_status(qn_depot_put_bytes(&depot, "b", quern_text("later"), &err), QUERN_SYSTEM);
    assert_int_equal(count_entries("."), 0);
}

static void grow(qn_backup *backup, qn_wire *content, size_t count)
{
    quern_error err;
    for (size_t i = 0; i < count; i++) {
        qn_wire_printf(content, "%zu,", i);
        assert_int_equal(pwrite(backup->fd, content->data, content->size, 0), content->size);
        assert_ok(qn_backup_save(backup, content->size, &err));
    }
}

static void a_backup_stays_in_few_segments_and_ignores_an_earlier_master(void **state)
{
    (void)state;
    quern_error err;
    qn_depot depot = new_depot(QN_MIB);
    QN_SCOPED(qn_backup) first = {&depot, .fd = -1}, second = first, third = first;
    QN_SCOPED(qn_wire) early = {0}, late = {0};
    assert_ok(qn_backup_restore(&first, "first", &err));
    grow(&first, &early, 150);
    assert_true(count_entries(".") < 70);
    assert_ok(qn_backup_restore(&second, "second", &err));
    assert_file_holds("second", qn_wire_content(&early));
    grow(&second, &late, 3);
    grow(&first, &early, 3);
    assert_ok(qn_backup_restore(&third, "third", &err));
    assert_file_holds("third", qn_wire_content(&late));
}

static void a_worker_gets_the_files_of_its_step_with_their_modes_and_links(void **state)
{
    (void)state;
    quern_error err;
    qn_depot depot = new_depot(100);
    const char *const folders[] = {"m", "m/step-1", "m/step-2", "m/job-a", "w"};
    const char *const files[] = {"m/journal", "m/settings", "m/step-2/settings", "m/job-a/run"};
    for (size_t i = 0; i < QN_COUNT_OF(folders); i++)
        assert_int_equal(mkdir(folders[i], 0700), 0);
    for (size_t i = 0; i < QN_COUNT_OF(files); i++)
        write_file(files[i], quern_text(files[i]));
    assert_int_equal(chmod("m/job-a/run", 0700), 0);
    assert_int_equal(symlink("run", "m/job-a/link"), 0);
    assert_ok(qn_job_files_send(&depot, "m", 2, &err));
    assert_ok(qn_job_files_fetch(&depot, "w", 2, &err));
    assert_int_equal(count_entries("w"), 2);
    assert_file_holds("w/step-2/settings", quern_text("m/step-2/settings"));
    assert_file_holds("w/job-a/link", quern_text("m/job-a/run"));
    assert_int_equal(access("w/job-a/run", X_OK), 0);
}

static void a_long_message_passes_without_a_shared_folder(void **state)
{
    (void)state;
    quern_error err;
    static char payload[3 * QN_LINE_BYTES];
    memset(payload, '\n', sizeof payload); /* the byte that takes the most room */
    QN_SCOPED(qn_channel) from = {".", .sends_parts = true}, to = {0};
    for (size_t size = 0; size <= sizeof payload; size += 13) {
        qn_message sent = {QN_SAY_START, 5, .bytes = {payload, size}}, heard = {0};
        from.outgoing.size = 0;
        assert_ok(qn_channel_send(&from, &sent, &err));
        for (quern_bytes rest = qn_wire_content(&from.outgoing); rest.size;) {
            size_t length = (size_t)((char *)memchr(rest.data, '\n', rest.size) - rest.data) + 1;
            assert_int_equal(heard.kind, QN_SAY_BEAT);
            assert_ok(qn_channel_decode(&to, qn_bytes(rest.data, length), &heard, &err));
            rest = qn_skip(rest, length);
        }
        assert_true(heard.kind == QN_SAY_START && quern_equal(heard.bytes, sent.bytes));
    }
    assert_int_equal(count_entries("."), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(content_of_any_size_is_read_back_with_one_request_for_each_segment),
        test_in_folder(what_is_put_after_the_job_has_ended_is_taken_back),
        test_in_folder(a_backup_stays_in_few_segments_and_ignores_an_earlier_master),
        test_in_folder(a_worker_gets_the_files_of_its_step_with_their_modes_and_links),
        test_in_folder(a_long_message_passes_without_a_shared_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
