#include "base/error.h"

#include <errno.h>
#include <stdio.h>

static void append(quern_error *err, const char *cause)
{
    size_t used = strlen(err->message);
    (void)snprintf(err->message + used, sizeof err->message - used, ": %s", cause);
}

void qn_error_vformat(quern_error *err, const char *format, va_list arguments)
{
    (void)vsnprintf(err->message, sizeof err->message, format, arguments);
}

void qn_error_format(quern_error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    qn_error_vformat(err, format, arguments);
    va_end(arguments);
}

void qn_error_format_errno(quern_error *err, const char *format, ...)
{
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    qn_error_vformat(err, format, arguments);
    va_end(arguments);
    char text[128];
    append(err, strerror_r(number, text, sizeof text));
    errno = number;
}

void qn_error_prefix(quern_error *err, const char *format, ...)
{
    quern_error cause = *err;
    va_list arguments;
    va_start(arguments, format);
    qn_error_vformat(err, format, arguments);
    va_end(arguments);
    append(err, cause.message);
}

qn_excerpt qn_excerpt_of(quern_bytes bytes)
{
    enum { SHOWN_BYTES = 60 };
    qn_excerpt excerpt;
    char *out = excerpt.text;
    size_t shown = bytes.size < SHOWN_BYTES ? bytes.size : SHOWN_BYTES;
    /* Stop before a UTF-8 character, not inside it. */
    while (shown < bytes.size && shown > SHOWN_BYTES - 3 && (bytes.data[shown] & 0xc0) == 0x80)
        shown--;
    for (size_t i = 0; i < shown; i++) {
        unsigned char byte = (unsigned char)bytes.data[i];
        if (byte == '\t' || byte == '\n' || byte == '\r')
            out = stpcpy(out, byte == '\t' ? "\\t" : byte == '\n' ? "\\n" : "\\r");
        else if (byte < ' ' || byte == 0x7f)
            out += snprintf(out, 5, "\\x%02x", byte);
        else
            *out++ = (char)byte;
    }
    (void)stpcpy(out, shown < bytes.size ? "..." : "");
    return excerpt;
}
