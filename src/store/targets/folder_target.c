/* The parts gather in a new folder inside a staging folder beside the output, and the commit swaps
 * it in. The old output lands in the staging folder, and goes with it.
 *
 * Some folders cannot be swapped: a mount point, one in a place that we may not write to, and the
 * current folder, where the user's shell would be left in a deleted one. There the staging folder
 * is inside, and the files move one by one: _SUCCESS is the first to go and the last to come. */
#include "store/target.h"

#include "store/targets/manifest.h"
#include "store/targets/staged_commit.h"
#include "store/targets/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct folder_target {
    qn_target target;
    qn_target_config config;
    bool fills_in_place;
    qn_own_folder staging;
    int new_folder; /* or -1 */
    qn_staged_file part;
    size_t part_count; /* that have ended */
    bool part_is_adopted;
    qn_wire part_path; /* if the part has been given one */
    qn_manifest manifest;
    struct stat usual; /* of a file made in the new folder */
    char path[PATH_MAX], parent[PATH_MAX], new_path[PATH_MAX], old_path[PATH_MAX];
} folder_target;

/* ---- Opening ---- */

static bool can_be_swapped(const folder_target *t, const struct stat *folder)
{
    struct stat current, parent;
    struct statx mount;
    bool is_current = stat(".", &current) == 0 && current.st_dev == folder->st_dev &&
                      current.st_ino == folder->st_ino;
    bool is_mount = (stat(t->parent, &parent) == 0 && parent.st_dev != folder->st_dev) ||
                    (statx(AT_FDCWD, t->path, 0, 0, &mount) == 0 &&
                     (mount.stx_attributes & STATX_ATTR_MOUNT_ROOT));
    bool can_keep_owner = folder->st_uid == geteuid() || geteuid() == 0;
    return !is_current && !is_mount && can_keep_owner &&
           faccessat(AT_FDCWD, t->parent, W_OK, AT_EACCESS) == 0;
}

static quern_status check_existing(folder_target *t, const struct stat *old, quern_error *err)
{
    if (!S_ISDIR(old->st_mode))
        return qn_error(err, QUERN_FAILED, "is not a folder; -O takes a folder, and -o a file");
    if (faccessat(AT_FDCWD, t->path, W_OK, AT_EACCESS) != 0)
        return qn_error_cause(err);
    t->fills_in_place = !can_be_swapped(t, old);
    qn_own_folder_sweep(t->path, QN_STAGING_PREFIX);
    bool is_empty;
    return qn_manifest_check(t->path, t->config.replace, NULL, &is_empty, err);
}

/* Making _SUCCESS first shows which mode and group a file gets here. umask(2) could tell the mode,
 * but only by changing it under the other threads. */
static quern_status make_success(folder_target *t, quern_error *err)
{
    QN_TRY(qn_staged_file_open(&t->part, t->new_folder, QN_SUCCESS_NAME, O_CREAT | O_EXCL, err));
    if (fstat(t->part.fd, &t->usual) != 0)
        return qn_error_cause(err);
    return qn_staged_file_close(&t->part, err);
}

