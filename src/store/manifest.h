/* manifest.h: the hidden list of what quern put in an output folder, so that --replace deletes
 * nothing else. It is a heading, then a name on each line. */
#ifndef QN_MANIFEST_H
#define QN_MANIFEST_H

#include "store/own_folder.h"

#define QN_MANIFEST_NAME QN_HIDDEN_PREFIX "manifest"
#define QN_MANIFEST_HEADING "quern manifest 1\n"

/* Fails unless the folder is empty, or `replace` is set and all in it is listed. The name
 * `ignored`, which may be NULL, does not count. `*is_empty` says which it was. */
quern_status qn_manifest_check(const char *folder, bool replace, const char *ignored,
                               bool *is_empty, quern_error *err);

#endif
