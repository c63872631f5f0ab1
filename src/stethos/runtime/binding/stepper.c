/* Steps the streaming engine from Python. All of a step is here, since one line of Python
 * would cost as much as the engine does. */
#include "collect.h"

static int is_open(const Stepper *self) {
    if (self->machine && !self->closed) return 1;
    PyErr_SetString(PyExc_ValueError, "the stream is closed");
    return 0;
}

static int has_output(const Stepper *self, size_t output) {
    if (self->machine && output < self->machine->monitor.output_count) return 1;
    PyErr_SetString(PyExc_IndexError, "no such output");
    return 0;
}

/* Reads the common kinds of value. Gives 0 for any other, which `convert` then judges. */
STX_INLINE int read_value(const Input *input, PyObject *value, double *number) {
    char kind = input->kind;
    if (PyBool_Check(value)) {
        *number = value == Py_True;
        return kind != 's' && kind != '?';
    }
    if (kind == 'f' && PyFloat_CheckExact(value)) {
        *number = PyFloat_AsDouble(value);
        return !isnan(*number);
    }
    if (PyUnicode_CheckExact(value)) {
        value = PyDict_GetItem(input->codes, value);
        if (!value) return 0;
        kind = 'f';
    }
    if (PyFloat_Check(value)) *number = PyFloat_AsDouble(value);
    else if (PyLong_Check(value)) {
        int overflow;
        *number = (double)PyLong_AsLongLongAndOverflow(value, &overflow);
        if (overflow) return 0;
    } else return 0;
    if (kind == 'b') return *number == 0 || *number == 1;
    if (kind == 'i') return fabs(*number) < 9007199254740992.0 && *number == trunc(*number);
    return kind == 'f' && !isnan(*number);
}

static int read_plain_sample(Stepper *self, PyObject *sample) {
    if (!PyDict_CheckExact(sample)) return 0;
    Py_ssize_t i = 0, position = 0;
    PyObject *key, *value;
    /* Samples mostly come in the inputs' order, and then need no look-up. */
    for (; i < self->input_count && PyDict_Next(sample, &position, &key, &value); i++) {
        if (key != self->inputs[i].key) break;
        if (!read_value(self->inputs + i, value, self->taken + i)) return 0;
    }
    for (; i < self->input_count; i++) {
        value = PyDict_GetItem(sample, self->inputs[i].key);
        if (!value || !read_value(self->inputs + i, value, self->taken + i)) return 0;
    }
    return 1;
}

static int read_any_sample(Stepper *self, PyObject *sample) {
    PyObject *values = PyObject_CallFunctionObjArgs(self->convert, sample, NULL);
    for (Py_ssize_t i = 0; values && i < self->input_count && !PyErr_Occurred(); i++) {
        PyObject *value = PyList_GetItem(values, i);
        if (value) self->taken[i] = value == Py_None ? self->held[i] : PyFloat_AsDouble(value);
        if (value && value != Py_None && self->feed)
            stx_feed_put(self->feed, (uint32_t)i, self->taken[i]);
    }
    Py_XDECREF(values);
    return !PyErr_Occurred();
}

static double time_of(Stepper *self, PyObject *sample) {
    const int is_plain = self->time_key != Py_None && PyDict_CheckExact(sample);
    PyObject *stamp = is_plain ? PyDict_GetItem(sample, self->time_key) : NULL;
    if (stamp && PyFloat_CheckExact(stamp) && isfinite(PyFloat_AsDouble(stamp)))
        return PyFloat_AsDouble(stamp);
    PyObject *seconds = PyObject_CallFunctionObjArgs(self->clock, sample, NULL);
    const double time = seconds ? PyFloat_AsDouble(seconds) : NAN;
    Py_XDECREF(seconds);
    return time;
}

static PyObject *take_timed_sample(Stepper *self, PyObject *sample) {
    const double time = time_of(self, sample);
    if (PyErr_Occurred()) return NULL;
    const int is_plain = read_plain_sample(self, sample);
    if (!(is_plain || read_any_sample(self, sample)) || !begin_view(self)) return NULL;
    for (Py_ssize_t i = 0; i < self->input_count; i++) {
        if (is_plain) stx_feed_put(self->feed, (uint32_t)i, self->taken[i]);
        self->held[i] = self->taken[i];
    }
    stx_feed_row(self->feed, time, collect, self);
    if (self->is_eager) stx_feed_hurry(self->feed, collect, self);
    return end_view(self);
}

