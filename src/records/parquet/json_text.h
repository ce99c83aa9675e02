/* json_text.h: the JSON of one nested value, as it grows.
 *
 * A failure sticks in `status`, and what follows is dropped. Start from the first three members. */
#ifndef QN_PARQUET_JSON_TEXT_H
#define QN_PARQUET_JSON_TEXT_H

#include "base/memory.h"

typedef struct qn_pq_json {
    qn_region memory;
    size_t max_bytes;
    quern_error *err;
    size_t size;
    quern_status status;
} qn_pq_json;

void qn_pq_json_raw(qn_pq_json *json, quern_bytes text);
/* Bytes that are not UTF-8 stay as they are, as they do in JSON Lines. */
void qn_pq_json_string(qn_pq_json *json, quern_bytes text);
/* Text is a string, a null is null, and the others are JSON as they stand. */
void qn_pq_json_cell(qn_pq_json *json, quern_value cell);
/* A member's name and its colon, after a comma unless it is the first. */
void qn_pq_json_name(qn_pq_json *json, quern_bytes name);
/* A comma, unless the next item is the first. */
void qn_pq_json_separate(qn_pq_json *json);

/* Fails unless `holds`, and says that the file is damaged in this way. Returns whether all is well.
 */
bool qn_pq_json_expect(qn_pq_json *json, bool holds, const char *fault);

#endif
