#include "records/folders.h"

#include "base/take.h"
#include "base/unicode.h"

#define NULL_FOLDER "__HIVE_DEFAULT_PARTITION__"

/* ---- Reading ---- */

quern_bytes qn_folders_of(const qn_input *input)
{
    quern_bytes path = quern_text(input->path);
    path.size = qn_through_last(path, '/');
    return qn_skip(path, qn_min(input->named_bytes, path.size));
}

bool qn_take_folder(quern_bytes *path, quern_bytes *name, quern_bytes *value)
{
    while (path->size) {
        *value = qn_take_until(path, '/');
        size_t size = value->size;
        *name = qn_take_until(value, '=');
        if (name->size && name->size < size)
            return true;
    }
    return false;
}

/* A % without its two digits stands for itself, as in Hive. */
static quern_bytes unescape(quern_bytes text, char **room)
{
    char *start = *room, *at = start;
    for (size_t size; text.size; text = qn_skip(text, size)) {
        size = qn_starts_in_shape(text, "%ff") ? 3 : 1;
        *at++ = (char)(size == 1 ? (unsigned char)*text.data
                                 : qn_hex_value(text.data[1]) << 4 | qn_hex_value(text.data[2]));
    }
    *at = '\0';
    *room = at + 1;
    return qn_bytes(start, (size_t)(at - start));
}

const char *qn_folder_name(quern_bytes escaped, char **room)
{
    return unescape(escaped, room).data;
}

quern_value qn_folder_value(quern_bytes escaped, char **room)
{
    if (quern_equal(escaped, quern_text(NULL_FOLDER)))
        return (quern_value){QUERN_NULL, .bytes = {"", 0}};
    return (quern_value){QUERN_BYTES, .bytes = unescape(escaped, room)};
}

void qn_add_folder_names(qn_wire *names, quern_bytes path)
{
    for (quern_bytes name, value; qn_take_folder(&path, &name, &value);) {
        bool is_known = false;
        for (quern_bytes rest = qn_wire_content(names), known;
             !is_known && qn_take_folder(&rest, &known, &value);)
            is_known = quern_equal(known, name);
        if (!is_known)
            qn_wire_printf(names, "%.*s=/", (int)name.size, name.data);
    }
}

void qn_folders_identify(quern_bytes path, qn_wire *out)
{
    for (quern_bytes name, value; qn_take_folder(&path, &name, &value);) {
        qn_wire_bytes(out, name);
        qn_wire_bytes(out, value);
    }
    qn_wire_bytes(out, quern_text(""));
}

/* ---- Writing ---- */

static char *put_escape(char *to, unsigned char byte)
{
    static const char digits[] = "0123456789ABCDEF";
    return qn_put(to, qn_bytes((char[]){'%', digits[byte >> 4], digits[byte & 15]}, 3));
}

/* Hive's list. */
static bool needs_escape(unsigned char byte)
{
    static const bool special[128] = {
        ['"'] = true, ['#'] = true, ['%'] = true, ['\''] = true, ['*'] = true,
        ['/'] = true, [':'] = true, ['='] = true, ['?'] = true,  ['\\'] = true,
        ['{'] = true, ['['] = true, [']'] = true, ['^'] = true,  [127] = true};
    return byte < ' ' || (byte < 128 && special[byte]);
}

/* Bytes that are not UTF-8 are escaped too, since S3 and some file systems refuse them. */
static char *put_escaped(char *to, quern_bytes text, bool escapes_first)
{
    for (size_t i = 0, valid_end = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte >= 128 && i >= valid_end)
            valid_end = i + qn_utf8_prefix(qn_skip(text, i));
        if (needs_escape(byte) || (byte >= 128 && i >= valid_end) || (i == 0 && escapes_first))
            to = put_escape(to, byte);
        else
            *to++ = (char)byte;
    }
    return to;
}

char *qn_put_folder(char *to, quern_bytes name, quern_bytes value)
{
    to = put_escaped(to, name, name.size && (*name.data == '.' || *name.data == '_'));
    *to++ = '=';
    if (value.size == 0)
        return qn_put(to, quern_text(NULL_FOLDER));
    return put_escaped(to, value, quern_equal(value, quern_text(NULL_FOLDER)));
}
