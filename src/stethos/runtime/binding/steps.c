/* The core's rules of time and of moments, over arrays. _core.pyi describes each function. */
#include "binding.h"

#include "feed.h"
#include "moments.h"

PyObject *measure_feed(PyObject *module, PyObject *args) {
    const char *image;
    Py_ssize_t size, rows;
    size_t needed;
    if (!PyArg_ParseTuple(args, "y#n", &image, &size, &rows)) return NULL;
    const stx_status status =
        stx_feed_measure((const uint8_t *)image, (size_t)size, (size_t)rows, &needed);
    return status == STX_OK ? PyLong_FromSize_t(needed) : refuse(status);
}

PyObject *place_rows(PyObject *module, PyObject *args) {
    double slack;
    int is_final;
    long long open_step;
    Py_buffer b[4];
    if (!PyArg_ParseTuple(args, "w*y*dpLw*w*", b, b + 1, &slack, &is_final, &open_step, b + 2,
                          b + 3))
        return NULL;
    const size_t count = items(b + 1);
    if (b[0].len != sizeof(stx_grid) || items(b + 2) != count || (size_t)b[3].len != count)
        return finish(b, 4, 0);
    stx_grid *grid = b[0].buf;
    if (grid->step < open_step) grid->step = open_step;
    const size_t placed = stx_place(grid, b[1].buf, count, slack, is_final, b[2].buf, b[3].buf);
    Py_DECREF(finish(b, 4, 1));
    return PyLong_FromSize_t(placed);
}

PyObject *watch_samples(PyObject *module, PyObject *args) {
    stx_patience patience;
    double now;
    int is_cut_off;
    Py_buffer b[4];
    if (!PyArg_ParseTuple(args, "w*y*y*ddpdw*", b, b + 1, b + 2, &patience.least, &patience.step,
                          &is_cut_off, &now, b + 3))
        return NULL;
    const size_t count = items(b + 1);
    const int fits = b[0].len == sizeof(stx_watch) && items(b + 3) == count + 1 &&
                     (!b[2].len || (size_t)b[2].len == count);
    if (!fits) return finish(b, 4, 0);
    stx_watch *watch = b[0].buf;
    const double *times = b[1].buf;
    const uint8_t *are_unusual = b[2].len ? b[2].buf : NULL;
    double *expiries = b[3].buf;
    watch->is_cut_off |= is_cut_off && watch->samples;
    for (size_t i = 0; i < count; i++) {
        expiries[i] = stx_watch_expiry(watch, patience, times[i]);
        stx_watch_take(watch, times[i], !(are_unusual && are_unusual[i]));
    }
    expiries[count] = stx_watch_expiry(watch, patience, now);
    return finish(b, 4, 1);
}

PyObject *watch_limit(PyObject *module, PyObject *args) {
    stx_patience patience;
    Py_buffer watch;
    if (!PyArg_ParseTuple(args, "y*dd", &watch, &patience.least, &patience.step)) return NULL;
    if (watch.len != sizeof(stx_watch)) return finish(&watch, 1, 0);
    const double limit = stx_watch_limit(watch.buf, patience);
    PyBuffer_Release(&watch);
    return PyFloat_FromDouble(limit);
}

PyObject *watch_lapse(PyObject *module, PyObject *args) {
    stx_patience patience;
    Py_buffer watch;
    double now;
    if (!PyArg_ParseTuple(args, "y*ddd", &watch, &patience.least, &patience.step, &now))
        return NULL;
    if (watch.len != sizeof(stx_watch)) return finish(&watch, 1, 0);
    const double lapse = stx_watch_lapse(watch.buf, patience, now);
    PyBuffer_Release(&watch);
    return PyFloat_FromDouble(lapse);
}

PyObject *machine_mark_events(Machine *self, PyObject *roles) {
    if (PyBytes_Size(roles) != (Py_ssize_t)self->monitor.input_count)
        return PyErr_Format(PyExc_ValueError, "the roles do not fit the inputs");
    stx_mark_events(&self->monitor, (const uint8_t *)PyBytes_AsString(roles));
    Py_RETURN_NONE;
}

PyObject *machine_hold(Machine *self, PyObject *input) {
    const long long position = PyLong_AsLongLong(input);
    if (PyErr_Occurred()) return NULL;
    const stx_monitor *monitor = &self->monitor;
    for (stx_node *node = monitor->nodes; node < monitor->nodes + monitor->node_count; node++)
        if (stx_runs_on_samples(node->op) && node->bound == position + 1)
            node->scanned = monitor->steps + 1;
    Py_RETURN_NONE;
}