static quern_status open_folder(folder_target *t, quern_error *err)
{
    int descriptor;
    QN_TRY(qn_path_resolve(t->target.name, t->path, &descriptor, err));
    qn_path_parent(t->parent, t->path);
    struct stat old;
    bool exists = stat(t->path, &old) == 0;
    if (!exists && errno != ENOENT)
        return qn_error_cause(err);
    if (exists)
        QN_TRY(check_existing(t, &old, err));
    QN_TRY(qn_own_folder_make(&t->staging, t->fills_in_place ? t->path : t->parent,
                              QN_STAGING_PREFIX, err));
    QN_TRY(qn_path_join(t->new_path, t->staging.path, "new", err));
    QN_TRY(qn_path_join(t->old_path, t->staging.path, "old", err));
    if (mkdir(t->new_path, 0777) != 0)
        return qn_error_cause(err);
    t->new_folder = open(t->new_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (t->new_folder < 0)
        return qn_error_cause(err);
    if (exists && !t->fills_in_place)
        QN_TRY(qn_copy_access(t->new_folder, t->path, &old, err));
    return make_success(t, err);
}

/* ---- Parts ---- */

static const char *name_of_part(const folder_target *t, qn_part_name *room)
{
    *room = qn_name_of_part(t->part_count, t->config.codec, t->config.options);
    return t->part_path.size ? t->part_path.data : room->text;
}

static quern_status open_part(folder_target *t, quern_error *err)
{
    qn_part_name room;
    return t->part.is_open ? QUERN_OK
                           : qn_staged_file_open(&t->part, t->new_folder, name_of_part(t, &room),
                                                 O_CREAT | O_EXCL, err);
}

static quern_status name_part(qn_target *target, const char *name, quern_error *err)
{
    folder_target *t = (folder_target *)target;
    qn_wire_raw(&t->part_path, quern_text(name));
    QN_TRY(qn_wire_check(&t->part_path, err));
    for (char *slash = t->part_path.data; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        if (mkdirat(t->new_folder, t->part_path.data, 0777) != 0 && errno != EEXIST)
            return qn_target_error(target, qn_error_errno(err, "%s", t->part_path.data), err);
    }
    return QUERN_OK;
}

static quern_status write_part(qn_target *target, quern_bytes bytes, quern_error *err)
{
    folder_target *t = (folder_target *)target;
    quern_status st = open_part(t, err);
    if (st == QUERN_OK)
        st = t->part.writer.write(&t->part.writer, bytes, err);
    return qn_target_error(target, st, err);
}

static bool make_usual(const folder_target *t, const char *name)
{
    int fd = openat(t->new_folder, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    (void)sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    bool is_usual =
        fchown(fd, (uid_t)-1, t->usual.st_gid) == 0 && fchmod(fd, t->usual.st_mode & ALLPERMS) == 0;
    close(fd);
    return is_usual;
}

static quern_status adopt_part(qn_target *target, const char *path, bool *adopted, quern_error *err)
{
    folder_target *t = (folder_target *)target;
    qn_part_name name = qn_name_of_part(t->part_count, t->config.codec, t->config.options);
    *adopted = false;
    if (qn_hands_down_access_list(t->new_folder) ||
        linkat(AT_FDCWD, path, t->new_folder, name.text, 0) != 0)
        return QUERN_OK;
    *adopted = t->part_is_adopted = make_usual(t, name.text);
    if (!*adopted && unlinkat(t->new_folder, name.text, 0) != 0)
        return qn_target_error(target, qn_error_cause(err), err);
    return QUERN_OK;
}

static quern_status close_part(folder_target *t, quern_error *err)
{
    QN_TRY(open_part(t, err));
    if (t->part.size == 0)
        QN_TRY(qn_compress_nothing(t->config.codec, &t->part.writer, t->config.budget, err));
    return qn_staged_file_close(&t->part, err);
}

static quern_status end_part(qn_target *target, quern_error *err)
{
    folder_target *t = (folder_target *)target;
    quern_status st = QUERN_OK;
    if (t->part_is_adopted || t->part.is_open || !t->config.omit_empty_parts) {
        qn_part_name room;
        qn_manifest_add_part(&t->manifest, name_of_part(t, &room));
        st = t->part_is_adopted ? QUERN_OK : close_part(t, err);
    }
    t->part_is_adopted = false;
    t->part_path.size = 0;
    t->part_count++;
    return qn_target_error(target, st, err);
}

static quern_status write_manifest(folder_target *t, quern_error *err)
{
    QN_TRY(qn_staged_file_open(&t->part, t->new_folder, QN_MANIFEST_NAME, O_CREAT | O_EXCL, err));
    QN_TRY(qn_manifest_finish(&t->manifest, err));
    QN_TRY(t->part.writer.write(&t->part.writer, qn_wire_content(&t->manifest.text), err));
    return qn_staged_file_close(&t->part, err);
}

static quern_status sync_entry(void *unused, int folder, const char *name, quern_error *err)
{
    if (qn_is_partition_folder(name))
        QN_TRY(qn_visit_names(folder, name, O_NOFOLLOW, sync_entry, unused, err));
    return qn_sync_at(folder, name, err);
}

static quern_status prepare_folder(qn_target *target, quern_error *err)
{
    folder_target *t = (folder_target *)target;
    quern_status st = write_manifest(t, err);
    if (st == QUERN_OK)
        st = qn_visit_names(t->new_folder, ".", 0, sync_entry, NULL, err);
    if (st == QUERN_OK)
        st = qn_sync(t->new_folder, err);
    return qn_target_error(target, st, err);
}

/* ---- Committing ---- */

static quern_status move(const char *from, const char *to, quern_error *err)
{
    return rename(from, to) == 0 ? QUERN_OK : qn_error_errno(err, "rename");
}

/* For when the old output cannot be put back: no sweep may take it. */
static quern_status strand_old_output(folder_target *t, quern_status st, quern_error *err)
{
    char mark[PATH_MAX];
    quern_error ignored;
    if (qn_path_join(mark, t->staging.path, QN_OWN_MARK, &ignored) == QUERN_OK)
        unlink(mark);
    qn_own_folder_leave(&t->staging);
    return qn_error_wrap(err, st, "the earlier output is now in %s", t->old_path);
}

static quern_status swap_folders(folder_target *t, quern_error *err)
{
    if (renameat2(AT_FDCWD, t->new_path, AT_FDCWD, t->path, RENAME_EXCHANGE) == 0)
        return QUERN_OK;
    if (errno != EINVAL && errno != ENOSYS)
        return qn_error_errno(err, "rename");
    /* NFS has no exchange, so there the output is missing for a moment. */
    QN_TRY(move(t->path, t->old_path, err));
    quern_status st = move(t->new_path, t->path, err);
    if (st != QUERN_OK && rename(t->old_path, t->path) != 0)
        return strand_old_output(t, st, err);
    return st;
}

typedef struct folder_pair {
    const char *from, *to;
} folder_pair;

static quern_status move_if_there(const folder_pair *way, const char *name, quern_error *err)
{
    char from[PATH_MAX], to[PATH_MAX];
    QN_TRY(qn_path_join(from, way->from, name, err));
    QN_TRY(qn_path_join(to, way->to, name, err));
    return move(from, to, err) == QUERN_OK || errno == ENOENT ? QUERN_OK : QUERN_SYSTEM;
}

static quern_status move_if_part(void *way, int folder, const char *name, quern_error *err)
{
    (void)folder;
    bool is_part =
        qn_starts_with(quern_text(name), quern_text("part-")) || qn_is_partition_folder(name);
    return is_part ? move_if_there(way, name, err) : QUERN_OK;
}

/* Whenever this stops, the output folder has _SUCCESS only if it is whole, and its manifest lists
 * what is there. */
static quern_status move_files(const char *output, const char *from, const char *to,
                               quern_error *err)
{
    folder_pair way = {from, to};
    bool arrives = to == output;
    QN_TRY(move_if_there(&way, arrives ? QN_MANIFEST_NAME : QN_SUCCESS_NAME, err));
    QN_TRY(qn_visit_names(AT_FDCWD, from, 0, move_if_part, &way, err));
    return move_if_there(&way, arrives ? QN_SUCCESS_NAME : QN_MANIFEST_NAME, err);
}

static quern_status fill_in_place(folder_target *t, quern_error *err)
{
    if (mkdir(t->old_path, 0700) != 0)
        return qn_error_cause(err);
    quern_error ignored;
    quern_status st = move_files(t->path, t->path, t->old_path, err), undone = QUERN_OK;
    if (st == QUERN_OK) {
        st = move_files(t->path, t->new_path, t->path, err);
        if (st == QUERN_OK)
            return st;
        undone = move_files(t->path, t->path, t->new_path, &ignored);
    }
    if (undone == QUERN_OK)
        undone = move_files(t->path, t->old_path, t->path, &ignored);
    return undone == QUERN_OK ? st : strand_old_output(t, st, err);
}

static quern_status publish(folder_target *t, quern_error *err)
{
    bool is_empty = true;
    /* Something may have been put there while the job ran. */
    if (access(t->path, F_OK) == 0)
        QN_TRY(qn_manifest_check(t->path, t->config.replace, strrchr(t->staging.path, '/') + 1,
                                 &is_empty, err));
    else if (errno != ENOENT)
        return qn_error_cause(err);
    if (t->fills_in_place)
        return fill_in_place(t, err);
    return is_empty ? move(t->new_path, t->path, err) : swap_folders(t, err);
}

static quern_status mark_folder(qn_target *target, qn_wire *mark, quern_error *err)
{
    folder_target *t = (folder_target *)target;
    return qn_target_error(
        target, qn_staged_commit_mark(mark, t->path, t->staging.path, QN_SUCCESS_NAME, err), err);
}

static quern_status commit_folder(qn_target *target, quern_error *err)
{
    folder_target *t = (folder_target *)target;
    quern_status st = publish(t, err);
    if (st == QUERN_OK)
        qn_sync_folder_after_commit(t->fills_in_place ? t->path : t->parent);
    return qn_target_error(target, st, err);
}

static void close_folder(qn_target *target)
{
    folder_target *t = (folder_target *)target;
    qn_staged_file_release(&t->part);
    if (t->new_folder >= 0)
        close(t->new_folder);
    qn_own_folder_delete(&t->staging);
    qn_manifest_release(&t->manifest);
    qn_wire_release(&t->part_path);
    free(t);
}

quern_status qn_folder_target_open(qn_target **target, const char *path,
                                   const qn_target_config *config, quern_error *err)
{
    static const qn_target_ops ops = {.write = write_part,
                                      .adopt = adopt_part,
                                      .name_part = name_part,
                                      .end_piece = end_part,
                                      .prepare = prepare_folder,
                                      .mark = mark_folder,
                                      .commit = commit_folder,
                                      .close = close_folder};
    folder_target *t = qn_target_new(sizeof *t, &ops, path);
    *target = NULL;
    if (!t)
        return qn_error_oom(err);
    t->config = *config;
    t->new_folder = -1;
    return qn_target_opened(target, &t->target, open_folder(t, err), err);
}

/* ---- Settling ---- */

/* "old" exists once a commit of several steps has begun. It may hold the job's input, so that
 * commit is carried on from where it stopped. */
static quern_status finish_moving(const qn_staged_commit *commit, quern_error *err)
{
    char place[PATH_MAX], new_manifest[PATH_MAX];
    if (access(commit->old_path, F_OK) != 0 || access(commit->new_path, F_OK) != 0)
        return QUERN_OK;
    qn_path_parent(place, commit->staging);
    if (strcmp(place, commit->path) != 0)
        return move(commit->new_path, commit->path, err);
    QN_TRY(qn_path_join(new_manifest, commit->new_path, QN_MANIFEST_NAME, err));
    if (access(new_manifest, F_OK) == 0) /* nothing has arrived yet */
        QN_TRY(move_files(commit->path, commit->path, commit->old_path, err));
    QN_TRY(move_files(commit->path, commit->new_path, commit->path, err));
    qn_sync_folder_after_commit(commit->path);
    return QUERN_OK;
}

static quern_status settle_folder(const qn_marked_commit *marked, qn_commit_state *state,
                                  quern_error *err)
{
    qn_staged_commit commit;
    QN_TRY(qn_staged_commit_load(&commit, marked->mark, err));
    if (!marked->is_confirmed)
        QN_TRY(finish_moving(&commit, err));
    return qn_staged_commit_state(&commit, marked->is_confirmed, state, err);
}

const qn_settler qn_folder_settler = {.settle = settle_folder, .tidy = qn_staged_commit_tidy};
