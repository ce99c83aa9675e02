/* What a cell becomes in MySQL.
 *
 * Even in strict mode the server rounds 1.5 for an int and half a second for a datetime, reads
 * 01/02/03 as a date, takes 2 for an enum's second member, and pads a binary. So each type has a
 * rule here, which spells a value in one plain way or refuses it. Ranges, lengths and character
 * sets are left to the server, which is strict about those. */
#ifdef QN_HAVE_MYSQL
#include "base/take.h"
#include "base/time_text.h"
#include "base/unicode.h"
#include "db/mysql.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

typedef enum verdict { KEPT, CHANGED, UNREADABLE } verdict;

struct qn_mysql_type {
    const char *name;
    qn_db_kind kind;
    bool is_for_strings;
    verdict (*put)(qn_wire *sql, const qn_mysql_column *column, quern_bytes text);
};

/* ---- Strings ---- */

static verdict put_quoted(qn_wire *sql, quern_bytes text)
{
    qn_wire_raw(sql, quern_text("'"));
    size_t start = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\'' || text.data[i] == '\\') { /* each is doubled */
            qn_wire_raw(sql, qn_bytes(text.data + start, i + 1 - start));
            start = i;
        }
    }
    qn_wire_raw(sql, qn_skip(text, start));
    qn_wire_raw(sql, quern_text("'"));
    return KEPT;
}

static verdict put_text(qn_wire *sql, const qn_mysql_column *column, quern_bytes text)
{
    (void)column;
    return qn_utf8_prefix(text) < text.size ? UNREADABLE : put_quoted(sql, text);
}

static verdict put_char(qn_wire *sql, const qn_mysql_column *column, quern_bytes text)
{
    return qn_ends_with(text, quern_text(" ")) ? CHANGED : put_text(sql, column, text);
}

static verdict put_bytes(qn_wire *sql, const qn_mysql_column *column, quern_bytes text)
{
    (void)column;
    qn_wire_raw(sql, quern_text("_binary"));
    return put_quoted(sql, text);
}

static verdict put_binary(qn_wire *sql, const qn_mysql_column *column, quern_bytes text)
{
    return text.size == (size_t)column->length ? put_bytes(sql, column, text) : CHANGED;
}

/* Takes one of the members in a type such as enum('a','b'), and tells if it is `wanted`. The server
 * shows a character of four bytes as ?. */
static bool take_member(quern_bytes *members, quern_bytes wanted)
{
    static const char escapes[256] = {['\\'] = '\\', ['n'] = '\n', ['r'] = '\r'};
    bool is_same = true;
    while (members->size) {
        char byte = *members->data;
        *members = qn_skip(*members, 1);
        if (byte == '\'' && !qn_take(members, "'"))
            break;
        if (byte == '\\' && members->size) {
            byte = escapes[(unsigned char)*members->data];
            *members = qn_skip(*members, 1);
        }
        bool is_hidden = byte == '?' && wanted.size >= 4 && (unsigned char)*wanted.data >= 0xf0;
        is_same &= is_hidden || (wanted.size && *wanted.data == byte);
        wanted = qn_skip(wanted, qn_min(wanted.size, is_hidden ? 4 : 1));
    }
    return is_same && wanted.size == 0;
}

/* Takes members up to and including `wanted`. */
static bool find_member(quern_bytes *members, quern_bytes wanted)
{
    while (qn_take(members, "('") || qn_take(members, ",'"))
        if (take_member(members, wanted))
            return true;
    return false;
}

static quern_bytes members_of(const qn_db_column *column)
{
    return quern_text(column->type + strcspn(column->type, "("));
}

static verdict put_enum(qn_wire *sql, const qn_mysql_column *column, quern_bytes text)
{
    quern_bytes members = members_of(column->column);
    return find_member(&members, text) ? put_text(sql, column, text) : UNREADABLE;
}

/* The server would put the members in the order of the type, once each. */
static verdict put_set(qn_wire *sql, const qn_mysql_column *column, quern_bytes text)
{
    quern_bytes members = members_of(column->column);
    for (quern_bytes rest = text; rest.size;)
        if (!find_member(&members, qn_take_until(&rest, ',')))
            return CHANGED;
    return qn_ends_with(text, quern_text(",")) ? CHANGED : put_text(sql, column, text);
}

static bool has_long_number(quern_bytes json)
{
    for (size_t i = 0; i < json.size; i++) {
        if (json.data[i] == '"')
            for (i++; i < json.size && json.data[i] != '"'; i++)
                i += json.data[i] == '\\';
        size_t start = i;
        while (i < json.size && json.data[i] && strchr("0123456789+-.eE", json.data[i]))
            i++;
        if (i > start && !qn_fits_machine_number(qn_bytes(json.data + start, i - start)))
            return true;
    }
    return false;
}

