/* A bucket map that is accepted gives every bucket a part, and reads back as it is printed. */
#include "shuffle/bucket_map.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    quern_error err;
    qn_bucket_map map = {0}, again = {0};
    qn_wire text = {0};
    if (qn_bucket_map_parse(&map, "map", qn_bytes(size ? (const void *)data : "", size), &err) ==
        QUERN_OK) {
        qn_bucket_map_print(&map, NULL, &text);
        quern_status st = qn_bucket_map_parse(&again, "map", qn_wire_content(&text), &err);
        assert(st == QUERN_OK && again.bucket_count == map.bucket_count);
        for (size_t i = 0; i < map.bucket_count; i++)
            assert(map.part_of[i] < map.part_count && map.part_of[i] == again.part_of[i]);
    }
    qn_wire_release(&text);
    qn_bucket_map_release(&map);
    qn_bucket_map_release(&again);
    return 0;
}
