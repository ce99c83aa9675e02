#include "records/parquet/cells.h"

#include "records/parquet_writer/column_type.h"
#include <stdlib.h>

/* ---- The columns ---- */

/* They are the root's children. But where rows are written as a table, --explode turns the members
 * of the structs on its path into columns, as it does in JSON. */
typedef struct column_list {
    const qn_pq_schema *schema;
    const char *expanded; /* that path, or NULL */
    quern_status (*add)(struct column_list *list, qn_pq_place place, quern_error *err);
    void *context;
    qn_wire name;
    size_t count;
    const char *exploded; /* the path of --explode, whether or not it is expanded */
} column_list;

static quern_status add_columns(column_list *list, qn_pq_place parent, quern_error *err)
{
    size_t prefix_bytes = list->name.size;
    QN_PQ_EACH_CHILD (child, parent.node) {
        list->name.size = prefix_bytes;
        qn_wire_raw(&list->name, child->element.name);
        qn_wire_printf(&list->name, "%s", "");
        QN_TRY(qn_wire_check(&list->name, err));
        qn_pq_place place = {child, child, .top_bytes = list->name.size};
        if (parent.top)
            place = (qn_pq_place){parent.top, child, .top_bytes = parent.top_bytes};
        bool is_on_path = list->expanded && qn_json_path_starts_with(quern_text(list->expanded),
                                                                     qn_wire_content(&list->name));
        if (is_on_path && strlen(list->expanded) == list->name.size)
            qn_pq_enter_list(&place);
        if (is_on_path && place.node->shape == QN_PQ_STRUCT_SHAPE &&
            (place.is_item || place.node->element.repetition != QN_PQ_REPEATED)) {
            qn_wire_raw(&list->name, quern_text("."));
            QN_TRY(add_columns(list, place, err));
        } else {
            QN_TRY(list->add(list, place, err));
            list->count++;
        }
    }
    return QUERN_OK;
}

static quern_status list_columns(column_list *list, quern_error *err)
{
    quern_status st = add_columns(list, (qn_pq_place){.node = list->schema->nodes}, err);
    qn_wire_release(&list->name);
    return st;
}

static quern_status save_column(column_list *list, qn_pq_place place, quern_error *err)
{
    QN_SCOPED(qn_wire) type = {0};
    /* Such a column's cells have one item in the place of the list. */
    bool holds_exploded =
        list->exploded && !list->expanded &&
        qn_json_path_starts_with(quern_text(list->exploded), qn_wire_content(&list->name));
    qn_pq_place typed = place;
    if (holds_exploded && strlen(list->exploded) == list->name.size && qn_pq_enter_list(&typed))
        holds_exploded = false;
    qn_pq_type_save(typed.node, typed.is_item, &type);
    QN_TRY(qn_wire_check(&type, err));
    /* A column of nulls says nothing of the next file's. */
    qn_stored_type stored = {qn_wire_content(&type),
                             typed.node->element.logical != QN_PQ_ALWAYS_NULL && !holds_exploded};
    qn_typed_column_save(qn_wire_content(&list->name), qn_pq_type_of(place.node, place.is_item),
                         stored, list->context);
    return qn_wire_check(list->context, err);
}

/* After the description and the schema, the layout has the path that is expanded. */
quern_status qn_pq_save_layout(const qn_reading *reading, quern_bytes schema, qn_opening *opening,
                               qn_budget *budget, quern_error *err)
{
    QN_SCOPED(qn_pq_schema) tree = {.memory.budget = budget};
    QN_SCOPED(qn_wire) columns = {0};
    QN_TRY(qn_pq_schema_load(&tree, &(qn_unwire){schema, false}, err));
    column_list list = {&tree, reading->carries_cells ? reading->options->explode : NULL,
                        save_column, .context = &columns, .exploded = reading->options->explode};
    QN_TRY(list_columns(&list, err));
    opening->description.count = list.count;
    qn_opening_save(opening);
    qn_wire_raw(&opening->layout, qn_wire_content(&columns));
    qn_wire_raw(&opening->layout, schema);
    qn_wire_text(&opening->layout, list.expanded);
    return qn_wire_check(&opening->layout, err);
}

/* ---- Trees ---- */

/* A leaf's place in `needs` has this too, until the cursors are made. */
enum { IN_TREE = 128 };

static qn_pq_tree *find_tree(const qn_pq_cells *cells, const qn_pq_node *top)
{
    for (size_t i = cells->tree_count; i--;)
        if (cells->trees[i].top == top)
            return &cells->trees[i];
    return NULL;
}

