/* The extension module: loading an image, and the kernels of the batch engine.
 * _core.pyi describes each function. */
#include "binding.h"
#include "circuit.h"
#include "compare.h"
#include "margins.h"
#include "product.h"
#include "timing.h"
#include "words.h"

PyTypeObject *machine_type, *decided_type;

PyObject *refuse(stx_status status) {
    static const char *const reasons[] = {
        [STX_NOT_AN_IMAGE] = "this is not a Stethos image",
        [STX_WRONG_VERSION] = "the image has a format version that this Stethos does not know",
        [STX_DAMAGED] = "the image is damaged: its size or checksum does not match",
        [STX_MALFORMED] = "the image does not hold a valid program",
        [STX_TOO_LARGE] = "the image needs more memory than this machine can address",
    };
    PyErr_SetString(PyExc_ValueError, reasons[status]);
    return NULL;
}

static PyObject *measure(PyObject *module, PyObject *image) {
    char *bytes;
    Py_ssize_t size;
    size_t needed;
    if (PyBytes_AsStringAndSize(image, &bytes, &size) < 0) return NULL;
    stx_status status = stx_measure((const uint8_t *)bytes, (size_t)size, &needed);
    return status == STX_OK ? PyLong_FromSize_t(needed) : refuse(status);
}

static PyObject *machine_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyObject *image;
    size_t needed;
    if (!PyArg_ParseTuple(args, "S", &image)) return NULL;
    const uint8_t *bytes = (const uint8_t *)PyBytes_AsString(image);
    size_t size = (size_t)PyBytes_Size(image);
    stx_status status = stx_measure(bytes, size, &needed);
    if (status != STX_OK) return refuse(status);
    Machine *self = (Machine *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    self->image = Py_NewRef(image);
    self->memory = PyMem_Malloc(needed);
    if (self->memory) status = stx_load(&self->monitor, bytes, size, self->memory, needed);
    if (self->memory && status == STX_OK) return (PyObject *)self;
    Py_DECREF((PyObject *)self);
    return status == STX_OK ? PyErr_NoMemory() : refuse(status);
}

static void machine_free(Machine *self) {
    Py_XDECREF(self->image);
    PyMem_Free(self->memory);
    free_object(self);
}

PyObject *finish(Py_buffer *buffers, int count, int fitted) {
    while (count--) PyBuffer_Release(buffers + count);
    if (fitted) Py_RETURN_NONE;
    PyErr_SetString(PyExc_ValueError, "the buffers' sizes do not fit together");
    return NULL;
}

/* Gives up the interpreter's lock, where there are enough samples for that to pay. */
static PyThreadState *let_others_run(size_t samples) {
    return samples >= 4096 ? PyEval_SaveThread() : NULL;
}

static void resume(PyThreadState *thread) {
    if (thread) PyEval_RestoreThread(thread);
}

static PyObject *machine_compute(Machine *self, PyObject *args) {
    unsigned int index;
    long long first;
    Py_buffer b[4];
    if (!PyArg_ParseTuple(args, "ILw*y*y*y*", &index, &first, b + 3, b, b + 1, b + 2)) return NULL;
    size_t n = items(b + 3);
    int fits = index < self->monitor.node_count && n && spans(b, n) && spans(b + 1, n) &&
               spans(b + 2, n);
    const stx_span operands[] = {span_of(b), span_of(b + 1), span_of(b + 2)};
    PyThreadState *thread = let_others_run(n);
    if (fits) stx_compute(self->monitor.nodes + index, operands, first, n, b[3].buf);
    resume(thread);
    return finish(b, 4, fits);
}

/* One call for each operator and each place of a constant takes those tests out of the loop. */
STX_INLINE void compare_spans(stx_op op, const Py_buffer *operands, size_t n, uint64_t *sure,
                              uint64_t *possible) {
    const stx_span a = span_of(operands), b = span_of(operands + 1);
    if (a.stride && !b.stride)
        stx_compare(op, (stx_span){a.values, 1}, (stx_span){b.values, 0}, n, sure, possible);
    else if (!a.stride && b.stride)
        stx_compare(op, (stx_span){a.values, 0}, (stx_span){b.values, 1}, n, sure, possible);
    else stx_compare(op, a, b, n, sure, possible);
}

