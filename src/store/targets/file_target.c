/* The new file has no name while it is written (O_TMPFILE), so not even kill -9 leaves anything. It
 * gets one in a staging folder just before the commit renames it; on a file system without
 * O_TMPFILE it is there from the start. A later job sweeps the staging folder of a dead one. */
#include "store/target.h"

#include "store/pipe_writer.h"
#include "store/targets/late_lines.h"
#include "store/targets/staged_commit.h"
#include "store/targets/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct file_target {
    qn_target target;
    qn_compressor *compressor;
    qn_pipe_writer pipe_writer; /* if it writes through; else the rest */
    qn_staged_file file;
    qn_own_folder staging;
    char path[PATH_MAX], folder[PATH_MAX], staged_path[PATH_MAX], old_path[PATH_MAX];
    bool revocable, is_new, is_marked;
    uint64_t read_bytes;
} file_target;

static quern_status make_staging(file_target *t, quern_error *err)
{
    QN_TRY(qn_own_folder_make(&t->staging, t->folder, QN_STAGING_PREFIX, err));
    QN_TRY(qn_path_join(t->old_path, t->staging.path, "old", err));
    return qn_path_join(t->staged_path, t->staging.path, "new", err);
}

static quern_status open_staged(file_target *t, quern_error *err)
{
    qn_path_parent(t->folder, t->path);
    if (qn_staged_file_open(&t->file, AT_FDCWD, t->folder, O_TMPFILE, err) == QUERN_OK &&
        access(qn_path_of_descriptor(t->file.fd).text, F_OK) == 0)
        return QUERN_OK;
    qn_staged_file_release(&t->file);
    QN_TRY(make_staging(t, err));
    return qn_staged_file_open(&t->file, AT_FDCWD, t->staged_path, O_CREAT | O_EXCL, err);
}

static quern_status open_output(file_target *t, const char *path, const atomic_bool *stop,
                                quern_error *err)
{
    int descriptor = STDOUT_FILENO;
    if (path)
        QN_TRY(qn_path_resolve(path, t->path, &descriptor, err));
    t->target.writes_through = true;
    if (!path || descriptor >= 0)
        return qn_pipe_writer_borrow(&t->pipe_writer, descriptor, stop, err);
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (!exists && errno != ENOENT)
        return qn_error_cause(err);
    if (exists ? S_ISDIR(old.st_mode) : qn_ends_with(quern_text(path), quern_text("/")))
        return qn_error(err, QUERN_FAILED, "is a folder; -o takes a file, and -O a folder");
    if (exists && !S_ISREG(old.st_mode))
        return qn_pipe_writer_open(&t->pipe_writer, path, S_ISFIFO(old.st_mode), stop, err);
    /* A rename would get past a file's write protection. */
    if (exists && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0)
        return qn_error_cause(err);
    t->target.writes_through = false;
    return open_staged(t, err);
}

static quern_status write_file(qn_target *target, quern_bytes bytes, quern_error *err)
{
    file_target *t = (file_target *)target;
    qn_writer *writer = qn_compressor_writer(t->compressor);
    quern_status st = writer->write(writer, bytes, err);
    return qn_target_error(target, st, err);
}

static quern_status finish_staged(file_target *t, quern_error *err)
{
    struct stat old;
    if (stat(t->path, &old) == 0)
        QN_TRY(qn_copy_access(t->file.fd, t->path, &old, err));
    else if (errno != ENOENT)
        return qn_error_cause(err);
    QN_TRY(qn_sync(t->file.fd, err));
    if (!t->staging.is_held) {
        QN_TRY(make_staging(t, err));
        if (linkat(AT_FDCWD, qn_path_of_descriptor(t->file.fd).text, AT_FDCWD, t->staged_path,
                   AT_SYMLINK_FOLLOW) != 0)
            return qn_error_errno(err, "link");
    }
    return qn_staged_file_close(&t->file, err);
}

