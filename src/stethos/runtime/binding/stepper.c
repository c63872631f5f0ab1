/* Steps the streaming engine from Python. All of a step is here, since one line of Python
 * would cost as much as the engine does. */
#include "binding.h"

typedef struct {
    int64_t first, last;
    uint32_t output, verdict;
} Run;

typedef struct {
    int64_t counts[3], violation_count, last_false;
    int64_t (*violations)[2]; /* the first and last step of the first few */
} Tally;

typedef struct {
    PyObject_HEAD
    Machine *machine;
    PyObject *keys, *kinds, *codes, *convert, *describe;
    double *held, *taken;
    Tally *tallies;
    Py_ssize_t reported, kept, run_count, run_room;
    Run *runs;
    int closed, failed;
} Stepper;

typedef struct {
    PyObject_VAR_HEAD
    PyObject *describe;
    Run runs[1];
} Decided;

static int tally_violation(Stepper *self, Tally *tally, int64_t first, int64_t last) {
    const int64_t count = tally->violation_count;
    if (!count || tally->last_false + 1 != first) {
        /* The array is full whenever the count is a power of two. */
        if (count < self->kept && !(count & (count - 1))) {
            void *grown = PyMem_Realloc(tally->violations, (size_t)(2 * count + 1) * 2 * 8);
            if (!grown) return -1;
            tally->violations = grown;
        }
        if (tally->violation_count++ < self->kept) tally->violations[count][0] = first;
    }
    tally->last_false = last;
    if (tally->violation_count <= self->kept) tally->violations[tally->violation_count - 1][1] = last;
    return 0;
}

static void collect(void *context, uint32_t output, int64_t first, int64_t last,
                    stx_verdict verdict) {
    Stepper *self = context;
    Tally *tally = self->tallies + output;
    tally->counts[verdict] += last - first + 1;
    if (output >= self->reported || self->failed) return;
    if (verdict == STX_FALSE && tally_violation(self, tally, first, last) < 0) self->failed = 1;
    if (self->run_count == self->run_room) {
        Run *runs = PyMem_Realloc(self->runs, (size_t)(2 * self->run_room + 16) * sizeof(Run));
        if (!runs) {
            self->failed = 1;
            return;
        }
        self->runs = runs;
        self->run_room = 2 * self->run_room + 16;
    }
    self->runs[self->run_count++] = (Run){first, last, output, verdict};
}

static PyObject *decided(Stepper *self) {
    if (self->failed) return PyErr_NoMemory();
    Decided *view = PyObject_NewVar(Decided, &DecidedType, self->run_count);
    if (!view) return NULL;
    view->describe = Py_NewRef(self->describe);
    if (self->run_count) memcpy(view->runs, self->runs, (size_t)self->run_count * sizeof(Run));
    self->run_count = 0;
    return (PyObject *)view;
}

static int is_open(const Stepper *self) {
    if (self->machine && !self->closed) return 1;
    PyErr_SetString(PyExc_ValueError, "the stream is closed");
    return 0;
}

/* Reads the common kinds of value. Gives 0 for any other, which `convert` then judges. */
static int read_value(const Stepper *self, Py_ssize_t input, PyObject *value, double *number) {
    char kind = PyBytes_AS_STRING(self->kinds)[input];
    if (PyUnicode_CheckExact(value)) {
        value = PyDict_GetItem(PyTuple_GET_ITEM(self->codes, input), value);
        if (!value) return 0;
        kind = 'f';
    }
    if (PyFloat_Check(value)) *number = PyFloat_AS_DOUBLE(value);
    else if (PyLong_Check(value)) {
        int overflow;
        *number = (double)PyLong_AsLongLongAndOverflow(value, &overflow);
        if (overflow) return 0;
    } else return 0;
    if (kind == 'b') return *number == 0 || *number == 1;
    if (kind == 'i') return fabs(*number) < 9007199254740992.0 && *number == trunc(*number);
    return kind == 'f';
}

static int read_plain_sample(Stepper *self, PyObject *sample) {
    if (!PyDict_CheckExact(sample)) return 0;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(self->keys); i++) {
        PyObject *value = PyDict_GetItem(sample, PyTuple_GET_ITEM(self->keys, i));
        if (!value || !read_value(self, i, value, self->taken + i)) return 0;
    }
    return 1;
}

static int read_any_sample(Stepper *self, PyObject *sample) {
    PyObject *values = PyObject_CallOneArg(self->convert, sample);
    for (Py_ssize_t i = 0; values && i < PyTuple_GET_SIZE(self->keys) && !PyErr_Occurred(); i++) {
        PyObject *value = PyList_GetItem(values, i);
        if (value) self->taken[i] = value == Py_None ? self->held[i] : PyFloat_AsDouble(value);
    }
    Py_XDECREF(values);
    return !PyErr_Occurred();
}

static PyObject *stepper_step(Stepper *self, PyObject *sample) {
    if (!is_open(self) || !(read_plain_sample(self, sample) || read_any_sample(self, sample)))
        return NULL;
    double *inputs = self->taken;
    self->taken = self->held;
    self->held = inputs;
    stx_step(&self->machine->monitor, inputs, collect, self);
    return decided(self);
}

static PyObject *stepper_finish(Stepper *self, PyObject *finite) {
    if (!is_open(self)) return NULL;
    self->closed = 1;
    stx_close(&self->machine->monitor, finite == Py_True ? STX_FINITE : STX_OPEN, collect, self);
    return decided(self);
}

