/* The planner, for the goal and the invariant that the model was compiled with. */
#ifndef PLANNER_H
#define PLANNER_H

#include "diagnoser.h"

typedef enum {
    STX_SURE,       /* the plan reaches the goal for every credible candidate */
    STX_SAFE,       /* it is safe for all, and reaches the goal for some */
    STX_LAST_RESORT, /* waiting would break the invariant, and the plan may be in time to keep it */
    STX_NO_PLAN,
    STX_NOT_DECIDED /* the search ran into one of its limits */
} stx_outlook;

typedef struct {
    uint8_t commands[MODEL_COMMANDS + 1]; /* as for stx_advance */
    int8_t wait; /* a timed transition to wait for instead, or -1: see model_wait_names */
} stx_plan_step;

/* The states that the system may be in, each with the candidate that it comes from. */
typedef struct {
    uint32_t count;
    uint8_t states[MODEL_PLAN_STATES][MODEL_COMPONENTS + 1];
} stx_belief;

typedef struct {
    stx_belief belief;
    uint32_t elapsed;
    int16_t budget, issued, wait;
    uint16_t chosen[MODEL_PLAN_COMMANDS];
    uint8_t is_useful[MODEL_ORDER_VALUES + 1];
    stx_plan_step step;
} stx_plan_frame;

typedef struct {
    uint32_t length;
    stx_plan_step steps[MODEL_PLAN_STEPS];
    /* The rest is room for the search. */
    stx_diagnoser *diagnoser;
    stx_plan_frame frames[MODEL_PLAN_STEPS + 1];
    stx_belief ending, following;
    uint64_t visited[MODEL_PLAN_MEMORY];
    uint8_t visited_with[MODEL_PLAN_MEMORY][2]; /* so many commands and steps to spend */
    uint32_t work, candidates, served;          /* `served` has a bit for each candidate */
    uint32_t under_way[MODEL_PLAN_CANDIDATES];  /* and these for each timed transition */
    uint8_t is_cut_short;
    uint8_t is_mending; /* the invariant is false already, and the first step has to restore it */
} stx_planner;

/* The plan with the fewest commands, and then steps. It tries at most MODEL_PLAN_WORK steps,
 * and twice as many more for a last resort. */
stx_outlook stx_plan(stx_planner *p, stx_diagnoser *d);

#endif
