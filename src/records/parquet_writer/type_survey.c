#include "records/parquet_writer/type_survey.h"

#include "base/decimal.h"
#include "base/rounding.h"
#include "records/parquet_writer/column_type.h"
#include "records/parquet_writer/plain_value.h"

#define BIT(number) (1U << (number))
/* The most that Spark, DuckDB and Polars read. Every new DECIMAL has it, so that the files of two
 * runs differ in type as seldom as can be. */
enum { PRECISION = 38 };

static void note_digits(qn_pq_survey *survey, quern_bytes text, const quern_number *number)
{
    quern_bytes rest = qn_skip(text, *text.data == '-');
    bool starts_with_zero = *rest.data == '0';
    int whole_digits = (int)qn_take_digits(&rest) - starts_with_zero;
    int places = qn_take(&rest, ".") ? (int)qn_take_digits(&rest) : 0;
    if (rest.size) { /* an exponent */
        qn_digits digits;
        qn_digits_open(&digits, number);
        whole_digits = digits.left ? digits.exponent : 0;
        places = digits.left ? (int)digits.left - digits.exponent : 0;
    }
    int64_t integer;
    survey->exceeds_int64 |=
        rest.size || places || (whole_digits > 18 && !qn_parse_int(text, &integer));
    survey->whole_digits =
        whole_digits > survey->whole_digits ? whole_digits : survey->whole_digits;
    survey->places = places > survey->places ? places : survey->places;
}

static bool fits_source(qn_pq_shredder *source, const quern_value *cell)
{
    qn_pq_physical physical = source->column->element.physical;
    bool is_text = cell->type != QUERN_DOUBLE;
    if ((cell->type == QUERN_BYTES && source->column->element.logical == QN_PQ_JSON) ||
        (is_text && cell->bytes.size == 0 && physical != QN_PQ_BYTE_ARRAY) ||
        (is_text && physical == QN_PQ_FLOAT && !qn_fits_float(cell->bytes)) ||
        (is_text && physical == QN_PQ_DOUBLE && !qn_fits_double(cell->bytes)))
        return false;
    return qn_pq_shred(source, cell);
}

void qn_pq_survey_note(qn_pq_survey *survey, quern_type declared, qn_pq_shredder *source,
                       const quern_value *cell)
{
    static const char *const booleans[] = {"true", "false", NULL};
    if (cell->type == QUERN_NULL)
        return;
    if (source && !survey->breaks_source_type)
        survey->breaks_source_type = !fits_source(source, cell);
    quern_type type = cell->type;
    quern_number number;
    if (type != QUERN_DOUBLE && type != QUERN_BLOB && declared == QUERN_DOUBLE &&
        qn_pq_is_not_finite(cell->bytes)) {
        type = QUERN_DOUBLE; /* as it was before an earlier step stored it */
    } else if ((type == QUERN_DECIMAL || type == QUERN_JSON) &&
               qn_pq_parse_number(cell->bytes, &number)) {
        type = QUERN_DECIMAL;
        note_digits(survey, cell->bytes, &number);
        if (declared == QUERN_BYTES || declared == QUERN_JSON)
            survey->exceeds_double = survey->exceeds_double || !qn_fits_double(cell->bytes);
    } else if (type == QUERN_JSON) {
        survey->has_non_boolean |= !qn_list_has(booleans, cell->bytes);
    } else if (type == QUERN_DECIMAL) {
        type = QUERN_BYTES;
    }
    survey->types |= BIT(type);
}

void qn_pq_survey_merge(qn_pq_survey *survey, const qn_pq_survey *other)
{
    survey->types |= other->types;
    survey->whole_digits =
        (int)qn_max((unsigned)survey->whole_digits, (unsigned)other->whole_digits);
    survey->places = (int)qn_max((unsigned)survey->places, (unsigned)other->places);
    survey->exceeds_int64 |= other->exceeds_int64;
    survey->exceeds_double |= other->exceeds_double;
    survey->has_non_boolean |= other->has_non_boolean;
    survey->breaks_source_type |= other->breaks_source_type;
}

static quern_status choose_number(const qn_pq_survey *survey, unsigned types, quern_type declared,
                                  qn_pq_element *leaf, quern_error *err)
{
    bool has_doubles = types & BIT(QUERN_DOUBLE);
    bool fits_decimal = survey->whole_digits + survey->places <= PRECISION;
    bool may_be_double =
        declared != QUERN_DECIMAL && declared != QUERN_INT && !survey->exceeds_double;
    if (declared == QUERN_DOUBLE || types == BIT(QUERN_DOUBLE) ||
        ((has_doubles || !fits_decimal) && may_be_double))
        *leaf = (qn_pq_element){.physical = QN_PQ_DOUBLE};
    else if (has_doubles)
        *leaf = QN_PQ_TEXT_LEAF; /* no type of number holds them all */
    else if (declared != QUERN_DECIMAL && !survey->exceeds_int64)
        *leaf = (qn_pq_element){.physical = QN_PQ_INT64};
    else if (fits_decimal)
        *leaf = (qn_pq_element){.physical = QN_PQ_FIXED_LEN_BYTE_ARRAY,
                                .logical = QN_PQ_DECIMAL,
                                .precision = PRECISION,
                                .scale = survey->places};
    else
        return qn_error(
            err, QUERN_FAILED,
            "its numbers need %d digits before the point and %d after it, and a DECIMAL "
            "holds %d in all; round them with --let, or write CSV",
            survey->whole_digits, survey->places, PRECISION);
    return QUERN_OK;
}

quern_status qn_pq_survey_choose(const qn_pq_survey *survey, quern_type declared,
                                 qn_pq_element *leaf, quern_error *err)
{
    unsigned types = survey->types ? survey->types : BIT(declared);
    if (!(types & ~(BIT(QUERN_INT) | BIT(QUERN_DECIMAL) | BIT(QUERN_DOUBLE))))
        return choose_number(survey, types, declared, leaf, err);
    if (types == BIT(QUERN_JSON))
        *leaf = survey->types && !survey->has_non_boolean
                    ? (qn_pq_element){.physical = QN_PQ_BOOLEAN}
                    : QN_PQ_JSON_LEAF;
    else
        *leaf = types == BIT(QUERN_BLOB) ? (qn_pq_element){.physical = QN_PQ_BYTE_ARRAY}
                                         : QN_PQ_TEXT_LEAF;
    return QUERN_OK;
}
