/* manifest.h: the hidden list of what quern put in an output folder, so that --replace deletes
 * nothing else. It is a heading, then a name on each line. */
#ifndef QN_MANIFEST_H
#define QN_MANIFEST_H

#include "base/wire.h"
#include "store/codec.h"
#include "store/own_folder.h"

#define QN_MANIFEST_NAME QN_HIDDEN_PREFIX "manifest"
#define QN_SUCCESS_NAME "_SUCCESS"

typedef struct qn_part_name {
    char text[48];
} qn_part_name;
/* As in part-00000.csv.gz, for a folder named out.csv.gz. `options` may be NULL. */
qn_part_name qn_name_of_part(size_t index, qn_codec codec, const quern_options *options);

/* Whether an entry of an output folder is one that --partition-by makes. */
static inline bool qn_is_partition_folder(const char *name)
{
    return strchr(name, '=') != NULL;
}

/* Start from {0}, which lists nothing. */
typedef struct qn_manifest {
    qn_wire text; /* as it is stored */
    qn_wire lines;
    const char **names; /* in `lines` */
    size_t count;
} qn_manifest;

/* To make one: any number of parts, and then finish. */
void qn_manifest_add_part(qn_manifest *manifest, const char *name);
quern_status qn_manifest_finish(qn_manifest *manifest, quern_error *err);
/* A text that is no manifest lists nothing. */
quern_status qn_manifest_parse(qn_manifest *manifest, quern_bytes text, quern_error *err);
bool qn_manifest_lists(const qn_manifest *manifest, const char *name);
/* Fails unless a new output may take the place of `name`, which was found in its folder. */
quern_status qn_manifest_admit(const qn_manifest *manifest, bool replace, const char *name,
                               quern_error *err);
void qn_manifest_release(qn_manifest *manifest);

/* Fails unless the folder is empty, or `replace` is set and all in it is listed. The name
 * `ignored`, which may be NULL, does not count. `*is_empty` says which it was. */
quern_status qn_manifest_check(const char *folder, bool replace, const char *ignored,
                               bool *is_empty, quern_error *err);

#endif
