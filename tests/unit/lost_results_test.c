/* Files of the work folder go missing or bad, while a job runs and between a failure and a resume.
 *
 * Each map task adds one amount to every key, to a side output and to a counter. So all of those
 * come to the same total, unless results of different attempts have been mixed. */
#include "base/file.h"
#include "master/master.h"
#include "master/object_ids.h"
#include "testing.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SPLITS = 4, KEYS = 300, STEADY_TOTAL = SPLITS };

typedef enum harm { DELETE, FLIP_BYTES, CUT_SHORT, HARMS } harm;

typedef struct trial {
    bool is_fickle; /* the amount is another at each attempt */
    unsigned attempts;
    const char *output; /* else the sink */
    bool commit_fails;
    size_t wide_ranges;

    /* Harm is done to the first task of this stage that is accepted, `times` times over. */
    unsigned link, times;
    quern_phase phase;
    size_t side_output;
    harm harm;
    size_t victim; /* its number + 1 */

    atomic_int maps;
    atomic_size_t rows;
    size_t started, aborts;
    int64_t counter, first_total;
    bool totals_differ;
} trial;

/* ---- The job ---- */

static void read_split(quern_task *task, size_t split, void *context)
{
    (void)split, (void)context;
    quern_feed(task, quern_text("record"));
}

static void map_amount(quern_task *task, quern_bytes record)
{
    (void)record;
    trial *self = quern_context(task);
    int amount = self->is_fickle ? 100 + self->maps++ : 1;
    char text[16];
    for (int key = 0; key < KEYS; key++)
        quern_emit_int(task, qn_bytes(text, (size_t)snprintf(text, sizeof text, "%04d", key)),
                       amount);
    (void)snprintf(text, sizeof text, "%d", amount);
    quern_emit_to(task, "amounts", quern_text(text), (quern_bytes){0});
    quern_count(task, "total", amount);
}

static void map_pair_unchanged(quern_task *task, quern_bytes key, const quern_value *value)
{
    quern_emit_value(task, key, value);
}

static void note_total(trial *self, int64_t total)
{
    if (self->rows == 0)
        self->first_total = total;
    self->totals_differ |= total != self->first_total;
    self->rows++;
}

static bool take_row(void *context, quern_bytes key, const quern_value *value, quern_error *err)
{
    (void)key, (void)err;
    note_total(context, value->integer);
    return true;
}

static bool commit(void *context, quern_error *err)
{
    (void)err;
    return !((trial *)context)->commit_fails;
}

static void count_abort(void *context)
{
    ((trial *)context)->aborts++;
}

/* ---- Doing harm ---- */

static void do_harm(const char *path, harm how)
{
    quern_error err;
    qn_wire content = {0};
    assert_ok(qn_read_file(path, &content, &err));
    for (size_t at = content.size / 2; how == FLIP_BYTES && at < content.size; at += 100)
        content.data[at] ^= 1;
    if (how == DELETE)
        assert_int_equal(unlink(path), 0);
    else
        write_file(path, qn_bytes(content.data, content.size / (how == CUT_SHORT ? 2 : 1)));
    qn_wire_release(&content);
}

static void harm_object(size_t attempt, size_t output, harm how)
{
    char pattern[64];
    (void)snprintf(pattern, sizeof pattern, "work/*/*%010zx.object",
                   attempt * QN_OBJECTS_PER_ATTEMPT + output);
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    do_harm(found.gl_pathv[0], how);
    globfree(&found);
}

static void watch(const quern_event *event, void *context)
{
    trial *self = context;
    self->started += event->kind == QUERN_EVENT_STARTED;
    if (event->kind == QUERN_EVENT_COUNTER && strcmp(event->text, "total") == 0)
        self->counter = event->value;
    if (event->kind != QUERN_EVENT_ACCEPTED || event->link != self->link ||
        event->phase != self->phase || !self->times)
        return;
    if (!self->victim)
        self->victim = event->task + 1;
    if (self->victim == event->task + 1) {
        self->times--;
        harm_object(event->attempt, self->side_output, self->harm);
    }
}

/* ---- Running and checking ---- */

static quern_status run(trial *self, quern_error *err)
{
    static const quern_source source = {SPLITS, read_split};
    static const quern_job second = {.map_pair = map_pair_unchanged, .reduce = quern_identity};
    quern_job job = {map_amount, &quern_sum, .then = &second, .source = &source, .context = self};
    quern_options options = {
        .output = self->output,
        .sink = &(quern_sink){take_row, commit, count_abort, self},
        .side_outputs = (const char *[]){"amounts=amounts", NULL},
        .workers = 2,
        .memory_bytes = 32 * QN_MIB,
        .work_folder = "work",
        .resume = true,
        .attempts = self->attempts,
        .on_event = watch,
        .event_context = self,
    };
    self->rows = self->started = self->aborts = self->victim = 0;
    qn_tuning tuning = {.block_bytes = 256, .fan_in = 3, .wide_ranges = self->wide_ranges};
    return qn_run_job(&job, &options, &tuning, err);
}

