#include "scene.h"
#include "streams.h"

#include "store/codec.h"
#include "store/input.h"
#include "store/path.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static quern_error err;
static qn_listing listing;

static quern_status list(const char *const *arguments, const char *const *excluded)
{
    qn_listing_release(&listing);
    return qn_list_inputs(&listing, &(qn_search){arguments, excluded, QN_MIB, .remote_of = NULL},
                          &err);
}

static void assert_listed(const char *wanted)
{
    qn_wire paths = {0};
    for (size_t i = 0; i < listing.count; i++)
        qn_wire_printf(&paths, "%s%s", i ? " " : "", listing.inputs[i].path);
    assert_string_equal(paths.data, wanted);
    qn_wire_release(&paths);
}

static qn_reader *open_listed(uint64_t offset, const atomic_bool *stop)
{
    qn_reader *reader;
    assert_ok(qn_input_open(&reader, listing.inputs, offset, stop, &err));
    return reader;
}

static void assert_reads_and_close(qn_reader *reader, const char *wanted)
{
    qn_wire found = {0};
    assert_ok(read_to_end(reader, 3, &found, &err));
    assert_true(quern_equal(qn_wire_content(&found), quern_text(wanted)));
    assert_ok(qn_reader_verify(reader, &err));
    qn_wire_release(&found);
    qn_reader_close(reader);
}

static void folders_are_walked_in_byte_order(void **state)
{
    (void)state;
    assert_shell("mkdir -p d/a d/.git d/empty; echo 1 >d/b; echo 22 >d/a/z; mkfifo d/fifo;"
                 "touch d/B d/a.txt d/_SUCCESS d/.git/x d/\xc3\xa9 .named; ln -s a d/link");
    assert_ok(list(LIST(".named", "d/", "-", "d/fifo"), NULL));
    assert_listed(".named d/B d/a/z d/a.txt d/b d/link/z d/\xc3\xa9 - d/fifo");
    assert_int_equal(listing.hidden_count, 2);
    assert_int_equal(listing.total_bytes, 8);
    assert_int_equal(listing.inputs[6].index, 1);
    assert_false(listing.inputs[0].is_stream);
    assert_true(listing.inputs[7].is_stream && listing.inputs[8].is_stream);
}

static void links_that_loop_are_left_out(void **state)
{
    (void)state;
    assert_shell("mkdir d other; touch d/f other/g outside; ln -s self d/self; ln -s . d/here;"
                 "ln -s .. d/up; ln -s ../other d/there; ln -s ../d other/back");
    assert_ok(list(LIST("d"), NULL));
    assert_listed("d/f d/there/g");
}

static void the_jobs_own_files_are_left_out(void **state)
{
    (void)state;
    assert_shell("mkdir -p d/parts d/scratch; cd d; ln -s later link;"
                 "touch in out stdout parts/p scratch/.quern-lock scratch/run");
    int before = redirect(STDOUT_FILENO, open("d/stdout", O_WRONLY | O_CLOEXEC));
    quern_status st = list(LIST("d", "d/out"), LIST("./d/out", "d/parts/", "d/link", "missing"));
    close(redirect(STDOUT_FILENO, before));
    assert_ok(st);
    assert_listed("d/in d/out");
}

static void what_is_missing_or_unreadable_is_named(void **state)
{
    (void)state;
    assert_shell("mkdir a b c; ln -s gone a/link; touch b/file; mkdir c/folder;"
                 "chmod 755 a b c; chmod 0 b/file c/folder");
    static const char *const cases[][2] = {
        {"gone", "gone: No such file"},        {"a", "a/link: broken symbolic link"},
        {"a/link", "a/link: broken symbolic"}, {"b", "b/file: Permission denied"},
        {"c", "c/folder: Permission denied"},
    };
    for (size_t i = 0; i < QN_COUNT_OF(cases); i++) {
        give_up_privilege();
        quern_status st = list(LIST(cases[i][0]), NULL);
        regain_privilege();
        assert_status(st, QUERN_SYSTEM);
        assert_contains(err.message, cases[i][1]);
    }
    assert_shell("chmod 700 c/folder");
}

static void a_deep_wide_tree_takes_few_descriptors_and_little_memory(void **state)
{
    (void)state;
    assert_shell("deep=$(printf 'd/%%.0s' $(seq 200)); mkdir -p $deep; touch $deep/f;"
                 "cd d; seq 2000 | xargs touch");
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, usual.rlim_max}), 0);
    quern_status st = list(LIST("d"), NULL);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_ok(st);
    assert_int_equal(listing.count, 2001);
    assert_true(listing.memory_bytes < 140 * listing.count);

    qn_listing_release(&listing);
    assert_status(
        qn_list_inputs(&listing, &(qn_search){LIST("d"), NULL, 100000, .remote_of = NULL}, &err),
        QUERN_NO_MEMORY);
    assert_contains(err.message, "--memory");
}

static void a_file_that_only_grows_is_read_on(void **state)
{
    (void)state;
    assert_shell("printf abcdef >log");
    assert_ok(list(LIST("log"), NULL));
    assert_shell("printf gh >>log; chmod 600 log");
    assert_reads_and_close(open_listed(2, NULL), "cdefgh");
}

