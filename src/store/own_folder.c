#include "store/own_folder.h"

#include "base/bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* The mark is locked under this name first, or a sweep could find it free. */
#define NEW_MARK QN_OWN_MARK "-new"
/* NFS locks only what is open for writing. */
#define MARK_FLAGS (O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

enum { MOST_CLEARINGS = 4, DYING_JOB_MS = 2000, LOCK_PAUSE_MS = 10 };

typedef struct clearing {
    bool (*keep)(void *context, const char *name);
    void *context;
} clearing;

static quern_status delete_tree(void *unused, int parent, const char *name, quern_error *err)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return QUERN_OK;
    if (errno != EISDIR)
        return qn_error_errno(err, "deleting %s", name);
    (void)fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW); /* it may be read-only */
    QN_TRY(qn_visit_names(parent, name, O_NOFOLLOW, delete_tree, unused, err));
    if (unlinkat(parent, name, AT_REMOVEDIR) != 0)
        return qn_error_errno(err, "deleting %s", name);
    return QUERN_OK;
}

quern_status qn_delete_tree(const char *path, quern_error *err)
{
    return delete_tree(NULL, AT_FDCWD, path, err);
}

static quern_status delete_unless_kept(void *context, int folder, const char *name,
                                       quern_error *err)
{
    const clearing *rule = context;
    if (strcmp(name, QN_OWN_MARK) == 0 || (rule->keep && rule->keep(rule->context, name)))
        return QUERN_OK;
    return delete_tree(NULL, folder, name, err);
}

quern_status qn_own_folder_clear(const qn_own_folder *folder,
                                 bool (*keep)(void *context, const char *name), void *context,
                                 quern_error *err)
{
    clearing rule = {keep, context};
    return qn_visit_names(AT_FDCWD, folder->path, O_NOFOLLOW, delete_unless_kept, &rule, err);
}

void qn_own_folder_leave(qn_own_folder *folder)
{
    if (!folder->is_held)
        return;
    flock(folder->lock, LOCK_UN); /* a child that has yet to exec would keep it past the close */
    close(folder->lock);
    folder->is_held = false;
}

