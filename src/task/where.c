/* What a condition compares with says how: as numbers, as times, or else as bytes. The cells never
 * decide that, so every row is judged by one rule. */
#include "task/where.h"

#include "base/calendar.h"
#include "base/decimal.h"
#include "base/take.h"
#include "task/fields.h"

#include <stdio.h>

enum { BELOW = 1, SAME = 2, ABOVE = 4 };
typedef enum kind { BY_BYTES, BY_NUMBER, BY_TIME, BY_PATTERN } kind;

typedef struct qn_condition {
    const char *name;
    unsigned passes; /* which of BELOW, SAME and ABOVE; a match is SAME */
    kind kind;
    quern_bytes text;
    quern_number number;
    quern_time time;
    const quern_pattern *pattern;
} condition;

static const struct relation {
    const char *sign;
    unsigned passes;
} relations[] = {{"!=", BELOW | ABOVE}, {"!~", BELOW | ABOVE}, {"<=", BELOW | SAME},
                 {">=", SAME | ABOVE},  {"==", SAME},          {"<>", BELOW | ABOVE},
                 {"=~", SAME},          {"=", SAME},           {"~", SAME},
                 {"<", BELOW},          {">", ABOVE}};

static bool asks_order(const condition *test)
{
    return test->passes != SAME && test->passes != (BELOW | ABOVE);
}

/* The postcode 01234 is not the number 1234. */
static bool is_code(quern_bytes text)
{
    return text.size > 1 && text.data[0] == '0' && qn_is_digit(text.data[1]);
}

static quern_bytes without_quotes(quern_bytes text)
{
    bool quoted = text.size > 1 && (text.data[0] == '"' || text.data[0] == '\'') &&
                  text.data[text.size - 1] == text.data[0];
    return quoted ? qn_bytes(text.data + 1, text.size - 2) : text;
}

/* A month stands for its first moment, as a day does. */
static bool parse_moment(quern_bytes text, quern_time *time)
{
    char day[sizeof "2024-01-01"];
    if (text.size != strlen("2024-01"))
        return quern_parse_time(text, time);
    (void)snprintf(day, sizeof day, "%.7s-01", text.data);
    return quern_parse_time(quern_text(day), time);
}

static void choose_kind(condition *test, quern_bytes value)
{
    test->text = without_quotes(value);
    if (test->text.size != value.size)
        test->kind = BY_BYTES;
    else if (quern_parse_number(value, &test->number))
        test->kind = asks_order(test) || !is_code(value) ? BY_NUMBER : BY_BYTES;
    else if (asks_order(test) && parse_moment(value, &test->time))
        test->kind = BY_TIME;
}

static const struct relation *take_relation(quern_bytes *rest)
{
    for (size_t i = 0; i < QN_COUNT_OF(relations); i++)
        if (qn_take(rest, relations[i].sign))
            return &relations[i];
    return NULL;
}

/* As in `500 and method=GET`. */
static bool holds_another_test(quern_bytes value)
{
    static const char *const joiners[] = {" and ", " AND ", " or ", " OR ", "&&", "||"};
    for (size_t i = 0; i < QN_COUNT_OF(joiners); i++) {
        const char *joiner = memmem(value.data, value.size, joiners[i], strlen(joiners[i]));
        if (joiner && strpbrk(joiner, "=<>~"))
            return true;
    }
    return false;
}

/* As `10k`, `$5` and `03/05/2024` do. */
static bool starts_like_a_quantity(quern_bytes value)
{
    while (value.size && strchr("+-.$", *value.data))
        value = qn_skip(value, 1);
    return value.size && qn_is_digit(*value.data);
}

/* A slip in a test would be compared as bytes, and give a wrong answer that looks right. */
static const char *slip_in(const condition *test, quern_bytes rest)
{
    quern_bytes value = qn_trimmed(rest), inside = test->text;
    bool is_quoted = inside.size != value.size;
    if (holds_another_test(value) && (!is_quoted || memchr(inside.data, *value.data, inside.size)))
        return "give each test a --where of its own, or alternatives as 'FIELD~^(A|B)$'";
    if (test->passes == SAME && (qn_take(&rest, "<") || qn_take(&rest, ">")) &&
        starts_like_a_quantity(qn_trimmed(rest)))
        return "write >= or <=, with the = last";
    if (test->kind == BY_BYTES && !is_quoted && asks_order(test) && starts_like_a_quantity(value))
        return "write a number like 1234.5 or a time like 2024-01-31T09:30";
    return NULL;
}

