/* Any text as a cell of a nested column is refused, or gives each leaf an entry. The survey, which
 * stores nothing, comes to the same answer. The first byte chooses the type of the leaves. */
#include "records/parquet_writer/shredder.h"

#include <assert.h>
#include <stdlib.h>

enum { LEAF_COUNT = 5 };

static const qn_pq_element leaves[] = {
    {.physical = QN_PQ_BOOLEAN},
    {.physical = QN_PQ_INT32},
    {.physical = QN_PQ_INT32, .logical = QN_PQ_DATE},
    {.physical = QN_PQ_INT64},
    {.physical = QN_PQ_INT64, .logical = QN_PQ_TIME, .unit = QN_PQ_MICROS},
    {.physical = QN_PQ_INT64, .logical = QN_PQ_TIMESTAMP, .unit = QN_PQ_NANOS, .is_utc = true},
    {.physical = QN_PQ_INT96},
    {.physical = QN_PQ_FLOAT},
    {.physical = QN_PQ_DOUBLE},
    {.physical = QN_PQ_BYTE_ARRAY},
    {.physical = QN_PQ_BYTE_ARRAY, .logical = QN_PQ_STRING},
    {.physical = QN_PQ_BYTE_ARRAY, .logical = QN_PQ_JSON},
    {.physical = QN_PQ_FIXED_LEN_BYTE_ARRAY, .length = 3},
    {.physical = QN_PQ_FIXED_LEN_BYTE_ARRAY, .length = 2, .logical = QN_PQ_FLOAT16},
    {.physical = QN_PQ_FIXED_LEN_BYTE_ARRAY, .length = 12, .logical = QN_PQ_INTERVAL},
    {.physical = QN_PQ_FIXED_LEN_BYTE_ARRAY, .length = 16, .logical = QN_PQ_UUID},
    {.physical = QN_PQ_FIXED_LEN_BYTE_ARRAY,
     .length = 16,
     .logical = QN_PQ_DECIMAL,
     .precision = 38,
     .scale = 2},
};

/* Fits {"a": LEAF, "l": [{"x": LEAF, "y": [LEAF]}], "m": {LEAF: LEAF}}. */
static void save_schema(qn_pq_element leaf, qn_wire *out)
{
    static const struct {
        const char *name;
        qn_pq_repetition repetition;
        uint32_t child_count;
        qn_pq_logical logical;
    } nodes[] = {
        {"root", QN_PQ_REQUIRED, 1},
        {"column", QN_PQ_OPTIONAL, 3},
        {"a", QN_PQ_OPTIONAL},
        {"l", QN_PQ_OPTIONAL, 1, QN_PQ_LIST},
        {"list", QN_PQ_REPEATED, 1},
        {"element", QN_PQ_OPTIONAL, 2},
        {"x", QN_PQ_REQUIRED},
        {"y", QN_PQ_OPTIONAL, 1, QN_PQ_LIST},
        {"list", QN_PQ_REPEATED, 1},
        {"element", QN_PQ_OPTIONAL},
        {"m", QN_PQ_OPTIONAL, 1, QN_PQ_MAP},
        {"key_value", QN_PQ_REPEATED, 2},
        {"key", QN_PQ_REQUIRED},
        {"value", QN_PQ_OPTIONAL},
    };
    qn_wire_number(out, QN_COUNT_OF(nodes));
    for (size_t i = 0; i < QN_COUNT_OF(nodes); i++) {
        qn_pq_element group = {.physical = QN_PQ_GROUP,
                               .logical = nodes[i].logical,
                               .child_count = nodes[i].child_count};
        qn_pq_element element = group.child_count ? group : leaf;
        element.name = quern_text(nodes[i].name);
        element.repetition = nodes[i].repetition;
        qn_pq_element_save(&element, out);
    }
}

static void shred(const qn_pq_node *column, quern_value cell)
{
    quern_error err;
    qn_pq_workspace work = {.err = &err};
    qn_pq_chunk_writer chunks[LEAF_COUNT] = {0};
    for (const qn_pq_node *node = column; node < column->end; node++)
        if (node->shape == QN_PQ_LEAF_SHAPE)
            qn_pq_chunk_begin(&chunks[node->first_leaf], &work, &node->element, node->repetition,
                              node->definition);
    qn_pq_shredder survey = {&work, .column = column}, shredder = {&work, column, .chunks = chunks};
    bool seems_to_fit = qn_pq_shred(&survey, &cell), fits = qn_pq_shred(&shredder, &cell);
    /* Only a chunk checks that its text is UTF-8. */
    assert(fits == seems_to_fit || (!fits && column[1].element.physical == QN_PQ_BYTE_ARRAY));
    for (size_t i = 0; i < LEAF_COUNT; i++) {
        assert(!fits || chunks[i].definitions.size);
        qn_pq_chunk_writer_release(&chunks[i]);
    }
    qn_pq_shredder_release(&survey);
    qn_pq_shredder_release(&shredder);
    qn_pq_workspace_release(&work);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    QN_SCOPED(qn_wire) saved = {0};
    QN_SCOPED(qn_pq_schema) schema = {0};
    quern_error err;
    save_schema(leaves[data[0] % QN_COUNT_OF(leaves)], &saved);
    quern_status st =
        qn_pq_schema_load(&schema, &(qn_unwire){qn_wire_content(&saved), false}, &err);
    char *text = calloc(1, size + QN_SLACK);
    assert(st == QUERN_OK && text && schema.nodes->leaf_count == LEAF_COUNT);
    memcpy(text, data + 1, size - 1);
    shred(schema.nodes + 1, (quern_value){QUERN_BYTES, {{text, size - 1}}});
    free(text);
    return 0;
}
