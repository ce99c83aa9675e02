#include "base/child.h"
#include "base/thread.h"
#include "base/wire.h"
#include "testing.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static qn_child start_shell(const char *script, qn_child_spec spec)
{
    quern_error err;
    qn_child child;
    spec.argv = (const char *const[]){"sh", "-c", script, NULL};
    spec.out = QN_CHILD_PIPE;
    assert_ok(qn_child_start(&child, &spec, &err));
    return child;
}

/* Reads to the end of the pipe, so every process that held it has ended. */
static void assert_output(qn_child *child, const char *wanted)
{
    quern_error err;
    char text[1000] = "";
    for (size_t size = 0; child->out >= 0;) {
        assert_ok(qn_wait_for_fd(child->out, POLLIN, NULL, &err));
        size += qn_pipe_read(&child->out, text + size, sizeof text - 1 - size);
    }
    assert_string_equal(text, wanted);
}

static void a_child_gets_its_input_folder_and_environment(void **state)
{
    (void)state;
    quern_error err;
    assert_int_equal(mkdir("there", 0700), 0);
    write_file("there/file", quern_text("found\n"));
    assert_int_equal(setenv("KEPT", "ours", 1) | setenv("CHANGED", "ours", 1), 0);
    const char *environment[] = {"CHANGED=first", "KEP=a b", "CHANGED=last", NULL};
    qn_child child = start_shell("cat - file; echo $KEPT $CHANGED $KEP >&2; exit 3",
                                 (qn_child_spec){.environment = environment,
                                                 .folder = "there",
                                                 .in = QN_CHILD_PIPE,
                                                 .errors = QN_CHILD_AS_STDOUT});
    quern_bytes input = quern_text("fed\n");
    assert_ok(qn_pipe_write(child.in, &input, &err));
    qn_pipe_close(&child.in);
    assert_output(&child, "fed\nfound\nours last a b\n");
    assert_string_equal(qn_describe_status(qn_child_wait(&child)).text, "exited with status 3");
    qn_child_release(&child);
}

static void a_program_that_cannot_run_is_an_error_and_leaves_nothing(void **state)
{
    (void)state;
    quern_error err;
    qn_child child;
    write_file("text", quern_text(""));
    size_t descriptors = count_entries("/proc/self/fd");
    qn_child_spec spec = {.argv = (const char *const[]){"./text", NULL}, .out = QN_CHILD_PIPE};
    assert_status(qn_child_start(&child, &spec, &err), QUERN_SYSTEM);
    assert_int_equal(errno, EACCES);
    assert_string_equal(err.message, "cannot run ./text: Permission denied");
    spec.folder = "nowhere";
    assert_status(qn_child_start(&child, &spec, &err), QUERN_SYSTEM);
    assert_contains(err.message, "in nowhere: No such file");
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

static void blocked_and_ignored_signals_are_not_inherited(void **state)
{
    (void)state;
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    (void)signal(SIGUSR1, SIG_IGN);
    quern_error err;
    qn_child child;
    qn_child_spec spec = {.argv = (const char *const[]){"sleep", "20", NULL}};
    assert_ok(qn_child_start(&child, &spec, &err));
    qn_child_signal(&child, SIGUSR1);
    assert_contains(qn_describe_status(qn_child_wait(&child)).text, "killed by signal");
    qn_child_release(&child);
}

static void a_host_without_stdin_can_still_pipe_to_a_child(void **state)
{
    (void)state;
    int saved = dup(STDIN_FILENO);
    close(STDIN_FILENO);
    qn_child child = start_shell("cat && echo read", (qn_child_spec){.in = QN_CHILD_PIPE});
    qn_pipe_close(&child.in);
    assert_output(&child, "read\n");
    qn_child_release(&child);
    dup2(saved, STDIN_FILENO);
    close(saved);
}

static bool stops_at_birth;

static void stop_if_asked(void)
{
    if (stops_at_birth)
        (void)raise(SIGSTOP);
}

static void a_child_that_is_stopped_before_its_exec_still_starts(void **state)
{
    (void)state;
    assert_int_equal(pthread_atfork(NULL, NULL, stop_if_asked), 0);
    stops_at_birth = true;
    qn_child child = start_shell("echo started", (qn_child_spec){0});
    stops_at_birth = false;
    assert_output(&child, "started\n");
    qn_child_release(&child);
}

static void a_group_ends_with_its_leader(void **state)
{
    (void)state;
    qn_child child =
        start_shell("(sleep 20; echo late) &", (qn_child_spec){.group = QN_CHILD_OWN_GROUP});
    assert_int_equal(qn_child_wait(&child), 0);
    assert_output(&child, "");
    qn_child_release(&child);
}

static void writing_neither_blocks_nor_raises_sigpipe(void **state)
{
    (void)state;
    quern_error err;
    static const char plenty[2 * QN_MIB];
    quern_bytes rest = qn_bytes(plenty, sizeof plenty);
    qn_child child = start_shell("exec sleep 20", (qn_child_spec){.in = QN_CHILD_PIPE});
    assert_ok(qn_pipe_write(child.in, &rest, &err));
    assert_ok(qn_pipe_write(child.in, &rest, &err));
    assert_in_range(rest.size, 1, sizeof plenty - 1);
    assert_false(qn_child_has_ended(&child));
    qn_child_signal(&child, SIGKILL);
    qn_child_wait(&child);
    assert_status(qn_pipe_write(child.in, &rest, &err), QUERN_CLOSED);
    qn_child_release(&child);
}

static void the_tail_keeps_the_last_whole_lines(void **state)
{
    (void)state;
    uint64_t seed = 1;
    qn_wire all = {0};
    for (int line = 0; line < 5000; line++)
        qn_wire_printf(&all, "line %d\n", line);
    qn_tail tail = {0};
    for (quern_bytes rest = qn_wire_content(&all); rest.size;) {
        size_t size = qn_min(rest.size, random_below(&seed, 2 * QN_TAIL_BYTES));
        qn_tail_add(&tail, qn_bytes(rest.data, size));
        rest = qn_skip(rest, size);
    }
    quern_bytes text = qn_tail_text(&tail);
    assert_in_range(text.size, QN_TAIL_BYTES - 20, QN_TAIL_BYTES);
    assert_true(qn_starts_with(text, quern_text("line ")));
    assert_true(qn_ends_with(qn_bytes(all.data, all.size - 1), text));
    qn_wire_release(&all);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(a_child_gets_its_input_folder_and_environment),
        test_in_folder(a_program_that_cannot_run_is_an_error_and_leaves_nothing),
        cmocka_unit_test(blocked_and_ignored_signals_are_not_inherited),
        cmocka_unit_test(a_host_without_stdin_can_still_pipe_to_a_child),
        cmocka_unit_test(a_child_that_is_stopped_before_its_exec_still_starts),
        cmocka_unit_test(a_group_ends_with_its_leader),
        cmocka_unit_test(writing_neither_blocks_nor_raises_sigpipe),
        cmocka_unit_test(the_tail_keeps_the_last_whole_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
