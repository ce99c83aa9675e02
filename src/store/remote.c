#include "store/remote.h"

extern const qn_remote qn_s3_remote;

static const qn_remote *const remotes[] = {&qn_s3_remote, NULL};

const qn_remote *qn_file_remote_of(const char *name)
{
    for (const qn_remote *const *remote = remotes; name && *remote; remote++)
        if (qn_starts_with(quern_text(name), quern_text((*remote)->scheme)))
            return *remote;
    return NULL;
}

quern_status qn_depot_open(qn_depot **depot, const quern_options *options, quern_error *err)
{
    const qn_remote *remote = qn_file_remote_of(options->work_folder);
    *depot = NULL;
    return remote ? remote->open_depot(depot, options, err) : QUERN_OK;
}

void qn_remotes_before_fork(void)
{
    for (const qn_remote *const *remote = remotes; *remote; remote++)
        if ((*remote)->before_fork)
            (*remote)->before_fork();
}

void qn_access_release(qn_access *access)
{
    for (const qn_remote *const *remote = remotes; *remote; remote++)
        if ((*remote)->release)
            (*remote)->release(access);
}