static void any_other_change_is_an_error_at_open_and_after(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"printf abc >f", "shrank"},
        {"printf ABCDEF >f", "was rewritten"},
        {"printf abcdeFgh >f", "was rewritten"},
        {"printf abcdefgh >g; mv g f", "was replaced"},
        {"rm f; mkfifo f", "was replaced"},
        {"rm f", "was moved or deleted"},
    };
    for (size_t i = 0; i < QN_COUNT_OF(cases); i++) {
        assert_shell("rm -f f; printf abcdef >f; touch -d 2001-01-01 f");
        assert_ok(list(LIST("f"), NULL));
        qn_reader *early = open_listed(0, NULL), *late;
        assert_ok(qn_decode(&early, &(qn_decoding){.encoding = "latin1"}, NULL, &err));
        assert_shell("%s", cases[i][0]);
        assert_status(qn_reader_verify(early, &err), QUERN_FAILED);
        assert_contains(err.message, cases[i][1]);
        qn_reader_close(early);
        assert_status(qn_input_open(&late, listing.inputs, 0, NULL, &err), QUERN_FAILED);
        assert_contains(err.message, cases[i][1]);
    }
}

static void a_new_file_with_the_old_ones_inode_is_told_by_its_birth(void **state)
{
    (void)state;
    write_file("f", quern_text("abc"));
    assert_ok(list(LIST("f"), NULL));
    bool births_are_kept = listing.inputs[0].stamp.born_ns++ != 0;
    qn_reader *reader;
    assert_status(qn_input_open(&reader, listing.inputs, 0, NULL, &err),
                  births_are_kept ? QUERN_FAILED : QUERN_OK);
    qn_reader_close(reader);
}

static void an_early_end_is_an_error(void **state)
{
    (void)state;
    assert_shell("printf abcdef >f");
    assert_ok(list(LIST("f"), NULL));
    qn_reader *reader = open_listed(0, NULL);
    assert_int_equal(truncate("f", 3), 0);
    qn_wire found = {0};
    assert_status(read_to_end(reader, 100, &found, &err), QUERN_FAILED);
    assert_contains(err.message, "shrank");
    qn_reader_close(reader);
}

static void redirected_stdin_is_read_from_where_it_stands(void **state)
{
    (void)state;
    write_file("f", quern_text("head body"));
    for (const char *const *name = LIST("-", "/dev/stdin", "/dev/fd/0"); *name; name++) {
        int before = redirect(STDIN_FILENO, open("f", O_RDONLY | O_CLOEXEC));
        assert_int_equal(lseek(STDIN_FILENO, 5, SEEK_SET), 5);
        assert_ok(list(LIST(*name), NULL));
        assert_true(listing.inputs[0].is_stream);
        assert_reads_and_close(open_listed(0, NULL), "body");
        close(redirect(STDIN_FILENO, before));
    }
}

static void a_pipe_is_idle_until_it_is_written(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    assert_ok(list(LIST(qn_path_of_descriptor(ends[0]).text), NULL));
    qn_reader *reader = open_listed(0, NULL);
    assert_true(qn_reader_idle(reader));
    assert_int_equal(write(ends[1], "hello", 5), 5);
    assert_false(qn_reader_idle(reader));
    close(ends[1]);
    assert_reads_and_close(reader, "hello");
    close(ends[0]);
}

static void a_fifo_waits_for_its_writer_until_stopped(void **state)
{
    (void)state;
    assert_int_equal(mkfifo("fifo", 0600), 0);
    assert_ok(list(LIST("fifo"), NULL));
    atomic_bool stop = true;
    qn_reader *reader = open_listed(0, &stop);
    assert_true(qn_reader_idle(reader));
    qn_wire found = {0};
    assert_status(read_to_end(reader, 10, &found, &err), QUERN_CANCELLED);
    stop = false;
    write_file("fifo", quern_text("late"));
    assert_reads_and_close(reader, "late");
}

static void a_file_of_proc_is_read_though_it_has_no_size(void **state)
{
    (void)state;
    assert_ok(list(LIST("/proc/sys/kernel/ostype"), NULL));
    assert_true(listing.inputs[0].is_stream);
    assert_reads_and_close(open_listed(0, NULL), "Linux\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(folders_are_walked_in_byte_order),
        test_in_folder(links_that_loop_are_left_out),
        test_in_folder(the_jobs_own_files_are_left_out),
        test_in_folder(what_is_missing_or_unreadable_is_named),
        test_in_folder(a_deep_wide_tree_takes_few_descriptors_and_little_memory),
        test_in_folder(a_file_that_only_grows_is_read_on),
        test_in_folder(any_other_change_is_an_error_at_open_and_after),
        test_in_folder(a_new_file_with_the_old_ones_inode_is_told_by_its_birth),
        test_in_folder(an_early_end_is_an_error),
        test_in_folder(redirected_stdin_is_read_from_where_it_stands),
        cmocka_unit_test(a_pipe_is_idle_until_it_is_written),
        test_in_folder(a_fifo_waits_for_its_writer_until_stopped),
        cmocka_unit_test(a_file_of_proc_is_read_though_it_has_no_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
