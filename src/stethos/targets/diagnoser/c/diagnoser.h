/* A model's diagnoser and planner, for readings that may be wrong or late. Neither allocates.
 *
 * Commands, observables, their values and faults are numbered as in names.c.
 */
#ifndef DIAGNOSER_H
#define DIAGNOSER_H

#include "fit.h"

#define STX_NO_FAULT 0xFFFF /* fills a hypothesis's list of faults */
#define STX_NEVER 0xFFFF    /* the ticks until what does not come */
#define STX_CREDIBLE 3000   /* how far behind the best a hypothesis still has to be allowed for */

/* One trajectory. Costs are thousandths of a power of ten, and times are the ticks that remain. */
typedef struct {
    uint32_t cost;                     /* without the present readings */
    uint32_t paid;                     /* for those */
    uint32_t to_beat;                  /* a fault that is on trial stays only if less is paid */
    uint16_t faults[MODEL_MAX_FAULTS]; /* the open ones, in the order in which they struck */
    uint16_t excused[MODEL_READINGS];
    uint16_t earliest[MODEL_TIMERS + 1], latest[MODEL_TIMERS + 1]; /* of each timed transition */
    uint8_t modes[MODEL_COMPONENTS];
} stx_hypothesis;

typedef struct {
    uint32_t count;
    stx_hypothesis hypotheses[MODEL_SPARE]; /* after a step, the best comes first */
} stx_beam;

/* What is known of each observable at one step. */
typedef struct {
    uint8_t readings[MODEL_OBSERVABLES];
    uint8_t last[3][MODEL_OBSERVABLES]; /* its last three readings, the latest first */
    uint8_t flickers[MODEL_OBSERVABLES];
    uint8_t believed[MODEL_OBSERVABLES]; /* the last that came three times, or cannot be wrong */
} stx_moment;

typedef struct {
    stx_fit fit;
    stx_beam beam, next;
    stx_moment now;
    uint32_t surprise; /* what the best has paid in the last steps running */
    uint32_t closed;   /* how many faults are over */
} stx_diagnoser;

/* The reading for a sample, by the model's thresholds. Without any, or for NaN, STX_UNREAD. */
uint8_t stx_reading(int observable, double sample);

/* Begin in the initial state, which has these readings. */
void stx_start(stx_diagnoser *d, const uint8_t *readings);

/* The commands take effect, and then the readings are taken. model_idle is no command at all.
 * A tick is MODEL_TICK_SECONDS or, where that is 0, a step. */
void stx_advance(stx_diagnoser *d, uint32_t ticks, const uint8_t *commands,
                 const uint8_t *readings);

/* The likeliest trajectory. A fault is open unless its first is STX_NO_FAULT. */
const stx_hypothesis *stx_best(const stx_diagnoser *d);

/* Whether a fault may have gone unseen: the last readings may start one, or a limit was hit. */
int stx_is_in_doubt(stx_diagnoser *d);

/* A component's present mode on a trajectory, by its place among the component's modes. */
uint8_t stx_mode(const stx_hypothesis *h, int component);

/* For a credible hypothesis, the place of the best with the same faults. For any other, -1. */
int stx_candidate_of(const stx_diagnoser *d, uint32_t place);

#endif
