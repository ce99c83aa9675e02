#include "store/own_folder.h"

#include "base/bytes.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The mark is locked and written under this name first, or a sweep could find it free. */
#define NEW_MARK QN_OWN_MARK "-new"
#define RANDOM_END "XXXXXX"
/* NFS locks only what is open for writing. */
#define MARK_FLAGS (O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

enum {
    MOST_CLEARINGS = 4,
    MOST_MAKINGS = 16,
    PAUSE_MS = 10,
    /* The lock of a job that was just killed lasts until its memory is given back, and until any
     * child that had yet to exec has died too. */
    DYING_JOB_MS = 2000,
    /* A job that asks for a folder by name listens this long for the heartbeat of its owner. */
    LISTENING_MS = 10000,
    /* A sweep needs a much longer silence, since a job on another host may only be suspended. */
    OTHER_HOST_SILENCE_SECONDS = 7 * 24 * 3600,
    THIS_HOST_SILENCE_SECONDS = 600, /* as after a reboot */
};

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

/* Opening the mark makes a network file system ask its server. */
bool qn_own_folder_is_taken_over(const qn_own_folder *folder)
{
    char mark[PATH_MAX];
    quern_error unused;
    struct stat ours, present;
    if (!folder->is_held || qn_path_join(mark, folder->path, QN_OWN_MARK, &unused) != QUERN_OK)
        return false;
    int fd = open(mark, MARK_FLAGS);
    if (fd < 0)
        return false;
    bool is_other =
        fstat(fd, &present) == 0 &&
        (fstat(folder->lock, &ours) == 0 ? ours.st_ino != present.st_ino : errno == ESTALE);
    close(fd);
    return is_other;
}

void qn_own_folder_leave(qn_own_folder *folder)
{
    if (!folder->is_held)
        return;
    qn_heartbeat_stop(&folder->heartbeat);
    (void)!ftruncate(folder->lock, 0); /* it has no owner now */
    flock(folder->lock, LOCK_UN); /* a child that has yet to exec would keep it past the close */
    close(folder->lock);
    folder->is_held = false;
}

static bool is_this_users_folder(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

/* What one look at a mark shows. */
typedef struct holder {
    qn_owner owner;
    qn_owner_state state;
    struct timespec last_beat;
    bool is_presumed_dead; /* from a long silence */
} holder;

static bool means_no_locks(int error)
{
    return error == ENOLCK || error == ENOSYS || error == EOPNOTSUPP || error == EINVAL;
}

/* Also takes the lock, if it is free. One that another machine holds proves nothing: MooseFS keeps
 * the locks of a machine that has died. */
static quern_status find_holder(int fd, const qn_owner *self, holder *found, quern_error *err)
{
    bool got_lock = flock(fd, LOCK_EX | LOCK_NB) == 0, is_named;
    bool is_locked = !got_lock && errno == EWOULDBLOCK;
    *found = (holder){.state = QN_OWNER_RUNS};
    if (!got_lock && !is_locked && !means_no_locks(errno))
        return qn_error_errno(err, "flock");
    struct stat status;
    if (fstat(fd, &status) != 0)
        return qn_error_cause(err);
    if (status.st_nlink == 0) /* its owner is deleting the folder */
        return QUERN_OK;
    QN_TRY(qn_owner_read(fd, &found->owner, &is_named, err));
    if (is_locked &&
        (!is_named || qn_owner_state_of(&found->owner, self, true) != QN_OWNER_UNKNOWN))
        return QUERN_OK;
    found->last_beat = status.st_mtim;
    found->state = is_named ? qn_owner_state_of(&found->owner, self, got_lock) : QN_OWNER_HAS_ENDED;
    if (found->state != QN_OWNER_UNKNOWN)
        return QUERN_OK;
    bool is_this_host = strcmp(found->owner.host, self->host) == 0;
    found->is_presumed_dead =
        time(NULL) - status.st_mtime >
        (is_this_host ? THIS_HOST_SILENCE_SECONDS : OTHER_HOST_SILENCE_SECONDS);
    if (found->is_presumed_dead)
        found->state = QN_OWNER_HAS_ENDED;
    return QUERN_OK;
}

static quern_status in_use(const holder *found, quern_error *err)
{
    if (!*found->owner.host)
        return qn_error(err, QUERN_FAILED, "it is in use by another job");
    return qn_error(err, QUERN_FAILED, "it is in use by another job, on %s",
                    qn_excerpt_of(quern_text(found->owner.host)).text);
}

/* How long to wait for the holder that was seen `first`, and is seen `now`, to be gone. */
static uint64_t patience_ms_for(const holder *first, const holder *now)
{
    bool is_silent = now->state == QN_OWNER_UNKNOWN &&
                     now->last_beat.tv_sec == first->last_beat.tv_sec &&
                     now->last_beat.tv_nsec == first->last_beat.tv_nsec;
    return is_silent ? LISTENING_MS : DYING_JOB_MS;
}

/* A silent owner keeps its lock on the old file. If it wakes, it sees that it has been replaced. */
static quern_status replace_mark(int *fd, const char *mark, quern_error *err)
{
    char fresh[PATH_MAX];
    if (snprintf(fresh, sizeof fresh, "%s-" RANDOM_END, mark) >= PATH_MAX)
        return qn_error(err, QUERN_FAILED, "the path is too long");
    close(*fd);
    if ((*fd = mkostemp(fresh, O_CLOEXEC)) < 0)
        return qn_error_cause(err);
    (void)flock(*fd, LOCK_EX | LOCK_NB);
    return rename(fresh, mark) == 0 ? QUERN_OK : qn_error_cause(err);
}

/* Leaves the mark open and locked in `*fd`, which the caller closes even after a failure. The mark
 * is opened again for each look, because only that makes NFS ask its server. */
static quern_status wait_for_mark(int *fd, const char *mark, int flags, bool waits,
                                  const qn_owner *self, quern_error *err)
{
    holder first = {0}, now;
    for (uint64_t start_ms = qn_now_ms();; (void)poll(NULL, 0, PAUSE_MS)) {
        if ((*fd = open(mark, MARK_FLAGS | flags, 0600)) < 0)
            return qn_error_cause(err);
        QN_TRY(find_holder(*fd, self, &now, err));
        if (now.state == QN_OWNER_HAS_ENDED)
            return waits && now.is_presumed_dead ? replace_mark(fd, mark, err) : QUERN_OK;
        if (first.state != QN_OWNER_UNKNOWN)
            first = now;
        uint64_t patience_ms = waits ? patience_ms_for(&first, &now) : 0;
        if (qn_now_ms() - start_ms >= patience_ms)
            return patience_ms == LISTENING_MS ? replace_mark(fd, mark, err) : in_use(&now, err);
        close(*fd);
    }
}

typedef enum purpose { TO_DELETE, TO_USE_AT_ONCE, TO_USE_WHEN_FREE } purpose;

static quern_status hold_mark(qn_own_folder *folder, const char *name, int flags, purpose why,
                              quern_error *err)
{
    char mark[PATH_MAX];
    QN_TRY(qn_path_join(mark, folder->path, name, err));
    qn_owner self = qn_owner_self();
    quern_status st =
        wait_for_mark(&folder->lock, mark, flags, why == TO_USE_WHEN_FREE, &self, err);
    folder->is_held = st == QUERN_OK;
    if (!folder->is_held && folder->lock >= 0)
        close(folder->lock);
    if (!folder->is_held || why == TO_DELETE)
        return st;
    st = qn_owner_write(folder->lock, &self, err);
    if (st == QUERN_OK)
        st = qn_heartbeat_start(&folder->heartbeat, folder->lock, err);
    if (st != QUERN_OK)
        qn_own_folder_leave(folder);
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
            (void)hold_mark(folder, QN_OWN_MARK, O_CREAT | O_EXCL, TO_DELETE, &ignored);
    }
    qn_own_folder_leave(folder);
}