static bool is_this_users_folder(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

static bool lock_within(int fd, int patience_ms)
{
    for (; flock(fd, LOCK_EX | LOCK_NB) != 0; patience_ms -= LOCK_PAUSE_MS) {
        if (errno != EWOULDBLOCK || patience_ms <= 0)
            return false;
        (void)poll(NULL, 0, LOCK_PAUSE_MS);
    }
    return true;
}

static quern_status lock_mark(qn_own_folder *folder, const char *name, int flags, int patience_ms,
                              quern_error *err)
{
    char mark[PATH_MAX];
    QN_TRY(qn_path_join(mark, folder->path, name, err));
    int fd = open(mark, MARK_FLAGS | flags, 0600);
    if (fd < 0)
        return qn_error_cause(err);
    struct stat status;
    quern_status st = QUERN_OK;
    bool is_locked = lock_within(fd, patience_ms);
    /* Where the file system has no locks, nobody can sweep or take a new folder either. */
    bool needs_no_lock = !is_locked && (flags & O_EXCL) && (errno == ENOLCK || errno == ENOSYS);
    if (!is_locked && !needs_no_lock && errno != EWOULDBLOCK)
        st = qn_error_errno(err, "flock");
    else if ((!is_locked && !needs_no_lock) || (fstat(fd, &status) == 0 && status.st_nlink == 0))
        st = qn_error(err, QUERN_FAILED, "it is in use by another job");
    folder->lock = fd;
    folder->is_held = st == QUERN_OK;
    if (!folder->is_held)
        close(fd);
    return st;
}

/* The mark goes last, so that what we fail to delete is left for a later sweep. A worker that was
 * given up may make a file just after the clearing: we then mark the folder again, and start over.
 */
void qn_own_folder_delete(qn_own_folder *folder)
{
    quern_error ignored;
    char mark[PATH_MAX];
    for (int round = 0; folder->is_held && round < MOST_CLEARINGS; round++) {
        if (qn_own_folder_clear(folder, NULL, NULL, &ignored) == QUERN_OK &&
            qn_path_join(mark, folder->path, QN_OWN_MARK, &ignored) == QUERN_OK)
            unlink(mark);
        qn_own_folder_leave(folder);
        if (rmdir(folder->path) != 0 && errno == ENOTEMPTY)
            (void)lock_mark(folder, QN_OWN_MARK, O_CREAT | O_EXCL, 0, &ignored);
    }
    qn_own_folder_leave(folder);
}

typedef struct sweep {
    const char *parent, *prefix;
} sweep;

static quern_status delete_if_dead(void *context, int parent, const char *name, quern_error *err)
{
    (void)parent;
    const sweep *where = context;
    if (!qn_starts_with(quern_text(name), quern_text(where->prefix)))
        return QUERN_OK;
    qn_own_folder dead = {0};
    if (qn_path_join(dead.path, where->parent, name, err) == QUERN_OK &&
        is_this_users_folder(dead.path) && lock_mark(&dead, QN_OWN_MARK, 0, 0, err) == QUERN_OK)
        qn_own_folder_delete(&dead);
    return QUERN_OK;
}

void qn_own_folder_sweep(const char *parent, const char *prefix)
{
    quern_error ignored;
    (void)qn_visit_names(AT_FDCWD, parent, 0, delete_if_dead, &(sweep){parent, prefix}, &ignored);
}

static quern_status mark_new_folder(qn_own_folder *folder, quern_error *err)
{
    char new_mark[PATH_MAX], mark[PATH_MAX];
    QN_TRY(qn_path_join(new_mark, folder->path, NEW_MARK, err));
    QN_TRY(qn_path_join(mark, folder->path, QN_OWN_MARK, err));
    quern_status st = lock_mark(folder, NEW_MARK, O_CREAT | O_EXCL, 0, err);
    if (st == QUERN_OK && rename(new_mark, mark) != 0)
        st = qn_error_cause(err);
    if (st != QUERN_OK) {
        qn_own_folder_leave(folder);
        unlink(new_mark);
    }
    return st;
}

quern_status qn_own_folder_make(qn_own_folder *folder, const char *parent, const char *prefix,
                                quern_error *err)
{
    qn_own_folder_sweep(parent, prefix);
    char pattern[NAME_MAX];
    (void)snprintf(pattern, sizeof pattern, "%sXXXXXX", prefix);
    QN_TRY(qn_path_join(folder->path, parent, pattern, err));
    if (!mkdtemp(folder->path))
        return qn_error_cause(err);
    quern_status st = mark_new_folder(folder, err);
    if (st != QUERN_OK)
        rmdir(folder->path);
    return st;
}

static quern_status refuse_unless_marked(void *name_of_folder, int folder, const char *name,
                                         quern_error *err)
{
    (void)name;
    if (faccessat(folder, QN_OWN_MARK, F_OK, 0) == 0)
        return QUERN_OK;
    if (errno != ENOENT)
        return qn_error_cause(err);
    return qn_error(err, QUERN_FAILED, "it holds a folder %s that quern did not make",
                    (const char *)name_of_folder);
}

quern_status qn_own_folder_take(qn_own_folder *folder, const char *parent, const char *name,
                                quern_error *err)
{
    QN_TRY(qn_path_join(folder->path, parent, name, err));
    bool is_new = mkdir(folder->path, 0700) == 0;
    if (!is_new && errno != EEXIST)
        return qn_error_cause(err);
    errno = 0;
    if (!is_new && !is_this_users_folder(folder->path))
        return errno ? qn_error_cause(err)
                     : qn_error(err, QUERN_FAILED, "%s in it is not a folder of yours", name);
    if (!is_new)
        QN_TRY(qn_visit_names(AT_FDCWD, folder->path, O_NOFOLLOW, refuse_unless_marked,
                              (void *)name, err));
    /* The lock of a job that was just killed lasts until its memory is given back, and until any
     * child that had yet to exec has died too. */
    quern_status st = lock_mark(folder, QN_OWN_MARK, O_CREAT, DYING_JOB_MS, err);
    if (st != QUERN_OK && is_new)
        rmdir(folder->path);
    return st;
}
