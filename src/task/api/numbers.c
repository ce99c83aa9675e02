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

static quern_number number_at(const quern_numbers *numbers, size_t index)
{
    return (quern_number){.digits = numbers->digits[index], .scale = (int)numbers->scales[index]};
}

/* Reads texts from `first` on, and returns the index of the first that it does not take. */
static size_t read_batch(const quern_task *task, const quern_bytes *texts, size_t first, size_t end,
                         quern_numbers *numbers)
{
    const quern_options *options = &task->attempt->runtime->options;
    qn_number_style style = qn_style_of(options, &QN_NULL_CELL);
    size_t read = qn_decimal_parse_batch(texts, first, end, style, numbers);
    for (quern_number number;
         options->currency && read < end &&
         qn_amount_parse(texts[read], style, options->currency, &number) && !number.wide.size;
         read++) {
        numbers->digits[read] = number.digits;
        numbers->scales[read] = (int8_t)number.scale;
    }
    for (size_t i = first; doubts_points(task) && i < read; i++) {
        const quern_number number = number_at(numbers, i);
        if (is_in_doubt(task, texts[i], &number))
            return i;
    }
    return read;
}

size_t quern_read_numbers(quern_task *task, const quern_bytes *texts, size_t count,
                          quern_number *numbers)
{
    size_t done = 0;
    for (size_t read = QUERN_ROW_BATCH; read == QUERN_ROW_BATCH && done < count; done += read) {
        quern_numbers batch;
        read = read_batch(task, texts + done, 0, qn_min(count - done, QUERN_ROW_BATCH), &batch);
        for (size_t i = 0; i < read; i++)
            numbers[done + i] = number_at(&batch, i);
    }
    return done;
}

size_t quern_batch_numbers(quern_task *task, const quern_batch *field, size_t count,
                           quern_numbers *numbers)
{
    for (size_t row = 0;; row++) {
        row = read_batch(task, field->texts, row, count, numbers);
        if (row == count || !quern_is_missing(field->texts[row]))
            return row;
        numbers->digits[row] = 0;
        numbers->scales[row] = QUERN_NULL_SCALE;
    }
}

quern_value quern_number_value(quern_task *task, const quern_number *number, int places,
                               quern_buffer *room)
{
    room->size = 0;
    size_t bytes = qn_decimal_text_bytes(number, places);
    if (bytes > room->capacity && !quern_reserve(task, room, bytes))
        return (quern_value){.type = QUERN_NULL};
    return qn_decimal_value(number, places, room->data);
}

static QN_HOT bool make_cells(quern_task *task, const quern_numbers *numbers, size_t count,
                              quern_buffer *room, quern_value *cells, size_t step)
{
    room->size = 0;
    if (!quern_reserve(task, room, (count + 1) * QN_NUMBER_TEXT_BYTES))
        return false;
    char *at = room->data;
    for (size_t i = 0; i < count; i++, cells += step) {
        int64_t digits = numbers->digits[i];
        int scale = (int)numbers->scales[i];
        if (qn_is_short_fraction(digits, scale)) {
            char *end = qn_format_short_fraction(at, digits, scale);
            *cells = (quern_value){QUERN_DECIMAL, .bytes = qn_bytes(at, (size_t)(end - at))};
            at = end;
        } else if (scale == 0) {
            *cells = (quern_value){QUERN_INT, .integer = digits};
        } else if (scale == QUERN_NULL_SCALE) {
            *cells = QN_NULL_CELL;
        } else {
            *cells = qn_decimal_value(&(quern_number){digits, scale, {NULL, 0}}, scale, at);
            at += cells->bytes.size;
        }
    }
    return true;
}

bool quern_number_cells(quern_task *task, const quern_numbers *numbers, size_t count,
                        quern_buffer *room, quern_value *cells, size_t step)
{
    return make_cells(task, numbers, count, room, cells, step);
}

quern_total *quern_total_new(quern_task *task)
{
    quern_total *total = quern_alloc(task, sizeof *total);
    if (total)
        quern_total_clear(total);
    return total;
}
