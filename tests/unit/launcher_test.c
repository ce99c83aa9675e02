/* Real worker processes that fail to start, die, stop and lose their master. */
#include "base/child.h"
#include "base/file.h"
#include "scripted_worker.h"
#include "worker/protocol.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { MASTER, SUPERVISOR, ATTEMPT, COMMAND, FAMILY_SIZE };
enum { SHORT_SILENCE_MS = 1500 };

#define WORKER "exec \"$0\" worker"

/* "family" starts a command that ignores polite signals, and prints who is who. */
static bool follow_script(const char *script, qn_attempt_progress *progress, qn_wire *result)
{
    (void)progress, (void)result;
    if (!qn_starts_with(quern_text(script), quern_text("family")))
        return false;
    quern_error err;
    qn_child command;
    const char *argv[] = {"sh", "-c", "trap '' TERM HUP; exec sleep 120", NULL};
    if (qn_child_start(&command, &(qn_child_spec){.argv = argv, .out = QN_CHILD_INHERIT}, &err))
        abort();
    printf("%d %d %d\n", getppid(), getpid(), command.pid);
    if (strcmp(script, "family") == 0)
        qn_child_wait(&command);
    return false;
}

static void parse_family(char *text, pid_t family[FAMILY_SIZE])
{
    for (int who = SUPERVISOR; who < FAMILY_SIZE; who++) {
        family[who] = (pid_t)strtol(text, &text, 10);
        assert_true(family[who] > 1);
    }
}

static void start_family(test_master *master, const char *script, pid_t family[FAMILY_SIZE])
{
    start_script(master, 0, script);
    await_report(master, QN_ATTEMPT_PRINTED, 1);
    parse_family(master->printed.data, family);
}

/* Orphans come to us (see main), so one that is dead can be reaped. */
static void assert_gone(const pid_t family[FAMILY_SIZE], int from)
{
    uint64_t began_ms = qn_now_ms();
    for (int who = from; who < FAMILY_SIZE; who++) {
        while (waitpid(family[who], NULL, WNOHANG) <= 0 && kill(family[who], 0) == 0) {
            assert_true(qn_now_ms() - began_ms < PATIENCE_MS);
            usleep(1000);
        }
    }
}

static void assert_replaced(test_master *master)
{
    assert_int_equal(await_report(master, QN_WORKER_LOST, 1)->worker, 0);
    assert_int_equal(await_report(master, QN_WORKER_UP, 2)->worker, 1);
    assert_string_equal(run_script(master, "next"), "next");
}

static void assert_wait_fails(test_master *master, quern_status status, const char *part)
{
    quern_error err;
    quern_status st;
    for (uint64_t began_ms = qn_now_ms(); (st = wait_once(master, &err)) == QUERN_OK;)
        assert_true(qn_now_ms() - began_ms < PATIENCE_MS);
    assert_status(st, status);
    assert_contains(err.message, part);
    close_master(master);
}

