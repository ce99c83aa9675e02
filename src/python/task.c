/* The life of a task: its steps, its hold on the GIL, and its failure. */
#include "python/job.h"

#include "store/depots/job_files.h"

static _Thread_local qn_py_task *current;

qn_py_task *qn_py_current_task(const char *what)
{
    if (!current)
        PyErr_Format(PyExc_RuntimeError, "%s works only inside a task, on the task's own thread",
                     what);
    return current;
}

static PyObject *take_exception(void)
{
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback)
        PyException_SetTraceback(exception, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return exception;
}

/* The summary starts with "[NAME]", and the file is exception-NAME. */
static void return_exception(quern_task *task, const char *folder, const char *summary)
{
    qn_depot *depot = qn_store_depot(task->attempt->runtime->store);
    char name[32];
    (void)snprintf(name, sizeof name, "exception-%.8s", summary + 1);
    if (depot && depot->is_guest)
        qn_job_files_return(depot, folder, name);
}

void qn_py_task_fail(qn_py_task *self)
{
    quern_task *task = self->task;
    if (quern_failed(task) || !PyErr_Occurred()) { /* the first cause stands */
        PyErr_Clear();
        return;
    }
    PyObject *exception = take_exception();
    const char *folder = quern_work_folder(task);
    PyObject *keys = self->reduced_key.data
                         ? Py_BuildValue("(N)", qn_py_decode_key(self->reduced_key))
                         : PyTuple_New(0);
    PyObject *summary = qn_py_call("save_exception", "(yONi)", folder, exception, keys,
                                   self->running_batch != NULL);
    PyErr_Clear();
    if (summary && folder)
        return_exception(task, folder, PyBytes_AsString(summary));
    quern_fail(task, "%s", summary ? PyBytes_AsString(summary) : "a Python exception was lost");
    if (self->running_batch) {
        task->attempt->outcome.has_place = true;
        task->attempt->outcome.place = self->running_batch->batch_place;
    }
    Py_XDECREF(summary);
    Py_DECREF(exception);
}

static bool load_steps(qn_py_task *self, const char *phase)
{
    qn_py_job *job = self->job;
    if (!job->plan) {
        const char *folder = quern_work_folder(self->task);
        PyObject *plan = folder ? qn_py_call("load_plan", "(ys)", folder, job->digest) : NULL;
        if (!plan)
            return false;
        if (job->plan) /* another thread was quicker */
            Py_DECREF(plan);
        else
            job->plan = plan;
    }
    if (!(self->lists = PyObject_CallMethod(job->plan, "steps", "s", phase)))
        return false;
    size_t list_count = (size_t)PyList_Size(self->lists), step_count = 0;
    for (size_t i = 0; i < list_count; i++)
        step_count += (size_t)PyList_Size(PyList_GetItem(self->lists, (Py_ssize_t)i));
    self->first = PyMem_Calloc(list_count, sizeof *self->first);
    self->steps = PyMem_Calloc(step_count, sizeof *self->steps);
    if (!self->first || !self->steps)
        return PyErr_NoMemory();
    for (size_t i = 0; i < list_count; i++) {
        PyObject *list = PyList_GetItem(self->lists, (Py_ssize_t)i);
        self->first[i] = &self->steps[self->step_count];
        for (Py_ssize_t j = 0; j < PyList_Size(list); j++)
            if (!qn_py_step_init(&self->steps[self->step_count++], PyList_GetItem(list, j)))
                return false;
    }
    return true;
}

static void end_task(void *context)
{
    qn_py_task *self = context;
    current = self->outer;
    for (size_t i = 0; i < self->step_count; i++)
        Py_XDECREF(self->steps[i].batch);
    PyMem_Free(self->steps);
    PyMem_Free(self->first);
    Py_XDECREF(self->lists);
    Py_XDECREF(self->names);
    qn_wire_release(&self->key);
    qn_wire_release(&self->order);
    qn_wire_release(&self->value);
    PyGILState_Release(self->gil);
}

/* The end is deferred, since a job with `reduce_teardown` would get only one reduce task. */
void qn_py_task_begin(quern_task *task, const char *phase)
{
    qn_py_task *self = quern_state(task);
    *self = (qn_py_task){task, quern_context(task), PyGILState_Ensure(), .outer = current};
    current = self;
    if (quern_defer(task, end_task, self) && !load_steps(self, phase))
        qn_py_task_fail(self);
}
