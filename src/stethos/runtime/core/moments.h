/* The instructions that remember, over steps whose samples have times of their own. */
#ifndef STX_MOMENTS_H
#define STX_MOMENTS_H

#include "program.h"

/* The moments of some whole steps. Each has its step, and its lead: how long before that step's
 * time it came, as a fraction of a step. */
typedef struct {
    const int64_t *steps;
    const double *leads;
    size_t count;
} stx_moments;

/* Within one step, a verdict is sure up to `until[0]` and again from `from[0]`, and likewise
 * possible by the second of each. */
typedef struct {
    double until[2], from[2];
} stx_course;

/* What a delay keeps of a step beside its last sample: the two extremes, in their order. */
typedef struct {
    double values[2], leads[2];
} stx_extremes;

/* Notes which nodes follow an event's arrivals. Each input has its stx_role in `roles`. */
void stx_mark_events(stx_monitor *monitor, const uint8_t *roles);

/* A signal block at each moment. One that runs on an input's own samples has their times as `y`.
 * `out` must not overlap the operands. */
void stx_block_at_moments(stx_node *node, stx_moments moments, stx_span x, stx_span y, double *out);

/* A delay at each moment. `ring` has room for each step of the delay that has passed. */
void stx_delay_at_moments(stx_node *node, stx_moments moments, stx_span x, stx_extremes *ring,
                          double *out);

/* A since at each moment, and its course in each step. Its `state` starts as zeros. */
#define STX_SINCE_STATE 4
void stx_since_at_moments(const stx_node *node, stx_moments moments, const uint8_t *p,
                          const uint8_t *q, double *state, uint8_t *out, stx_course *courses);

/* A shift into the past at each moment. `courses` are its operand's, if that is a since, and
 * otherwise NULL. `ring` has room for a course for each step of the shift that has passed. */
void stx_before_at_moments(const stx_node *node, stx_moments moments, const uint8_t *p,
                           const stx_course *courses, stx_course *ring, uint8_t *out);

#endif