static quern_status prepare_file(qn_target *target, quern_error *err)
{
    file_target *t = (file_target *)target;
    quern_status st = qn_compressor_finish(t->compressor, err);
    if (st == QUERN_OK && !target->writes_through)
        st = finish_staged(t, err);
    return qn_target_error(target, st, err);
}

static quern_status mark_file(qn_target *target, qn_wire *mark, quern_error *err)
{
    file_target *t = (file_target *)target;
    t->is_marked = true;
    return qn_staged_commit_mark(mark, t->path, t->staging.path, NULL, err);
}

static quern_status commit_file(qn_target *target, quern_error *err)
{
    file_target *t = (file_target *)target;
    if (target->writes_through)
        return QUERN_OK;
    if (t->revocable)
        t->is_new = linkat(AT_FDCWD, t->path, AT_FDCWD, t->old_path, 0) != 0 && errno == ENOENT;
    int old = t->read_bytes ? open(t->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    quern_status st = rename(t->staged_path, t->path) == 0
                          ? QUERN_OK
                          : qn_error_errno(err, "%s: rename", t->target.name);
    if (old >= 0 && st == QUERN_OK)
        qn_move_late_lines(old, t->read_bytes, t->path);
    if (old >= 0)
        close(old);
    QN_TRY(st);
    if (!t->revocable && !t->is_marked)
        qn_own_folder_delete(&t->staging);
    qn_sync_folder_after_commit(t->folder);
    return QUERN_OK;
}

static void revoke_file(qn_target *target)
{
    file_target *t = (file_target *)target;
    if (!target->writes_through)
        (void)(t->is_new ? unlink(t->path) : rename(t->old_path, t->path));
}

static void close_file(qn_target *target)
{
    file_target *t = (file_target *)target;
    qn_compressor_free(t->compressor);
    qn_pipe_writer_release(&t->pipe_writer);
    qn_staged_file_release(&t->file);
    qn_own_folder_delete(&t->staging);
    free(t);
}

quern_status qn_file_target_open(qn_target **target, const char *path,
                                 const qn_target_config *config, quern_error *err)
{
    static const qn_target_ops ops = {.write = write_file,
                                      .prepare = prepare_file,
                                      .mark = mark_file,
                                      .commit = commit_file,
                                      .revoke = revoke_file,
                                      .close = close_file};
    if (path && strcmp(path, "-") == 0)
        path = NULL;
    file_target *t = qn_target_new(sizeof *t, &ops, path ? path : "standard output");
    *target = NULL;
    if (!t)
        return qn_error_oom(err);
    t->revocable = config->revocable;
    t->read_bytes = config->read_bytes;
    quern_status st = open_output(t, path, config->stop, err);
    t->target.takes_large_writes = config->codec == QN_PLAIN;
    qn_writer *out = t->target.writes_through ? &t->pipe_writer.writer : &t->file.writer;
    if (st == QUERN_OK)
        st = qn_compressor_new(&t->compressor, config->codec, out, config->budget, err);
    return qn_target_opened(target, &t->target, st, err);
}

static quern_status settle_file(const qn_marked_commit *commit, qn_commit_state *state,
                                quern_error *err)
{
    qn_staged_commit staged;
    QN_TRY(qn_staged_commit_load(&staged, commit->mark, err));
    return qn_staged_commit_state(&staged, commit->is_confirmed, state, err);
}

static void revoke_marked_file(const qn_marked_commit *commit)
{
    qn_staged_commit staged;
    qn_commit_state state;
    quern_error unused;
    if (qn_staged_commit_load(&staged, commit->mark, &unused) == QUERN_OK &&
        qn_staged_commit_state(&staged, false, &state, &unused) == QUERN_OK &&
        state == QN_COMMIT_PRESENT)
        (void)(staged.is_new ? unlink(staged.path) : rename(staged.old_path, staged.path));
}

const qn_settler qn_file_settler = {settle_file, revoke_marked_file, .tidy = qn_staged_commit_tidy};
