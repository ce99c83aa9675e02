#include "records/parquet/json_text.h"

#include "records/parquet/stretch.h"

#include <stdio.h>

static QN_NOINLINE bool make_room(qn_pq_json *json, size_t size)
{
    if (json->status == QUERN_OK && size > json->max_bytes)
        json->status = qn_error(json->err, QUERN_FAILED,
                                "a nested value is longer than the limit of %zu bytes; raise "
                                "--memory or --max-record",
                                json->max_bytes);
    if (json->status == QUERN_OK)
        json->status = qn_region_grow(&json->memory, size, json->err);
    return json->status == QUERN_OK;
}

void qn_pq_json_raw(qn_pq_json *json, quern_bytes text)
{
    size_t size = json->size + text.size;
    if (text.size &&
        (size <= qn_min(json->memory.capacity, json->max_bytes) || make_room(json, size))) {
        memcpy(json->memory.data + json->size, text.data, text.size);
        json->size = size;
    }
}

static void put_escape(qn_pq_json *json, char byte)
{
    static const char meanings[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    const char *found = memchr(meanings, byte, sizeof meanings - 1);
    char text[16];
    if (found)
        (void)snprintf(text, sizeof text, "\\%c", letters[found - meanings]);
    else
        (void)snprintf(text, sizeof text, "\\u%04x", (unsigned)byte);
    qn_pq_json_raw(json, quern_text(text));
}

void qn_pq_json_string(qn_pq_json *json, quern_bytes text)
{
    qn_pq_json_raw(json, quern_text("\""));
    size_t start = 0;
    for (size_t i = 0; i < text.size; i++)
        if ((unsigned char)text.data[i] < ' ' || text.data[i] == '"' || text.data[i] == '\\') {
            qn_pq_json_raw(json, qn_bytes(text.data + start, i - start));
            put_escape(json, text.data[i]);
            start = i + 1;
        }
    if (start < text.size)
        qn_pq_json_raw(json, qn_skip(text, start));
    qn_pq_json_raw(json, quern_text("\""));
}

void qn_pq_json_cell(qn_pq_json *json, quern_value cell)
{
    if (cell.type == QUERN_BYTES)
        qn_pq_json_string(json, cell.bytes);
    else
        qn_pq_json_raw(json, cell.type == QUERN_NULL ? quern_text("null") : cell.bytes);
}

void qn_pq_json_separate(qn_pq_json *json)
{
    if (json->size && json->memory.data[json->size - 1] != '{' &&
        json->memory.data[json->size - 1] != '[')
        qn_pq_json_raw(json, quern_text(","));
}

void qn_pq_json_name(qn_pq_json *json, quern_bytes name)
{
    qn_pq_json_separate(json);
    qn_pq_json_string(json, name);
    qn_pq_json_raw(json, quern_text(":"));
}

bool qn_pq_json_expect(qn_pq_json *json, bool holds, const char *fault)
{
    if (!holds && json->status == QUERN_OK)
        json->status = qn_pq_damaged(json->err, fault);
    return json->status == QUERN_OK;
}
