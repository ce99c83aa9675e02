#include "scene.h"

#include "base/thread.h"
#include "store/path.h"
#include "store/target.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static quern_error err;
static qn_target *target;
static const qn_target_config usual = {0}, replacing = {.replace = true};
static char large[9 * QN_MIB];

static void add_piece(const char *text)
{
    if (*text)
        assert_ok(target->ops->write(target, quern_text(text), &err));
    if (target->ops->end_piece)
        assert_ok(target->ops->end_piece(target, &err));
}

static quern_status commit_and_close(void)
{
    quern_status st = target->ops->prepare(target, &err);
    if (st == QUERN_OK)
        st = target->ops->commit(target, &err);
    target->ops->close(target);
    return st;
}

static void publish_file(const char *path, const char *text)
{
    assert_ok(qn_file_target_open(&target, path, &usual, &err));
    add_piece(text);
    assert_ok(commit_and_close());
}

/* A part for each letter. */
static void publish_folder(const char *path, const qn_target_config *config, const char *letters)
{
    assert_ok(qn_folder_target_open(&target, path, config, &err));
    for (; *letters; letters++)
        add_piece((char[]){*letters, '\0'});
    assert_ok(commit_and_close());
}

/* ---- -o ---- */

static void a_file_changes_only_at_the_commit_and_keeps_its_mode(void **state)
{
    (void)state;
    assert_shell("printf old >out; chmod 604 out; if [ $(id -u) = 0 ]; then chown 7:8 out; fi;"
                 "stat -c '%%a %%u %%g' out >before");
    assert_ok(qn_file_target_open(&target, "out", &usual, &err));
    assert_false(target->writes_through);
    assert_ok(target->ops->write(target, qn_bytes(large, sizeof large), &err));
    assert_ok(target->ops->prepare(target, &err));
    assert_file_holds("out", quern_text("old"));
    assert_ok(target->ops->commit(target, &err));
    target->ops->close(target);
    assert_shell("stat -c '%%a %%u %%g' out | cmp - before; test $(wc -c <out) = %zu",
                 sizeof large);
    assert_int_equal(count_entries("."), 2);
}

static void a_links_target_is_what_gets_written(void **state)
{
    (void)state;
    assert_shell("mkdir d; ln -s real d/link; ln -s d/link out");
    publish_file("out", "first");
    publish_file("out", "second");
    assert_shell("test -L out; test -L d/link; test $(stat -c %%a d/real) = 640");
    assert_file_holds("d/real", quern_text("second"));
}

static void a_full_disk_leaves_the_old_output_and_nothing_else(void **state)
{
    (void)state;
    publish_file("file", "old");
    publish_folder("folder", &usual, "a");
    for (int is_folder = 0; is_folder < 2; is_folder++) {
        assert_ok(is_folder ? qn_folder_target_open(&target, "folder", &replacing, &err)
                            : qn_file_target_open(&target, "file", &usual, &err));
        limit_file_size(10);
        quern_status st = target->ops->write(target, qn_bytes(large, 100), &err);
        limit_file_size(UINT64_MAX);
        target->ops->close(target);
        assert_status(st, QUERN_SYSTEM);
        assert_contains(err.message, is_folder ? "folder: write: " : "file: write: ");
    }
    assert_shell("test $(cat file folder/*) = olda");
    assert_int_equal(count_entries("."), 2);
}

static void stage_a_file(void)
{
    assert_ok(qn_file_target_open(&target, "file", &usual, &err));
    assert_ok(target->ops->prepare(target, &err));
}

static void stage_a_folder(void)
{
    assert_ok(qn_folder_target_open(&target, "folder", &usual, &err));
    add_piece("a");
}

static void what_a_killed_job_staged_is_swept(void **state)
{
    (void)state;
    run_and_kill(stage_a_file);
    assert_int_equal(count_entries("."), 1);
    run_and_kill(stage_a_folder);
    assert_shell("test -z \"$(ls)\"");
    publish_file("out", "");
    assert_int_equal(count_entries("."), 1);
}