static bool repeats_a_name(quern_bytes json)
{
    json_error_t error;
    json_t *parsed =
        json_loadb(json.data, json.size,
                   JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    json_decref(parsed);
    return !parsed && json_error_code(&error) == json_error_duplicate_key;
}

/* MariaDB keeps the text. MySQL keeps one member of each name, and makes fractions doubles. */
static verdict put_json(qn_wire *sql, const qn_mysql_column *column, quern_bytes text)
{
    bool would_change = column->rewrites_json && (has_long_number(text) || repeats_a_name(text));
    return would_change ? CHANGED : put_text(sql, column, text);
}

/* ---- Numbers ---- */

bool qn_mysql_measure(quern_bytes number, long *whole_digits, long *places, long *needed_places)
{
    quern_number unused;
    if (!quern_parse_number(number, &unused))
        return false;
    number = qn_trimmed(number);
    long count = 0, point = -1, first = -1, end = 0;
    int64_t exponent = 0;
    for (size_t i = 0; i < number.size; i++) {
        char byte = number.data[i];
        if (byte == 'e' || byte == 'E') {
            (void)qn_parse_int(qn_skip(number, i + 1), &exponent);
            break;
        }
        point = byte == '.' ? count : point;
        count += qn_is_digit(byte);
        if (qn_is_digit(byte) && byte != '0') {
            first = first < 0 ? count - 1 : first;
            end = count;
        }
    }
    point = (point < 0 ? count : point) + (first < 0 ? 0 : (long)exponent);
    *whole_digits = first >= 0 && point > first ? point - first : 0;
    *places = count > point ? count - point : 0;
    *needed_places = end > point ? end - point : 0;
    return true;
}

static verdict check_places(quern_bytes text, int most_places)
{
    long whole_digits, places, needed_places;
    if (!qn_mysql_measure(text, &whole_digits, &places, &needed_places))
        return UNREADABLE;
    return most_places >= 0 && needed_places > most_places ? CHANGED : KEPT;
}

/* With an exponent, a bare number would be a double. */
static verdict put_exact(qn_wire *sql, quern_bytes text, int most_places)
{
    verdict found = check_places(text, most_places);
    if (found != KEPT)
        return found;
    text = qn_trimmed(text);
    if (memchr(text.data, 'e', text.size) || memchr(text.data, 'E', text.size))
        return put_quoted(sql, text);
    qn_wire_raw(sql, text);
    return KEPT;
}

static verdict put_decimal(qn_wire *sql, const qn_mysql_column *column, quern_bytes text)
{
    return put_exact(sql, text, column->places < 0 ? 0 : column->places);
}

/* BOOLEAN is another name for tinyint(1). */
static verdict put_integer(qn_wire *sql, const qn_mysql_column *column, quern_bytes text)
{
    int64_t integer;
    bool is_truth = quern_equal(text, quern_text("true")) || quern_equal(text, quern_text("false"));
    if (!qn_parse_int(text, &integer) && !(is_truth && column->length == 1))
        return put_exact(sql, text, 0);
    qn_wire_raw(sql, text);
    return KEPT;
}

/* In quotes, a number would be taken for its characters' bits. */
static verdict put_bits(qn_wire *sql, const qn_mysql_column *column, quern_bytes text)
{
    quern_bytes rest = text;
    bool is_plain = qn_take_digits(&rest) && rest.size == 0 &&
                    (text.size < strlen("18446744073709551615") ||
                     (text.size == strlen("18446744073709551615") &&
                      memcmp(text.data, "18446744073709551615", text.size) <= 0));
    return is_plain || !qn_has_digit(text) ? put_integer(sql, column, text) : UNREADABLE;
}

/* The server would take 24 for 2024. */
static verdict put_year(qn_wire *sql, const qn_mysql_column *column, quern_bytes text)
{
    int64_t year;
    if (!qn_parse_int(text, &year))
        return UNREADABLE;
    return year > 0 && year < 100 ? CHANGED : put_integer(sql, column, text);
}

static verdict put_real(qn_wire *sql, const qn_mysql_column *column, quern_bytes text,
                        bool is_single)
{
    double real;
    verdict found = check_places(text, column->places);
    if (found != KEPT)
        return found;
    bool fits =
        is_single ? qn_fits_float(text) : column->column->gets_floats || qn_fits_double(text);
    if (!fits || !qn_parse_double(qn_trimmed(text), &real) || !isfinite(real))
        return CHANGED;
    /* The largest float's shortest text is a little more than a FLOAT takes. */
    char room[QN_NUMBER_TEXT_BYTES];
    real = is_single && column->places < 0 ? (float)real : real;
    qn_wire_raw(sql, qn_value_text(&(quern_value){QUERN_DOUBLE, .real = real}, room));
    return KEPT;
}

static verdict put_float(qn_wire *sql, const qn_mysql_column *column, quern_bytes text)
{
    return put_real(sql, column, text, true);
}

static verdict put_double(qn_wire *sql, const qn_mysql_column *column, quern_bytes text)
{
    return put_real(sql, column, text, false);
}

/* ---- Times ---- */

/* Whether a fraction of a second has more digits than the column keeps. */
static bool is_too_fine(const qn_mysql_column *column, quern_bytes time)
{
    qn_take_until(&time, ':');
    qn_take_until(&time, '.');
    for (int i = 0; i < (int)time.size && qn_is_digit(time.data[i]); i++)
        if (i >= column->length && time.data[i] != '0')
            return true;
    return false;
}

/* MariaDB warns of even zeros beyond the sixth place. */
static quern_bytes without_nanoseconds(quern_bytes time)
{
    size_t point = qn_through_last(time, '.');
    return qn_bytes(time.data, point ? qn_min(time.size, point + strlen("999999")) : time.size);
}

static bool is_only_fraction(quern_bytes text)
{
    return text.size == 0 || (qn_take(&text, ".") && qn_take_digits(&text) && text.size == 0);
}

static verdict put_time(qn_wire *sql, const qn_mysql_column *column, quern_bytes text)
{
    int unused;
    quern_bytes rest = text;
    qn_take(&rest, "-");
    if (!qn_take_digits(&rest) || !qn_take(&rest, ":") || !qn_take_number(&rest, 2, 2, &unused))
        return UNREADABLE;
    if (rest.size &&
        !(qn_take(&rest, ":") && qn_take_number(&rest, 2, 2, &unused) && is_only_fraction(rest)))
        return UNREADABLE;
    return is_too_fine(column, text) ? CHANGED : put_quoted(sql, without_nanoseconds(text));
}

/* As the server prints it, which includes dates such as 0000-00-00. */
static bool is_as_printed(quern_bytes text, bool with_time)
{
    const char *shape = with_time ? "9999-99-99 99:99:99" : "9999-99-99";
    return qn_starts_in_shape(text, shape) &&
           (with_time ? is_only_fraction(qn_skip(text, strlen(shape)))
                      : text.size == strlen(shape));
}

static bool ends_in_utc(quern_bytes text)
{
    static const char *const ends[] = {"Z", "z", "UTC", "GMT", "+00", "+0000", "+00:00"};
    for (size_t i = 0; i < QN_COUNT_OF(ends); i++)
        if (qn_ends_with(qn_trimmed(text), quern_text(ends[i])))
            return true;
    return false;
}

/* A TIMESTAMP is given as a local time, so that defaults and triggers see the server's time zone.
 * Where that is ambiguous, the first form fails, and mysql_write.c sends the row again in UTC. */
static void put_moment(qn_wire *sql, quern_time time)
{
    long long seconds = time.seconds;
    int micros = time.nanoseconds / 1000;
    qn_wire_printf(
        sql, "IF(UNIX_TIMESTAMP(FROM_UNIXTIME(%lld))=%lld,FROM_UNIXTIME(%lld.%06d),'unclear')",
        seconds, seconds, seconds, micros);
}

static verdict put_local(qn_wire *sql, const qn_mysql_column *column, quern_bytes text)
{
    if (column->type->kind != QN_DB_ZONED_TIMESTAMP || qn_starts_with(text, quern_text("0000")))
        return put_quoted(sql, text);
    qn_wire_printf(sql, "IF(@quern_zone IS NULL,'%.*s',CONVERT_TZ('%.*s',@quern_zone,'+00:00'))",
                   (int)text.size, text.data, (int)text.size, text.data);
    return KEPT;
}

bool qn_mysql_fits_timestamp(quern_bytes text)
{
    quern_time time;
    return !quern_parse_time(text, &time) || (time.seconds > 0 && time.seconds <= INT32_MAX);
}

static verdict put_date_and_time(qn_wire *sql, const qn_mysql_column *column, quern_bytes text)
{
    qn_db_kind kind = column->type->kind;
    qn_time_span span;
    if (is_too_fine(column, text))
        return CHANGED;
    if (is_as_printed(text, false) || (kind != QN_DB_DATE && is_as_printed(text, true)))
        return put_local(sql, column, without_nanoseconds(text));
    if (!qn_is_written_date(text, column->column->date_order, &span))
        return UNREADABLE;
    if (kind == QN_DB_ZONED_TIMESTAMP && span.has_offset) {
        if (span.start.seconds <= 0)
            return UNREADABLE;
        put_moment(sql, span.start);
        return KEPT;
    }
    bool has_time_of_day = span.start.seconds % QN_DAY || span.start.nanoseconds;
    if ((span.has_offset && !ends_in_utc(text)) || (kind == QN_DB_DATE && has_time_of_day))
        return CHANGED;
    char room[QUERN_TIME_SIZE];
    text = qn_time_format(span.start, 0, room);
    text.size = kind == QN_DB_DATE ? strlen("2024-01-31") : text.size - strlen("Z");
    return put_local(sql, column, text);
}

/* ---- Types ---- */

static const qn_mysql_type *type_of(const qn_db_column *column)
{
    static const qn_mysql_type types[] = {
        {"tinyint", QN_DB_INTEGER, false, put_integer},
        {"smallint", QN_DB_INTEGER, false, put_integer},
        {"mediumint", QN_DB_INTEGER, false, put_integer},
        {"int", QN_DB_INTEGER, false, put_integer},
        {"bigint", QN_DB_INTEGER, false, put_integer},
        {"bit", QN_DB_INTEGER, false, put_bits},
        {"year", QN_DB_INTEGER, false, put_year},
        {"decimal", QN_DB_DECIMAL, false, put_decimal},
        {"float", QN_DB_REAL, false, put_float},
        {"double", QN_DB_REAL, false, put_double},
        {"date", QN_DB_DATE, false, put_date_and_time},
        {"datetime", QN_DB_TIMESTAMP, false, put_date_and_time},
        {"timestamp", QN_DB_ZONED_TIMESTAMP, false, put_date_and_time},
        {"time", QN_DB_TEXT, false, put_time},
        {"char", QN_DB_TEXT, true, put_char},
        {"varchar", QN_DB_TEXT, true, put_text},
        {"tinytext", QN_DB_TEXT, true, put_text},
        {"text", QN_DB_TEXT, true, put_text},
        {"mediumtext", QN_DB_TEXT, true, put_text},
        {"longtext", QN_DB_TEXT, true, put_text},
        {"enum", QN_DB_TEXT, false, put_enum},
        {"set", QN_DB_TEXT, true, put_set},
        {"json", QN_DB_JSON, false, put_json},
        {"uuid", QN_DB_UUID, false, put_text},
        {"inet", QN_DB_TEXT, false, put_text},
        {"binary", QN_DB_BLOB, true, put_binary},
    };
    /* Blobs, and shapes and vectors in the server's own form. */
    static const qn_mysql_type other = {"", QN_DB_BLOB, true, put_bytes};
    quern_bytes declared = quern_text(column->type), name = qn_take_letters(&declared);
    for (size_t i = 0; i < QN_COUNT_OF(types); i++)
        if (quern_equal(name, quern_text(types[i].name)))
            return &types[i];
    return &other;
}

void qn_mysql_classify(qn_db_column *column)
{
    const qn_mysql_type *type = type_of(column);
    quern_bytes members = members_of(column);
    column->kind = type->kind;
    column->is_for_strings = type->is_for_strings || find_member(&members, quern_text(""));
}

qn_mysql_column qn_mysql_column_of(const qn_mysql *self, const qn_db_column *column)
{
    qn_mysql_column made = {column, type_of(column), -1, -1, !self->is_mariadb};
    quern_bytes numbers = members_of(column);
    if (qn_take(&numbers, "(") && qn_take_number(&numbers, 1, 9, &made.length) &&
        qn_take(&numbers, ","))
        qn_take_number(&numbers, 1, 9, &made.places);
    return made;
}

static quern_status refuse(const qn_mysql_column *column, verdict found, quern_error *err)
{
    qn_excerpt name = qn_excerpt_of(quern_text(column->column->name));
    qn_excerpt type = qn_excerpt_of(quern_text(column->column->type));
    if (found == CHANGED)
        return qn_error(err, QUERN_FAILED,
                        "column %s would round or cut the value, or change it, since it is %s",
                        name.text, type.text);
    if (column->type->put == put_text || column->type->put == put_char)
        return qn_error(err, QUERN_FAILED,
                        "column %s takes only UTF-8; a blob column takes any bytes", name.text);
    if (column->type->put == put_date_and_time)
        return qn_refuse_unclear_time(column->column, err);
    return qn_error(err, QUERN_FAILED, "column %s is %s, which has no such value", name.text,
                    type.text);
}

quern_status qn_mysql_put_value(qn_wire *sql, const qn_mysql_column *column, qn_cell cell,
                                quern_error *err)
{
    if (cell.type != QUERN_NULL) {
        verdict found = column->type->put(sql, column, cell.text);
        return found == KEPT ? QUERN_OK : refuse(column, found, err);
    }
    /* An older server would put the present time in its place. */
    if (column->column->refuses_null && column->type->kind == QN_DB_ZONED_TIMESTAMP)
        return qn_error(err, QUERN_FAILED, "column %s cannot be null",
                        qn_excerpt_of(quern_text(column->column->name)).text);
    qn_wire_raw(sql, quern_text("NULL"));
    return QUERN_OK;
}
#endif
