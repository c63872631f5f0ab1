/* What the parts of the CPython binding share. */
#ifndef STX_BINDING_H
#define STX_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <math.h>
#include <string.h>

#include "program.h"

/* An image loaded into memory of its own. */
typedef struct {
    PyObject_HEAD
    stx_monitor monitor;
    PyObject *image;
    void *memory;
} Machine;

extern PyType_Spec stepper_spec, decided_spec;
extern PyTypeObject *machine_type, *decided_type;

PyObject *read_numbers(PyObject *module, PyObject *args);

/* Of rows and moments, in steps.c. */
PyObject *place_rows(PyObject *module, PyObject *args);
PyObject *watch_samples(PyObject *module, PyObject *args);
PyObject *watch_limit(PyObject *module, PyObject *args);
PyObject *watch_lapse(PyObject *module, PyObject *args);
PyObject *machine_mark_events(Machine *self, PyObject *roles);
PyObject *machine_block(Machine *self, PyObject *args);
PyObject *machine_delay(Machine *self, PyObject *args);
PyObject *machine_since(Machine *self, PyObject *args);
PyObject *machine_before(Machine *self, PyObject *args);
PyObject *machine_hold(Machine *self, PyObject *input);
PyObject *measure_feed(PyObject *module, PyObject *args);

/* Raises the error for an image that was refused. */
PyObject *refuse(stx_status status);

/* Releases a kernel's buffers, and raises if they did not fit together. */
PyObject *finish(Py_buffer *buffers, int count, int fitted);

/* Of a buffer of 8-byte items. */
static inline size_t items(const Py_buffer *buffer) { return (size_t)buffer->len / 8; }

static inline stx_span span_of(const Py_buffer *buffer) {
    stx_span span = {buffer->buf, items(buffer) > 1};
    return span;
}

static inline int spans(const Py_buffer *buffer, size_t n) {
    return items(buffer) == 1 || items(buffer) == n;
}

/* The end of a deallocator. An instance holds a reference to its type. */
static inline void free_object(void *self) {
    PyTypeObject *type = Py_TYPE((PyObject *)self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

#endif
