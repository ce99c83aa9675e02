/* type_survey.h: chooses a column's type from all of its cells, by the rules for a new database
 * table. Text never gets another type, unless the column that it came from had one. */
#ifndef QN_PARQUET_TYPE_SURVEY_H
#define QN_PARQUET_TYPE_SURVEY_H

#include "records/parquet_writer/shredder.h"

/* What the cells have shown. Start from {0}. */
typedef struct qn_pq_survey {
    unsigned types;           /* a bit for each quern_type met, but null */
    int whole_digits, places; /* the most of any number */
    bool exceeds_int64, exceeds_double, has_non_boolean;
    bool breaks_source_type;
} qn_pq_survey;

/* `source` tries the cell in the type that its column came with, and may be NULL. */
void qn_pq_survey_note(qn_pq_survey *survey, quern_type declared, qn_pq_shredder *source,
                       const quern_value *cell);
void qn_pq_survey_merge(qn_pq_survey *survey, const qn_pq_survey *other);
/* For a column that keeps no type of a source's. Fails if its numbers are too long for any. */
quern_status qn_pq_survey_choose(const qn_pq_survey *survey, quern_type declared,
                                 qn_pq_element *leaf, quern_error *err);

#endif