static void a_bad_place_fails_at_open(void **state)
{
    (void)state;
    assert_shell("mkdir -m 555 locked; touch file; chmod 444 file; ln -s loop loop");
    static const char *const cases[][3] = {
        {"missing/out", "missing/out: No such file", "missing/out: No such file"},
        {"locked/out", "locked/out: Permission denied", "locked/out: Permission denied"},
        {"locked", "locked: is a folder", "locked: Permission denied"},
        {"file", "file: Permission denied", "file: is not a folder"},
        {"loop", "loop: Too many levels", "loop: Too many levels"},
        {"", "No such file", "No such file"},
    };
    for (size_t i = 0; i < 2 * QN_COUNT_OF(cases); i++) {
        give_up_privilege();
        quern_status st = (i % 2 ? qn_folder_target_open
                                 : qn_file_target_open)(&target, cases[i / 2][0], &usual, &err);
        regain_privilege();
        assert_int_not_equal(st, QUERN_OK);
        assert_contains(err.message, cases[i / 2][1 + i % 2]);
    }
    assert_status(qn_file_target_open(&target, "new/", &usual, &err), QUERN_FAILED);
    assert_int_equal(count_entries("."), 3);
}

#if defined QN_HAVE_ISAL || defined QN_HAVE_ZLIB
static void compressed_outputs_are_valid_even_when_empty(void **state)
{
    (void)state;
    assert_ok(qn_file_target_open(&target, "a.gz", &(qn_target_config){.codec = QN_GZIP}, &err));
    add_piece("one");
    add_piece("two");
    assert_ok(commit_and_close());
    assert_ok(qn_folder_target_open(&target, "d", &(qn_target_config){.codec = QN_GZIP}, &err));
    add_piece("");
    assert_ok(commit_and_close());
    assert_shell("gzip -dc a.gz d/part-00000.gz >text");
    assert_file_holds("text", quern_text("onetwo"));
}
#endif

/* ---- Writing through ---- */

static void stdout_by_any_name_is_appended_to(void **state)
{
    (void)state;
    write_file("log", quern_text("0"));
    int before = redirect(STDOUT_FILENO, open("log", O_WRONLY | O_APPEND | O_CLOEXEC));
    publish_file(NULL, "1");
    publish_file("-", "2");
    publish_file("/dev/stdout", "3");
    close(redirect(STDOUT_FILENO, before));
    assert_file_holds("log", quern_text("0123"));
}