/* The first sample shows whether they have times. */
static Py_NO_INLINE PyObject *step_slowly(Stepper *self, PyObject *sample) {
    if (self->feed) return take_timed_sample(self, sample);
    PyObject *result = PyObject_CallFunctionObjArgs(self->begin, sample, NULL);
    if (!result) return NULL;
    Py_DECREF(result);
    Py_CLEAR(self->begin);
    return PyObject_CallMethod((PyObject *)self, "step", "(O)", sample);
}

static PyObject *stepper_step(Stepper *self, PyObject *sample) {
    if (!is_open(self)) return NULL;
    if (self->begin || self->feed) return step_slowly(self, sample);
    if (!(read_plain_sample(self, sample) || read_any_sample(self, sample)))
        return NULL;
    if (!begin_view(self)) return NULL;
    double *inputs = self->taken;
    self->taken = self->held;
    self->held = inputs;
    stx_monitor *monitor = &self->machine->monitor;
    stx_observe(monitor, inputs);
    stx_emit_outputs(monitor, 0, (uint32_t)self->reported, report, self);
    stx_emit_outputs(monitor, (uint32_t)self->reported, monitor->output_count, count,
                     self->tallies);
    return end_view(self);
}

static PyObject *stepper_run(Stepper *self, PyObject *args) {
    Py_buffer rows;
    Py_ssize_t steps;
    if (!is_open(self) || !PyArg_ParseTuple(args, "y*n", &rows, &steps)) return NULL;
    const int fits = steps > 0 && rows.len / steps == 8 * self->input_count;
    if (!fits) PyErr_SetString(PyExc_ValueError, "the rows do not fit the inputs");
    const int is_ready = fits && begin_view(self);
    const double *row = rows.buf;
    for (uint32_t i = 0; i < self->machine->monitor.output_count; i++)
        self->tallies[i].latest_run = 0;
    for (Py_ssize_t step = 0; is_ready && step < steps; step++, row += self->input_count)
        stx_step(&self->machine->monitor, row, collect_merged, self);
    if (is_ready) memcpy(self->held, row - self->input_count, (size_t)(8 * self->input_count));
    PyBuffer_Release(&rows);
    return is_ready ? end_view(self) : NULL;
}

static PyObject *stepper_finish(Stepper *self, PyObject *finite) {
    if (!is_open(self) || !begin_view(self)) return NULL;
    self->closed = 1;
    const stx_end end = finite == Py_True ? STX_FINITE : STX_OPEN;
    if (self->feed) stx_feed_close(self->feed, end, collect, self);
    else stx_close(&self->machine->monitor, end, collect, self);
    return end_view(self);
}

static PyObject *stepper_totals(Stepper *self, PyObject *index) {
    const size_t output = PyLong_AsSize_t(index);
    if (!has_output(self, output)) return NULL;
    const Tally *tally = self->tallies + output;
    const Py_ssize_t count = (Py_ssize_t)Py_MIN(tally->violation_count, Py_MAX(self->kept, 0));
    PyObject *ranges = PyList_New(count);
    for (Py_ssize_t i = 0; ranges && i < count; i++) {
        const int64_t *ends = tally->violations[i];
        const int64_t last = i == tally->violation_count - 1 ? tally->last_false : ends[1];
        PyObject *range = Py_BuildValue("LL", (long long)ends[0], (long long)last);
        if (!range || PyList_SetItem(ranges, i, range) < 0) Py_CLEAR(ranges);
    }
    return Py_BuildValue("LLLLN", (long long)tally->counts[STX_TRUE],
                         (long long)tally->counts[STX_FALSE],
                         (long long)tally->counts[STX_UNKNOWN], (long long)tally->violation_count,
                         ranges);
}

static PyObject *stepper_unknown(Stepper *self, PyObject *index) {
    const size_t output = PyLong_AsSize_t(index);
    if (!has_output(self, output)) return NULL;
    const stx_unknown_runs *unknown = &self->tallies[output].unknown;
    return PyBytes_FromStringAndSize((const char *)unknown->runs, (Py_ssize_t)unknown->count * 16);
}

