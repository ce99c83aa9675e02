#include "jobs/params.h"

const char *qn_param_value(const char *param, const char *name)
{
    size_t size = strlen(name);
    return strncmp(param, name, size) == 0 && param[size] == '=' ? param + size + 1 : NULL;
}

/* Returns the end of the items that it added. */
static char **split(const char *list, char **items, char *text)
{
    *items++ = text;
    for (; *list; list++, text++) {
        if (*list == ',')
            *items++ = text + 1;
        else
            *text = *(list += list[0] == '\\' && list[1] == ',');
    }
    return items;
}

char **qn_param_list(quern_task *task, const char *name)
{
    size_t most = 1;
    for (const char *const *param = quern_params(task); *param; param++)
        most += qn_param_value(*param, name) ? strlen(*param) : 0;
    char **items = quern_alloc(task, most * sizeof *items), **end = items;
    for (const char *const *param = quern_params(task); items && *param; param++) {
        const char *list = qn_param_value(*param, name);
        if (!list)
            continue;
        char *text = quern_alloc(task, strlen(list) + 1);
        if (!text)
            return NULL;
        end = split(list, end, text);
    }
    return items;
}

size_t qn_param_count(char *const *items)
{
    size_t count = 0;
    while (items && items[count])
        count++;
    return count;
}
