#include "store/depots/job_files.h"

#include "base/file.h"
#include "base/hash.h"
#include "store/bundle.h"
#include "store/path.h"
#include "store/remote.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define RETURNED_PREFIX "returned-"

typedef struct short_name {
    char text[32];
} short_name;

typedef struct transfer {
    qn_depot *depot;
    const char *folder;
} transfer;

static bool starts_with(const char *name, const char *prefix)
{
    return qn_starts_with(quern_text(name), quern_text(prefix));
}

static quern_status put_open_file(qn_depot *depot, const char *name, int fd, quern_error *err)
{
    off_t size = lseek(fd, 0, SEEK_END);
    return size < 0 ? qn_error_errno(err, "seek")
                    : qn_depot_put(depot, name, (qn_file_range){fd, 0, (uint64_t)size}, err);
}

static quern_status put_file(qn_depot *depot, const char *name, const char *path, quern_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return qn_error_errno(err, "%s", path);
    quern_status st = put_open_file(depot, name, fd, err);
    close(fd);
    return st;
}

static quern_status copy_whole(qn_depot *depot, const char *name, int fd, quern_error *err)
{
    uint64_t size;
    QN_TRY(qn_depot_size_of(depot, name, &size, err));
    return qn_depot_copy(depot, name, size, fd, err);
}

/* ---- To the workers ---- */

/* The first step's files lie at the top of the folder, and a later one's in a folder of this name.
 * It is also the bundle's, which therefore goes when the step's folder does. */
static short_name name_of_step(uint32_t step)
{
    short_name name;
    (void)snprintf(name.text, sizeof name.text, "step-%" PRIu32, step);
    return name;
}

static bool is_for_workers(void *context, const char *name)
{
    uint32_t step = *(const uint32_t *)context;
    if (starts_with(name, "job-") || starts_with(name, "shared-"))
        return true;
    return step ? strcmp(name, name_of_step(step).text) == 0
                : strcmp(name, "settings") == 0 || starts_with(name, "given-");
}

static quern_status move_if_shipped(void *context, int folder, const char *name, quern_error *err)
{
    const transfer *how = context;
    char path[PATH_MAX];
    if (!starts_with(name, QN_SHIPPED_PREFIX))
        return QUERN_OK;
    QN_TRY(qn_path_join(path, how->folder, name, err));
    QN_TRY(put_file(how->depot, name, path, err));
    (void)unlinkat(folder, name, 0);
    return QUERN_OK;
}

quern_status qn_job_files_send(qn_depot *depot, const char *folder, uint32_t step, quern_error *err)
{
    int fd;
    QN_TRY(qn_visit_names(AT_FDCWD, folder, 0, move_if_shipped, &(transfer){depot, folder}, err));
    QN_TRY(qn_open_unnamed_file(folder, &fd, err));
    quern_status st = qn_bundle_pack(fd, folder, is_for_workers, &step, err);
    if (st == QUERN_OK)
        st = put_open_file(depot, name_of_step(step).text, fd, err);
    close(fd);
    return qn_error_wrap(err, st, "sending the job's files");
}

quern_status qn_job_files_fetch(qn_depot *depot, const char *folder, uint32_t step,
                                quern_error *err)
{
    uint64_t size;
    qn_reader *bundle;
    QN_TRY(qn_depot_size_of(depot, name_of_step(step).text, &size, err));
    QN_TRY(qn_depot_reader(&bundle, depot, name_of_step(step).text, 0, size, err));
    quern_status st = qn_bundle_unpack(bundle, folder, err);
    qn_reader_close(bundle);
    return st;
}

quern_status qn_job_files_open_shipped(const char *word, int *fd, quern_error *err)
{
    const char *mark = strrchr(word, '#');
    if (!mark)
        return qn_error(err, QUERN_USAGE, "%s is no file that a master has sent", word);
    QN_SCOPED(qn_wire) address = {0};
    qn_wire_raw(&address, qn_bytes(word, (size_t)(mark - word)));
    QN_TRY(qn_wire_check(&address, err));
    qn_depot *depot;
    QN_TRY(qn_depot_open(&depot, &(quern_options){.work_folder = address.data}, err));
    *fd = memfd_create(mark + 1, MFD_CLOEXEC);
    quern_status st =
        *fd < 0 ? qn_error_errno(err, "memfd_create") : copy_whole(depot, mark + 1, *fd, err);
    qn_depot_close(depot);
    if (st != QUERN_OK && *fd >= 0)
        close(*fd);
    return qn_error_wrap(err, st, "it does not share the work folder %s", address.data);
}

/* ---- Back to the master ---- */

void qn_job_files_return(qn_depot *depot, const char *folder, const char *name)
{
    char path[PATH_MAX], returned[NAME_MAX];
    quern_error unused;
    (void)snprintf(returned, sizeof returned, RETURNED_PREFIX "%s", name);
    if (qn_path_join(path, folder, name, &unused) == QUERN_OK &&
        put_file(depot, returned, path, &unused) == QUERN_OK)
        (void)unlink(path);
}

static quern_status collect_one(void *context, const char *name, quern_error *err)
{
    const transfer *how = context;
    char path[PATH_MAX];
    QN_TRY(qn_path_join(path, how->folder, name + strlen(RETURNED_PREFIX), err));
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return QUERN_OK;
    quern_status st = copy_whole(how->depot, name, fd, err);
    close(fd);
    qn_depot_remove(how->depot, name);
    return st;
}

void qn_job_files_collect(qn_depot *depot, const char *folder)
{
    quern_error unused;
    (void)depot->ops->list(depot, RETURNED_PREFIX, collect_one, &(transfer){depot, folder},
                           &unused);
}

/* ---- Members of archives ---- */

static short_name name_of_members(const char *path)
{
    short_name name;
    (void)snprintf(name.text, sizeof name.text, "members-%016" PRIx64,
                   qn_hash(quern_text(path), 0));
    return name;
}

quern_status qn_job_files_send_members(qn_depot *depot, const char *path, quern_error *err)
{
    return put_file(depot, name_of_members(path).text, path, err);
}

quern_status qn_job_files_open_member(qn_reader **reader, qn_depot *depot, const char *path,
                                      uint64_t offset, uint64_t size, quern_error *err)
{
    return qn_depot_reader(reader, depot, name_of_members(path).text, offset, size, err);
}
