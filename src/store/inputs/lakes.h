/* lakes.h: tables of Delta Lake, Iceberg and Hudi.
 *
 * Their rows are in Parquet files, but only the table's log says which of them still count. The
 * folder also holds rows that were deleted or replaced, so reading it would give a wrong result. */
#ifndef QN_LAKES_H
#define QN_LAKES_H

#include "store/input.h"

/* For a listing of S3 or of an archive, which cannot be looked into later: notes a hidden name. */
void qn_note_lake_mark(qn_listing *listing, quern_bytes name);

/* Fails if a Parquet file belongs to such a table. If the `arguments`, which may be NULL, name just
 * one Parquet file, that is the user's own choice; several are likely to be a shell's glob. */
quern_status qn_refuse_lakes(const qn_listing *listing, const char *const *arguments,
                             quern_error *err);

#endif