static PyObject *compare(PyObject *module, PyObject *args) {
    int op;
    Py_ssize_t count;
    Py_buffer b[3];
    if (!PyArg_ParseTuple(args, "iy*y*nw*", &op, b, b + 1, &count, b + 2)) return NULL;
    size_t n = (size_t)count, words = items(b + 2) / 2;
    int fits = n <= 64 * words && spans(b, n) && spans(b + 1, n);
    uint64_t *sure = b[2].buf;
    PyThreadState *thread = let_others_run(n);
    if (fits && op == STX_OP_LT) compare_spans(STX_OP_LT, b, n, sure, sure + words);
    else if (fits && op == STX_OP_LE) compare_spans(STX_OP_LE, b, n, sure, sure + words);
    else if (fits) compare_spans(STX_OP_EQ, b, n, sure, sure + words);
    resume(thread);
    return finish(b, 3, fits);
}

static PyObject *fill(PyObject *module, PyObject *args) {
    int verdict;
    Py_buffer planes;
    if (!PyArg_ParseTuple(args, "w*i", &planes, &verdict)) return NULL;
    const size_t half = (size_t)planes.len / 2;
    PyThreadState *thread = let_others_run(half / 8);
    memset(planes.buf, verdict == STX_TRUE ? 0xFF : 0, half);
    memset((char *)planes.buf + half, verdict != STX_FALSE ? 0xFF : 0, half);
    resume(thread);
    return finish(&planes, 1, 1);
}

static PyObject *copy_bits(PyObject *module, PyObject *args) {
    Py_ssize_t to, from, n;
    int negate = 0;
    Py_buffer b[2];
    if (!PyArg_ParseTuple(args, "w*ny*nn|p", b, &to, b + 1, &from, &n, &negate)) return NULL;
    size_t target_words = items(b) / 2, source_words = items(b + 1) / 2;
    int fits = to >= 0 && from >= 0 && n >= 0 && (size_t)to + (size_t)n <= 64 * target_words &&
               (size_t)from + (size_t)n <= 64 * source_words;
    for (size_t plane = 0; fits && plane < 2; plane++)
        stx_copy_bits((uint64_t *)b[0].buf + plane * target_words, (size_t)to,
                      (uint64_t *)b[1].buf + (plane ^ (size_t)negate) * source_words, (size_t)from,
                      (size_t)n, negate ? UINT64_MAX : 0);
    return finish(b, 2, fits);
}

/* Whether nothing is unknown, so that one plane's result serves for the other. */
static int has_equal_planes(const Py_buffer *planes) {
    const size_t half = (size_t)planes->len / 2;
    return !memcmp(planes->buf, (const char *)planes->buf + half, half);
}

static PyObject *since(PyObject *module, PyObject *args) {
    Py_ssize_t n;
    long long window;
    Py_buffer b[4];
    if (!PyArg_ParseTuple(args, "y*y*nLw*w*", b, b + 1, &n, &window, b + 3, b + 2)) return NULL;
    size_t words = items(b + 2) / 2;
    int fits = b[0].len == b[2].len && b[1].len == b[2].len && (size_t)n <= 64 * words &&
               items(b + 3) == 2 && window >= 0;
    if (!fits) return finish(b, 4, 0);
    const uint64_t *p = b[0].buf, *q = b[1].buf;
    uint64_t *out = b[2].buf;
    int64_t *left = b[3].buf;
    const int is_alike = left[0] == left[1] && has_equal_planes(b) && has_equal_planes(b + 1);
    left[0] = stx_since_words(p, q, (size_t)n, window, left[0], out);
    if (is_alike) memcpy(out + words, out, 8 * words);
    left[1] = is_alike
                  ? left[0]
                  : stx_since_words(p + words, q + words, (size_t)n, window, left[1], out + words);
    return finish(b, 4, 1);
}