static PyObject *stepper_totals(Stepper *self, PyObject *index) {
    size_t output = PyLong_AsSize_t(index);
    if (!self->machine || output >= self->machine->monitor.output_count)
        return PyErr_Format(PyExc_IndexError, "no such output");
    const Tally *tally = self->tallies + output;
    const Py_ssize_t count = (Py_ssize_t)Py_MIN(tally->violation_count, Py_MAX(self->kept, 0));
    PyObject *ranges = PyList_New(count);
    for (Py_ssize_t i = 0; ranges && i < count; i++) {
        const int64_t *ends = tally->violations[i];
        PyObject *range = Py_BuildValue("LL", (long long)ends[0], (long long)ends[1]);
        if (range) PyList_SET_ITEM(ranges, i, range);
        else Py_CLEAR(ranges);
    }
    return Py_BuildValue("LLLLN", (long long)tally->counts[STX_TRUE],
                         (long long)tally->counts[STX_FALSE],
                         (long long)tally->counts[STX_UNKNOWN], (long long)tally->violation_count,
                         ranges);
}

static PyObject *stepper_hold(Stepper *self, PyObject *args) {
    Py_ssize_t input;
    double value;
    if (!is_open(self) || !PyArg_ParseTuple(args, "nd", &input, &value)) return NULL;
    if (input < 0 || input >= PyTuple_GET_SIZE(self->keys))
        return PyErr_Format(PyExc_IndexError, "no such input");
    self->held[input] = value;
    Py_RETURN_NONE;
}

static PyObject *stepper_steps(Stepper *self, void *closure) {
    return PyLong_FromLongLong(self->machine ? self->machine->monitor.steps : 0);
}

static int stepper_init(Stepper *self, PyObject *args, PyObject *keywords) {
    Machine *machine;
    PyObject *keys, *kinds, *codes, *convert, *describe;
    if (!PyArg_ParseTuple(args, "O!O!SO!OOnn", &MachineType, &machine, &PyTuple_Type, &keys,
                          &kinds, &PyTuple_Type, &codes, &convert, &describe, &self->reported,
                          &self->kept))
        return -1;
    Py_ssize_t inputs = machine->monitor.input_count;
    if (self->machine || PyTuple_GET_SIZE(keys) != inputs || PyBytes_GET_SIZE(kinds) != inputs ||
        PyTuple_GET_SIZE(codes) != inputs) {
        PyErr_SetString(PyExc_ValueError, "the inputs do not fit the image");
        return -1;
    }
    self->machine = (Machine *)Py_NewRef(machine);
    self->keys = Py_NewRef(keys);
    self->kinds = Py_NewRef(kinds);
    self->codes = Py_NewRef(codes);
    self->convert = Py_NewRef(convert);
    self->describe = Py_NewRef(describe);
    self->held = PyMem_New(double, inputs);
    self->taken = PyMem_New(double, inputs);
    self->tallies = PyMem_Calloc(machine->monitor.output_count, sizeof(Tally));
    if (!self->held || !self->taken || !self->tallies) {
        PyErr_NoMemory();
        return -1;
    }
    for (Py_ssize_t i = 0; i < inputs; i++) self->held[i] = NAN;
    return 0;
}

static void stepper_free(Stepper *self) {
    for (uint32_t i = 0; self->tallies && i < self->machine->monitor.output_count; i++)
        PyMem_Free(self->tallies[i].violations);
    Py_XDECREF(self->machine);
    Py_XDECREF(self->keys);
    Py_XDECREF(self->kinds);
    Py_XDECREF(self->codes);
    Py_XDECREF(self->convert);
    Py_XDECREF(self->describe);
    PyMem_Free(self->held);
    PyMem_Free(self->taken);
    PyMem_Free(self->tallies);
    PyMem_Free(self->runs);
    Py_TYPE(self)->tp_free(self);
}

static PyMethodDef stepper_methods[] = {
    {"step", (PyCFunction)stepper_step, METH_O, "Take one sample; give what it decides."},
    {"finish", (PyCFunction)stepper_finish, METH_O, NULL},
    {"hold", (PyCFunction)stepper_hold, METH_VARARGS, NULL},
    {"totals", (PyCFunction)stepper_totals, METH_O, NULL},
    {NULL},
};

static PyGetSetDef stepper_properties[] = {
    {"steps", (getter)stepper_steps, NULL, "Samples taken so far.", NULL},
    {NULL},
};

PyTypeObject StepperType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "stethos.runtime._core.Stepper",
    .tp_basicsize = sizeof(Stepper),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = PyType_GenericNew,
    .tp_init = (initproc)stepper_init,
    .tp_dealloc = (destructor)stepper_free,
    .tp_methods = stepper_methods,
    .tp_getset = stepper_properties,
};

static Py_ssize_t decided_length(Decided *self) { return Py_SIZE(self); }

static PyObject *decided_item(Decided *self, Py_ssize_t i) {
    if (i < 0 || i >= Py_SIZE(self)) return PyErr_Format(PyExc_IndexError, "no such verdict");
    const Run *run = self->runs + i;
    return PyObject_CallFunction(self->describe, "ILLI", run->output, (long long)run->first,
                                 (long long)run->last, run->verdict);
}

static PyObject *decided_repr(PyObject *self) {
    PyObject *list = PySequence_List(self), *text = list ? PyObject_Repr(list) : NULL;
    Py_XDECREF(list);
    return text;
}

static void decided_free(Decided *self) {
    Py_DECREF(self->describe);
    PyObject_Free(self);
}

static PySequenceMethods decided_sequence = {
    .sq_length = (lenfunc)decided_length,
    .sq_item = (ssizeargfunc)decided_item,
};

PyTypeObject DecidedType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "stethos.runtime._core.Decided",
    .tp_basicsize = offsetof(Decided, runs),
    .tp_itemsize = sizeof(Run),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = (destructor)decided_free,
    .tp_repr = decided_repr,
    .tp_as_sequence = &decided_sequence,
};
