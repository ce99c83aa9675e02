#include "base/file.h"
#include "master/journal.h"
#include "testing.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

static const qn_digest job = {1, 2};
static const char *const values[] = {"first", "", "the third value"};

static qn_journal *open_expecting(qn_digest fingerprint, const char *plan, qn_journal_state wanted)
{
    quern_error err;
    qn_journal *journal;
    qn_journal_state state;
    assert_ok(qn_journal_open(&journal, ".", fingerprint, quern_text(plan), &state, &err));
    assert_int_equal(state, wanted);
    return journal;
}

static qn_digest key_of(uint64_t number)
{
    return qn_digest_add((qn_digest){0}, qn_bytes(&number, sizeof number));
}

static void add(qn_journal *journal, uint64_t key, const char *value)
{
    quern_error err;
    assert_ok(qn_journal_add(journal, key_of(key), quern_text(value), &err));
}

/* NULL wants nothing to be found. */
static void assert_takes(qn_journal *journal, uint64_t key, const char *wanted)
{
    quern_error err;
    qn_wire value = {0};
    bool found;
    assert_ok(qn_journal_take(journal, key_of(key), &value, &found, &err));
    assert_int_equal(found, wanted != NULL);
    assert_true(quern_equal(qn_wire_content(&value), quern_text(wanted ? wanted : "")));
    qn_wire_release(&value);
}

static size_t journal_size(void)
{
    struct stat status;
    assert_int_equal(stat(QN_JOURNAL_NAME, &status), 0);
    return (size_t)status.st_size;
}

static void the_next_master_finds_the_plan_and_each_last_value_once(void **state)
{
    (void)state;
    quern_error err;
    qn_journal *journal = open_expecting(job, "plan", QN_JOURNAL_NEW);
    for (uint64_t key = 0; key < 1000; key++)
        add(journal, key % 500, key < 500 ? "old" : values[key % 500 % 3]);
    assert_takes(journal, 0, NULL);
    assert_ok(qn_journal_sync(journal, &err));
    qn_journal_close(journal);

    journal = open_expecting(job, "another plan", QN_JOURNAL_RESUMED);
    assert_true(quern_equal(qn_journal_plan(journal), quern_text("plan")));
    for (uint64_t key = 0; key < 500; key++) {
        assert_takes(journal, key, values[key % 3]);
        assert_takes(journal, key, NULL);
    }
    assert_takes(journal, 500, NULL);
    qn_journal_close(journal);
}

static void the_journal_of_another_job_is_emptied(void **state)
{
    (void)state;
    qn_journal *journal = open_expecting(job, "plan", QN_JOURNAL_NEW);
    add(journal, 0, "stale");
    qn_journal_close(journal);
    qn_journal_close(open_expecting((qn_digest){1, 3}, "next", QN_JOURNAL_STALE));
    journal = open_expecting((qn_digest){1, 3}, "", QN_JOURNAL_RESUMED);
    assert_true(quern_equal(qn_journal_plan(journal), quern_text("next")));
    assert_takes(journal, 0, NULL);
    qn_journal_close(journal);
}

/* `ends` has the file's size after the plan and after each value. */
static void assert_survives(quern_bytes content, size_t good_bytes, const size_t *ends)
{
    write_file(QN_JOURNAL_NAME, content);
    qn_journal *journal =
        open_expecting(job, "plan", good_bytes < ends[0] ? QN_JOURNAL_STALE : QN_JOURNAL_RESUMED);
    add(journal, 9, "later");
    qn_journal_close(journal);
    journal = open_expecting(job, "plan", QN_JOURNAL_RESUMED);
    for (size_t i = 0; i < QN_COUNT_OF(values); i++)
        assert_takes(journal, i, ends[i + 1] <= good_bytes ? values[i] : NULL);
    assert_takes(journal, 9, "later");
    qn_journal_close(journal);
}

static void a_cut_or_a_flipped_bit_anywhere_loses_only_what_follows(void **state)
{
    (void)state;
    qn_journal *journal = open_expecting(job, "plan", QN_JOURNAL_NEW);
    size_t ends[QN_COUNT_OF(values) + 1] = {journal_size()};
    for (size_t i = 0; i < QN_COUNT_OF(values); i++) {
        add(journal, i, values[i]);
        ends[i + 1] = journal_size();
    }
    qn_journal_close(journal);
    quern_error err;
    qn_wire whole = {0};
    assert_ok(qn_read_file(QN_JOURNAL_NAME, &whole, &err));
    for (size_t at = 1; at < whole.size; at++) {
        assert_survives(qn_bytes(whole.data, at), at, ends);
        whole.data[at] ^= 0x40;
        assert_survives(qn_wire_content(&whole), at, ends);
        whole.data[at] ^= 0x40;
    }
    qn_wire_release(&whole);
}

static void a_failed_write_does_not_hide_later_records(void **state)
{
    (void)state;
    quern_error err;
    qn_journal *journal = open_expecting(job, "plan", QN_JOURNAL_NEW);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){journal_size() + 10, usual.rlim_max});
    quern_status st = qn_journal_add(journal, key_of(0), quern_text("torn"), &err);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_status(st, QUERN_SYSTEM);
    assert_string_equal(err.message, "./journal: write: File too large");
    add(journal, 1, "whole");
    qn_journal_close(journal);
    journal = open_expecting(job, "plan", QN_JOURNAL_RESUMED);
    assert_takes(journal, 0, NULL);
    assert_takes(journal, 1, "whole");
    qn_journal_close(journal);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(the_next_master_finds_the_plan_and_each_last_value_once),
        test_in_folder(the_journal_of_another_job_is_emptied),
        test_in_folder(a_cut_or_a_flipped_bit_anywhere_loses_only_what_follows),
        test_in_folder(a_failed_write_does_not_hide_later_records),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