static PyObject *until(PyObject *module, PyObject *args) {
    long long window;
    Py_buffer b[3];
    if (!PyArg_ParseTuple(args, "y*y*Lw*", b, b + 1, &window, b + 2)) return NULL;
    size_t words = items(b + 2) / 2;
    if (b[0].len != b[2].len || b[1].len != b[2].len || window < 0) return finish(b, 3, 0);
    const uint64_t *p = b[0].buf, *q = b[1].buf;
    uint64_t *out = b[2].buf;
    stx_until_words(p, q, words, window, out);
    if (has_equal_planes(b) && has_equal_planes(b + 1)) memcpy(out + words, out, 8 * words);
    else stx_until_words(p + words, q + words, words, window, out + words);
    return finish(b, 3, 1);
}

static PyObject *highest(PyObject *module, PyObject *args) {
    double sign, outside;
    long long window;
    int backwards;
    Py_buffer b[2];
    if (!PyArg_ParseTuple(args, "y*dLpdw*", b, &sign, &window, &backwards, &outside, b + 1))
        return NULL;
    int fits = b[0].len == b[1].len && window >= 0;
    if (fits && items(b))
        stx_highest(b[0].buf, sign, items(b), (size_t)window, backwards, outside, b[1].buf);
    return finish(b, 2, fits);
}

static PyObject *since_margins(PyObject *module, PyObject *args) {
    double outside;
    int backwards;
    Py_buffer b[3];
    if (!PyArg_ParseTuple(args, "y*y*pdw*", b, b + 1, &backwards, &outside, b + 2)) return NULL;
    int fits = b[0].len == b[2].len && b[1].len == b[2].len;
    if (fits) stx_since_margins(b[0].buf, b[1].buf, items(b), backwards, outside, b[2].buf);
    return finish(b, 3, fits);
}

static PyObject *sign_margins(PyObject *module, PyObject *args) {
    Py_buffer b[3];
    if (!PyArg_ParseTuple(args, "y*y*w*", b, b + 1, b + 2)) return NULL;
    const size_t words = items(b + 1) / 2;
    const uint64_t *sure = b[1].buf;
    int fits = b[0].len == b[2].len && items(b) <= 64 * words;
    if (fits) stx_sign_margins(b[0].buf, sure, sure + words, items(b), b[2].buf);
    return finish(b, 3, fits);
}

/* The same sums in the same order, four at a time where the processor can. */
STX_VECTORISED
static void multiply_all(const double *weights, size_t rows, size_t columns,
                         const Py_buffer *signals, double *items, size_t n, double *out) {
    for (size_t first = 0; first < n;) {
        const size_t count = n - first < STX_PRODUCT_SAMPLES ? 1 : STX_PRODUCT_SAMPLES;
        for (size_t column = 0; column < columns; column++) {
            const stx_span signal = span_of(signals + column);
            for (size_t i = 0; i < count; i++)
                items[column * count + i] = signal.values[(first + i) * signal.stride];
        }
        if (count == 1) stx_multiply(weights, rows, columns, items, 1, out + first, n);
        else stx_multiply(weights, rows, columns, items, STX_PRODUCT_SAMPLES, out + first, n);
        first += count;
    }
}

static PyObject *multiply(PyObject *module, PyObject *args) {
    PyObject *arrays;
    Py_buffer b[2];
    if (!PyArg_ParseTuple(args, "y*O!w*", b, &PyTuple_Type, &arrays, b + 1)) return NULL;
    const size_t columns = (size_t)PyTuple_Size(arrays), rows = items(b) / (columns + 1);
    const size_t n = rows ? items(b + 1) / rows : 0;
    Py_buffer *signals = PyMem_New(Py_buffer, columns + 1);
    double *work = PyMem_New(double, (columns + 1) * STX_PRODUCT_SAMPLES);
    int fits = signals && work && items(b) % (columns + 1) == 0;
    size_t held = 0;
    while (fits && held < columns) {
        PyObject *array = PyTuple_GetItem(arrays, (Py_ssize_t)held);
        fits = PyObject_GetBuffer(array, signals + held, PyBUF_SIMPLE) == 0;
        if (fits) fits = spans(signals + held++, n);
    }
    PyThreadState *thread = let_others_run(n);
    if (fits) multiply_all(b[0].buf, rows, columns, signals, work, n, b[1].buf);
    resume(thread);
    while (held) PyBuffer_Release(signals + --held);
    PyMem_Free(signals);
    PyMem_Free(work);
    return finish(b, 2, fits);
}

