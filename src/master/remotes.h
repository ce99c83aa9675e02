/* remotes.h: the kinds of input and output that are not local files. */
#ifndef QN_REMOTES_H
#define QN_REMOTES_H

#include "store/remote.h"

/* NULL for a local name, and for NULL. */
const qn_remote *qn_remote_of(const char *name);

#endif
