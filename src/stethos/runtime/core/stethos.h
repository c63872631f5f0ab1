/* The Stethos monitor: C99, with no allocation, no recursion and no I/O.
 *
 *     stx_measure(image, size, &needed);
 *     stx_load(&monitor, image, size, memory, needed);
 *     for each sample: stx_step(&monitor, inputs, on_verdicts, context);
 *     stx_close(&monitor, STX_OPEN, on_verdicts, context);
 */
#ifndef STETHOS_H
#define STETHOS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define STX_IMAGE_VERSION 3 /* the latest; every earlier one loads too */

/* In this order, "and" is the minimum and "not" is 2 - v. */
typedef enum { STX_FALSE, STX_UNKNOWN, STX_TRUE } stx_verdict;

typedef enum { STX_OPEN, STX_FINITE } stx_end;

typedef enum {
    STX_OK,
    STX_NOT_AN_IMAGE,
    STX_WRONG_VERSION,
    STX_DAMAGED,   /* cut short, or the checksum differs */
    STX_MALFORMED, /* intact, but not a valid program */
    STX_TOO_LARGE  /* needs more memory than was given */
} stx_status;

typedef struct {
    struct stx_node *nodes;
    struct stx_output *outputs;
    uint32_t node_count, input_count, output_count;
    int64_t steps;           /* samples taken so far */
    int64_t glanced;         /* steps at the last call of stx_now */
    const uint8_t *appendix; /* the image's ports and names, which the core does not read */
    int is_unrolled;         /* whether this build has straight-line code for its step */
} stx_monitor;

/* Called with an output's verdict for the steps first to last, in step order. */
typedef void stx_emit(void *context, uint32_t output, int64_t first, int64_t last,
                      stx_verdict verdict);

/* Checks the image and gives the bytes of memory that stx_load needs for it. */
stx_status stx_measure(const uint8_t *image, size_t size, size_t *needed);

/* The memory must be aligned for a double. It must outlive the monitor; the image need not. */
stx_status stx_load(stx_monitor *monitor, const uint8_t *image, size_t size, void *memory,
                    size_t memory_size);

/* Takes one value for each input (NaN is unknown) and emits what that decides. */
void stx_step(stx_monitor *monitor, const double *inputs, stx_emit *emit, void *context);

/* The synchronous observer: an output at the latest step, where STX_UNKNOWN means maybe. */
stx_verdict stx_now(stx_monitor *monitor, uint32_t output);

/* A numeric instruction's value at the latest step, such as a posterior. NaN is unknown. */
double stx_number(const stx_monitor *monitor, uint32_t instruction);

/* Emits the verdicts that are still open. Load the monitor again before another step. */
void stx_close(stx_monitor *monitor, stx_end end, stx_emit *emit, void *context);

#ifdef __cplusplus
}
#endif
#endif