typedef double circuit_pass(const stx_circuit *, const double *, double *, double *);

static int is_acyclic(const stx_circuit *c) {
    const uint64_t leaves = c->states + c->constant_count;
    /* An operand that lies before its gate gives a negative difference. This form vectorises. */
    uint64_t signs = c->gate_count ? UINT64_MAX : 0;
    for (uint64_t i = 0; i < c->gate_count; i++) {
        const stx_gate gate = stx_gate_at(c->gates, i);
        signs &= (gate.a - leaves - i) & (gate.b - leaves - i);
    }
    return signs >> 63;
}

static PyObject *each_case(PyObject *args, circuit_pass *pass) {
    Py_buffer b[5];
    if (!PyArg_ParseTuple(args, "y*y*y*w*w*", b, b + 1, b + 2, b + 3, b + 4)) return NULL;
    const size_t cases = items(b + 4), states = cases ? items(b + 2) / cases : 0;
    const stx_circuit c = {states, items(b), items(b + 1), b[0].buf, b[1].buf};
    double *work = PyMem_New(double, 2 * stx_slots(&c)), *logs = b[4].buf;
    int fits = work && b[2].len == b[3].len && (!cases || is_acyclic(&c));
    PyThreadState *thread = let_others_run(cases * c.gate_count);
    for (size_t i = 0; fits && i < cases; i++)
        logs[i] = pass(&c, (double *)b[2].buf + i * states, work, (double *)b[3].buf + i * states);
    resume(thread);
    PyMem_Free(work);
    return finish(b, 5, fits);
}

static PyObject *marginals(PyObject *module, PyObject *args) {
    return each_case(args, stx_marginals);
}

static PyObject *most_probable(PyObject *module, PyObject *args) {
    return each_case(args, stx_most_probable);
}

/* One node's states, each with its value from `*next` on. Gives NULL after an error. */
static PyObject *distribution(PyObject *states, const double **next, const double *end) {
    const Py_ssize_t count = PyTuple_Size(states);
    if (count > end - *next) PyErr_SetString(PyExc_ValueError, "there are too few values");
    PyObject *of_state = PyErr_Occurred() ? NULL : PyDict_New();
    for (Py_ssize_t i = 0; of_state && i < count; i++) {
        PyObject *value = PyFloat_FromDouble(*(*next)++);
        if (!value || PyDict_SetItem(of_state, PyTuple_GetItem(states, i), value) < 0)
            Py_CLEAR(of_state);
        Py_XDECREF(value);
    }
    return of_state;
}

static PyObject *distributions(PyObject *module, PyObject *args) {
    PyObject *nodes, *name, *states;
    Py_buffer values;
    if (!PyArg_ParseTuple(args, "O!y*", &PyDict_Type, &nodes, &values)) return NULL;
    const double *next = values.buf, *end = next + items(&values);
    PyObject *of_node = PyDict_Copy(nodes);
    for (Py_ssize_t at = 0; of_node && PyDict_Next(nodes, &at, &name, &states);) {
        PyObject *of_state = distribution(states, &next, end);
        if (!of_state || PyDict_SetItem(of_node, name, of_state) < 0) Py_CLEAR(of_node);
        Py_XDECREF(of_state);
    }
    PyBuffer_Release(&values);
    return of_node;
}

static long reference_of(const stx_monitor *monitor, const stx_link *link) {
    return 2 * (long)(link->node - monitor->nodes) + link->negated;
}

