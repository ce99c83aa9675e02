#include "master/remotes.h"

static const qn_remote *const remotes[] = {
    NULL,
};

const qn_remote *qn_remote_of(const char *name)
{
    for (const qn_remote *const *remote = remotes; name && *remote; remote++)
        if (qn_starts_with(quern_text(name), quern_text((*remote)->scheme)))
            return *remote;
    return NULL;
}