static PyObject *stepper_hold(Stepper *self, PyObject *args) {
    Py_ssize_t input;
    double value;
    if (!PyArg_ParseTuple(args, "nd", &input, &value)) return NULL;
    if (input < 0 || input >= self->input_count)
        return PyErr_Format(PyExc_IndexError, "no such input");
    self->held[input] = value;
    if (self->feed) stx_feed_constant(self->feed, (uint32_t)input, value);
    Py_RETURN_NONE;
}

static PyObject *stepper_held(Stepper *self, PyObject *index) {
    const size_t input = PyLong_AsSize_t(index);
    if (input >= (size_t)self->input_count) return PyErr_Format(PyExc_IndexError, "no such input");
    return PyFloat_FromDouble(self->held[input]);
}

static PyObject *stepper_follow(Stepper *self, PyObject *args) {
    PyObject *image, *roles, *key, *clock;
    stx_feed_shape shape = {NULL, 0, 0, 0, 0};
    long long restart_steps;
    Py_ssize_t rows;
    size_t needed = 0;
    if (!is_open(self) || !PyArg_ParseTuple(args, "SSdLnOOp", &image, &roles, &shape.period,
                                            &restart_steps, &rows, &key, &clock, &self->is_eager))
        return NULL;
    const uint8_t *bytes = (const uint8_t *)PyBytes_AsString(image);
    const size_t size = (size_t)PyBytes_Size(image);
    shape.roles = (const uint8_t *)PyBytes_AsString(roles);
    shape.restart_steps = restart_steps, shape.rows = (size_t)rows;
    const stx_status status = stx_feed_measure(bytes, size, shape.rows, &needed);
    if (status != STX_OK) return refuse(status);
    if (self->feed || PyBytes_Size(roles) != self->input_count) return refuse(STX_MALFORMED);
    if (!(self->feed = PyMem_Malloc(sizeof(stx_feed) + needed))) return PyErr_NoMemory();
    stx_feed_load(self->feed, bytes, size, &shape, self->feed + 1, needed);
    self->timed_image = Py_NewRef(image), self->roles = Py_NewRef(roles);
    self->time_key = Py_NewRef(key), self->clock = Py_NewRef(clock);
    for (Py_ssize_t i = 0; i < self->input_count; i++)
        if (!isnan(self->held[i]) && shape.roles[i] < STX_EVENT)
            stx_feed_put(self->feed, (uint32_t)i, self->held[i]);
    Py_RETURN_NONE;
}

static PyObject *stepper_now(Stepper *self, PyObject *index) {
    const size_t output = PyLong_AsSize_t(index);
    if (!has_output(self, output)) return NULL;
    if (self->feed) return PyLong_FromLong(stx_feed_now(self->feed, (uint32_t)output));
    return PyLong_FromLong(stx_now(&self->machine->monitor, (uint32_t)output));
}

static PyObject *stepper_number(Stepper *self, PyObject *args) {
    unsigned int node;
    if (!self->machine || !PyArg_ParseTuple(args, "I", &node)) return NULL;
    if (self->feed) return PyFloat_FromDouble(stx_feed_number(self->feed, node));
    return PyFloat_FromDouble(stx_number(&self->machine->monitor, node));
}

static PyObject *stepper_covers(Stepper *self, PyObject *args) {
    unsigned int output, settled;
    if (!PyArg_ParseTuple(args, "II", &output, &settled)) return NULL;
    return PyBool_FromLong(self->feed &&
                           stx_feed_covers(self->feed, output, settled) == STX_COVERED);
}

static PyObject *stepper_steps(Stepper *self, void *closure) {
    if (self->feed) return PyLong_FromLongLong(self->feed->steps);
    return PyLong_FromLongLong(self->machine ? self->machine->monitor.steps : 0);
}

