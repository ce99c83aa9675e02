/* Finds the values that a table would not hold as they are, before they are loaded.
 *
 * COPY rounds and cuts without a word: 1.005 for numeric(9, 2), a time of day for a date, the end
 * of a long name. Only the server knows every way to write such a value, so we ask it, in batches.
 * Each type has a quick test of our own, which spares it the plain cases. */
#ifdef QN_HAVE_POSTGRES
#include "base/take.h"
#include "db/postgres.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#define BATCH_BYTES (256 * QN_KIB)

/* ---- The rules ---- */

/* The modifier is 4 more than the precision and a signed scale of 11 bits. */
static bool fits_numeric(quern_bytes text, int modifier)
{
    quern_number number;
    return modifier < 4 || (quern_parse_number(text, &number) &&
                            number.scale <= (((modifier - 4) & 2047) ^ 1024) - 1024);
}

static bool fits_float4(quern_bytes text, int modifier)
{
    (void)modifier;
    return qn_fits_float(text);
}

static bool fits_float8(quern_bytes text, int modifier)
{
    (void)modifier;
    return qn_fits_double(text);
}

/* The modifier is 4 more than the length. */
static bool fits_length(quern_bytes text, int modifier)
{
    return modifier < 4 || text.size <= (size_t)modifier - 4;
}

static bool fits_date(quern_bytes text, int modifier)
{
    (void)modifier;
    return text.size == strlen("9999-99-99") && qn_starts_in_shape(text, "9999-99-99");
}

/* Takes a date, a time and as much of a fraction as the modifier allows. */
static bool take_timestamp(quern_bytes *text, int modifier)
{
    enum { MOST_PLACES = 6 };
    static const char shape[] = "9999-99-99 99:99:99";
    if (!qn_starts_in_shape(*text, shape) && !qn_starts_in_shape(*text, "9999-99-99T99:99:99"))
        return false;
    *text = qn_skip(*text, strlen(shape));
    return !qn_take(text, ".") ||
           qn_take_digits(text) <= (size_t)(modifier < 0 ? MOST_PLACES : modifier);
}

static bool fits_timestamp(quern_bytes text, int modifier)
{
    return take_timestamp(&text, modifier) && (!text.size || quern_equal(text, quern_text("Z")));
}

static bool fits_timestamptz(quern_bytes text, int modifier)
{
    return take_timestamp(&text, modifier);
}

/* It takes two members to repeat a name. */
static bool fits_jsonb(quern_bytes text, int modifier)
{
    (void)modifier;
    qn_take_until(&text, ':');
    return !memchr(text.data, ':', text.size);
}

typedef struct rule {
    Oid type;
    bool (*surely_fits)(quern_bytes text, int modifier); /* may be NULL */
    /* SQL in the time zone UTC, where `given` is the text and `kept` is the column's value */
    const char *is_changed;
} rule;

#define HAS_NANOSECONDS " OR given ~ '[.][0-9]{6,}[1-9]'"
#define HAS_DATE " OR given ~ '[0-9][-/][0-9]+[-/][0-9]'"
#define CLOCK_WORDS "'[[:<:]](now|today|tomorrow|yesterday|epoch|allballs)[[:>:]]'"
#define READS_A_WORD " OR (given ~* " CLOCK_WORDS " AND kept::text !~* " CLOCK_WORDS ")"
/* With dots, quern takes the day to come first. */
#define SWAPS_DAY                                                                                  \
    " OR extract(day FROM given::timestamp) <> substring(given, '^ "                               \
    "*([0-9]{1,2})[.][0-9]+[.]')::int"
#define DIGITS_OF(text) "trim('0' FROM regexp_replace(" text ", '[^0-9]', '', 'g'))"
#define COLONS_OF(text) "length(" text ") - length(replace(" text ", ':', ''))"
#define CUTS_A_BOUND(type)                                                                         \
    "EXISTS (SELECT FROM regexp_split_to_table(translate(given, '[]()\"', ''), ',') AS bound "     \
    "WHERE CASE WHEN bound ~ '[0-9]' THEN bound::" type " <> bound::timestamptz END)"
