/* Numbers and times as a task reads them: what is wrong with one rejects its record. */
#include "base/calendar.h"
#include "base/total.h"
#include "task/task.h"

static bool reject_field(quern_task *task, const char *name, const quern_error *err)
{
    quern_reject(task, "field %s: %s", qn_excerpt_of(quern_text(name)).text, err->message);
    return false;
}

static QN_NOINLINE bool read_any_number(quern_task *task, const char *name, quern_bytes text,
                                        qn_number_style style, quern_number *number)
{
    quern_error err;
    return qn_decimal_read(text, style, number, &err) == QUERN_OK || reject_field(task, name, &err);
}

bool quern_read_number(quern_task *task, const char *name, const quern_value *field,
                       quern_number *number)
{
    qn_number_style style = qn_style_of(&task->attempt->runtime->options, field);
    return qn_decimal_parse_short(field->bytes, style, number) ||
           read_any_number(task, name, field->bytes, style, number);
}

size_t quern_read_numbers(quern_task *task, const quern_bytes *texts, size_t count,
                          quern_number *numbers)
{
    qn_number_style style = qn_style_of(&task->attempt->runtime->options, &QN_NULL_CELL);
    return qn_decimal_parse_batch(texts, count, style, numbers);
}

quern_value quern_number_value(quern_task *task, const quern_number *number, int places,
                               quern_buffer *room)
{
    size_t bytes = qn_decimal_text_bytes(number, places);
    room->size = 0;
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

bool quern_read_time(quern_task *task, const char *name, quern_bytes text, quern_time *time)
{
    quern_error err;
    return qn_time_read(text, time, &err) == QUERN_OK || reject_field(task, name, &err);
}
