#!/bin/bash
# Jobs that were compiled with another version of the public header, and the header's own parts.
. "$(dirname "$0")/lib.sh"

# Compiles job.c to job.so, with a copy of the header that the sed script has changed.
compile_with_changed_header() {
    cp -r "$QUERN_SOURCE_DIR/include" .
    sed -i -E "$1" include/quern.h include/quern/*.h
    cc -shared -fPIC -I include job.c -o job.so
}

# Each struct is said to end before a member that would spoil the result if quern read it.
test_members_that_an_earlier_header_lacks_count_as_zero() {
    cat >job.c <<'END'
#include <quern.h>
#include <stdlib.h>
static const char *describe(size_t split, uint64_t *bytes, void *context) { abort(); }
static const char *advise(quern_task *task) { abort(); }
static void read_split(quern_task *task, size_t split, void *context)
{
    quern_feed(task, quern_text("b a b"));
}
static void take(quern_task *task, const quern_bytes *words, size_t count)
{
    quern_emit_int_each(task, words, count, 1);
}
static void map(quern_task *task, quern_bytes line)
{
    quern_word_rules rules = {.stop_words = quern_text("b")};
    quern_cut_words(quern_cutter_new(task, quern_lexicon_new(task, &rules)), line, take);
}
static void pass(quern_task *task, quern_bytes key, const quern_value *value)
{
    quern_emit_value(task, key, value);
}
static void measure(quern_task *task, quern_bytes key, quern_values *values)
{
    for (quern_bytes state; quern_next_value(values, &state);)
        quern_emit_int(task, key, state.size + *state.data);
}
static quern_fold fold;
static const quern_job third = {.map_pair = pass, .fold = &fold};
static void prepare(quern_task *task, quern_job *job)
{
    fold = (quern_fold){8, quern_sum.start, quern_sum.merge, measure, QUERN_INT};
    *job = (quern_job){.map_pair = pass, .then = &third};
}
static const quern_job second = {.prepare = prepare, .advise = advise};
static const quern_source source = {1, read_split, NULL, describe};
QUERN_JOB(.map = map, .fold = &quern_sum, .source = &source, .then = &second, .advise = advise);
END
    compile_with_changed_header '
        s/sizeof\(quern_job\)/offsetof(quern_job, advise)/
        s/sizeof\(quern_fold\)/offsetof(quern_fold, state_type)/
        s/sizeof\(quern_source\)/offsetof(quern_source, describe)/
        s/sizeof\(quern_word_rules\)/offsetof(quern_word_rules, stop_words)/'
    for on in threads processes; do
        run quern run job.so --on $on
        expect_output $'a\t9' $'b\t10'
    done
    run quern check job.so
}

write_plain_job() {
    cat >"$1" <<'END'
#include <quern.h>
static void map(quern_task *task, quern_bytes line) { quern_emit_int(task, line, 1); }
QUERN_JOB(map, &quern_sum);
END
}

test_a_job_with_a_smaller_struct_runs() {
    write_plain_job job.c
    compile_with_changed_header '/\(\*advise\)|\(\*map_(rows|vectors)\)|quern_sizes \*sizes;/d'
    printf 'a\na\n' | run quern run job.so
    expect_output $'a\t2'
}

test_a_job_with_a_larger_struct_is_refused() {
    write_plain_job job.c
    compile_with_changed_header 's/^\} quern_job;/void *later; &/'
    expect_failure 2 'compiled for a later quern' quern run job.so /dev/null
}

test_a_job_of_the_first_interface_is_refused() {
    echo 'const int quern_job_abi = 1; const char quern_job_entry[256];' >job.c
    cc -shared -fPIC job.c -o job.so
    expect_failure 1 'compile it again' quern run job.so /dev/null
}

test_each_part_of_the_header_can_be_included_by_itself() {
    for part in text rows run; do
        write_plain_job job.c
        sed -i "s|<quern.h>|<quern/$part.h>|" job.c
        echo a | run quern run job.c
        expect_output $'a\t1'
    done
}

test_a_job_may_be_written_in_cpp() {
    command -v c++ >/dev/null || return 0
    write_plain_job job.cc
    c++ -shared -fPIC -fvisibility=hidden -I "$QUERN_SOURCE_DIR/include" job.cc -o job.so
    echo a | run quern run job.so
    expect_output $'a\t1'
}

run_tests "$@"
