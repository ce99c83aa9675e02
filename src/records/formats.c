#include "records/formats.h"

#include "records/parsers/dataset.h"
#include "store/codec.h"

#include <strings.h>

typedef struct format_entry {
    const void *format;
    const char *name, *extensions;
} format_entry;

#define ENTRY(object, name, extensions) {&(object), name, extensions},
static const format_entry inputs[] = {QN_INPUT_FORMATS(ENTRY){0}};
static const format_entry results[] = {QN_RESULT_FORMATS(ENTRY){0}};

static bool is_named(const format_entry *entry, const char *argument)
{
    size_t size = strcspn(entry->name, "[:");
    return strncmp(entry->name, argument, size) == 0 &&
           (argument[size] ? argument[size] == ':' && entry->name[size] : entry->name[size] != ':');
}

static const void *find_by_name(const format_entry *entry, const char *argument)
{
    while (entry->format && !is_named(entry, argument))
        entry++;
    return entry->format;
}

static const void *find_by_extension(const format_entry *entry, const char *path)
{
    quern_bytes stem; /* without .gz and the like */
    qn_codec_of_name(path, &stem);
    for (; entry->format; entry++)
        for (quern_bytes rest = quern_text(entry->extensions), end; quern_next_word(&rest, &end);)
            if (stem.size > end.size &&
                strncasecmp(stem.data + stem.size - end.size, end.data, end.size) == 0)
                return entry->format;
    return NULL;
}

const qn_format *qn_format_of_option(const char *argument)
{
    return find_by_name(inputs, argument);
}

const qn_format *qn_format_of_file(const char *path)
{
    return find_by_extension(inputs, path);
}

const qn_format *qn_format_of_content(bool wants_table, quern_bytes first_bytes)
{
    for (const format_entry *entry = inputs; entry->format; entry++) {
        const qn_format *format = entry->format;
        if (format->recognizes && format->recognizes(wants_table, first_bytes))
            return format;
    }
    return NULL;
}

const qn_format *qn_format_named(const char *name)
{
#define ADDRESS(object, name, extensions) &(object),
    static const qn_format *const all[] = {&qn_lines_format,      &qn_whole_file_format,
                                           &qn_fixed_size_format, &qn_pairs_format,
                                           &qn_database_format,   QN_INPUT_FORMATS(ADDRESS)};
    for (size_t i = 0; name && i < QN_COUNT_OF(all); i++)
        if (strcmp(all[i]->name, name) == 0)
            return all[i];
    return qn_dataset_format_named(name);
}

const qn_row_format *qn_result_format_of_option(const char *argument)
{
    return find_by_name(results, argument);
}

const qn_row_format *qn_result_format_of_file(const char *path)
{
    return find_by_extension(results, path);
}

quern_bytes qn_result_extension(const qn_row_format *format)
{
    const format_entry *entry = results;
    while (entry->format && entry->format != format)
        entry++;
    return entry->format ? qn_bytes(entry->extensions, strcspn(entry->extensions, " "))
                         : quern_text("");
}
