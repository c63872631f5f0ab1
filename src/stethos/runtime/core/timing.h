/* From stamps to steps, and how long a sample stays good. Every road from a log uses these. */
#ifndef STX_TIMING_H
#define STX_TIMING_H

#include <stddef.h>
#include <stdint.h>

/* This many rows in a row, each about a step after the one before, keep to the rate. */
#define STX_BEAT_ROWS 16

/* A signal's usual interval is the median of this many of its latest. */
#define STX_WATCHED_INTERVALS 32

/* A place is a time in steps since the first row. A run is a stretch of rows that come one a step,
 * and a row's offset is its place less the step that its turn in the run gives it. */
typedef struct {
    int64_t rows;        /* placed so far */
    int64_t step;        /* of the latest row */
    int64_t turn;        /* the latest row's step, if its run keeps to the rate */
    int64_t run_length;  /* in rows */
    int64_t keeps_rate;  /* whether the run has shown that it does */
    int64_t is_opening;  /* whether the run began with the log */
    int64_t is_on_beat;  /* of the latest row */
    double place;        /* of the latest row */
    double lowest, highest; /* offsets in the run */
} stx_grid;

/* Gives each row its step, and says whether it is on the beat. Returns how many rows it placed:
 * at the start of a log, up to STX_BEAT_ROWS may have to wait for later ones, unless `is_final`.
 * `slack` is how late a place may be through rounding alone. The grid starts as zeros. */
size_t stx_place(stx_grid *grid, const double *places, size_t count, double slack, int is_final,
                 int64_t *steps, uint8_t *are_on_beat);

/* It starts as zeros. */
typedef struct {
    int64_t samples;   /* with different times */
    int64_t is_cut_off; /* its value is unknown until the next sample, as after a restart */
    double latest;     /* the time of the latest sample */
    double shortest;   /* of all its intervals */
    double longest, next_longest;
    double intervals[STX_WATCHED_INTERVALS];
} stx_watch;

/* A silence lasts longer than `least`. `step` is the length of a step, in the times' unit. */
typedef struct {
    double least, step;
} stx_patience;

/* Takes the time of a sample. Unless it `teaches`, its interval is not a usual one. */
void stx_watch_take(stx_watch *watch, double time, int teaches);

/* How long a sample stays good. It is infinite for a signal that comes only now and then. */
double stx_watch_limit(const stx_watch *watch, stx_patience patience);

/* The time at which the latest sample went stale, or infinity if it is still good `now`. */
double stx_watch_expiry(const stx_watch *watch, stx_patience patience, double now);

/* The length of a pause, up to `now`, that is out of all proportion to the signal's others, or 0.
 * Only hindsight shows it where the signal had no rhythm yet, so no unknown step stands for it. */
double stx_watch_lapse(const stx_watch *watch, stx_patience patience, double now);

#endif