static void parse_condition(quern_task *task, const char *text, condition *test)
{
    quern_bytes rest = quern_text(text);
    const struct relation *relation = NULL;
    size_t name_size = 0;
    for (; rest.size && !(relation = take_relation(&rest)); name_size++)
        rest = qn_skip(rest, 1);
    quern_bytes name = without_quotes(qn_trimmed(qn_bytes(text, name_size)));
    if (!relation || name.size == 0) {
        quern_fail(task,
                   "--where '%s': write a field, one of = != < <= > >= ~ !~, and a value, "
                   "all in quotes, as in 'status>=500'",
                   qn_excerpt_of(quern_text(text)).text);
        return;
    }
    char *copy = quern_alloc(task, name.size + 1);
    if (!copy)
        return;
    *test = (condition){memcpy(copy, name.data, name.size), .passes = relation->passes};
    qn_want_tested_field(task, test->name);
    if (!strchr(relation->sign, '~')) {
        choose_kind(test, qn_trimmed(rest));
        const char *slip = slip_in(test, rest);
        if (slip)
            quern_fail(task, "--where '%s': %s; to compare it as text, put the value in quotes",
                       qn_excerpt_of(quern_text(text)).text, slip);
        return;
    }
    bool is_spaced = text[name_size - 1] == ' ' && rest.data[0] == ' ';
    test->kind = BY_PATTERN;
    test->pattern = quern_pattern_new(task, rest.data + is_spaced, 0);
}

void qn_prepare_conditions(quern_task *task)
{
    const qn_runtime *runtime = task->attempt->runtime;
    size_t count = qn_list_length(runtime->options.where);
    condition *tests = count ? quern_alloc(task, count * sizeof *tests) : NULL;
    for (size_t i = 0; tests && i < count; i++)
        parse_condition(task, runtime->options.where[i], &tests[i]);
    runtime->links->conditions = tests;
}

static unsigned verdict(int order)
{
    return order < 0 ? BELOW : order > 0 ? ABOVE : SAME;
}

static unsigned match(quern_task *task, const condition *test, quern_matcher **matcher,
                      quern_bytes text)
{
    quern_bytes found;
    if (!*matcher && !(*matcher = quern_matcher_new(task, test->pattern)))
        return 0;
    quern_search(*matcher, text);
    return quern_next_match(*matcher, &found) ? SAME : BELOW;
}

/* Returns 0 for a cell that has no place in the order. */
static unsigned compare(quern_task *task, const condition *test, const quern_value *field)
{
    quern_bytes text = field->bytes;
    quern_number number;
    quern_time time;
    if (test->kind == BY_BYTES)
        return text.size || !asks_order(test) ? verdict(quern_compare(text, test->text)) : 0;
    if (!asks_order(test)) {
        qn_number_style style = qn_style_of(&task->attempt->runtime->options, field);
        bool is_number = !is_code(text) && qn_decimal_parse(text, style, &number) == QN_NUMBER;
        return is_number ? verdict(quern_number_compare(&number, &test->number)) : BELOW;
    }
    if (qn_trimmed(text).size == 0)
        return 0;
    if (test->kind == BY_TIME)
        return quern_read_time(task, test->name, text, &time)
                   ? verdict(qn_time_compare(time, test->time))
                   : 0;
    return quern_read_number(task, test->name, field, &number)
               ? verdict(quern_number_compare(&number, &test->number))
               : 0;
}

bool qn_meets_conditions(quern_task *task)
{
    const qn_link *link = task->attempt->link;
    const quern_value *fields = task->attempt->feed->fields + link->reading.own_field_count;
    const qn_wanted_field *wanted = link->reading.fields + link->reading.own_field_count;
    size_t count = link->reading.field_count - link->reading.own_field_count;
    if (!task->matchers && !(task->matchers = quern_alloc(task, count * sizeof *task->matchers)))
        return false;
    for (size_t i = 0; i < count; i++) {
        const condition *test = &link->conditions[i];
        if (wanted[i].input != QUERN_ALL_INPUTS && wanted[i].input != quern_input_index(task))
            continue;
        unsigned found = test->kind == BY_PATTERN
                             ? match(task, test, &task->matchers[i], fields[i].bytes)
                             : compare(task, test, &fields[i]);
        if (!(found & test->passes))
            return false;
    }
    return true;
}