static qn_pq_tree *tree_of(qn_pq_cells *cells, const qn_pq_node *top, const qn_reading *reading)
{
    qn_pq_tree *tree = find_tree(cells, top);
    const qn_region empty = {.budget = cells->pages.stored.budget};
    if (!tree)
        *(tree = &cells->trees[cells->tree_count++]) = (qn_pq_tree){
            top, .json = {empty, .max_bytes = reading->max_record_bytes}, .picker.mirror = empty};
    return tree;
}

/* From malloc. Its `data` is NULL if there is no memory. */
static quern_bytes path_in_tree(quern_bytes path, qn_pq_place place)
{
    quern_bytes member = quern_text(QN_PQ_TREE_MEMBER), rest = qn_skip(path, place.top_bytes);
    char *text = malloc(member.size + rest.size + QN_SLACK);
    if (text)
        *qn_put(qn_put(text, member), rest) = '\0';
    return qn_bytes(text, member.size + rest.size);
}

quern_status qn_pq_tree_pick(qn_pq_tree *tree, quern_error *err)
{
    quern_bytes value = qn_skip(tree->text, strlen("{\"" QN_PQ_TREE_MEMBER "\":"));
    if (tree->path_count == 1 && tree->paths->text.size == strlen(QN_PQ_TREE_MEMBER) &&
        (*value.data == '[' || *value.data == '{')) {
        *tree->paths->value = (quern_value){QUERN_JSON, .bytes = {value.data, value.size - 1}};
        return QUERN_OK;
    }
    for (size_t i = 0; i < tree->path_count; i += QN_MAX_JSON_PATHS)
        QN_TRY(qn_json_pick(&tree->picker, tree->text, tree->paths + i,
                            qn_min(tree->path_count - i, QN_MAX_JSON_PATHS), err));
    return QUERN_OK;
}

/* For quern_field, whose job has every column read. */
static quern_status find_path(qn_binding *binding, const char *name, quern_value *value,
                              quern_error *err)
{
    qn_pq_cells *cells = (qn_pq_cells *)binding;
    qn_pq_place place = qn_pq_find_path(&cells->schema, name, cells->exploded);
    qn_pq_tree *tree = find_tree(cells, place.top);
    if (!tree)
        return qn_binding_find(binding, name, &(size_t){0}, err);
    qn_json_path path = {path_in_tree(quern_text(name), place), value};
    quern_status st =
        path.text.data ? qn_json_pick(&tree->picker, tree->text, &path, 1, err) : qn_error_oom(err);
    free((char *)path.text.data);
    return st;
}

/* ---- Choosing what to read ---- */

/* The leaves of `flats`, which are allocated once their number is known. */
typedef struct flat_choice {
    const qn_pq_node *leaf;
    quern_value *cell;
} flat_choice;

typedef struct chooser {
    qn_pq_cells *cells;
    const qn_reading *reading;
    flat_choice *flats;
} chooser;

static quern_status add_cell(chooser *c, quern_bytes path, qn_pq_place place, quern_value *cell,
                             quern_error *err)
{
    qn_pq_cells *cells = c->cells;
    const qn_pq_node *node = place.node;
    if (!qn_pq_is_nested(node) && !find_tree(cells, place.top)) {
        c->flats[cells->flat_count++] = (flat_choice){node, cell};
        cells->needs[node->first_leaf] |= QN_PQ_NEEDS_VALUES;
        return QUERN_OK;
    }
    for (size_t i = 0; i < node->leaf_count; i++)
        cells->needs[node->first_leaf + i] |= QN_PQ_NEEDS_VALUES | IN_TREE;
    qn_pq_tree *tree = tree_of(cells, place.top, c->reading);
    QN_TRY(qn_array_reserve(&tree->paths, &tree->path_capacity, tree->path_count + 1,
                            sizeof *tree->paths, err));
    qn_json_path *added = &tree->paths[tree->path_count++];
    *added = (qn_json_path){path_in_tree(path, place), cell};
    return added->text.data ? QUERN_OK : qn_error_oom(err);
}

static quern_status choose_column(column_list *list, qn_pq_place place, quern_error *err)
{
    chooser *c = list->context;
    qn_binding *binding = &c->cells->binding;
    if (list->count == binding->description.count)
        return qn_error(err, QUERN_DAMAGED, "an input's layout lacks a column");
    bool is_needed = binding->schema || !c->reading->job->reads_only_fields;
    for (size_t i = 0; i < binding->field_count && !is_needed; i++)
        is_needed = binding->field_columns[i] == list->count;
    return is_needed
               ? add_cell(c, qn_wire_content(&list->name), place, &binding->row[list->count], err)
               : QUERN_OK;
}

