/* json_text.h: a user's bytes as a string of JSON. */
#ifndef QN_JSON_TEXT_H
#define QN_JSON_TEXT_H

#include <jansson.h>
#include <quern.h>

/* JSON holds only UTF-8, so any other byte is written as \xHH. NULL without memory. */
json_t *qn_json_of_bytes(quern_bytes bytes);

/* NULL becomes null. */
static inline json_t *qn_json_of_text(const char *text)
{
    return text ? qn_json_of_bytes(quern_text(text)) : json_null();
}

#endif
