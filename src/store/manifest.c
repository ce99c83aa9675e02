#include "store/manifest.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

typedef struct inspection {
    bool replace, is_empty;
    const char *ignored;
    qn_wire text;
    const char **names; /* in `text`; NULL without a manifest */
    size_t count;
} inspection;

static quern_status load(inspection *seen, const char *folder, quern_error *err)
{
    char path[PATH_MAX];
    struct stat status;
    QN_TRY(qn_path_join(path, folder, QN_MANIFEST_NAME, err));
    if (lstat(path, &status) != 0)
        return errno == ENOENT ? QUERN_OK : qn_error_cause(err);
    if (!S_ISREG(status.st_mode))
        return QUERN_OK;
    QN_TRY(qn_read_file(path, &seen->text, err));
    if (!qn_starts_with(qn_wire_content(&seen->text), quern_text(QN_MANIFEST_HEADING)))
        return QUERN_OK;
    char *lines = seen->text.data + strlen(QN_MANIFEST_HEADING);
    for (char *end = lines; (end = strchr(end, '\n')); seen->count++)
        *end++ = '\0';
    seen->names = qn_sorted_names(lines, seen->count);
    return seen->names ? QUERN_OK : qn_error_oom(err);
}

static quern_status inspect(void *context, int folder, const char *name, quern_error *err)
{
    inspection *seen = context;
    if (seen->ignored && strcmp(name, seen->ignored) == 0)
        return QUERN_OK;
    seen->is_empty = false;
    if (!seen->replace)
        return qn_error(err, QUERN_FAILED,
                        "the folder is not empty; --replace replaces an earlier output of quern");
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return qn_error_errno(err, "%s", name);
    if (seen->names && S_ISREG(status.st_mode) &&
        qn_sorted_names_hold(seen->names, seen->count, name))
        return QUERN_OK;
    return qn_error(
        err, QUERN_FAILED,
        "the folder holds '%s', which quern did not write, so --replace leaves it alone",
        qn_excerpt_of(quern_text(name)).text);
}

quern_status qn_manifest_check(const char *folder, bool replace, const char *ignored,
                               bool *is_empty, quern_error *err)
{
    inspection seen = {.replace = replace, .is_empty = true, .ignored = ignored};
    quern_status st = replace ? load(&seen, folder, err) : QUERN_OK;
    if (st == QUERN_OK)
        st = qn_visit_names(AT_FDCWD, folder, 0, inspect, &seen, err);
    *is_empty = seen.is_empty;
    free(seen.names);
    qn_wire_release(&seen.text);
    return st;
}
