/* Numbers as a task reads them: what is wrong with one rejects its record. */
#include "task/api/numbers.h"

#include "base/currency.h"
#include "base/total.h"
#include "records/binding.h"

void qn_prepare_numbers(quern_task *task)
{
    const char *currency = task->attempt->runtime->options.currency;
    if (currency && !qn_may_be_currency(quern_text(currency)))
        quern_fail(task, "--currency '%s': give one sign, such as '$' or EUR",
                   qn_excerpt_of(quern_text(currency)).text);
}

bool qn_reject_field(quern_task *task, const char *name, quern_bytes text, const quern_error *cause)
{
    bool is_word = !quern_is_missing(text) && !qn_has_digit(text);
    quern_reject(task, "field %s: %s%s", qn_excerpt_of(quern_text(name)).text, cause->message,
                 is_word ? "; if it stands for a missing value, name it with --null" : "");
    return false;
}

enum { GROUP_DIGITS = 3 };

static bool doubts_points(const quern_task *task)
{
    const qn_feed *feed = task->attempt->feed;
    const quern_options *options = &task->attempt->runtime->options;
    return feed && feed->binding && feed->binding->description.shows_decimal_comma &&
           !options->thousands && !options->decimal_comma;
}

static bool pads_fractions(const quern_task *task)
{
    const qn_feed *feed = task->attempt->feed;
    return feed && feed->binding && feed->binding->description.format->pads_fractions;
}

/* Such as 1.250, in a file whose other cells have a decimal comma. */
static bool is_in_doubt(const quern_task *task, quern_bytes text, const quern_number *number)
{
    quern_number other;
    return number->scale == GROUP_DIGITS && doubts_points(task) &&
           qn_amount_parse(text, QN_DECIMAL_COMMA, task->attempt->runtime->options.currency,
                           &other) &&
           quern_number_compare(number, &other) != 0;
}

static bool parse_field(const quern_task *task, const quern_value *field, quern_number *number)
{
    const quern_options *options = &task->attempt->runtime->options;
    qn_number_style style = qn_style_of(options, field);
    return qn_decimal_parse_short(field->bytes, style, number) ||
           qn_amount_parse(field->bytes, style, options->currency, number);
}

bool qn_field_number(const quern_task *task, const quern_value *field, quern_number *number)
{
    if (!parse_field(task, field, number) ||
        (field->type != QUERN_DECIMAL && is_in_doubt(task, field->bytes, number)))
        return false;
    if (pads_fractions(task) && !number->wide.size)
        for (; number->scale && number->digits % 10 == 0; number->scale--)
            number->digits /= 10;
    return true;
}

static QN_NOINLINE bool read_any_number(quern_task *task, const char *name,
                                        const quern_value *field, quern_number *number)
{
    if (qn_field_number(task, field, number))
        return true;
    const qn_runtime *runtime = task->attempt->runtime;
    quern_bytes text = field->bytes;
    quern_error err;
    qn_time_span unused;
    if (parse_field(task, field, number))
        qn_error_format(&err,
                        "'%s' is ambiguous, as other cells of the file have a decimal comma; give "
                        "--decimal-comma if its point marks thousands, or else --thousands",
                        qn_excerpt_of(text).text);
    else if (qn_time_parse(text, &runtime->times, &unused) != QN_NOT_A_TIME)
        qn_error_format(&err,
                        "'%s' is not a number; to order times, as --min, --max and sort can, "
                        "write %s:time",
                        qn_excerpt_of(text).text, qn_excerpt_of(quern_text(name)).text);
    else
        qn_amount_explain(text, qn_style_of(&runtime->options, field), runtime->options.currency,
                          &err);
    return qn_reject_field(task, name, text, &err);
}

bool quern_read_number(quern_task *task, const char *name, const quern_value *field,
                       quern_number *number)
{
    qn_number_style style = qn_style_of(&task->attempt->runtime->options, field);
    return (qn_decimal_parse_short(field->bytes, style, number) &&
            (number->scale == 0 || !(doubts_points(task) || pads_fractions(task)))) ||
           read_any_number(task, name, field, number);
}

size_t quern_read_numbers(quern_task *task, const quern_bytes *texts, size_t count,
                          quern_number *numbers)
{
    const quern_options *options = &task->attempt->runtime->options;
    qn_number_style style = qn_style_of(options, &QN_NULL_CELL);
    size_t read = qn_decimal_parse_batch(texts, count, style, numbers);
    while (options->currency && read < count &&
           qn_amount_parse(texts[read], style, options->currency, &numbers[read]) &&
           !numbers[read].wide.size)
        read++;
    for (size_t i = 0; doubts_points(task) && i < read; i++)
        if (is_in_doubt(task, texts[i], &numbers[i]))
            return i;
    return read;
}

quern_value quern_number_value(quern_task *task, const quern_number *number, int places,
                               quern_buffer *room)
{
    room->size = 0;
    if (QN_LIKELY(places == number->scale && !number->wide.size &&
                  qn_is_short_fraction(number->digits, places) &&
                  room->capacity >= QN_NUMBER_TEXT_BYTES)) {
        char *end = qn_format_short_fraction(room->data, number->digits, places);
        return (quern_value){QUERN_DECIMAL,
                             .bytes = qn_bytes(room->data, (size_t)(end - room->data))};
    }
    size_t bytes = qn_decimal_text_bytes(number, places);
    if (bytes > room->capacity && !quern_reserve(task, room, bytes))
        return (quern_value){.type = QUERN_NULL};
    return qn_decimal_value(number, places, room->data);
}

quern_total *quern_total_new(quern_task *task)
{
    quern_total *total = quern_alloc(task, sizeof *total);
    if (total)
        quern_total_clear(total);
    return total;
}
