/* Takes the engine's verdicts into a stepper's tallies and its view of the latest step. It is a
 * header so that the engine's loop over the outputs can inline it. */
#ifndef STX_COLLECT_H
#define STX_COLLECT_H

#include "outputs.h"
#include "stepper.h"

static void start_violation(Stepper *self, Tally *tally, int64_t first) {
    const int64_t count = tally->violation_count;
    if (count && count <= self->kept) tally->violations[count - 1][1] = tally->last_false;
    /* The array is full whenever the count is a power of two. */
    if (count < self->kept && !(count & (count - 1))) {
        void *grown = PyMem_Realloc(tally->violations, (size_t)(2 * count + 1) * 2 * 8);
        if (!grown) {
            self->failed = 1;
            return;
        }
        tally->violations = grown;
    }
    if (tally->violation_count++ < self->kept) tally->violations[count][0] = first;
}

static void make_room(Stepper *self) {
    Decided *view = self->view;
    Run *runs = PyMem_Realloc(view->runs, (size_t)(2 * view->room + 16) * sizeof(Run));
    self->failed |= !runs;
    if (!runs) return;
    view->runs = runs;
    view->room = 2 * view->room + 16;
}

/* `report`, where a violation starts or the view is full. */
static Py_NO_INLINE void report_slowly(Stepper *self, uint32_t output, int64_t first, int64_t last,
                                       stx_verdict verdict) {
    Tally *tally = self->tallies + output;
    if (verdict == STX_FALSE && tally->last_false + 1 != first) start_violation(self, tally, first);
    if (verdict == STX_FALSE) tally->last_false = last;
    if (self->view->count == self->view->room) make_room(self);
    if (!self->failed) self->view->runs[self->view->count++] = (Run){first, last, output, verdict};
}

STX_INLINE void add_run(Tally *tally, int64_t first, int64_t last, stx_verdict verdict) {
    tally->counts[verdict] += last - first + 1;
    if (verdict == STX_UNKNOWN) stx_note_unknown(&tally->unknown, first, last);
}

/* Takes a run of an internal output, which is only counted. */
STX_INLINE void count(void *tallies, uint32_t output, int64_t first, int64_t last,
                      stx_verdict verdict) {
    add_run((Tally *)tallies + output, first, last, verdict);
}

/* Takes a run of a requirement. */
STX_INLINE void report(void *context, uint32_t output, int64_t first, int64_t last,
                       stx_verdict verdict) {
    Stepper *self = context;
    Tally *tally = self->tallies + output;
    Decided *view = self->view;
    const int is_false = verdict == STX_FALSE;
    add_run(tally, first, last, verdict);
    if ((is_false & (tally->last_false + 1 != first)) | (view->count == view->room)) {
        report_slowly(self, output, first, last, verdict);
        return;
    }
    tally->last_false = is_false ? last : tally->last_false;
    view->runs[view->count++] = (Run){first, last, output, verdict};
}

static void collect(void *context, uint32_t output, int64_t first, int64_t last,
                    stx_verdict verdict) {
    Stepper *self = context;
    if (output < self->reported) report(self, output, first, last, verdict);
    else count(self->tallies, output, first, last, verdict);
}

/* `collect`, which extends an output's latest run where the verdict is the same. */
static void collect_merged(void *context, uint32_t output, int64_t first, int64_t last,
                           stx_verdict verdict) {
    Stepper *self = context;
    Tally *tally = self->tallies + output;
    Run *run = tally->latest_run ? self->view->runs + tally->latest_run - 1 : NULL;
    if (run && run->verdict == (uint32_t)verdict) {
        run->last = last;
        add_run(tally, first, last, verdict);
        if (verdict == STX_FALSE) tally->last_false = last;
        return;
    }
    collect(self, output, first, last, verdict);
    if (output < self->reported && !self->failed) tally->latest_run = self->view->count;
}

/* Empties the last step's view, or makes another if the caller has kept that. */
static int begin_view(Stepper *self) {
    if (!self->view || Py_REFCNT((PyObject *)self->view) > 1) {
        Decided *view = (Decided *)PyType_GenericAlloc(decided_type, 0);
        if (!view) return 0;
        view->describe = Py_NewRef(self->describe);
        Py_XDECREF((PyObject *)self->view);
        self->view = view;
    }
    self->view->count = 0;
    return 1;
}

static PyObject *end_view(Stepper *self) {
    if (self->failed) return PyErr_NoMemory();
    Py_INCREF((PyObject *)self->view);
    return (PyObject *)self->view;
}

#endif
