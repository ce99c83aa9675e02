#include "worker/roster.h"

#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>

const char *qn_roster_add(qn_roster *roster, const char *format, ...)
{
    quern_error unused;
    char *item;
    va_list arguments;
    va_start(arguments, format);
    if (qn_array_reserve(&roster->items, &roster->capacity, roster->count + 2,
                         sizeof *roster->items, &unused) == QUERN_OK &&
        vasprintf(&item, format, arguments) >= 0)
        roster->items[roster->count++] = item;
    else
        roster->failed = true;
    va_end(arguments);
    return roster->failed ? "" : roster->items[roster->count - 1];
}

const char *qn_roster_add_bytes(qn_roster *roster, quern_bytes bytes)
{
    return qn_roster_add(roster, "%.*s", (int)bytes.size, bytes.size ? bytes.data : "");
}

void qn_roster_add_all(qn_roster *roster, const char *const *items)
{
    for (; items && *items; items++)
        qn_roster_add(roster, "%s", *items);
}

quern_status qn_roster_check(const qn_roster *roster, quern_error *err)
{
    return roster->failed ? qn_error_oom(err) : QUERN_OK;
}

void qn_roster_release(qn_roster *roster)
{
    while (roster->count)
        free(roster->items[--roster->count]);
    free(roster->items);
    *roster = (qn_roster){0};
}