static void a_fifo_is_written_through_once_it_has_a_reader(void **state)
{
    (void)state;
    assert_int_equal(mkfifo("fifo", 0600), 0);
    atomic_bool stop = true;
    assert_status(qn_file_target_open(&target, "fifo", &(qn_target_config){.stop = &stop}, &err),
                  QUERN_CANCELLED);
    int reader = open("fifo", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    publish_file("fifo", "hi");
    char found[8] = "";
    assert_int_equal(read(reader, found, sizeof found), 2);
    assert_string_equal(found, "hi");
    close(reader);
}

typedef struct slow_reader {
    int fd;
    size_t wanted_bytes;
    atomic_bool stop;
} slow_reader;

static void *read_then_stop(void *argument)
{
    slow_reader *reader = argument;
    char block[10000];
    for (ssize_t got = 1; reader->wanted_bytes && got > 0; reader->wanted_bytes -= (size_t)got)
        got = read(reader->fd, block, qn_min(sizeof block, reader->wanted_bytes));
    reader->stop = true;
    return NULL;
}

static void check_stalled_reader(int ends[2])
{
    int flags = fcntl(ends[1], F_GETFL);
    slow_reader reader = {.fd = ends[0], .wanted_bytes = 2 * QN_MIB};
    pthread_t thread;
    assert_ok(qn_file_target_open(&target, qn_path_of_descriptor(ends[1]).text,
                                  &(qn_target_config){.stop = &reader.stop}, &err));
    assert_true(target->writes_through);
    assert_ok(qn_thread_start(&thread, read_then_stop, &reader, &err));
    assert_status(target->ops->write(target, qn_bytes(large, sizeof large), &err), QUERN_CANCELLED);
    pthread_join(thread, NULL);
    assert_int_equal(fcntl(ends[1], F_GETFL), flags);
    close(ends[0]);
    reader.stop = false;
    assert_status(target->ops->write(target, quern_text("more"), &err), QUERN_CLOSED);
    target->ops->close(target);
    close(ends[1]);
}

static void a_stalled_write_ends_on_stop_and_a_closed_one_says_so(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    check_stalled_reader(ends);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    check_stalled_reader(ends);
    /* This one cannot be opened again. */
    assert_true(pipe2(ends, O_CLOEXEC) == 0 && fchmod(ends[1], 0) == 0);
    assert_int_equal(fcntl(ends[1], F_SETFL, O_NONBLOCK), 0);
    give_up_privilege();
    check_stalled_reader(ends);
    regain_privilege();
}

/* ---- -O ---- */

static void a_folder_appears_whole_with_a_part_for_each_piece(void **state)
{
    (void)state;
    assert_shell("printf b >piece; chmod 600 piece");
    assert_ok(qn_folder_target_open(&target, "out", &usual, &err));
    bool adopted;
    assert_ok(target->ops->adopt(target, "missing", &adopted, &err));
    assert_false(adopted);
    add_piece("a");
    assert_ok(target->ops->adopt(target, "piece", &adopted, &err));
    assert_true(adopted);
    add_piece("");
    add_piece("");
    assert_int_not_equal(access("out", F_OK), 0);
    assert_ok(commit_and_close());
    assert_shell("LC_ALL=C; stat -c '%%n %%a %%s' out/* >found; test $(stat -c %%a out) = 750");
    assert_file_holds("found", quern_text("out/_SUCCESS 640 0\nout/part-00000 640 1\n"
                                          "out/part-00001 640 1\nout/part-00002 640 0\n"));
    publish_folder("none", &usual, "");
    assert_shell("test $(ls none) = _SUCCESS");
    assert_int_equal(count_entries("."), 4);
}

static void a_folder_is_filled_and_replaced_by_any_name(void **state)
{
    (void)state;
    assert_shell("mkdir -m 711 a b c; ln -s c link; ln -s d/ dangling");
    static const char *const names[] = {"a", "b/", "link", "dangling", "new//", "a/../a/."};
    for (size_t i = 0; i < QN_COUNT_OF(names); i++) {
        publish_folder(names[i], i < 5 ? &usual : &replacing, "abc");
        publish_folder(names[i], &replacing, "x");
        assert_shell("test $(cat %s/*) = x", names[i]);
    }
    assert_shell("test -L link; test -L dangling; test $(stat -c %%a c) = 711");
    assert_int_equal(count_entries("."), 7);
}

static void the_current_folder_stays_the_same_folder(void **state)
{
    (void)state;
    publish_folder(".", &usual, "abc");
    publish_folder(".", &replacing, "x");
    assert_file_holds("part-00000", quern_text("x"));
    assert_int_equal(count_entries("."), 3);
}

static void a_writable_folder_in_a_locked_place_is_filled(void **state)
{
    (void)state;
    assert_shell("mkdir -p locked/out; chmod 777 locked/out; chmod 555 locked");
    give_up_privilege();
    publish_folder("locked/out", &usual, "a");
    regain_privilege();
    assert_shell("chmod 755 locked; test $(cat locked/out/*) = a");
}

static void nothing_but_querns_own_output_is_replaced(void **state)
{
    (void)state;
    publish_folder("out", &usual, "a");
    assert_status(qn_folder_target_open(&target, "out", &usual, &err), QUERN_FAILED);
    assert_contains(err.message, "--replace");

    assert_ok(qn_folder_target_open(&target, "out", &replacing, &err));
    assert_shell("printf n >out/notes; mkdir other; touch other/part-00000");
    assert_status(commit_and_close(), QUERN_FAILED);
    assert_contains(err.message, "'notes'");
    assert_status(qn_folder_target_open(&target, "out", &replacing, &err), QUERN_FAILED);
    assert_status(qn_folder_target_open(&target, "other", &replacing, &err), QUERN_FAILED);
    assert_shell("test $(cat out/*) = na; cd out; rm notes part-00000; mkdir part-00000");
    assert_status(qn_folder_target_open(&target, "out", &replacing, &err), QUERN_FAILED);
    assert_int_equal(count_entries("."), 2);
}

int main(void)
{
    umask(027);
    (void)signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        test_in_folder(a_file_changes_only_at_the_commit_and_keeps_its_mode),
        test_in_folder(a_links_target_is_what_gets_written),
        test_in_folder(a_full_disk_leaves_the_old_output_and_nothing_else),
        test_in_folder(what_a_killed_job_staged_is_swept),
        test_in_folder(a_bad_place_fails_at_open),
#if defined QN_HAVE_ISAL || defined QN_HAVE_ZLIB
        test_in_folder(compressed_outputs_are_valid_even_when_empty),
#endif
        test_in_folder(stdout_by_any_name_is_appended_to),
        test_in_folder(a_fifo_is_written_through_once_it_has_a_reader),
        test_in_folder(a_stalled_write_ends_on_stop_and_a_closed_one_says_so),
        test_in_folder(a_folder_appears_whole_with_a_part_for_each_piece),
        test_in_folder(a_folder_is_filled_and_replaced_by_any_name),
        test_in_folder(the_current_folder_stays_the_same_folder),
        test_in_folder(a_writable_folder_in_a_locked_place_is_filled),
        test_in_folder(nothing_but_querns_own_output_is_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
