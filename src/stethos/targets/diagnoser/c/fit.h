/* Questions about one state. The latest answers are kept, since telemetry repeats itself. */
#ifndef FIT_H
#define FIT_H

#include "solver.h"

#define STX_UNREAD 0xFF /* a reading that is not there, or a command that may have any value */
#define STX_ORDERS (MODEL_COMMANDS + MODEL_TIMERS) /* the commands, and whether each timer is due */
#define STX_FIRST_SENSOR (MODEL_COMPONENTS - MODEL_OBSERVABLES)
#define STX_BIT(mask, bit) ((mask)[(bit) / 8] >> (bit) % 8 & 1)
#define STX_SET_BIT(mask, bit) ((mask)[(bit) / 8] |= (uint8_t)(1u << (bit) % 8))

enum { STX_SOUND, STX_FAULTY, STX_UNKNOWN_FAULT }; /* model_mode_kind */
enum { STX_STOPPED, STX_MAY_RUN, STX_RUNS };

/* A state, as far as it is given. `orders` may be null for none, and so may the rest for any. */
typedef struct {
    const uint8_t *modes, *orders, *readings;
    const uint8_t *moves; /* each component's way out of its mode */
} stx_state;

typedef struct {
    uint32_t cost;
    uint8_t bytes[MODEL_ANSWER_BYTES];
} stx_answer;

typedef struct {
    uint64_t questions[MODEL_ANSWERS];
    stx_answer answers[MODEL_ANSWERS];
    stx_solver solver;
    uint8_t known[2 * MODEL_VARIABLES]; /* of each literal, in the state that is being surveyed */
    struct {
        int16_t doubted;
        uint8_t observables[MODEL_OBSERVABLES / 8 + 1];
    } conflicts[MODEL_OBSERVABLES + 1];
} stx_fit;

uint64_t stx_hash(uint64_t seed, const void *bytes, uint32_t size);

/* Of the last readings, those of the model's inputs whose sensors work in these modes. */
void stx_inputs(const uint8_t *modes, const uint8_t *latest, uint8_t *inputs);

/* Whether the state can have a literal true. */
int stx_allows(stx_fit *f, stx_state state, uint16_t literal);

/* The cost of the cheapest readings to disbelieve, and a bit for each component in a conflict. */
stx_answer stx_misfit(stx_fit *f, stx_state state);

/* A bit for each reading that these modes allow. */
stx_answer stx_predicted(stx_fit *f, const uint8_t *modes, const uint8_t *latest);

/* For each timed transition STX_STOPPED, STX_MAY_RUN or STX_RUNS. */
stx_answer stx_running(stx_fit *f, const uint8_t *modes, const uint8_t *latest);

/* For each component, a bit for each move that it can take. The cost counts the combinations. */
stx_answer stx_ways(stx_fit *f, stx_state state);

/* The moves of one of those combinations, and the modes after them. */
void stx_way(const stx_answer *ways, uint32_t number, const uint8_t *modes, uint8_t *moves,
             uint8_t *next);

/* A bit for each stated fault that changes the course of a step with these orders. */
stx_answer stx_diverting(stx_fit *f, const uint8_t *modes, const uint8_t *orders);

/* A bit for each stated fault that starts or stops a timed transition. */
stx_answer stx_disturbing(stx_fit *f, const uint8_t *modes, const uint8_t *latest);

#endif
