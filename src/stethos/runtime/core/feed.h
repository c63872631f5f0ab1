/* A monitor that takes samples with their times, and judges them as `stethos monitor` judges a log.
 *
 *     stx_feed_load(&feed, image, size, &inputs, memory, sizeof memory);
 *     for each sample: stx_feed_put(&feed, input, value);
 *                      stx_feed_row(&feed, time, on_verdicts, context);
 *     stx_feed_close(&feed, STX_OPEN, on_verdicts, context);
 *
 * Like the rest of the core, it has no allocation, no recursion and no I/O.
 */
#ifndef STX_FEED_H
#define STX_FEED_H

#include "stethos.h"
#include "timing.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What an input is. A level holds its value until it falls silent, and a kept one for good. An
 * event counts a step's arrivals, and a fresh input the samples of a level. A limit is an event
 * that tests a sensor, so put 0 for each sample that is within it. */
typedef enum { STX_LEVEL, STX_KEPT, STX_EVENT, STX_FRESH, STX_LIMIT } stx_role;

typedef struct {
    const uint8_t *roles;  /* one for each input */
    double period;         /* in seconds, or 0 where each row is a step */
    double least_silence;  /* in seconds: no shorter pause is a silence */
    int64_t restart_steps; /* how many unknown steps a restart of the clock stands for */
    size_t rows;           /* the most that one step can hold; one that has more is no pass */
} stx_feed_shape;

typedef struct {
    stx_monitor plain;  /* the image's own program, unless it has the next two */
    stx_monitor front;  /* the same as it was written, for each moment of a step */
    stx_monitor back;   /* what looks ahead, for each step */
    stx_monitor late;   /* the front once more, for evidence that looks ahead */
    stx_feed_shape shape;
    stx_grid grid;
    stx_watch row_watch;
    struct stx_feed_parts *parts;
    uint32_t input_count, output_count;
    int64_t steps;      /* that have been judged */
    void (*after_step)(void *context, int64_t step); /* the caller may set it, to read posteriors */
    int has_moments, has_late_evidence;
    int has_lost_time;  /* the clock restarted, or a step had too many rows */
    int has_gap;        /* the rows paused, and without a rate no step stands for that */
} stx_feed;

/* Checks the image, and gives the bytes of memory that stx_feed_load needs for it. */
stx_status stx_feed_measure(const uint8_t *image, size_t size, size_t rows, size_t *needed);

/* Where the ports begin in an image that has been checked. They give its inputs' roles. */
const uint8_t *stx_ports_of(const uint8_t *image);
uint32_t stx_inputs_of(const uint8_t *image);

/* The memory must be aligned for a double. It, the image and the roles must outlive the feed. */
stx_status stx_feed_load(stx_feed *feed, const uint8_t *image, size_t size,
                         const stx_feed_shape *shape, void *memory, size_t memory_size);

/* Gives an input that has no source its value for the whole run. NaN skips what needs it. */
void stx_feed_constant(stx_feed *feed, uint32_t input, double value);

/* Adds a sample to the next row. An event's value is its number of arrivals. */
void stx_feed_put(stx_feed *feed, uint32_t input, double value);

/* Ends that row, which came at this time in seconds. Without a clock, the time is NaN and the row
 * is a step. A time that goes back is a restart. */
void stx_feed_row(stx_feed *feed, double time, stx_emit *emit, void *context);

/* Says that no row before this time is still to come, so that the steps before it are judged and
 * silent signals go stale. Call it from a timer. */
void stx_feed_until(stx_feed *feed, double time, stx_emit *emit, void *context);

/* Judges the open step at once if its time has come. A row of that time can then only be judged
 * with the next step. */
void stx_feed_hurry(stx_feed *feed, stx_emit *emit, void *context);

/* Judges all that has come, and emits the verdicts that are still open. */
void stx_feed_close(stx_feed *feed, stx_end end, stx_emit *emit, void *context);

/* As stx_now and stx_number. `instruction` is a posterior's place in the program as written. */
stx_verdict stx_feed_now(stx_feed *feed, uint32_t output);
double stx_feed_number(const stx_feed *feed, uint32_t instruction);

typedef enum { STX_NOT_COVERED, STX_COVERED, STX_SKIPPED } stx_cover;

/* After closing: whether the evidence covers a requirement, which is so if it was unknown only at
 * the first and the last steps. `settled` is its output that is also true while its blocks warm
 * up, or the same output. */
#define STX_ALL_INPUTS UINT32_MAX /* in place of an output, for health alone */
stx_cover stx_feed_covers(stx_feed *feed, uint32_t output, uint32_t settled);

#ifdef __cplusplus
}
#endif

#endif