static int stepper_init(Stepper *self, PyObject *args, PyObject *keywords) {
    Machine *machine;
    PyObject *keys, *kinds, *codes, *convert, *describe, *begin;
    if (!PyArg_ParseTuple(args, "O!O!SO!OOnnO", machine_type, &machine, &PyTuple_Type, &keys,
                          &kinds, &PyTuple_Type, &codes, &convert, &describe, &self->reported,
                          &self->kept, &begin))
        return -1;
    Py_ssize_t inputs = machine->monitor.input_count;
    if (self->machine || PyTuple_Size(keys) != inputs || PyBytes_Size(kinds) != inputs ||
        PyTuple_Size(codes) != inputs || (size_t)self->reported > machine->monitor.output_count) {
        PyErr_SetString(PyExc_ValueError, "the inputs do not fit the image");
        return -1;
    }
    self->machine = (Machine *)Py_NewRef((PyObject *)machine);
    self->keys = Py_NewRef(keys);
    self->codes = Py_NewRef(codes);
    self->convert = Py_NewRef(convert);
    self->describe = Py_NewRef(describe);
    self->begin = Py_NewRef(begin);
    self->input_count = inputs;
    self->inputs = PyMem_New(Input, inputs);
    self->held = PyMem_New(double, inputs);
    self->taken = PyMem_New(double, inputs);
    self->tallies = PyMem_Calloc(machine->monitor.output_count, sizeof(Tally));
    if (!self->inputs || !self->held || !self->taken || !self->tallies) {
        self->closed = 1;
        PyErr_NoMemory();
        return -1;
    }
    for (Py_ssize_t i = 0; i < inputs; i++) {
        const char kind = PyBytes_AsString(kinds)[i];
        self->inputs[i] = (Input){PyTuple_GetItem(keys, i), PyTuple_GetItem(codes, i), kind};
        self->held[i] = NAN;
    }
    for (uint32_t i = 0; i < machine->monitor.output_count; i++) self->tallies[i].last_false = -2;
    return 0;
}

/* Its callbacks are its stream's methods, and the stream holds it in turn. */
static int stepper_traverse(Stepper *self, visitproc visit, void *arg) {
    Py_VISIT(self->convert);
    Py_VISIT(self->begin);
    Py_VISIT(Py_TYPE((PyObject *)self));
    return 0;
}

static void stepper_free(Stepper *self) {
    PyObject_GC_UnTrack(self);
    for (uint32_t i = 0; self->tallies && i < self->machine->monitor.output_count; i++)
        PyMem_Free(self->tallies[i].violations);
    Py_XDECREF((PyObject *)self->machine);
    Py_XDECREF(self->keys);
    Py_XDECREF((PyObject *)self->view);
    Py_XDECREF(self->codes);
    Py_XDECREF(self->convert);
    Py_XDECREF(self->describe);
    Py_XDECREF(self->begin);
    Py_XDECREF(self->timed_image);
    Py_XDECREF(self->roles);
    Py_XDECREF(self->time_key);
    Py_XDECREF(self->clock);
    PyMem_Free(self->feed);
    PyMem_Free(self->held);
    PyMem_Free(self->taken);
    PyMem_Free(self->tallies);
    PyMem_Free(self->inputs);
    free_object(self);
}

static PyMethodDef stepper_methods[] = {
    {"step", (PyCFunction)stepper_step, METH_O, "Take one sample; give what it decides."},
    {"run", (PyCFunction)stepper_run, METH_VARARGS, NULL},
    {"finish", (PyCFunction)stepper_finish, METH_O, NULL},
    {"hold", (PyCFunction)stepper_hold, METH_VARARGS, NULL},
    {"held", (PyCFunction)stepper_held, METH_O, NULL},
    {"follow", (PyCFunction)stepper_follow, METH_VARARGS, NULL},
    {"now", (PyCFunction)stepper_now, METH_O, NULL},
    {"number", (PyCFunction)stepper_number, METH_VARARGS, NULL},
    {"covers", (PyCFunction)stepper_covers, METH_VARARGS, NULL},
    {"unknown", (PyCFunction)stepper_unknown, METH_O, NULL},
    {"totals", (PyCFunction)stepper_totals, METH_O, NULL},
    {NULL},
};

static PyGetSetDef stepper_properties[] = {
    {"steps", (getter)stepper_steps, NULL, "Samples taken so far.", NULL},
    {NULL},
};

static PyType_Slot stepper_slots[] = {
    {Py_tp_new, PyType_GenericNew},
    {Py_tp_init, stepper_init},
    {Py_tp_dealloc, stepper_free},
    {Py_tp_traverse, stepper_traverse},
    {Py_tp_methods, stepper_methods},
    {Py_tp_getset, stepper_properties},
    {0, NULL},
};

PyType_Spec stepper_spec = {"stethos.runtime._core.Stepper", sizeof(Stepper), 0,
                            Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC, stepper_slots};
