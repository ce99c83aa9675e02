#include "jobs/ordering.h"

#include "jobs/params.h"

typedef enum kind { AS_TEXT, AS_NUMBER, AS_TIME } kind;

typedef struct term {
    const char *name;
    size_t field;
    kind kind;
    quern_order order;
} term;

struct qn_ordering {
    size_t count;
    term terms[];
};

/* From the right, since a column's name may hold a colon. */
static void take_suffixes(char *text, term *by)
{
    for (char *colon; (colon = strrchr(text, ':')); *colon = '\0') {
        if (strcmp(colon, ":num") == 0)
            by->kind = AS_NUMBER;
        else if (strcmp(colon, ":time") == 0)
            by->kind = AS_TIME;
        else if (strcmp(colon, ":desc") == 0)
            by->order = QUERN_DESCENDING;
        else if (strcmp(colon, ":asc") != 0)
            break;
    }
}

const qn_ordering *qn_ordering_new(quern_task *task, const char *param)
{
    char **items = qn_param_list(task, param);
    size_t count = qn_param_count(items);
    qn_ordering *ordering = quern_alloc(task, sizeof *ordering + count * sizeof(term));
    for (; ordering && ordering->count < count; ordering->count++) {
        term *by = &ordering->terms[ordering->count];
        take_suffixes(items[ordering->count], by);
        by->name = items[ordering->count];
        by->field = quern_want_field(task, by->name);
    }
    return quern_failed(task) ? NULL : ordering;
}

static bool is_empty(quern_bytes text)
{
    quern_bytes word;
    return text.size == 0 || (text.data[0] <= ' ' && !quern_next_word(&text, &word));
}

static bool append_term(quern_task *task, const term *by, quern_buffer *key)
{
    const quern_value *field = &quern_fields(task)[by->field];
    if (by->kind == AS_TEXT)
        return quern_key_text(task, key, field->bytes, by->order);
    const char comes_last = (char)is_empty(field->bytes);
    if (!quern_append(task, key, (quern_bytes){&comes_last, 1}))
        return false;
    if (comes_last)
        return true;
    quern_time time;
    if (by->kind == AS_TIME)
        return quern_read_time(task, by->name, field->bytes, &time) &&
               quern_key_time(task, key, time, by->order);
    quern_number number;
    return quern_read_number(task, by->name, field, &number) &&
           quern_key_number(task, key, &number, by->order);
}

bool qn_ordering_key(quern_task *task, const qn_ordering *ordering, quern_buffer *key)
{
    for (size_t i = 0; i < ordering->count; i++)
        if (!append_term(task, &ordering->terms[i], key))
            return false;
    return true;
}
