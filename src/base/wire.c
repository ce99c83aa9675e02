/* Numbers are LEB128; a byte string is its size and then its bytes. Text keeps its NUL, so that the
 * reader can use it in place. */
#include "base/wire.h"

#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

static bool make_room(qn_wire *wire, size_t extra)
{
    quern_error unused;
    if (!wire->failed)
        wire->failed = qn_array_reserve(&wire->data, &wire->capacity, wire->size + extra + 1, 1,
                                        &unused) != QUERN_OK;
    return !wire->failed;
}

void qn_wire_raw(qn_wire *wire, quern_bytes bytes)
{
    if (!make_room(wire, bytes.size))
        return;
    *qn_put(wire->data + wire->size, bytes) = '\0';
    wire->size += bytes.size;
}

void qn_wire_printf(qn_wire *wire, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0) {
        wire->failed = true;
        return;
    }
    qn_wire_raw(wire, qn_bytes(text, (size_t)size));
    free(text);
}

void qn_wire_shown(qn_wire *wire, quern_bytes bytes)
{
    for (size_t size; bytes.size; bytes = qn_skip(bytes, size)) {
        utf8proc_int32_t point;
        utf8proc_ssize_t length =
            utf8proc_iterate((const void *)bytes.data, (utf8proc_ssize_t)bytes.size, &point);
        size = length > 1 && utf8proc_category(point) != UTF8PROC_CATEGORY_CC ? (size_t)length : 1;
        if (size > 1)
            qn_wire_raw(wire, qn_bytes(bytes.data, size));
        else if (*bytes.data & 0x80)
            qn_wire_printf(wire, "\\x%02x", (unsigned char)*bytes.data);
        else
            qn_wire_raw(wire, quern_text(qn_excerpt_of(qn_bytes(bytes.data, 1)).text));
    }
}

void qn_wire_number(qn_wire *wire, uint64_t number)
{
    unsigned char digits[10];
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        digits[size++] = (unsigned char)(number | 0x80);
    digits[size++] = (unsigned char)number;
    qn_wire_raw(wire, qn_bytes(digits, size));
}

void qn_wire_bytes(qn_wire *wire, quern_bytes bytes)
{
    qn_wire_number(wire, bytes.size);
    qn_wire_raw(wire, bytes);
}

void qn_wire_text(qn_wire *wire, const char *text)
{
    qn_wire_bytes(wire, qn_bytes(text, text ? strlen(text) + 1 : 0));
}

quern_status qn_wire_check(const qn_wire *wire, quern_error *err)
{
    return wire->failed ? qn_error_oom(err) : QUERN_OK;
}

void qn_wire_release(qn_wire *wire)
{
    free(wire->data);
    *wire = (qn_wire){0};
}

static uint64_t refuse(qn_unwire *in)
{
    in->rest.size = 0;
    in->failed = true;
    return 0;
}

uint64_t qn_unwire_number(qn_unwire *in)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && in->rest.size; shift += 7) {
        unsigned char digit = (unsigned char)*in->rest.data;
        in->rest = qn_skip(in->rest, 1);
        number |= (uint64_t)(digit & 0x7f) << shift;
        if (digit < 0x80)
            return number;
    }
    return refuse(in);
}

size_t qn_unwire_count(qn_unwire *in)
{
    uint64_t count = qn_unwire_number(in);
    return count <= in->rest.size ? count : refuse(in);
}

quern_bytes qn_unwire_bytes(qn_unwire *in)
{
    size_t size = qn_unwire_count(in);
    if (size == 0)
        return qn_bytes("", 0);
    quern_bytes bytes = qn_bytes(in->rest.data, size);
    in->rest = qn_skip(in->rest, size);
    return bytes;
}

const char *qn_unwire_text(qn_unwire *in)
{
    quern_bytes bytes = qn_unwire_bytes(in);
    if (bytes.size && bytes.data[bytes.size - 1] != '\0')
        bytes.size = refuse(in);
    return bytes.size ? bytes.data : NULL;
}

quern_status qn_unwire_check(const qn_unwire *in, quern_error *err)
{
    return in->failed ? qn_error(err, QUERN_DAMAGED, "a message is malformed") : QUERN_OK;
}