/* The first two buffers of each function below are the moments' steps and leads. */
static stx_moments moments_of(const Py_buffer *b) {
    const stx_moments moments = {b[0].buf, b[1].buf, items(b)};
    return moments;
}

static stx_node *node_for(Machine *self, unsigned int index, const Py_buffer *b) {
    const int fits = index < self->monitor.node_count && b[0].len && b[0].len == b[1].len;
    return fits && *(const int64_t *)b[0].buf >= 0 ? self->monitor.nodes + index : NULL;
}

/* Steps come one after the other, so this is how many there are. */
static size_t step_count(stx_moments moments) {
    return (size_t)(moments.steps[moments.count - 1] - moments.steps[0] + 1);
}

/* Whether a buffer has room for each step of a node's shift that has passed. */
static int is_ring(const Py_buffer *ring, const stx_node *node, stx_moments moments) {
    const int64_t slots = Py_MIN(node->bound, moments.steps[moments.count - 1] + 1);
    return node->bound > 0 && (size_t)ring->len >= (size_t)slots * sizeof(stx_course);
}

PyObject *machine_block(Machine *self, PyObject *args) {
    unsigned int index;
    Py_buffer b[5];
    if (!PyArg_ParseTuple(args, "Iy*y*y*y*w*", &index, b, b + 1, b + 2, b + 3, b + 4)) return NULL;
    stx_node *node = node_for(self, index, b);
    const size_t n = items(b);
    const int fits = node && stx_is_block(node->op) && spans(b + 2, n) && spans(b + 3, n) &&
                     items(b + 4) == n;
    if (fits) stx_block_at_moments(node, moments_of(b), span_of(b + 2), span_of(b + 3), b[4].buf);
    return finish(b, 5, fits);
}

PyObject *machine_delay(Machine *self, PyObject *args) {
    unsigned int index;
    Py_buffer b[5];
    if (!PyArg_ParseTuple(args, "Iy*y*y*w*w*", &index, b, b + 1, b + 2, b + 3, b + 4)) return NULL;
    stx_node *node = node_for(self, index, b);
    const int fits = node && node->op == STX_OP_DELAY && spans(b + 2, items(b)) &&
                     is_ring(b + 3, node, moments_of(b)) && items(b + 4) == items(b);
    if (fits) stx_delay_at_moments(node, moments_of(b), span_of(b + 2), b[3].buf, b[4].buf);
    return finish(b, 5, fits);
}

PyObject *machine_since(Machine *self, PyObject *args) {
    unsigned int index;
    Py_buffer b[7];
    if (!PyArg_ParseTuple(args, "Iy*y*y*y*w*w*w*", &index, b, b + 1, b + 2, b + 3, b + 4, b + 5,
                          b + 6))
        return NULL;
    const stx_node *node = node_for(self, index, b);
    const Py_ssize_t n = (Py_ssize_t)items(b);
    const int fits = node && b[2].len == n && b[3].len == n && items(b + 4) == STX_SINCE_STATE &&
                     b[5].len == n &&
                     (size_t)b[6].len == step_count(moments_of(b)) * sizeof(stx_course);
    if (fits)
        stx_since_at_moments(node, moments_of(b), b[2].buf, b[3].buf, b[4].buf, b[5].buf, b[6].buf);
    return finish(b, 7, fits);
}

PyObject *machine_before(Machine *self, PyObject *args) {
    unsigned int index;
    Py_buffer b[6];
    if (!PyArg_ParseTuple(args, "Iy*y*y*y*w*w*", &index, b, b + 1, b + 2, b + 3, b + 4, b + 5))
        return NULL;
    const stx_node *node = node_for(self, index, b);
    const stx_moments moments = moments_of(b);
    const int fits = node && (size_t)b[2].len == moments.count &&
                     (size_t)b[5].len == moments.count &&
                     (!b[3].len || (size_t)b[3].len == step_count(moments) * sizeof(stx_course)) &&
                     is_ring(b + 4, node, moments);
    if (fits)
        stx_before_at_moments(node, moments, b[2].buf, b[3].len ? b[3].buf : NULL, b[4].buf,
                              b[5].buf);
    return finish(b, 6, fits);
}