#define NUMBERS_IN(text)                                                                           \
    "SELECT m[1]::numeric FROM regexp_matches(" text                                               \
    ", '[0-9]+(?:[.][0-9]+)?(?:e[-+]?[0-9]{1,3})?', 'gi') AS m"

static const rule rules[] = {
    {NUMERIC_OID, fits_numeric, "kept <> given::numeric"},
    {FLOAT4_OID, fits_float4, "kept::text::numeric <> given::numeric"},
    {FLOAT8_OID, fits_float8, "kept::text::numeric <> given::numeric"},
    {MONEY_OID, NULL,
     "CASE WHEN given ~ '^-?[0-9]+([.][0-9]+)?$' THEN kept::numeric <> given::numeric "
     "ELSE " DIGITS_OF("kept::text") " <> " DIGITS_OF("given") " END"},
    {VARCHAR_OID, fits_length, "kept::text <> given"},
    {BPCHAR_OID, fits_length, "length(concat(kept)) < length(given)"},
    {NAME_OID, NULL, "kept::text <> given"},
    {CHAR_OID, NULL, "kept::text <> given"},
    {DATE_OID, fits_date, "kept <> given::timestamptz" HAS_NANOSECONDS SWAPS_DAY},
    {TIMESTAMP_OID, fits_timestamp, "kept <> given::timestamptz" HAS_NANOSECONDS SWAPS_DAY},
    {TIMESTAMPTZ_OID, fits_timestamptz, "kept <> given::timestamptz" HAS_NANOSECONDS SWAPS_DAY},
    {TIME_OID, NULL, "kept::timetz <> given::timetz" HAS_NANOSECONDS HAS_DATE READS_A_WORD},
    {TIMETZ_OID, NULL, "kept <> given::timetz" HAS_NANOSECONDS HAS_DATE READS_A_WORD},
    /* COPY reads a bare number in the column's unit, and a cast reads it as seconds. */
    {INTERVAL_OID, NULL, "kept <> given::interval AND given !~ '^-?[0-9]+$'" HAS_NANOSECONDS},
    {DATERANGE_OID, NULL, CUTS_A_BOUND("date") HAS_NANOSECONDS},
    {TSRANGE_OID, NULL, CUTS_A_BOUND("timestamp") HAS_NANOSECONDS},
    {JSONB_OID, fits_jsonb, COLONS_OF("kept::text") " < " COLONS_OF("given")},
};

/* For a row type, another range or a shape: a number with a fraction is no longer among its parts.
 */
static const rule compound = {
    .is_changed = "EXISTS (" NUMBERS_IN("given") " WHERE m[1] ~ '[.]0*[1-9]' EXCEPT " NUMBERS_IN(
        "kept::text") ")" READS_A_WORD};

static const rule *rule_for(Oid type, bool is_compound)
{
    for (size_t i = 0; i < QN_COUNT_OF(rules); i++)
        if (rules[i].type == type)
            return &rules[i];
    return is_compound ? &compound : NULL;
}

/* ---- Times that the server would guess at ---- */

static bool holds_dates(Oid type)
{
    return type == DATE_OID || type == TIMESTAMP_OID || type == TIMESTAMPTZ_OID ||
           type == DATERANGE_OID || type == TSRANGE_OID || type == TSTZRANGE_OID ||
           type == DATEMULTIRANGE_OID || type == TSMULTIRANGE_OID || type == TSTZMULTIRANGE_OID;
}

