/* variant.h: the binary encoding of the VARIANT type, as JSON. */
#ifndef QN_PARQUET_VARIANT_H
#define QN_PARQUET_VARIANT_H

#include "records/parquet/json_text.h"

/* `metadata` holds the names of the members. */
void qn_pq_put_variant(qn_pq_json *json, quern_bytes metadata, quern_bytes value);
/* For an object that has been begun: the members of `value`, which must be an object. */
void qn_pq_put_variant_members(qn_pq_json *json, quern_bytes metadata, quern_bytes value);

#endif
