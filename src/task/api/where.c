/* What a condition compares with says how: as numbers, as times, or else as bytes. The cells never
 * decide that, so every row is judged by one rule.
 *
 * A test of order needs every cell to be a number or a time. A test of equality does not: other
 * text just differs. But it rejects a cell that would be equal if it were read in another way. */
#include "task/api/where.h"

#include "base/calendar.h"
#include "base/currency.h"
#include "base/missing.h"
#include "records/binding.h"
#include "task/api/fields.h"
#include "task/api/numbers.h"

/* How a cell compares. One that has no place in the order is none of the first three. */
enum { UNORDERED = 0, BELOW = 1, SAME = 2, ABOVE = 4, REJECTED = 8 };
typedef enum kind { BY_BYTES, BY_NULL, BY_NUMBER, BY_TIME, BY_PATTERN } kind;

typedef struct qn_condition {
    const char *name;
    unsigned passes; /* which of BELOW, SAME and ABOVE; a match is SAME */
    kind kind;
    quern_bytes text;
    quern_number number;
    bool may_be_id;          /* that number is written like 12e3 */
    qn_time_verdict as_time; /* a number such as 2024 or 20240131 is a time too */
    qn_time_span span;
    quern_time end; /* the first moment that is ABOVE */
    const quern_pattern *pattern;
    bool lets_failures_in; /* see quern_want_failing_rows */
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

/* The postcode 01234 is not the number 1234, and the id 0e12 is not zero. */
static bool is_code(quern_bytes text)
{
    if (text.size < 2 || text.data[0] != '0')
        return false;
    return qn_is_digit(text.data[1]) ||
           (text.size > 2 && (text.data[1] | 0x20) == 'e' && qn_is_digit(text.data[2]));
}

/* Programs write 12000 as 1.2e4 or 1.2e+04. Digits around an e, as in 12e3, are more often a
 * hexadecimal id. */
static bool may_be_id(quern_bytes text)
{
    size_t before = qn_take_digits(&text);
    return before && (qn_take(&text, "e") || qn_take(&text, "E")) && text.size &&
           qn_is_digit(*text.data) && (before > 1 || *text.data == '0');
}

/* ---- Parsing ---- */

static quern_bytes without_quotes(quern_bytes text)
{
    bool quoted = text.size > 1 && (text.data[0] == '"' || text.data[0] == '\'') &&
                  text.data[text.size - 1] == text.data[0];
    return quoted ? qn_bytes(text.data + 1, text.size - 2) : text;
}

/* A day, a month or a year is compared whole. But after 09:30 comes 09:30:01, not 09:31. */
static void parse_time(condition *test, const qn_time_style *style)
{
    test->as_time = qn_time_parse(test->text, style, &test->span);
    test->span.is_moment |= asks_order(test) && test->span.unit >= QUERN_HOUR;
    if (test->as_time == QN_TIME)
        test->end = qn_time_span_end(&test->span, style);
}

static void choose_kind(quern_task *task, condition *test, quern_bytes value)
{
    const qn_runtime *runtime = task->attempt->runtime;
    test->text = without_quotes(value);
    test->as_time = QN_NOT_A_TIME;
    if (test->text.size != value.size)
        return;
    if (!asks_order(test) &&
        (qn_is_null_text(value) || qn_is_named_null(&runtime->options, value))) {
        test->kind = BY_NULL;
        return;
    }
    parse_time(test, &runtime->times);
    test->may_be_id = may_be_id(value);
    if (quern_parse_number(value, &test->number) ||
        qn_field_number(task, &(quern_value){QUERN_BYTES, {value}}, &test->number))
        test->kind = asks_order(test) || !is_code(value) ? BY_NUMBER : BY_BYTES;
    else if (test->as_time == QN_TIME || (test->as_time != QN_NOT_A_TIME && !asks_order(test)))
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
    if (test->kind != BY_BYTES || is_quoted || !asks_order(test))
        return NULL;
    if (test->as_time != QN_NOT_A_TIME)
        return "write a number like 1234.5 or a time like 2024-01-31T09:30, or give the --dates or "
               "--zone that this one needs";
    return starts_like_a_quantity(value)
               ? "write a number like 1234.5 or a time like 2024-01-31T09:30"
               : NULL;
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
        choose_kind(task, test, qn_trimmed(rest));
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

/* ---- Comparing ---- */

static unsigned verdict(int order)
{
    return order < 0 ? BELOW : order > 0 ? ABOVE : SAME;
}

static unsigned match(quern_task *task, const condition *test, quern_matcher **matcher,
                      quern_bytes text)
{
    quern_bytes found;
    if (!*matcher && !(*matcher = quern_matcher_new(task, test->pattern)))
        return REJECTED;
    quern_search(*matcher, text);
    return quern_next_match(*matcher, &found) ? SAME : BELOW;
}

static unsigned place_in_time(const condition *test, quern_time time)
{
    if (qn_time_compare(time, test->span.start) < 0)
        return BELOW;
    return qn_time_compare(time, test->end) < 0 ? SAME : ABOVE;
}

static unsigned order_times(quern_task *task, const condition *test, quern_bytes text)
{
    quern_time time;
    if (quern_is_missing(text))
        return UNORDERED;
    return quern_read_time(task, test->name, text, &time) ? place_in_time(test, time) : REJECTED;
}

static unsigned equate_times(quern_task *task, const condition *test, quern_bytes text)
{
    if (quern_equal(text, test->text))
        return SAME;
    qn_time_span cell;
    qn_time_verdict found = qn_time_parse(text, &task->attempt->runtime->times, &cell);
    if (found == QN_NOT_A_TIME)
        return BELOW;
    /* A value such as 2/5/2024 can be compared as bytes, until a cell adds a time of day to it. */
    if (test->as_time != QN_TIME)
        return qn_starts_with(text, test->text) && found != QN_TIME ? order_times(task, test, text)
                                                                    : BELOW;
    if (found != QN_TIME)
        return order_times(task, test, text);
    bool is_coarser = cell.unit < QUERN_DAY && cell.unit < test->span.unit;
    return is_coarser ? BELOW : place_in_time(test, cell.start);
}

/* For a value such as 2024, and a cell that is no number. */
static bool compares_as_date(const quern_task *task, const condition *test, quern_bytes text)
{
    qn_time_span cell;
    if (test->as_time != QN_TIME)
        return false;
    qn_time_verdict found = qn_time_parse(text, &task->attempt->runtime->times, &cell);
    return found == QN_TIME ? cell.unit >= QUERN_DAY : found == QN_NEEDS_DATE_ORDER;
}

/* In a file that stores floats, these words are values. Returns REJECTED for any other text. */
static unsigned order_word(const quern_task *task, const condition *test, quern_bytes text)
{
    const qn_attempt *attempt = task->attempt;
    const qn_binding *binding = attempt->feed ? attempt->feed->binding : NULL;
    if (!binding || !binding->description.format->describe_file || !asks_order(test))
        return REJECTED;
    return quern_equal(text, quern_text("NaN"))         ? UNORDERED
           : quern_equal(text, quern_text("Infinity"))  ? ABOVE
           : quern_equal(text, quern_text("-Infinity")) ? BELOW
                                                        : REJECTED;
}

static unsigned order_numbers(quern_task *task, const condition *test, const quern_value *field)
{
    quern_number number;
    if (qn_field_number(task, field, &number))
        return verdict(quern_number_compare(&number, &test->number));
    if (quern_is_missing(field->bytes))
        return UNORDERED;
    if (compares_as_date(task, test, field->bytes))
        return order_times(task, test, field->bytes);
    if (order_word(task, test, field->bytes) != REJECTED)
        return order_word(task, test, field->bytes);
    quern_read_number(task, test->name, field, &number);
    return REJECTED;
}

static unsigned equate_numbers(quern_task *task, const condition *test, const quern_value *field)
{
    quern_bytes text = field->bytes;
    bool is_typed = field->type == QUERN_DECIMAL;
    quern_number number;
    if (is_code(text) && !is_typed)
        return BELOW;
    if (!qn_field_number(task, field, &number))
        return qn_may_mean(text, &test->number) || compares_as_date(task, test, text)
                   ? order_numbers(task, test, field)
                   : BELOW;
    if (quern_number_compare(&number, &test->number) != 0)
        return BELOW;
    if (is_typed || quern_equal(text, test->text) || !(test->may_be_id || may_be_id(text)))
        return SAME;
    quern_reject(task,
                 "field %s: '%s' equals %s as a number, but not as an id; put the value in quotes "
                 "to compare text, or test with both >= and <=",
                 qn_excerpt_of(quern_text(test->name)).text, qn_excerpt_of(text).text,
                 qn_excerpt_of(test->text).text);
    return REJECTED;
}

static unsigned compare(quern_task *task, size_t index, const quern_value *field)
{
    const condition *test = &task->attempt->link->conditions[index];
    quern_bytes text = field->bytes;
    switch (test->kind) {
    case BY_BYTES:
        return text.size || !asks_order(test) ? verdict(quern_compare(text, test->text))
                                              : UNORDERED;
    case BY_NULL:
        return field->type == QUERN_NULL || quern_equal(text, test->text) ? SAME : BELOW;
    case BY_NUMBER:
        return (asks_order(test) ? order_numbers : equate_numbers)(task, test, field);
    case BY_TIME:
        return (asks_order(test) ? order_times : equate_times)(task, test, text);
    default:
        return match(task, test, &task->matchers[index], text);
    }
}

/* ---- Testing a row ---- */

static size_t count_tests(quern_task *task)
{
    const qn_reading *reading = &task->attempt->link->reading;
    size_t count = qn_list_length(reading->options->where);
    if (count && !task->matchers)
        task->matchers = quern_alloc(task, count * sizeof *task->matchers);
    return task->matchers ? count : 0;
}

bool qn_meets_conditions(quern_task *task, size_t let)
{
    const qn_link *link = task->attempt->link;
    const quern_value *fields = task->attempt->feed->fields + link->reading.own_field_count;
    const qn_wanted_field *wanted = link->reading.fields + link->reading.own_field_count;
    size_t count = count_tests(task);
    task->row_fails &= let != 0;
    for (size_t i = 0; i < count; i++) {
        const condition *test = &link->conditions[i];
        size_t input = let ? wanted[i].let_input : wanted[i].input;
        if (wanted[i].let != let || !qn_input_is_among(task->attempt->extent.input.index, input))
            continue;
        unsigned found = compare(task, i, &fields[i]);
        if (found & test->passes)
            continue;
        if (!test->lets_failures_in || found == REJECTED)
            return false;
        task->row_fails = true;
    }
    return count > 0;
}

/* Other text may have to be rejected, which takes a record. */
static bool compares_quietly(const quern_task *task, const condition *test, quern_bytes text)
{
    qn_time_span span;
    int64_t integer;
    if ((test->kind != BY_NUMBER && test->kind != BY_TIME) || quern_is_missing(text))
        return true;
    if (test->kind == BY_NUMBER && qn_parse_int(text, &integer))
        return !test->may_be_id;
    return test->as_time == QN_TIME &&
           qn_time_parse(text, &task->attempt->runtime->times, &span) == QN_TIME;
}

bool qn_folders_fail_conditions(quern_task *task, const qn_description *file)
{
    const qn_link *link = task->attempt->link;
    const qn_wanted_field *wanted = link->reading.fields + link->reading.own_field_count;
    for (size_t i = 0, count = count_tests(task); i < count; i++) {
        const condition *test = &link->conditions[i];
        const quern_value *value = qn_folder_column(file, wanted[i].name);
        if (!value || wanted[i].let || test->lets_failures_in ||
            !qn_input_is_among(file->input, wanted[i].input) ||
            qn_is_named_null(&task->attempt->runtime->options, value->bytes) ||
            qn_is_null_text(value->bytes))
            continue;
        if (compares_quietly(task, test, value->bytes) && !(compare(task, i, value) & test->passes))
            return true;
    }
    return false;
}

bool quern_want_failing_rows(quern_task *task, size_t input)
{
    qn_link *link = qn_link_in_preparation(task);
    if (!link)
        return false;
    qn_assign_tested_fields(&link->reading);
    const qn_wanted_field *wanted = link->reading.fields + link->reading.own_field_count;
    size_t count = count_tests(task);
    for (size_t i = 0; i < count; i++)
        if (wanted[i].let)
            quern_fail(task,
                       "--where cannot test a field of --let in an outer join; give both to a "
                       "step of their own, after `then select`");
    for (size_t i = 0; i < count; i++)
        if (wanted[i].input == input &&
            !(compare(task, i, &QN_NULL_CELL) & link->conditions[i].passes))
            return false;
    for (size_t i = 0; i < count; i++)
        link->conditions[i].lets_failures_in |= wanted[i].input == input;
    return true;
}

bool quern_row_passes(const quern_task *task)
{
    return !task->row_fails;
}

/* ---- Testing a row group by its bounds ---- */

enum { ANY = BELOW | SAME | ABOVE };

/* The verdicts from `low` to `high`. */
static unsigned between(unsigned low, unsigned high)
{
    return 2 * high - low;
}

/* A bound that was cut short may be a prefix of greater values. Bounds that are the wrong way
 * round say nothing. */
static unsigned verdicts_of_texts(const condition *test, const qn_bounds *bounds)
{
    if (quern_compare(bounds->least, bounds->greatest) > 0)
        return ANY;
    unsigned high = verdict(quern_compare(bounds->greatest, test->text));
    return between(verdict(quern_compare(bounds->least, test->text)),
                   qn_starts_with(test->text, bounds->greatest) ? ABOVE : high);
}

static unsigned verdicts_of_numbers(const condition *test, const qn_bounds *bounds)
{
    quern_number least, greatest;
    if (!quern_parse_number(bounds->least, &least) ||
        !quern_parse_number(bounds->greatest, &greatest) ||
        quern_number_compare(&least, &greatest) > 0)
        return ANY;
    return between(verdict(quern_number_compare(&least, &test->number)),
                   verdict(quern_number_compare(&greatest, &test->number)));
}

/* Local times can go backwards when the clocks change. */
static unsigned verdicts_of_times(const quern_task *task, const condition *test,
                                  const qn_bounds *bounds)
{
    const qn_time_style *style = &task->attempt->runtime->times;
    qn_time_span least, greatest;
    if (qn_time_parse(bounds->least, style, &least) != QN_TIME ||
        qn_time_parse(bounds->greatest, style, &greatest) != QN_TIME ||
        qn_time_compare(least.start, greatest.start) > 0)
        return ANY;
    least.start.seconds -= style->zone ? QN_DAY : 0;
    greatest.start.seconds += style->zone ? QN_DAY : 0;
    return between(place_in_time(test, least.start), place_in_time(test, greatest.start));
}

/* The verdicts that the values within the bounds may get. */
static unsigned verdicts_of(const quern_task *task, const condition *test, const qn_bounds *bounds)
{
    if (bounds->kind == QN_BOUNDS_OF_TEXT && test->kind == BY_BYTES)
        return verdicts_of_texts(test, bounds);
    if (bounds->kind == QN_BOUNDS_OF_NUMBERS && test->kind == BY_NUMBER)
        return verdicts_of_numbers(test, bounds);
    if (bounds->kind == QN_BOUNDS_OF_TIMES && test->as_time == QN_TIME &&
        (test->kind == BY_TIME || test->kind == BY_NUMBER))
        return verdicts_of_times(task, test, bounds);
    return bounds->kind > QN_BOUNDS_OF_TEXT && test->kind == BY_NULL ? BELOW : ANY;
}

static bool rules_out(quern_task *task, size_t field, const qn_bounds *bounds)
{
    const qn_link *link = task->attempt->link;
    size_t index = field - link->reading.own_field_count;
    if (field < link->reading.own_field_count || index >= count_tests(task) ||
        link->conditions[index].lets_failures_in)
        return false;
    const condition *test = &link->conditions[index];
    unsigned possible = bounds->is_all_null ? 0 : verdicts_of(task, test, bounds);
    if (!bounds->lacks_nulls || bounds->is_all_null ||
        qn_list_length(task->attempt->runtime->options.nulls))
        possible |= compare(task, index, &QN_NULL_CELL);
    if (bounds->may_have_nan && !bounds->is_all_null && !asks_order(test))
        possible |= BELOW;
    return !(possible & (test->passes | REJECTED));
}

/* ---- Testing a batch of vectors ---- */

/* Each of these leaves the rows that pass in `places`, or returns false if it cannot tell. */
static bool sift_numbers(quern_task *task, size_t index, size_t field, uint8_t *places,
                         size_t *count)
{
    const condition *test = &task->attempt->link->conditions[index];
    quern_numbers numbers;
    if (test->number.wide.size || quern_vector_numbers(task, field, &numbers) <= places[*count - 1])
        return false;
    unsigned of_null = compare(task, index, &QN_NULL_CELL);
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        quern_number cell = {.digits = numbers.digits[places[i]],
                             .scale = (int)numbers.scales[places[i]]};
        int64_t limit = test->number.digits;
        unsigned found = of_null;
        if (cell.scale >= test->number.scale &&
            quern_shift_digits(&limit, cell.scale - test->number.scale))
            found = 1U << ((cell.digits >= limit) + (cell.digits > limit));
        else if (cell.scale != QUERN_NULL_SCALE)
            found = verdict(quern_number_compare(&cell, &test->number));
        places[kept] = places[i];
        kept += (found & test->passes) != 0;
    }
    *count = kept;
    return true;
}

static bool sift_texts(quern_task *task, size_t index, size_t field, uint8_t *places, size_t *count)
{
    const condition *test = &task->attempt->link->conditions[index];
    const quern_batch *batch = quern_vector_texts(task, field);
    size_t kept = 0;
    for (size_t i = 0; batch && i < *count; i++) {
        quern_bytes text = batch->texts[places[i]];
        quern_value cell = text.data ? (quern_value){QUERN_BYTES, {text}} : QN_NULL_CELL;
        if (!compares_quietly(task, test, cell.bytes))
            return false;
        places[kept] = places[i];
        kept += (compare(task, index, &cell) & test->passes) != 0;
    }
    *count = kept;
    return batch != NULL;
}

static bool sift(quern_task *task, uint8_t *places, size_t *count)
{
    const qn_link *link = task->attempt->link;
    for (size_t i = 0; i < *count; i++)
        places[i] = (uint8_t)i;
    for (size_t i = 0, tests = count_tests(task); i < tests && *count; i++) {
        const condition *test = &link->conditions[i];
        size_t field = link->reading.own_field_count + i;
        if (!qn_input_is_among(task->attempt->extent.input.index,
                               link->reading.fields[field].input))
            continue;
        if (test->lets_failures_in ||
            !((test->kind == BY_NUMBER && sift_numbers(task, i, field, places, count)) ||
              sift_texts(task, i, field, places, count)))
            return false;
    }
    return true;
}

void qn_offer_vectors(const quern_task *task, qn_feed *feed)
{
    const qn_attempt *attempt = task->attempt;
    const qn_link *link = attempt->link;
    feed->rules_out = link->conditions ? rules_out : NULL;
    if (task->is_traced || attempt->spec->skips.size ||
        qn_list_length(attempt->runtime->options.nulls))
        return;
    feed->sift = link->conditions ? sift : NULL;
    if (link->job.pure && !link->lets && !link->limits_results)
        feed->map_vectors = link->job.map_vectors;
}
