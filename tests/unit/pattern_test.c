#include "base/pattern.h"
#include "base/wire.h"
#include "testing.h"

typedef quern_status step(qn_matcher *, quern_bytes *, quern_error *);

/* Appends to `found` all that `next` gives, each followed by `end`. */
static quern_status find_all(const char *regex, unsigned flags, quern_bytes text, step *next,
                             const char *end, qn_budget *budget, qn_wire *found, quern_error *err)
{
    qn_pattern pattern = {0};
    qn_matcher matcher = {0};
    quern_status status = qn_pattern_open(&pattern, regex, flags, err);
    if (status == QUERN_OK)
        status = qn_matcher_open(&matcher, &pattern, budget, err);
    if (status == QUERN_OK)
        status = qn_matcher_start(&matcher, text, err);
    quern_bytes match;
    while (status == QUERN_OK && (status = next(&matcher, &match, err)) == QUERN_OK && match.data) {
        qn_wire_raw(found, match);
        qn_wire_raw(found, quern_text(end));
    }
    qn_matcher_release(&matcher);
    qn_pattern_release(&pattern);
    return status;
}

static void assert_matches(const char *regex, unsigned flags, const char *text, const char *wanted)
{
    quern_error err;
    qn_wire found = {0};
    assert_ok(find_all(regex, flags, quern_text(text), qn_matcher_next, "|", NULL, &found, &err));
    assert_string_equal(found.size ? found.data : "", wanted);
    qn_wire_release(&found);
}

static void patterns_know_characters(void **state)
{
    assert_matches("\\w+", 0, "naïve, 茶!", "naïve|茶|");
    assert_matches("x*", 0, "éx", "|x||");
    assert_matches("É.", QUERN_IGNORE_CASE | QUERN_LITERAL, "éa é. É.", "é.|É.|");
}

static void stray_bytes_hide_no_match(void **state)
{
    assert_matches("^a.*z$", 0, "a\xe9 \xff\xc3z", "a\xe9 \xff\xc3z|");
    assert_matches("\\S+", 0, "caf\xe9 é", "caf\xe9|é|");
    assert_matches("f\xe9", 0, "caf\xe9 café", "f\xe9|");
}

static void groups_have_numbers_and_names(void **state)
{
    quern_error err;
    qn_pattern pattern;
    qn_matcher matcher;
    quern_bytes match;
    assert_ok(qn_pattern_open(&pattern, "(?<word>[a-z]+)(-)?(?<digits>\\d*)", 0, &err));
    assert_int_equal(qn_pattern_group_count(&pattern), 3);
    assert_string_equal(qn_pattern_group_name(&pattern, 1), "word");
    assert_null(qn_pattern_group_name(&pattern, 2));
    assert_string_equal(qn_pattern_group_name(&pattern, 3), "digits");
    assert_ok(qn_matcher_open(&matcher, &pattern, NULL, &err));
    assert_ok(qn_matcher_start(&matcher, quern_text(" ab12"), &err));
    assert_ok(qn_matcher_next(&matcher, &match, &err));
    assert_null(qn_matcher_group(&matcher, 2).data);
    assert_true(quern_equal(qn_matcher_group(&matcher, 3), quern_text("12")));
    assert_null(qn_matcher_group(&matcher, 4).data);
    qn_matcher_release(&matcher);
    qn_pattern_release(&pattern);
}

static void keep_matching_lines(const char *regex, quern_bytes text, qn_wire *kept)
{
    quern_error err;
    while (text.size) {
        const char *end = memchr(text.data, '\n', text.size);
        quern_bytes line = qn_bytes(text.data, end ? (size_t)(end + 1 - text.data) : text.size);
        quern_bytes bare = line;
        bare.size -= qn_ends_with(line, quern_text("\r\n")) ? 2 : end != NULL;
        qn_wire found = {0};
        assert_ok(find_all(regex, 0, bare, qn_matcher_next, "|", NULL, &found, &err));
        if (found.size)
            qn_wire_raw(kept, line);
        qn_wire_release(&found);
        text = qn_skip(text, line.size);
    }
}

static void a_block_gives_what_its_lines_give_alone(void **state)
{
    static const char *const atoms[] = {
        "a",  "b", ".",   "^",   "$",       "\\s",      "\\S", "\\b", "\\B", "[^a]",   "a*",
        ".*", "|", "\\A", "\\z", "(?!\\s)", "(?<!\\s)", "\\W", "é",   ".*+", "[\\b-a]"};
    static const char *const pieces[] = {"a", "b", " ", "\n", "\n", "é", "\xe9", "\r\n", "\r"};
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        quern_error err;
        qn_wire regex = {0}, text = {0}, wanted = {0}, found = {0};
        for (uint64_t left = 1 + random_below(&seed, 3); left > 0; left--)
            qn_wire_raw(&regex, quern_text(atoms[random_below(&seed, QN_COUNT_OF(atoms))]));
        size_t kinds = QN_COUNT_OF(pieces) - (round % 2 ? 2 : 0); /* half have no CR */
        for (uint64_t left = random_below(&seed, 20); left > 0; left--)
            qn_wire_raw(&text, quern_text(pieces[random_below(&seed, kinds)]));
        keep_matching_lines(regex.data, qn_wire_content(&text), &wanted);
        assert_ok(find_all(regex.data, QUERN_PATTERN_LINES, qn_wire_content(&text),
                           qn_matcher_next_line, "", NULL, &found, &err));
        if (!quern_equal(qn_wire_content(&found), qn_wire_content(&wanted)))
            fail_msg("%s on %s", regex.data, qn_excerpt_of(qn_wire_content(&text)).text);
        qn_wire_release(&regex);
        qn_wire_release(&text);
        qn_wire_release(&wanted);
        qn_wire_release(&found);
    }
}

static void deep_backtracking_succeeds_or_says_why_not(void **state)
{
    static char letters[200000];
    memset(letters, 'a', sizeof letters);
    quern_bytes text = qn_bytes(letters, sizeof letters);
    quern_error err;
    qn_wire found = {0};
    assert_ok(find_all("(a|b)+", 0, text, qn_matcher_next, "", NULL, &found, &err));
    assert_int_equal(found.size, text.size);

    qn_budget small = {.limit_bytes = QN_MIB};
    assert_status(find_all("(a|b)+", 0, text, qn_matcher_next, "", &small, &found, &err),
                  QUERN_NO_MEMORY);
    assert_int_equal(small.used_bytes, 0);
    assert_status(
        find_all("^(a|aa)+\\d", 0, qn_bytes(letters, 100), qn_matcher_next, "", NULL, &found, &err),
        QUERN_FAILED);
    assert_contains(err.message, "backtracks too much");
    qn_wire_release(&found);
}

static void a_wrong_pattern_is_a_usage_error(void **state)
{
    quern_error err;
    qn_pattern pattern;
    assert_status(qn_pattern_open(&pattern, "a(b", 0, &err), QUERN_USAGE);
    assert_contains(err.message, "'a(b' is wrong at byte 3: missing closing parenthesis");
    assert_status(qn_pattern_open(&pattern, "a\\", 0, &err), QUERN_USAGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_know_characters),
        cmocka_unit_test(stray_bytes_hide_no_match),
        cmocka_unit_test(groups_have_numbers_and_names),
        cmocka_unit_test(a_block_gives_what_its_lines_give_alone),
        cmocka_unit_test(deep_backtracking_succeeds_or_says_why_not),
        cmocka_unit_test(a_wrong_pattern_is_a_usage_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