/* Only for the first cases: later ones leave orphans of killed workers to this process. */
static void assert_start_fails(test_master *master, quern_status status, const char *part)
{
    assert_wait_fails(master, status, part);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

static void a_worker_that_cannot_start_says_why(void **state)
{
    (void)state;
    static const struct {
        const char *script;
        quern_status status;
        const char *message;
    } cases[] = {
        {"echo no such library >&2; exit 3", QUERN_SYSTEM, "status 3: no such library"},
        {"exit 0", QUERN_SYSTEM, "did not start: exited with status 0"},
        {"exec \"$0\" refuse", QUERN_FAILED, "no job in /"},
        {"echo 'quern worker 0.0.1'; read a; read b", QUERN_USAGE, "it is quern 0.0.1"},
        {"echo '" QN_GREETING QN_PROTOCOL_VERSION "'; echo junk", QUERN_SYSTEM, "malformed"},
    };
    for (size_t i = 0; i < QN_COUNT_OF(cases); i++) {
        test_master master = launch_script(cases[i].script, (qn_launcher){0});
        assert_start_fails(&master, cases[i].status, cases[i].message);
        assert_int_equal(master.counts[QN_WORKER_UP] + master.counts[QN_WORKER_LOST], 0);
    }
}

static void a_launcher_that_ignores_sigterm_is_killed(void **state)
{
    (void)state;
    test_master master =
        launch_script("trap '' TERM; exec sleep 120", (qn_launcher){.start_ms = 100});
    assert_start_fails(&master, QUERN_SYSTEM, "not ready in time");
}

static void bad_options_are_refused(void **state)
{
    (void)state;
    quern_error err;
    test_master master = {0};
    quern_options options = {.on = "processes"};
    assert_status(qn_process_pool_open(&master.pool, &options, ".", 1, &err), QUERN_USAGE);
    options.worker_command = (const char *const[]){"./missing", NULL};
    assert_ok(qn_process_pool_open(&master.pool, &options, ".", 1, &err));
    assert_start_fails(&master, QUERN_SYSTEM, "cannot run ./missing: No such file");
    master = launch_script("exec \"$0\" master", (qn_launcher){0});
    assert_start_fails(&master, QUERN_SYSTEM, "a worker must call quern_serve");
}

static void noise_before_the_greeting_is_skipped(void **state)
{
    (void)state;
    test_master master = launch_script(
        "echo Welcome; head -c 200000 /dev/zero; head -c 200000 /dev/zero >&2; " WORKER,
        (qn_launcher){0});
    assert_string_equal(run_script(&master, "heard"), "heard");
    close_master(&master);
}

static void a_worker_that_is_stopped_as_it_starts_is_started_again(void **state)
{
    (void)state;
    write_file("stop", quern_text(""));
    test_master master =
        launch_script("exec \"$0\" stop-once", (qn_launcher){.silence_ms = SHORT_SILENCE_MS});
    assert_int_equal(await_report(&master, QN_WORKER_UP, 1)->worker, 0);
    assert_int_equal(count_entries("."), 0);
    close_master(&master);
}

static void a_killed_worker_is_replaced_and_takes_its_family_along(void **state)
{
    (void)state;
    pid_t family[FAMILY_SIZE];
    test_master master = open_local_pool(0);
    start_family(&master, "family", family);
    kill(family[SUPERVISOR], SIGKILL);
    siginfo_t death;
    assert_int_equal(waitid(P_PID, (id_t)family[SUPERVISOR], &death, WEXITED | WNOWAIT), 0);
    assert_gone(family, ATTEMPT);
    start_script(&master, 1, "this write raises no SIGPIPE");
    assert_replaced(&master);
    assert_contains(master.text.data, "killed by signal 9");
    assert_string_equal(master.output.data, "noise from prepare");
    close_master(&master);
}

static void a_stopped_worker_blocks_no_write_and_is_replaced(void **state)
{
    (void)state;
    pid_t family[FAMILY_SIZE];
    test_master master = open_local_pool(2);
    start_family(&master, "family", family);
    kill(family[SUPERVISOR], SIGSTOP);
    for (int i = 0; i < 10000; i++)
        master.pool->ops->cancel(master.pool, 0);
    assert_replaced(&master);
    assert_string_equal(master.text.data, "went silent");
    assert_false(master.last[QN_WORKER_LOST].blameless);
    assert_gone(family, SUPERVISOR);
    close_master(&master);
}

static void commands_end_with_their_attempt_however_it_ends(void **state)
{
    (void)state;
    enum { RETURN, KILL, CANCEL, CLOSE };
    for (int how = RETURN; how <= CLOSE; how++) {
        pid_t family[FAMILY_SIZE];
        test_master master = open_local_pool(0);
        start_family(&master, how == RETURN ? "family, and return" : "family", family);
        if (how == KILL)
            kill(family[ATTEMPT], SIGKILL);
        if (how == CANCEL)
            master.pool->ops->cancel(master.pool, 0);
        if (how != CLOSE)
            assert_gone(family, ATTEMPT);
        close_master(&master);
        assert_gone(family, SUPERVISOR);
    }
}

static int be_master(void)
{
    pid_t family[FAMILY_SIZE];
    test_master master = open_local_pool(0);
    start_family(&master, "family", family);
    quern_error err;
    assert_ok(qn_write_all(STDOUT_FILENO, qn_wire_content(&master.printed), &err));
    await_report(&master, QN_ATTEMPT_RETURNED, 1);
    return EXIT_FAILURE;
}

static void nothing_outlives_a_killed_master_even_if_it_cannot_act(void **state)
{
    (void)state;
    for (int stopped = MASTER; stopped <= COMMAND; stopped++) {
        quern_error err;
        qn_child master;
        const char *argv[] = {this_program(), "master", NULL};
        qn_child_spec spec = {.argv = argv, .out = QN_CHILD_PIPE, .death_signal = SIGKILL};
        assert_ok(qn_child_start(&master, &spec, &err));
        char line[100] = "";
        assert_ok(qn_wait_for_fd(master.out, POLLIN, NULL, &err));
        qn_pipe_read(&master.out, line, sizeof line - 1);
        pid_t family[FAMILY_SIZE] = {master.pid};
        parse_family(line, family);
        for (int who = SUPERVISOR; who <= stopped; who++)
            kill(family[who], SIGSTOP);
        qn_child_release(&master);
        assert_gone(family, SUPERVISOR);
    }
}

static void a_local_worker_sits_out_the_masters_pause(void **state)
{
    (void)state;
    test_master master = open_local_pool(2);
    start_script(&master, 0, "work");
    sleep(3);
    assert_string_equal(run_script(&master, "still here"), "still here");
    assert_int_equal(master.counts[QN_WORKER_LOST] + master.counts[QN_ATTEMPT_CRASHED], 0);
    close_master(&master);
}

static void a_remote_worker_lives_on_heartbeats_and_leaves_blamelessly_without(void **state)
{
    (void)state;
    pid_t family[FAMILY_SIZE];
    test_master master = launch_script(
        WORKER, (qn_launcher){.silence_ms = SHORT_SILENCE_MS, .patience_ms = SHORT_SILENCE_MS});
    start_family(&master, "family", family);
    quern_error err;
    for (uint64_t began_ms = qn_now_ms(); qn_now_ms() - began_ms < SHORT_SILENCE_MS + 500;)
        assert_ok(wait_once(&master, &err));
    assert_int_equal(master.counts[QN_WORKER_LOST], 0);
    assert_gone(family, ATTEMPT); /* meanwhile we say nothing */
    assert_replaced(&master);
    assert_true(master.last[QN_WORKER_LOST].blameless);
    assert_string_equal(master.text.data, "heard nothing from the master");
    close_master(&master);
}

static void retired_workers_are_not_replaced(void **state)
{
    (void)state;
    test_master master = launch_script(WORKER, (qn_launcher){.command_count = 2});
    await_report(&master, QN_WORKER_UP, 2);
    master.pool->ops->retire(master.pool, 0);
    assert_int_equal(await_report(&master, QN_WORKER_LOST, 1)->worker, 0);
    assert_string_equal(run_script(&master, "the other"), "the other");
    master.pool->ops->retire(master.pool, 1);
    assert_wait_fails(&master, QUERN_SYSTEM, "retired");
    assert_int_equal(master.counts[QN_WORKER_UP], 2);
    assert_int_equal(master.counts[QN_WORKER_LOST], 2);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return strcmp(argv[1], "master") == 0 ? be_master() : serve_as(argv[1]);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const struct CMUnitTest tests[] = {
        test_in_folder(a_worker_that_cannot_start_says_why),
        test_in_folder(a_launcher_that_ignores_sigterm_is_killed),
        test_in_folder(bad_options_are_refused),
        test_in_folder(noise_before_the_greeting_is_skipped),
        test_in_folder(a_worker_that_is_stopped_as_it_starts_is_started_again),
        test_in_folder(a_killed_worker_is_replaced_and_takes_its_family_along),
        test_in_folder(a_stopped_worker_blocks_no_write_and_is_replaced),
        test_in_folder(commands_end_with_their_attempt_however_it_ends),
        test_in_folder(nothing_outlives_a_killed_master_even_if_it_cannot_act),
        test_in_folder(a_local_worker_sits_out_the_masters_pause),
        test_in_folder(a_remote_worker_lives_on_heartbeats_and_leaves_blamelessly_without),
        test_in_folder(retired_workers_are_not_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
