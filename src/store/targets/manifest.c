#include "store/targets/manifest.h"

#include "base/file.h"
#include "base/take.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define HEADING "quern manifest 1\n"

/* The folder's own, unless --to asks for another format than that names. */
static const char *extension_of_parts(const quern_options *options)
{
    static const struct {
        const char *extension, *format;
    } known[] = {{".csv", "csv"},        {".tsv", "tsv"},      {".tab", "tsv"},
                 {".jsonl", "jsonl"},    {".ndjson", "jsonl"}, {".json", "jsonl"},
                 {".parquet", "parquet"}};
    if (!options || !options->output_folder || options->part_suffix)
        return "";
    if (options->to && strcmp(options->to, "parquet") == 0)
        return ".parquet"; /* which other programs look for */
    quern_bytes stem;
    qn_codec_of_name(options->output_folder, &stem);
    for (size_t i = 0; i < QN_COUNT_OF(known); i++)
        if (qn_ends_with(stem, quern_text(known[i].extension)) &&
            (!options->to || strcmp(options->to, known[i].format) == 0))
            return known[i].extension;
    return "";
}

qn_part_name qn_name_of_part(size_t index, qn_codec codec, const quern_options *options)
{
    qn_part_name name;
    (void)snprintf(name.text, sizeof name.text, "part-%05zu%s%s", index,
                   extension_of_parts(options), qn_codec_suffix(codec));
    return name;
}

static void begin(qn_manifest *manifest)
{
    if (!manifest->text.size)
        qn_wire_printf(&manifest->text, HEADING QN_MANIFEST_NAME "\n" QN_SUCCESS_NAME "\n");
}

void qn_manifest_add_part(qn_manifest *manifest, const char *name)
{
    begin(manifest);
    qn_wire_printf(&manifest->text, "%s\n", name);
}

quern_status qn_manifest_finish(qn_manifest *manifest, quern_error *err)
{
    begin(manifest);
    QN_TRY(qn_wire_check(&manifest->text, err));
    return qn_manifest_parse(manifest, qn_wire_content(&manifest->text), err);
}

quern_status qn_manifest_parse(qn_manifest *manifest, quern_bytes text, quern_error *err)
{
    if (!qn_take(&text, HEADING))
        return QUERN_OK;
    qn_wire_raw(&manifest->lines, text);
    QN_TRY(qn_wire_check(&manifest->lines, err));
    for (char *end = manifest->lines.data; (end = strchr(end, '\n')); manifest->count++)
        *end++ = '\0';
    manifest->names = qn_sorted_names(manifest->lines.data, manifest->count);
    return manifest->names ? QUERN_OK : qn_error_oom(err);
}

bool qn_manifest_lists(const qn_manifest *manifest, const char *name)
{
    return manifest->names && qn_sorted_names_hold(manifest->names, manifest->count, name);
}

quern_status qn_manifest_admit(const qn_manifest *manifest, bool replace, const char *name,
                               quern_error *err)
{
    if (!replace)
        return qn_error(err, QUERN_FAILED,
                        "the folder is not empty; --replace replaces an earlier output of quern");
    if (qn_manifest_lists(manifest, name))
        return QUERN_OK;
    return qn_error(
        err, QUERN_FAILED,
        "the folder holds '%s', which quern did not write, so --replace leaves it alone",
        qn_excerpt_of(quern_text(name)).text);
}

void qn_manifest_release(qn_manifest *manifest)
{
    qn_wire_release(&manifest->text);
    qn_wire_release(&manifest->lines);
    free(manifest->names);
    *manifest = (qn_manifest){0};
}

/* ---- In a local folder ---- */

typedef struct inspection {
    bool replace, is_empty;
    const char *ignored;
    qn_manifest manifest;
    qn_wire path; /* of the current entry, from the output folder */
} inspection;

static quern_status load(qn_manifest *manifest, const char *folder, quern_error *err)
{
    char path[PATH_MAX];
    struct stat status;
    QN_TRY(qn_path_join(path, folder, QN_MANIFEST_NAME, err));
    if (lstat(path, &status) != 0)
        return errno == ENOENT ? QUERN_OK : qn_error_cause(err);
    if (!S_ISREG(status.st_mode))
        return QUERN_OK;
    QN_TRY(qn_read_file(path, &manifest->text, err));
    return qn_manifest_parse(manifest, qn_wire_content(&manifest->text), err);
}

static quern_status inspect(void *context, int folder, const char *name, quern_error *err)
{
    static const qn_manifest nothing = {0};
    inspection *seen = context;
    if (seen->ignored && strcmp(name, seen->ignored) == 0)
        return QUERN_OK;
    seen->is_empty = false;
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return qn_error_errno(err, "%s", name);
    size_t outer_bytes = seen->path.size;
    qn_wire_printf(&seen->path, "%s%s", outer_bytes ? "/" : "", name);
    QN_TRY(qn_wire_check(&seen->path, err));
    if (seen->replace && seen->manifest.count && S_ISDIR(status.st_mode) &&
        qn_is_partition_folder(name) && seen->path.size < PATH_MAX)
        QN_TRY(qn_visit_names(folder, name, O_NOFOLLOW, inspect, seen, err));
    else
        QN_TRY(qn_manifest_admit(S_ISREG(status.st_mode) ? &seen->manifest : &nothing,
                                 seen->replace, seen->path.data, err));
    seen->path.size = outer_bytes;
    return QUERN_OK;
}

quern_status qn_manifest_check(const char *folder, bool replace, const char *ignored,
                               bool *is_empty, quern_error *err)
{
    inspection seen = {.replace = replace, .is_empty = true, .ignored = ignored};
    quern_status st = replace ? load(&seen.manifest, folder, err) : QUERN_OK;
    if (st == QUERN_OK)
        st = qn_visit_names(AT_FDCWD, folder, 0, inspect, &seen, err);
    *is_empty = seen.is_empty;
    qn_manifest_release(&seen.manifest);
    qn_wire_release(&seen.path);
    return st;
}