static quern_status choose_field(chooser *c, size_t index, quern_error *err)
{
    qn_pq_cells *cells = c->cells;
    qn_binding *binding = &cells->binding;
    const qn_wanted_field *wanted = &binding->wanted[index];
    qn_pq_field *field = &cells->fields[index];
    size_t column = binding->field_columns[index];
    field->cell = &binding->row[column];
    if (column != binding->description.count ||
        !qn_input_is_among(binding->description.input, wanted->input) ||
        qn_binding_constant(binding, wanted->name))
        return QUERN_OK;
    for (size_t i = 0; i < index; i++)
        if (cells->fields[i].cell == &cells->fields[i].own &&
            strcmp(binding->wanted[i].name, wanted->name) == 0) {
            field->cell = cells->fields[i].cell;
            return QUERN_OK;
        }
    quern_status st = qn_binding_find(binding, wanted->name, &column, err);
    qn_pq_place place = qn_pq_find_path(&cells->schema, wanted->name, cells->exploded);
    if (!place.node ||
        (place.node == place.top && !cells->exploded && !place.is_inside && !place.is_item))
        return st;
    field->cell = &field->own;
    return add_cell(c, quern_text(wanted->name), place, &field->own, err);
}

/* In a join, the field may be the other input's. */
static quern_status choose_exploded(chooser *c, qn_pq_place *place, quern_error *err)
{
    const qn_reading *reading = c->reading;
    const char *path = reading->options->explode;
    *place = path ? qn_pq_find_path(&c->cells->schema, path, path) : (qn_pq_place){0};
    if (place->node) {
        qn_pq_tree *tree = tree_of(c->cells, place->top, reading);
        c->cells->exploded = path;
        tree->exploded = path_in_tree(quern_text(path), *place);
        return tree->exploded.data ? QUERN_OK : qn_error_oom(err);
    }
    if (!path || (reading->schemas && reading->schemas->next))
        return QUERN_OK;
    quern_status st = qn_columns_find(&c->cells->binding.description, path, &(size_t){0}, err);
    return qn_error_wrap(err, st, "--explode");
}

/* One leaf is enough to count a list's items. */
static void need_some_leaf(qn_pq_cells *cells, const qn_pq_node *node)
{
    uint8_t *needs = cells->needs + node->first_leaf;
    for (size_t i = 0; i < node->leaf_count; i++)
        if (needs[i] & IN_TREE)
            return;
    while (node->shape == QN_PQ_STRUCT_SHAPE && node->leaf_count && node[1].leaf_count)
        node++;
    for (size_t i = 0; i < node->leaf_count; i++)
        needs[i] |= QN_PQ_NEEDS_VALUES | IN_TREE;
}

/* A job that only counts rows reads one column all the same, since the footer alone could claim any
 * number. Booleans are the cheapest, and then the numbers. */
static void choose_counted_leaf(chooser *c)
{
    qn_pq_cells *cells = c->cells;
    const qn_pq_node *root = cells->schema.nodes, *best = NULL;
    for (const qn_pq_node *leaf = root; leaf < root->end; leaf++)
        if (leaf->shape == QN_PQ_LEAF_SHAPE && !leaf->repetition &&
            (!best || leaf->element.physical < best->element.physical))
            best = leaf;
    if (best) {
        c->flats[cells->flat_count++] = (flat_choice){best, &cells->unused};
        cells->needs[best->first_leaf] |= QN_PQ_NEEDS_VALUES;
    } else if (root->leaf_count) {
        tree_of(cells, root + 1, c->reading);
        need_some_leaf(cells, root + 1);
    }
}

static quern_status choose_cells(chooser *c, const char *expanded, quern_error *err)
{
    qn_pq_cells *cells = c->cells;
    qn_pq_place exploded;
    QN_TRY(choose_exploded(c, &exploded, err));
    QN_TRY(
        list_columns(&(column_list){&cells->schema, expanded, choose_column, .context = c}, err));
    for (size_t i = 0; i < cells->binding.field_count; i++)
        QN_TRY(choose_field(c, i, err));
    if (exploded.node)
        need_some_leaf(cells, exploded.node);
    if (cells->flat_count + cells->tree_count == 0)
        choose_counted_leaf(c);
    return QUERN_OK;
}

/* ---- The readers ---- */

