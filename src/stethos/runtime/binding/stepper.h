/* A stepper's state, which stepper.c steps and collect.h fills with verdicts. */
#ifndef STX_STEPPER_H
#define STX_STEPPER_H

#include "binding.h"
#include "feed_parts.h"

typedef struct {
    int64_t first, last;
    uint32_t output, verdict;
} Run;

/* The runs that one step decided. */
typedef struct {
    PyObject_HEAD
    PyObject *describe;
    Run *runs;
    Py_ssize_t count, room;
} Decided;

typedef struct {
    int64_t counts[3], violation_count, last_false;
    stx_unknown_runs unknown;
    Py_ssize_t latest_run; /* its place in the view, plus one, while runs are merged */
    int64_t (*violations)[2]; /* the first few; the latest ends at `last_false` */
} Tally;

typedef struct {
    PyObject *key, *codes; /* borrowed from the stepper's tuples */
    char kind;
} Input;

typedef struct {
    PyObject_HEAD
    Machine *machine;
    PyObject *keys, *codes, *convert, *describe;
    PyObject *begin; /* is given the first sample, and may then call `follow` */
    PyObject *timed_image, *roles, *time_key, *clock;
    stx_feed *feed; /* with its memory after it, where samples have times */
    Input *inputs;
    double *held, *taken;
    Tally *tallies;
    Decided *view; /* of the latest step */
    Py_ssize_t input_count, reported, kept;
    int closed, failed, is_eager;
} Stepper;

#endif
