/* bundle.h: files, folders and symbolic links as one stream, for workers that share no folder with
 * the master. docs/protocol.md gives the format. */
#ifndef QN_BUNDLE_H
#define QN_BUNDLE_H

#include "store/stream.h"

/* Writes to `fd` those entries of `folder` that `wants`, each with all that it holds. */
quern_status qn_bundle_pack(int fd, const char *folder,
                            bool (*wants)(void *context, const char *name), void *context,
                            quern_error *err);
/* Makes them in `folder`, where they must not exist. A malformed bundle is QUERN_DAMAGED. */
quern_status qn_bundle_unpack(qn_reader *bundle, const char *folder, quern_error *err);

#endif
