/* What a step decided, as a Python sequence. Each verdict becomes an object only if it is read. */
#include "stepper.h"

static Py_ssize_t decided_length(Decided *self) { return self->count; }

static PyObject *decided_item(Decided *self, Py_ssize_t i) {
    if (i < 0 || i >= self->count) return PyErr_Format(PyExc_IndexError, "no such verdict");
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
    PyMem_Free(self->runs);
    free_object(self);
}

static PyType_Slot decided_slots[] = {
    {Py_tp_dealloc, decided_free},
    {Py_tp_repr, decided_repr},
    {Py_sq_length, decided_length},
    {Py_sq_item, decided_item},
    {0, NULL},
};

PyType_Spec decided_spec = {"stethos.runtime._core.Decided", sizeof(Decided), 0,
                            Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, decided_slots};
