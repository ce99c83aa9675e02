/* The ends of a program: records become str and dict, and items become results. */
#include "python/job.h"

#include "base/number.h"
#include "records/binding.h"
#include "records/parquet/cells.h"

/* ---- Reading ---- */

/* A function must get the same items whatever follows it, which quern_input_has_rows would let have
 * a say. So we ask as a job would that sorts its input into a table, and needs every field. */
void qn_py_prepare_reading(quern_task *task, quern_job *job)
{
    const qn_runtime *runtime = task->attempt->runtime;
    quern_options options = runtime->options;
    options.into = "rows";
    qn_reading reading = runtime->links->reading;
    reading.options = &options;
    reading.job = &(quern_job){.map = job->map, .reduce = quern_identity};
    bool has_rows = qn_options_ask_for_rows(&options);
    quern_error err;
    if (!has_rows && !options.format)
        qn_task_check(task, qn_survey_has_tables(runtime->survey, &reading, &has_rows, &err), &err);
    job->records = has_rows ? QUERN_ROWS : QUERN_LINES;
}

static PyObject *text_of(quern_bytes bytes)
{
    return qn_py_text(bytes, "surrogateescape");
}

static PyObject *column_names(const qn_description *description)
{
    PyObject *names = PyList_New((Py_ssize_t)description->count);
    for (size_t i = 0; names && i < description->count; i++) {
        PyObject *name = text_of(quern_text(description->columns[i].name));
        if (!name || PyList_SetItem(names, (Py_ssize_t)i, name) != 0)
            Py_CLEAR(names);
    }
    return names ? qn_py_call("unique_names", "(N)", names) : NULL;
}

static PyObject *object_of(const quern_value *cell, bool is_exact)
{
    switch (cell->type) {
    case QUERN_NULL:
        return Py_NewRef(Py_None);
    case QUERN_BYTES:
        return text_of(cell->bytes);
    case QUERN_INT:
        return PyLong_FromLongLong(cell->integer);
    case QUERN_DOUBLE:
        return PyFloat_FromDouble(cell->real);
    case QUERN_BLOB:
        return PyBytes_FromStringAndSize(cell->bytes.data, (Py_ssize_t)cell->bytes.size);
    default:
        return qn_py_call("read_cell", "(Nii)", text_of(cell->bytes), cell->type, is_exact);
    }
}

/* Each file has its own columns. */
static PyObject *dict_of(qn_py_task *self, const qn_binding *binding)
{
    const qn_attempt *attempt = self->task->attempt;
    const qn_description *description = &binding->description;
    if (!self->names || self->named_extent != attempt->extent_index) {
        Py_XDECREF(self->names);
        self->named_extent = attempt->extent_index;
        if (!(self->names = column_names(description)))
            return NULL;
    }
    bool is_exact = strncmp(quern_input_file(self->task), "sqlite:", strlen("sqlite:")) != 0;
    size_t passed = 0;
    PyObject *row = PyDict_New();
    for (size_t i = 0; row && i < description->count; i++) {
        quern_value cell = binding->row[i];
        qn_mark_nulls(&attempt->runtime->options, binding, &cell, 1);
        double real;
        if (description->format == &qn_parquet_format && qn_pq_holds_floats(binding, i, &passed) &&
            qn_parse_double(cell.bytes, &real))
            cell = (quern_value){QUERN_DOUBLE, .real = real};
        PyObject *value = object_of(&cell, is_exact);
        if (!value || PyDict_SetItem(row, PyList_GetItem(self->names, (Py_ssize_t)i), value) != 0)
            Py_CLEAR(row);
        Py_XDECREF(value);
    }
    return row;
}

/* Takes over `row`, which may be NULL. A JSON object's own member wins. */
static PyObject *with_folder_columns(PyObject *row, const qn_description *description)
{
    for (size_t i = 0; row && i < description->folder_count; i++) {
        PyObject *name = text_of(quern_text(description->columns[description->count + i].name));
        PyObject *value = name ? object_of(&description->folder_values[i], true) : NULL;
        int has_own = value ? PyDict_Contains(row, name) : -1;
        if (has_own < 0 || (!has_own && PyDict_SetItem(row, name, value) != 0))
            Py_CLEAR(row);
        Py_XDECREF(name);
        Py_XDECREF(value);
    }
    return row;
}

PyObject *qn_py_record(qn_py_task *self, quern_bytes record)
{
    const qn_binding *binding = self->task->attempt->feed->binding;
    if (!binding)
        return text_of(record);
    PyObject *row = binding->look_up ? qn_py_call("read_object", "(N)", text_of(record))
                                     : dict_of(self, binding);
    return with_folder_columns(row, &binding->description);
}

/* ---- Writing ---- */

/* `*owner` may be set to an object that holds the cell's bytes. The step's number says whether the
 * output keeps types; if not, a float is written as Python prints it. */
static bool make_cell(const qn_py_step *step, PyObject *object, quern_value *cell, PyObject **owner)
{
    int overflow = 1;
    *cell = (quern_value){QUERN_BYTES, .bytes = {"", 0}};
    if (PyUnicode_Check(object))
        return qn_py_utf8(object, "surrogateescape", &cell->bytes, owner);
    if (PyLong_CheckExact(object))
        *cell =
            (quern_value){QUERN_INT, .integer = PyLong_AsLongLongAndOverflow(object, &overflow)};
    if (!overflow)
        return true;
    if (object == Py_None) {
        cell->type = QUERN_NULL;
    } else if (PyBytes_Check(object)) {
        *cell =
            (quern_value){step->number ? QUERN_BLOB : QUERN_BYTES, .bytes = qn_py_bytes(object)};
    } else if (step->number && PyFloat_Check(object)) {
        *cell = (quern_value){QUERN_DOUBLE, .real = PyFloat_AsDouble(object)};
    } else {
        if (!(*owner = qn_py_call("write_cell", "(O)", object)))
            return false;
        *cell = (quern_value){(quern_type)PyLong_AsLong(PyTuple_GetItem(*owner, 0)),
                              .bytes = qn_py_bytes(PyTuple_GetItem(*owner, 1))};
    }
    return true;
}

static bool write_cells(qn_py_task *self, const qn_py_step *step, PyObject *tuple)
{
    size_t count = (size_t)PyTuple_Size(tuple);
    quern_value *cells = PyMem_Calloc(count + 1, sizeof *cells + sizeof(PyObject *));
    if (!cells)
        return PyErr_NoMemory();
    PyObject **owners = (PyObject **)(cells + count);
    bool is_on = true;
    for (size_t i = 0; i < count && is_on; i++)
        is_on = make_cell(step, PyTuple_GetItem(tuple, (Py_ssize_t)i), &cells[i], &owners[i]);
    if (is_on)
        quern_emit_row(self->task, cells, count);
    for (size_t i = 0; i < count; i++)
        Py_XDECREF(owners[i]);
    PyMem_Free(cells);
    return is_on;
}

/* A tuple is a row. Anything else is a line, which no format changes. */
bool qn_py_push_to_output(qn_py_task *self, qn_py_step *step, PyObject *item)
{
    if (PyTuple_Check(item))
        return write_cells(self, step, item);
    quern_value cell;
    PyObject *owner = NULL;
    char room[QN_NUMBER_TEXT_BYTES];
    bool is_on = make_cell(step, item, &cell, &owner);
    if (is_on)
        quern_emit_encoded(self->task, qn_value_text(&cell, room));
    Py_XDECREF(owner);
    return is_on;
}