/* Returns the sum of the numbers that end the file's lines. */
static int64_t read_numbers(const char *path, trial *notes_each)
{
    FILE *file = fopen(path, "re");
    assert_non_null(file);
    int64_t sum = 0;
    for (char line[64]; fgets(line, sizeof line, file);) {
        const char *tab = strchr(line, '\t');
        int64_t number = strtoll(tab ? tab : line, NULL, 10);
        sum += number;
        if (notes_each)
            note_total(notes_each, number);
    }
    assert_int_equal(fclose(file), 0);
    return sum;
}

static void assert_succeeds(trial *self)
{
    quern_error err;
    assert_ok(run(self, &err));
    if (self->output)
        read_numbers(self->output, self);
    assert_int_equal(self->times, 0);
    assert_int_equal(self->rows, KEYS);
    assert_false(self->totals_differ);
    assert_true(self->is_fickle || self->first_total == STEADY_TOTAL);
    assert_int_equal(self->counter, self->first_total);
    assert_int_equal(read_numbers("amounts", NULL), self->first_total);
    assert_int_equal(self->aborts, 0);
    assert_int_not_equal(access("work/quern-work", F_OK), 0);
}

static void any_result_that_is_lost_is_made_again(void **state)
{
    static const trial victims[] = {
        {.phase = QUERN_MAP},
        {.phase = QUERN_MAP, .side_output = 1},
        {.phase = QUERN_MERGE},
        {.phase = QUERN_MAP, .wide_ranges = 3},
        {.phase = QUERN_MERGE, .wide_ranges = 3},
        {.phase = QUERN_REDUCE},
        {.phase = QUERN_MAP, .link = 1},
        {.phase = QUERN_REDUCE, .link = 1},
    };
    for (size_t i = 0; i < QN_COUNT_OF(victims) * HARMS; i++) {
        trial self = victims[i / HARMS];
        self.harm = (harm)(i % HARMS);
        self.times = 2;
        assert_succeeds(&self);
    }
}

static void a_map_that_comes_out_differently_replaces_all_that_came_of_the_old(void **state)
{
    for (harm how = 0; how < HARMS; how++) {
        /* Found before anything is written, and when the main output is complete. */
        assert_succeeds(&(trial){.is_fickle = true, .harm = how, .times = 1});
        assert_succeeds(&(trial){
            .is_fickle = true, .output = "out", .side_output = 1, .harm = how, .times = 1});
    }
}

static void results_that_cannot_be_taken_back_end_the_job(void **state)
{
    quern_error err;
    trial self = {.is_fickle = true, .side_output = 1, .times = 1};
    assert_status(run(&self, &err), QUERN_FAILED);
    assert_contains(err.message, "map task 0 of job 1");
    assert_contains(err.message, "not deterministic");
    assert_int_equal(self.aborts, 1);
    assert_int_not_equal(access("amounts", F_OK), 0);
}

static void a_result_that_is_always_lost_ends_the_job(void **state)
{
    quern_error err;
    trial self = {.times = 100, .attempts = 3};
    assert_status(run(&self, &err), QUERN_SYSTEM);
    assert_contains(err.message, "keeps being lost");
    assert_int_equal(self.times, 97);
}

static void with_one_attempt_only_a_resume_makes_a_result_again(void **state)
{
    quern_error err;
    trial self = {.times = 1, .attempts = 1, .harm = FLIP_BYTES};
    assert_status(run(&self, &err), QUERN_SYSTEM);
    assert_contains(err.message, "--attempts 1");
    assert_succeeds(&self);
}

static void fail_at_the_commit(trial *self)
{
    quern_error err;
    self->commit_fails = true;
    assert_status(run(self, &err), QUERN_FAILED);
    self->commit_fails = false;
}

static void a_failed_commit_leaves_no_side_output_and_nothing_to_redo(void **state)
{
    trial self = {0};
    fail_at_the_commit(&self);
    assert_int_not_equal(access("amounts", F_OK), 0);
    assert_succeeds(&self);
    assert_int_equal(self.started, 0);
}

static void a_resume_copes_with_harm_to_any_of_its_files(void **state)
{
    for (uint64_t round = 0; round < number_from_environment("QUERN_ROUNDS", 60); round++) {
        uint64_t seed = round;
        trial self = {.is_fickle = round % 2, .wide_ranges = round % 3};
        fail_at_the_commit(&self);
        glob_t found;
        assert_int_equal(glob("work/*/*", 0, NULL, &found), 0);
        /* A fickle job's sink may have had rows by the time that flipped bytes are found. */
        for (size_t i = 0; i < found.gl_pathc; i++) {
            harm how = (harm)random_below(&seed, HARMS);
            if (random_below(&seed, 3) == 0)
                do_harm(found.gl_pathv[i], self.is_fickle && how == FLIP_BYTES ? DELETE : how);
        }
        globfree(&found);
        assert_succeeds(&self);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_memory_folder(any_result_that_is_lost_is_made_again),
        test_in_memory_folder(a_map_that_comes_out_differently_replaces_all_that_came_of_the_old),
        test_in_memory_folder(results_that_cannot_be_taken_back_end_the_job),
        test_in_memory_folder(a_result_that_is_always_lost_ends_the_job),
        test_in_memory_folder(with_one_attempt_only_a_resume_makes_a_result_again),
        test_in_memory_folder(a_failed_commit_leaves_no_side_output_and_nothing_to_redo),
        test_in_memory_folder(a_resume_copes_with_harm_to_any_of_its_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