static quern_status make_flats(qn_pq_cells *cells, const flat_choice *choices,
                               const qn_reading *reading, quern_error *err)
{
    QN_TRY(
        qn_region_reserve(&cells->flat_memory, (cells->flat_count + 1) * sizeof(qn_pq_flat), err));
    cells->flats = (qn_pq_flat *)(void *)cells->flat_memory.data;
    for (size_t i = 0; i < cells->flat_count; i++) {
        qn_pq_flat *flat = &cells->flats[i];
        qn_pq_column_init(&flat->column, choices[i].leaf, &cells->pages);
        flat->type = qn_pq_type_of(choices[i].leaf, false);
        flat->cell = choices[i].cell;
        for (size_t j = 0; j < cells->binding.field_count; j++) {
            if (cells->fields[j].cell != flat->cell)
                continue;
            cells->fields[j].flat = flat;
            if (j >= reading->own_field_count)
                cells->needs[choices[i].leaf->first_leaf] |= QN_PQ_NEEDS_BOUNDS;
        }
    }
    return QUERN_OK;
}

static quern_status make_cursors(qn_pq_cells *cells, quern_error *err)
{
    const qn_pq_node *root = cells->schema.nodes;
    uint32_t *ranks = cells->leaves.ranks;
    for (size_t i = 0; i < root->leaf_count; i++) {
        ranks[i + 1] = ranks[i] + !!(cells->needs[i] & IN_TREE);
        cells->needs[i] &= (uint8_t)~IN_TREE;
    }
    QN_TRY(qn_region_reserve(&cells->cursor_memory,
                             ranks[root->leaf_count] * sizeof(qn_pq_cursor) + 1, err));
    cells->leaves.cursors = (qn_pq_cursor *)(void *)cells->cursor_memory.data;
    for (const qn_pq_node *leaf = root; leaf < root->end; leaf++)
        if (leaf->shape == QN_PQ_LEAF_SHAPE && ranks[leaf->first_leaf + 1] > cells->cursor_count)
            qn_pq_column_init(&cells->leaves.cursors[cells->cursor_count++].column, leaf,
                              &cells->pages);
    return QUERN_OK;
}

quern_status qn_pq_cells_open(qn_pq_cells *cells, const qn_reading *reading, quern_bytes layout,
                              qn_budget *budget, quern_error *err)
{
    qn_unwire in = {layout, false};
    cells->binding.find_path = find_path;
    cells->schema.memory.budget = cells->flat_memory.budget = cells->cursor_memory.budget = budget;
    cells->pages.codecs.heap.budget = cells->pages.stored.budget = budget;
    QN_TRY(qn_binding_open(&cells->binding, reading, &in, budget, err));
    cells->binding.is_like_schema = false; /* a record's text does not hold its cells exactly */
    QN_TRY(qn_pq_schema_load(&cells->schema, &in, err));

    const qn_pq_node *root = cells->schema.nodes;
    size_t field_count = reading->field_count;
    chooser c = {cells, reading, calloc(root->leaf_count + field_count + 1, sizeof *c.flats)};
    cells->needs = calloc(root->leaf_count + 1, sizeof *cells->needs);
    cells->leaves.ranks = calloc(root->leaf_count + 1, sizeof *cells->leaves.ranks);
    cells->fields = calloc(field_count + 1, sizeof *cells->fields);
    cells->trees = calloc(root->element.child_count + 1, sizeof *cells->trees);
    quern_status st =
        c.flats && cells->needs && cells->leaves.ranks && cells->fields && cells->trees
            ? choose_cells(&c, qn_unwire_text(&in), err)
            : qn_error_oom(err);
    if (st == QUERN_OK)
        st = make_flats(cells, c.flats, reading, err);
    free(c.flats);
    return st == QUERN_OK ? make_cursors(cells, err) : st;
}

static void release_tree(qn_pq_tree *tree)
{
    for (size_t i = 0; i < tree->path_count; i++)
        free((char *)tree->paths[i].text.data);
    free(tree->paths);
    free((char *)tree->exploded.data);
    qn_region_release(&tree->json.memory);
    qn_region_release(&tree->picker.mirror);
}

void qn_pq_cells_release(qn_pq_cells *cells)
{
    for (size_t i = 0; cells->flats && i < cells->flat_count; i++)
        qn_pq_column_release(&cells->flats[i].column);
    for (size_t i = 0; i < cells->cursor_count; i++)
        qn_pq_column_release(&cells->leaves.cursors[i].column);
    for (size_t i = 0; i < cells->tree_count; i++)
        release_tree(&cells->trees[i]);
    free(cells->trees);
    free(cells->fields);
    free(cells->leaves.ranks);
    free(cells->needs);
    qn_region_release(&cells->flat_memory);
    qn_region_release(&cells->cursor_memory);
    qn_region_release(&cells->pages.stored);
    qn_pq_codecs_release(&cells->pages.codecs);
    qn_pq_schema_release(&cells->schema);
    qn_binding_release(&cells->binding);
}
