#include "worker/shared_fs_check.h"

#include "base/file.h"
#include "base/hash.h"
#include "store/path.h"
#include "store/remote.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* Each node looks at each of these, and the tasks will find any other that is missing. */
enum { MOST_INPUTS = 256 };

static quern_status path_of_marker(char path[PATH_MAX], uint64_t id, const char *folder,
                                   quern_error *err)
{
    char name[32];
    (void)snprintf(name, sizeof name, "shared-%016" PRIx64, id);
    return qn_path_join(path, folder, name, err);
}

/* Leaves out what is no file here, such as a database, and a descriptor of this process. */
static void add_path(qn_wire *marker, const char *role, const char *name, bool wants_parent)
{
    char path[PATH_MAX], parent[PATH_MAX];
    int descriptor;
    qn_file_stamp stamp;
    quern_error unused;
    if (!name || qn_path_resolve(name, path, &descriptor, &unused) != QUERN_OK || descriptor >= 0)
        return;
    qn_path_parent(parent, path);
    const char *shown = wants_parent ? parent : path;
    if (qn_file_stamp_of(shown, &stamp, &unused) != QUERN_OK)
        return;
    qn_wire_text(marker, role);
    qn_wire_text(marker, shown);
    /* Tasks go by an input's inode. The master alone writes the output. */
    qn_wire_number(marker, wants_parent ? 0 : stamp.inode);
}

quern_status qn_shared_fs_mark(uint64_t *id, const char *folder, const quern_options *options,
                               const qn_listing *inputs, quern_error *err)
{
    char path[PATH_MAX];
    *id = qn_random() | 1;
    QN_TRY(path_of_marker(path, *id, folder, err));
    QN_SCOPED(qn_wire) marker = {0};
    for (size_t i = 0, added = 0; i < inputs->count && added < MOST_INPUTS; i++) {
        const qn_input *input = &inputs->inputs[i];
        if (input->is_stream || input->rows || (i && input[-1].index == input->index))
            continue;
        add_path(&marker, "the input", input->path, false);
        added++;
    }
    if (!qn_file_remote_of(options->work_folder)) {
        add_path(&marker, "the output's folder", options->output, true);
        add_path(&marker, "the output's folder", options->output_folder, true);
    }
    QN_TRY(qn_wire_check(&marker, err));
    return qn_write_new_file(path, qn_wire_content(&marker), err);
}

/* An NFS client remembers for a minute what a name led to, even that it was missing. Opening the
 * folder that holds the name makes it ask the server whether that is still so. */
static void forget_lookups(const char *path)
{
    char folder[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        (void)snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd >= 0)
            close(fd);
    }
}

static quern_status check_path(const char *path, uint64_t inode, quern_error *err)
{
    qn_file_stamp stamp;
    forget_lookups(path);
    if (access(path, inode ? R_OK : F_OK) != 0)
        return qn_error_cause(err);
    QN_TRY(qn_file_stamp_of(path, &stamp, err));
    if (inode && stamp.inode != inode)
        return qn_error(err, QUERN_SYSTEM, "it has another file of that name");
    return QUERN_OK;
}

static quern_status check_paths(quern_bytes marker, quern_error *err)
{
    for (qn_unwire in = {marker, false}; in.rest.size;) {
        const char *role = qn_unwire_text(&in), *path = qn_unwire_text(&in);
        uint64_t inode = qn_unwire_number(&in);
        if (in.failed || !role || !path || !*path)
            return qn_error(err, QUERN_DAMAGED, "the list of shared files is damaged");
        quern_status st = check_path(path, inode, err);
        QN_TRY(qn_error_wrap(err, st, "it does not share %s %s", role, path));
    }
    return QUERN_OK;
}

quern_status qn_shared_fs_check(uint64_t id, const char *folder, quern_error *err)
{
    char path[PATH_MAX];
    QN_TRY(path_of_marker(path, id, folder, err));
    forget_lookups(path);
    if (access(path, R_OK) != 0 || access(folder, W_OK) != 0)
        return qn_error_errno(err, "it does not share the work folder %s (--work moves it)",
                              folder);
    QN_SCOPED(qn_wire) marker = {0};
    QN_TRY(qn_read_file(path, &marker, err));
    return check_paths(qn_wire_content(&marker), err);
}