static bool is_word(quern_bytes text, const char *word)
{
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

/* The server reads `today` by its clock, and 01/02/03 by its DateStyle. It takes the year 69 for
 * 2069, where quern has 1969. */
static bool is_clear_date(quern_bytes text, qn_date_order order)
{
    quern_bytes rest = text = qn_trimmed(text);
    qn_time_span span;
    if (qn_take_digits(&rest) >= 4 && qn_take(&rest, "-") && qn_take_digits(&rest) &&
        qn_starts_in_shape(rest, "-9"))
        return true;
    if (is_word(text, "infinity") || is_word(text, "-infinity") || is_word(text, "+infinity"))
        return true;
    return qn_is_written_date(text, order, &span) &&
           (qn_date_at(span.start.seconds).year != 1969 || memmem(text.data, text.size, "1969", 4));
}

/* For an array or a range. */
static bool are_clear_dates(quern_bytes text, qn_date_order order)
{
    if (qn_starts_in_shape(text, "[9:") || qn_starts_in_shape(text, "[-9:")) /* an array's bounds */
        qn_take_until(&text, '=');
    while (text.size) {
        size_t size = 0;
        while (size < text.size && !strchr("{}[](),\"\\", text.data[size]))
            size++;
        quern_bytes part = qn_trimmed(qn_bytes(text.data, size));
        if (part.size && !is_word(part, "null") && !is_word(part, "empty") &&
            !is_clear_date(part, order))
            return false;
        text = qn_skip(text, qn_min(size + 1, text.size));
    }
    return true;
}

/* ---- One check for each column that needs it ---- */

/* A batch is a JSON array of rows. Each is its number, and then the column's cell; for a generated
 * column, all of its cells. The query gives the number of the first row that would change. */
typedef struct check {
    qn_wire query, batch;
    bool (*surely_fits)(quern_bytes text, int modifier);
    bool (*is_clear)(quern_bytes text, qn_date_order order); /* for a column of dates */
    int modifier;
    qn_wire type; /* as the table declares it */
} check;

typedef struct checker {
    qn_database *db;
    const qn_db_columns *columns;
    qn_spool *rows;
    check *checks; /* one for each column; without a query, it does nothing */
    quern_error *doubt;
} checker;

/* Looks through domains and arrays for the type that holds each column's values in the end. */
static const char list_types[] =
    "WITH RECURSIVE layer(number, type, modifier, arrays, depth) AS ("
    "  SELECT attnum, atttypid, atttypmod, 0, 0 FROM pg_attribute "
    "    WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped "
    "  UNION ALL SELECT number, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, "
    "    greatest(modifier, typtypmod), arrays + (typtype <> 'd')::int, depth + 1 "
    "  FROM layer JOIN pg_type ON oid = type "
    "    WHERE typtype = 'd' OR typinput = 'array_in'::regproc) "
    "SELECT DISTINCT ON (number) attname, format_type(atttypid, atttypmod), "
    "  pg_get_expr(adbin, adrelid), type, modifier, arrays, format_type(type, modifier), "
    "  typcategory IN ('C', 'R', 'G') "
    "FROM layer JOIN pg_type ON pg_type.oid = type "
    "  JOIN pg_attribute ON attrelid = $1::regclass AND attnum = number "
    "  LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum "
    "ORDER BY number, depth DESC";

typedef struct column_type {
    const char *name, *declared, *expression;
    Oid base;
    int modifier, array_depth;
    const char *base_name;
    bool is_compound;
} column_type;

static long take_number(qn_unwire *answer)
{
    return strtol(qn_answer_next(answer), NULL, 10);
}

static column_type take_column_type(qn_unwire *answer)
{
    column_type type;
    type.name = qn_answer_next(answer);
    type.declared = qn_answer_next(answer);
    type.expression = qn_answer_next(answer);
    type.base = (Oid)take_number(answer);
    type.modifier = (int)take_number(answer);
    type.array_depth = (int)take_number(answer);
    type.base_name = qn_answer_next(answer);
    type.is_compound = *qn_answer_next(answer) == 't';
    return type;
}

#define SELECT_ROWS "SELECT min((r ->> 0)::bigint) FROM jsonb_array_elements($1::jsonb) AS r"

static void plan_type_check(check *self, const qn_db_column *column, const column_type *type)
{
    const rule *found = rule_for(type->base, type->is_compound);
    if (!found || column->has_source_type || (type->base == FLOAT8_OID && column->gets_floats))
        return;
    bool is_single = !type->array_depth && !type->is_compound;
    if (holds_dates(type->base))
        self->is_clear = is_single ? is_clear_date : are_clear_dates;
    self->surely_fits = type->array_depth ? NULL : found->surely_fits;
    self->modifier = type->modifier;
    qn_wire_printf(&self->query, SELECT_ROWS ", LATERAL (SELECT r ->> 1) AS level0(text)");
    for (int i = 0; i < type->array_depth; i++)
        qn_wire_printf(&self->query, ", unnest(level%d.text::text[]) AS level%d(text)", i, i + 1);
    qn_wire_printf(&self->query,
                   ", LATERAL (SELECT level%d.text, level%d.text::%s) AS value(given, kept) "
                   "WHERE %s",
                   type->array_depth, type->array_depth, type->base_name, found->is_changed);
}

/* Not every type has an equality, so all but numbers are compared as text. */
static void plan_generated_check(const checker *self, size_t place, const char *expression)
{
    qn_wire *query = &self->checks[place].query;
    const char *type = self->checks[place].type.data;
    const char *as = self->columns->items[place].kind == QN_DB_DECIMAL ? "numeric" : "text";
    qn_wire_printf(query,
                   SELECT_ROWS " WHERE (r ->> %zu)::%s::%s IS DISTINCT FROM "
                               "(SELECT (%s)::%s::%s FROM (SELECT ",
                   place + 1, type, as, expression, type, as);
    for (size_t i = 0; i < self->columns->count; i++) {
        qn_wire_printf(query, "%s(r ->> %zu)::%s AS ", i ? ", " : "", i + 1,
                       self->checks[i].type.data);
        qn_sql_name(query, quern_text(self->columns->items[i].name));
    }
    qn_wire_printf(query, ") AS cells)");
}

/* Takes the next of the table's columns that the results have. */
static const qn_db_column *next_column(const checker *self, qn_unwire *answer, column_type *type)
{
    while (answer->rest.size) {
        *type = take_column_type(answer);
        const qn_db_column *column = qn_db_columns_find(self->columns, type->name);
        if (column && strcmp(column->name, type->name) == 0)
            return column;
    }
    return NULL;
}

static quern_status plan_checks(const checker *self, const char *table, quern_error *err)
{
    qn_unwire answer;
    QN_TRY(qn_db_ask(self->db, list_types, table, &answer, err));
    column_type type;
    const qn_db_column *column;
    for (qn_unwire rest = answer; (column = next_column(self, &rest, &type));) {
        check *own = &self->checks[column - self->columns->items];
        qn_wire_printf(&own->type, "%s", type.declared);
        QN_TRY(qn_wire_check(&own->type, err));
        if (!column->is_generated)
            plan_type_check(own, column, &type);
    }
    while ((column = next_column(self, &answer, &type)))
        if (column->is_generated)
            plan_generated_check(self, (size_t)(column - self->columns->items), type.expression);
    return QUERN_OK;
}

/* ---- Batches ---- */

static void put_json_cell(qn_wire *batch, const qn_db_column *column, qn_cell cell)
{
    if (cell.type == QUERN_NULL) {
        qn_wire_raw(batch, quern_text(",null"));
        return;
    }
    bool is_blob = column->kind == QN_DB_BLOB;
    qn_wire_raw(batch, quern_text(is_blob ? ",\"\\\\x" : ",\""));
    size_t plain_start = 0;
    for (size_t i = 0; i < cell.text.size; i++) {
        unsigned char byte = (unsigned char)cell.text.data[i];
        if (!is_blob && byte >= ' ' && byte != '"' && byte != '\\')
            continue;
        qn_wire_raw(batch, qn_bytes(cell.text.data + plain_start, i - plain_start));
        qn_wire_printf(batch, is_blob ? "%02x" : "\\u%04x", byte);
        plain_start = i + 1;
    }
    qn_wire_raw(batch, qn_skip(cell.text, plain_start));
    qn_wire_raw(batch, quern_text("\""));
}

static void add_to_batch(const checker *self, size_t place, qn_cell cell)
{
    const qn_db_column *columns = self->columns->items;
    qn_wire *batch = &self->checks[place].batch;
    qn_wire_printf(batch, "%s[%" PRIu64, batch->size ? "," : "[", self->rows->row_number);
    if (columns[place].is_generated) {
        quern_bytes cells = self->rows->row;
        for (size_t i = 0; i < self->columns->count; i++)
            put_json_cell(batch, &columns[i], qn_take_cell_for(&columns[i], &cells));
    } else {
        put_json_cell(batch, &columns[place], cell);
    }
    qn_wire_raw(batch, quern_text("]"));
}

#define START_CHECKING "SAVEPOINT checking; SET LOCAL TimeZone = UTC; SET LOCAL jit = off"
#define END_CHECKING "ROLLBACK TO checking; RELEASE checking"

/* A generated column may rest on one that the results lack. Its query then fails, and its values
 * cannot be checked. */
static quern_status send_batch(const checker *self, size_t place, quern_error *err)
{
    check *own = &self->checks[place];
    const qn_db_column *column = &self->columns->items[place];
    qn_wire_raw(&own->batch, quern_text("]"));
    QN_TRY(qn_wire_check(&own->batch, err));
    QN_TRY(qn_wire_check(&own->query, err));
    qn_unwire answer = {0};
    QN_TRY(self->db->driver->execute(self->db, START_CHECKING, err));
    quern_status st = qn_db_ask(self->db, own->query.data, own->batch.data, &answer, err);
    own->batch.size = 0;
    if (st != QUERN_OK && st != QUERN_FAILED)
        return st;
    if (st == QUERN_FAILED && !column->is_generated)
        *self->doubt = *err;
    uint64_t changed_row = strtoull(qn_answer_next(&answer), NULL, 10);
    QN_TRY(self->db->driver->execute(self->db, END_CHECKING, err));
    if (!changed_row)
        return QUERN_OK;
    qn_spool_go_to(self->rows, changed_row);
    if (column->is_generated)
        return qn_refuse_generated(column, err);
    return qn_error(err, QUERN_FAILED, "column %s would round or cut the value, since it is %s",
                    qn_excerpt_of(quern_text(column->name)).text,
                    qn_excerpt_of(qn_wire_content(&own->type)).text);
}

static quern_status check_row(const checker *self, quern_error *err)
{
    quern_bytes cells = self->rows->row;
    for (size_t i = 0; i < self->columns->count; i++) {
        const check *own = &self->checks[i];
        qn_cell cell = qn_take_cell_for(&self->columns->items[i], &cells);
        const qn_db_column *column = &self->columns->items[i];
        if (own->is_clear && cell.type != QUERN_NULL &&
            !own->is_clear(cell.text, column->date_order))
            return qn_refuse_unclear_time(column, err);
        if (!own->query.size || cell.type == QUERN_NULL ||
            (own->surely_fits && own->surely_fits(cell.text, own->modifier)))
            continue;
        add_to_batch(self, i, cell);
        if (own->batch.size > BATCH_BYTES / qn_min(self->columns->count, 32))
            QN_TRY(send_batch(self, i, err));
    }
    return QUERN_OK;
}

static quern_status check_rows(const checker *self, quern_error *err)
{
    bool has_checks = false;
    for (size_t i = 0; i < self->columns->count; i++) {
        QN_TRY(qn_wire_check(&self->checks[i].query, err));
        has_checks |= self->checks[i].query.size > 0;
    }
    quern_status st = QUERN_OK;
    while (has_checks && qn_spool_next(self->rows, &st, err))
        st = check_row(self, err);
    for (size_t i = 0; i < self->columns->count && st == QUERN_OK; i++)
        if (self->checks[i].batch.size)
            st = send_batch(self, i, err);
    return st;
}

quern_status qn_postgres_check_values(qn_postgres *self, const char *table,
                                      const qn_db_columns *columns, qn_spool *rows,
                                      quern_error *doubt, quern_error *err)
{
    check *checks = calloc(columns->count, sizeof *checks);
    if (!checks)
        return qn_error_oom(err);
    const checker all = {&self->db, columns, rows, checks, doubt};
    quern_status st = plan_checks(&all, table, err);
    if (st == QUERN_OK)
        st = check_rows(&all, err);
    for (size_t i = 0; i < columns->count; i++) {
        qn_wire_release(&checks[i].query);
        qn_wire_release(&checks[i].batch);
        qn_wire_release(&checks[i].type);
    }
    free(checks);
    return st;
}
#endif