static PyObject *machine_layout(Machine *self, PyObject *index) {
    const stx_monitor *monitor = &self->monitor;
    size_t position = PyLong_AsSize_t(index);
    if (position >= monitor->node_count) return PyErr_Format(PyExc_IndexError, "no such node");
    const stx_node *node = monitor->nodes + position;
    return Py_BuildValue("illLI", node->routine, reference_of(monitor, node->operands),
                         reference_of(monitor, node->operands + 1), (long long)node->bound,
                         node->queue.capacity);
}

static PyMethodDef machine_methods[] = {
    {"layout", (PyCFunction)machine_layout, METH_O, NULL},
    {"compute", (PyCFunction)machine_compute, METH_VARARGS, NULL},
    {"mark_events", (PyCFunction)machine_mark_events, METH_O, NULL},
    {"block", (PyCFunction)machine_block, METH_VARARGS, NULL},
    {"delay", (PyCFunction)machine_delay, METH_VARARGS, NULL},
    {"since", (PyCFunction)machine_since, METH_VARARGS, NULL},
    {"before", (PyCFunction)machine_before, METH_VARARGS, NULL},
    {"hold", (PyCFunction)machine_hold, METH_O, NULL},
    {NULL},
};

static PyType_Slot machine_slots[] = {
    {Py_tp_new, machine_new},
    {Py_tp_dealloc, machine_free},
    {Py_tp_methods, machine_methods},
    {0, NULL},
};

static PyType_Spec machine_spec = {"stethos.runtime._core.Machine", sizeof(Machine), 0,
                                   Py_TPFLAGS_DEFAULT, machine_slots};

static PyMethodDef functions[] = {
    {"measure", measure, METH_O, NULL},
    {"measure_feed", measure_feed, METH_VARARGS, NULL},
    {"place_rows", place_rows, METH_VARARGS, NULL},
    {"watch_samples", watch_samples, METH_VARARGS, NULL},
    {"watch_limit", watch_limit, METH_VARARGS, NULL},
    {"watch_lapse", watch_lapse, METH_VARARGS, NULL},
    {"compare", compare, METH_VARARGS, NULL},
    {"read_numbers", read_numbers, METH_VARARGS, NULL},
    {"fill", fill, METH_VARARGS, NULL},
    {"copy_bits", copy_bits, METH_VARARGS, NULL},
    {"since", since, METH_VARARGS, NULL},
    {"until", until, METH_VARARGS, NULL},
    {"highest", highest, METH_VARARGS, NULL},
    {"since_margins", since_margins, METH_VARARGS, NULL},
    {"sign_margins", sign_margins, METH_VARARGS, NULL},
    {"multiply", multiply, METH_VARARGS, NULL},
    {"marginals", marginals, METH_VARARGS, NULL},
    {"distributions", distributions, METH_VARARGS, NULL},
    {"most_probable", most_probable, METH_VARARGS, NULL},
    {NULL},
};

static PyObject *op_table(void) {
#define FORMAT(name, code, signature) "s(is)"
#define VALUES(name, code, signature) , #name, code, signature
    return Py_BuildValue("{" STX_OPS(FORMAT) "}" STX_OPS(VALUES));
}

/* Gives a type that lives as long as the process. */
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec) {
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_core", NULL, -1, functions};
    PyObject *module = PyModule_Create(&definition), *ops = op_table();
    if (!module || !ops || PyModule_AddObjectRef(module, "OPS", ops) < 0 ||
        PyModule_AddIntConstant(module, "IMAGE_VERSION", STX_IMAGE_VERSION) < 0 ||
        PyModule_AddIntConstant(module, "GRID_BYTES", sizeof(stx_grid)) < 0 ||
        PyModule_AddIntConstant(module, "WATCH_BYTES", sizeof(stx_watch)) < 0 ||
        !(machine_type = add_type(module, &machine_spec)) ||
        !(decided_type = add_type(module, &decided_spec)) || !add_type(module, &stepper_spec))
        Py_CLEAR(module);
    Py_XDECREF(ops);
    return module;
}
