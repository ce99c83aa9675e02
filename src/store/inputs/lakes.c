#include "store/inputs/lakes.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ICEBERG "an Iceberg"
static const struct lake {
    const char *mark, *kind;
} lakes[] = {{"_delta_log", "a Delta Lake"}, {".hoodie", "a Hudi"}};

void qn_note_lake_mark(qn_listing *listing, quern_bytes name)
{
    for (size_t i = 0; i < QN_COUNT_OF(lakes); i++)
        if (quern_equal(name, quern_text(lakes[i].mark)))
            listing->lake = lakes[i].kind;
}

static bool is_iceberg_metadata(const char *name)
{
    return strstr(name, ".metadata.json") != NULL;
}

/* The kind of table whose top this local folder is, or NULL. */
static const char *lake_at(quern_bytes folder)
{
    char path[PATH_MAX + 16];
    for (size_t i = 0; i < QN_COUNT_OF(lakes); i++) {
        (void)snprintf(path, sizeof path, "%.*s/%s", (int)folder.size, folder.data, lakes[i].mark);
        if (access(path, F_OK) == 0)
            return lakes[i].kind;
    }
    (void)snprintf(path, sizeof path, "%.*s/metadata", (int)folder.size, folder.data);
    DIR *metadata = opendir(path);
    if (!metadata)
        return NULL;
    const struct dirent *entry;
    while ((entry = readdir(metadata)) && !is_iceberg_metadata(entry->d_name))
        continue;
    const char *kind = entry ? ICEBERG : NULL;
    closedir(metadata);
    return kind;
}

static quern_bytes folder_of(quern_bytes path)
{
    const char *slash = memrchr(path.data, '/', path.size);
    return qn_bytes(path.data, slash ? (size_t)(slash - path.data) : 0);
}

/* The user may have named a part of the table, so this looks at every folder above the file, but
 * for those above `last`, which has been looked at. */
static const char *lake_above(const char *file, char last[PATH_MAX])
{
    char folder[PATH_MAX], real[PATH_MAX];
    *qn_put(folder, strchr(file, '/') ? folder_of(quern_text(file)) : quern_text(".")) = '\0';
    if (!realpath(folder, real))
        return NULL;
    const char *kind = NULL;
    for (quern_bytes above = quern_text(real); above.size && !kind; above = folder_of(above)) {
        if (qn_starts_with(quern_text(last), above) && strchr("/", last[above.size]))
            break;
        kind = lake_at(above);
    }
    stpcpy(last, real);
    return kind;
}

static const char *lake_in(const qn_listing *listing)
{
    for (size_t i = 0; i < listing->count && !listing->lake; i++) {
        const char *folder = strstr(listing->inputs[i].path, "/metadata/");
        if (folder && is_iceberg_metadata(folder))
            return ICEBERG;
    }
    return listing->lake;
}

static bool may_be_parquet(const qn_input *input)
{
    return !input->rows && (input->is_table || qn_name_suggests_format(input->path));
}

static bool is_argument(const qn_input *input, const char *const *arguments)
{
    return arguments && strcmp(input->path, arguments[input->index]) == 0;
}

quern_status qn_refuse_lakes(const qn_listing *listing, const char *const *arguments,
                             quern_error *err)
{
    char last[PATH_MAX] = "";
    quern_bytes last_folder = {0};
    bool has_looked_in_listing = false;
    size_t named_count = 0;
    for (size_t i = 0; i < listing->count; i++)
        named_count +=
            may_be_parquet(&listing->inputs[i]) && is_argument(&listing->inputs[i], arguments);
    for (size_t i = 0; i < listing->count; i++) {
        const qn_input *input = &listing->inputs[i];
        quern_bytes folder = folder_of(quern_text(input->path));
        if (!may_be_parquet(input) || (named_count == 1 && is_argument(input, arguments)) ||
            (last_folder.data && quern_equal(folder, last_folder)))
            continue;
        last_folder = folder;
        bool is_local = !input->container && !qn_input_is_remote(input);
        const char *kind = is_local                ? lake_above(input->path, last)
                           : has_looked_in_listing ? NULL
                                                   : lake_in(listing);
        has_looked_in_listing |= !is_local;
        if (kind)
            return qn_error(err, QUERN_FAILED,
                            "%s: this belongs to %s table, whose files also hold rows that were "
                            "deleted; export the table to plain Parquet first",
                            qn_quotation_of(input->path).text, kind);
    }
    return QUERN_OK;
}
