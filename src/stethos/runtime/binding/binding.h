/* What the parts of the CPython binding share. */
#ifndef STX_BINDING_H
#define STX_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "program.h"

/* An image loaded into memory of its own. */
typedef struct {
    PyObject_HEAD
    stx_monitor monitor;
    PyObject *image;
    void *memory;
} Machine;

extern PyTypeObject MachineType, StepperType, DecidedType;

#endif