typedef struct sweep {
    const char *parent, *prefix;
} sweep;

/* A job that was killed just after making its folder, or just before deleting it, leaves no mark.
 * Such a folder holds nothing else. If its maker is alive after all, it makes another. */
static void delete_if_empty(const char *path)
{
    char new_mark[PATH_MAX];
    quern_error ignored;
    if (qn_path_join(new_mark, path, NEW_MARK, &ignored) == QUERN_OK)
        unlink(new_mark);
    rmdir(path);
}

static quern_status delete_if_dead(void *context, int parent, const char *name, quern_error *err)
{
    (void)parent;
    const sweep *where = context;
    qn_own_folder dead = {0};
    if (!qn_starts_with(quern_text(name), quern_text(where->prefix)) ||
        qn_path_join(dead.path, where->parent, name, err) != QUERN_OK ||
        !is_this_users_folder(dead.path))
        return QUERN_OK;
    if (hold_mark(&dead, QN_OWN_MARK, 0, TO_DELETE, err) == QUERN_OK)
        qn_own_folder_delete(&dead);
    else if (strlen(name) == strlen(where->prefix) + strlen(RANDOM_END))
        delete_if_empty(dead.path);
    return QUERN_OK;
}

void qn_own_folder_sweep(const char *parent, const char *prefix)
{
    quern_error ignored;
    (void)qn_visit_names(AT_FDCWD, parent, 0, delete_if_dead, &(sweep){parent, prefix}, &ignored);
}

/* `*was_swept` says that it failed because another job's sweep came before the mark. */
static quern_status mark_new_folder(qn_own_folder *folder, bool *was_swept, quern_error *err)
{
    char new_mark[PATH_MAX], mark[PATH_MAX];
    QN_TRY(qn_path_join(new_mark, folder->path, NEW_MARK, err));
    QN_TRY(qn_path_join(mark, folder->path, QN_OWN_MARK, err));
    quern_status st = hold_mark(folder, NEW_MARK, O_CREAT | O_EXCL, TO_USE_AT_ONCE, err);
    if (st == QUERN_OK && rename(new_mark, mark) != 0)
        st = qn_error_cause(err);
    if (st != QUERN_OK) {
        qn_own_folder_leave(folder);
        *was_swept = unlink(new_mark) != 0;
    }
    return st;
}

quern_status qn_own_folder_make(qn_own_folder *folder, const char *parent, const char *prefix,
                                quern_error *err)
{
    qn_own_folder_sweep(parent, prefix);
    char pattern[NAME_MAX];
    (void)snprintf(pattern, sizeof pattern, "%s" RANDOM_END, prefix);
    for (int tries = 1;; tries++) {
        QN_TRY(qn_path_join(folder->path, parent, pattern, err));
        if (!mkdtemp(folder->path))
            return qn_error_cause(err);
        bool was_swept = false;
        quern_status st = mark_new_folder(folder, &was_swept, err);
        if (st != QUERN_OK)
            rmdir(folder->path);
        if (!was_swept || tries == MOST_MAKINGS)
            return st;
    }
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
    quern_status st = hold_mark(folder, QN_OWN_MARK, O_CREAT, TO_USE_WHEN_FREE, err);
    char mark[PATH_MAX];
    quern_error ignored;
    if (st == QUERN_SYSTEM && is_new &&
        qn_path_join(mark, folder->path, QN_OWN_MARK, &ignored) == QUERN_OK) {
        unlink(mark);
        rmdir(folder->path);
    }
    return st;
}
