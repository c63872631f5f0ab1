/* A depth-first search over the sets of states that the system may be in, deepened first by the
 * number of commands and then by that of steps. It tries the earliest commands first. */
#include "planner.h"

#include <string.h>

#define CANDIDATE MODEL_COMPONENTS /* the place in a state of the candidate that it comes from */
#define FOR_EVER UINT32_MAX
#define NO_WAIT (-1)
enum { NOTHING, ASSUME_KEEP, KEEP, KEEP_AND_GOAL };

static void add(stx_planner *p, stx_belief *belief, const uint8_t *state) {
    for (uint32_t at = 0; at < belief->count; at++)
        if (!memcmp(belief->states[at], state, CANDIDATE + 1)) return;
    if (belief->count == MODEL_PLAN_STATES)
        p->is_cut_short = 1;
    else
        memcpy(belief->states[belief->count++], state, CANDIDATE + 1);
}

/* Take a step from every state, with any timed transition whose time may have come. Fails where
 * a state may miss what is `required`. */
static int step(stx_planner *p, stx_belief *belief, const uint8_t *commands, int wait,
                uint32_t elapsed, int required) {
    stx_fit *f = &p->diagnoser->fit;
    uint8_t orders[STX_ORDERS + 1], inputs[MODEL_OBSERVABLES];
    uint8_t moves[MODEL_COMPONENTS], next[CANDIDATE + 1];
    memcpy(orders, commands, MODEL_COMMANDS);
    p->following.count = 0;
    for (uint32_t at = 0; at < belief->count; at++) {
        const stx_state state = {belief->states[at], orders, inputs, 0};
        const int candidate = next[CANDIDATE] = state.modes[CANDIDATE];
        const int needs_goal = required == KEEP_AND_GOAL && p->served >> candidate & 1;
        stx_inputs(state.modes, p->diagnoser->now.believed, inputs);
        for (int t = 0; t < MODEL_TIMERS; t++) {
            const int is_ripe = p->under_way[candidate] >> t & 1 || model_timer_least[t] <= elapsed;
            orders[MODEL_COMMANDS + t] = t == wait ? 1 : is_ripe ? STX_UNREAD : 0;
        }
        if (needs_goal && stx_allows(f, state, MODEL_GOAL ^ 1)) return 0;
        if (required >= KEEP && stx_allows(f, state, MODEL_KEEP ^ 1)) return 0;
        if (required != NOTHING && !stx_allows(f, state, MODEL_KEEP)) return 0;
        const stx_answer ways = stx_ways(f, state);
        p->is_cut_short |= ways.cost > MODEL_MAX_OUTCOMES;
        for (uint32_t way = 0; way < ways.cost && !p->is_cut_short; way++) {
            stx_way(&ways, way, state.modes, moves, next);
            add(p, &p->following, next);
        }
    }
    belief->count = p->following.count;
    memcpy(belief->states, p->following.states, belief->count * sizeof belief->states[0]);
    return !p->is_cut_short;
}

/* A transition that would have broken the invariant already has not been taken yet. */
static int kept_at(const stx_planner *p, int depth) {
    if (depth) return KEEP;
    return p->is_mending ? NOTHING : MODEL_TIMERS ? ASSUME_KEEP : KEEP;
}

/* Whether the goal holds and lasts, and the invariant holds however long nothing is done. */
static int is_done(stx_planner *p, const stx_plan_frame *frame) {
    p->ending = frame->belief;
    for (int round = 0; round <= 2 * MODEL_ROUNDS; round++) {
        const uint32_t elapsed = round < MODEL_ROUNDS ? frame->elapsed : FOR_EVER;
        const int required = round <= MODEL_ROUNDS ? KEEP_AND_GOAL : KEEP;
        if (!step(p, &p->ending, model_idle, NO_WAIT, elapsed, required)) return 0;
    }
    return 1;
}

/* Whether these states have not been searched from with as much to spend. */
static int is_new(stx_planner *p, const stx_plan_frame *frame, int steps) {
    uint64_t key = 1;
    for (uint32_t at = 0; at < frame->belief.count; at++)
        key += stx_hash(0, frame->belief.states[at], CANDIDATE + 1);
    for (int t = 0; t < MODEL_TIMERS; t++) key = 3 * key + (model_timer_least[t] <= frame->elapsed);
    uint8_t *spent = p->visited_with[(uint32_t)key % MODEL_PLAN_MEMORY];
    uint64_t *visited = &p->visited[(uint32_t)key % MODEL_PLAN_MEMORY];
    if (*visited == key && spent[0] >= frame->budget && spent[1] >= steps) return 0;
    *visited = key;
    spent[0] = (uint8_t)frame->budget;
    spent[1] = (uint8_t)steps;
    return 1;
}

/* Prepare to try the orders that change, each alone, where some state leads. */
static void open_frame(stx_planner *p, stx_plan_frame *frame) {
    uint8_t orders[STX_ORDERS + 1];
    memcpy(orders, model_idle, STX_ORDERS);
    memset(frame->is_useful, 0, sizeof frame->is_useful);
    for (uint32_t at = 0; at < frame->belief.count; at++) {
        const stx_state state = {frame->belief.states[at], orders, 0, 0};
        const stx_answer usual = stx_ways(&p->diagnoser->fit, state);
        for (int order = 0; order < MODEL_ORDER_VALUES; order++) {
            const int k = model_order_command[order];
            orders[k] = (uint8_t)(order - model_first_order[k]);
            const stx_answer ways = stx_ways(&p->diagnoser->fit, state);
            frame->is_useful[order] |= memcmp(usual.bytes, ways.bytes, MODEL_COMPONENTS) != 0;
            orders[k] = model_idle[k];
        }
    }
    memcpy(frame->step.commands, model_idle, MODEL_COMMANDS);
    frame->issued = 0;
    frame->wait = NO_WAIT;
}

/* Go on to the next step to try: each set of commands, then each wait, and last an empty one. */
static int choose_next(stx_plan_frame *frame) {
    uint8_t *commands = frame->step.commands;
    int order = 0;
    if (frame->issued) {
        order = frame->chosen[--frame->issued];
        commands[model_order_command[order]] = model_idle[model_order_command[order]];
        order++;
    }
    for (; frame->wait == NO_WAIT && order < MODEL_ORDER_VALUES; order++) {
        const int k = model_order_command[order];
        if (frame->issued == frame->budget) break;
        if (!frame->is_useful[order] || commands[k] != model_idle[k]) continue;
        commands[k] = (uint8_t)(order - model_first_order[k]);
        frame->chosen[frame->issued++] = (uint16_t)order;
    }
    if (!frame->issued) frame->wait++;
    frame->step.wait = (int8_t)(frame->wait < MODEL_TIMERS ? frame->wait : NO_WAIT);
    return frame->wait <= MODEL_TIMERS;
}

/* Fill the next frame by this one's step. Fails if that is not safe. */
static int take(stx_planner *p, int depth) {
    const stx_plan_frame *frame = &p->frames[depth];
    stx_plan_frame *next = &p->frames[depth + 1];
    const int wait = frame->step.wait;
    const int rounds = wait == NO_WAIT ? 0 : MODEL_ROUNDS;
    next->belief = frame->belief;
    next->budget = (int16_t)(frame->budget - frame->issued);
    next->elapsed = frame->elapsed + (rounds ? model_timer_most[wait] : 0);
    for (int round = 0; round <= rounds; round++)
        if (!step(p, &next->belief, frame->step.commands, round == rounds ? wait : NO_WAIT,
                  next->elapsed, kept_at(p, depth + round)))
            return 0;
    return 1;
}

static int search(stx_planner *p, int budget, int steps) {
    int depth = 0;
    p->frames[0].budget = (int16_t)budget;
    open_frame(p, p->frames);
    for (int is_found = is_done(p, p->frames); !is_found;) {
        p->is_cut_short |= ++p->work > MODEL_PLAN_WORK;
        if (p->is_cut_short) return 0;
        if (depth == steps || !choose_next(&p->frames[depth])) {
            if (!depth--) return 0;
        } else if (take(p, depth) && is_new(p, &p->frames[depth + 1], steps - depth - 1)) {
            is_found = is_done(p, &p->frames[++depth]);
            open_frame(p, &p->frames[depth]);
        }
    }
    for (p->length = 0; (int)p->length < depth; p->length++)
        p->steps[p->length] = p->frames[p->length].step;
    return 1;
}

/* Whether the goal can hold, with each component in its present mode or one that a move enters. */
static int has_hope(stx_planner *p, const uint8_t *state) {
    stx_solver *s = &p->diagnoser->fit.solver;
    stx_forget(s);
    stx_assume(s, MODEL_GOAL);
    for (int c = 0; c < MODEL_COMPONENTS; c++) {
        const int first = model_first_mode[c], count = model_first_mode[c + 1] - first;
        const uint16_t *moves = &model_first_move[first];
        const int can_leave = moves[state[c] + 1] - moves[state[c]] > 1 ||
                              model_move_target[moves[state[c]]] != state[c];
        for (int mode = 0; mode < count; mode++) {
            int is_entered = 0;
            for (int move = moves[0]; can_leave && move < moves[count]; move++)
                is_entered |= model_move_target[move] == mode &&
                              (move < moves[mode] || move >= moves[mode + 1]);
            if (!is_entered && mode != state[c])
                stx_assume(s, model_mode_literal[first + mode] ^ 1);
        }
    }
    return stx_solve(s);
}

static int cheapest(stx_planner *p, uint32_t served) {
    int budget = 0;
    const stx_belief *start = &p->frames[0].belief;
    for (uint32_t at = 0; at < start->count; at++)
        if (served >> start->states[at][CANDIDATE] & 1 && !has_hope(p, start->states[at])) return 0;
    p->served = served;
    memset(p->visited, 0, sizeof p->visited);
    while (!search(p, budget, MODEL_PLAN_STEPS))
        if (++budget > MODEL_PLAN_COMMANDS) return 0;
    memset(p->visited, 0, sizeof p->visited);
    for (int steps = 0; steps < MODEL_PLAN_STEPS && !search(p, budget, steps); steps++) continue;
    return 1;
}

/* Add a hypothesis's modes, also as they were before each transition whose sign has not come. */
static void add_possible(stx_planner *p, const stx_hypothesis *h, int candidate) {
    stx_fit *f = &p->diagnoser->fit;
    const stx_moment *now = &p->diagnoser->now;
    const stx_answer predicted = stx_predicted(f, h->modes, now->last[0]);
    stx_belief *possible = &p->ending;
    uint8_t state[CANDIDATE + 1], inputs[MODEL_OBSERVABLES];
    memcpy(state, h->modes, CANDIDATE);
    state[CANDIDATE] = (uint8_t)candidate;
    possible->count = 0;
    add(p, possible, state);
    for (int t = 0; t < MODEL_TIMERS; t++) {
        const int c = model_timer_component[t], o = model_sign_observable[t];
        if (o == STX_NEVER || h->modes[c] != model_timer_target[t]) continue;
        int is_missing = !h->modes[STX_FIRST_SENSOR + o] && now->believed[o] != STX_UNREAD &&
                         now->believed[o] != model_sign_reading[t];
        const int sign = model_first_reading[o] + model_sign_reading[t];
        for (int bit = model_first_reading[o]; bit < model_first_reading[o + 1]; bit++)
            is_missing &= STX_BIT(predicted.bytes, bit) == (bit == sign);
        for (uint32_t at = possible->count; is_missing && at--;) {
            memcpy(state, possible->states[at], CANDIDATE);
            state[c] = model_timer_source[t];
            add(p, possible, state);
        }
    }
    stx_inputs(h->modes, now->believed, inputs);
    for (uint32_t at = 0; at < possible->count; at++) {
        const stx_answer running = stx_running(f, possible->states[at], now->believed);
        for (int t = 0; t < MODEL_TIMERS; t++)
            p->under_way[candidate] |= (uint32_t)(running.bytes[t] != STX_STOPPED) << t;
        const stx_state at_rest = {possible->states[at], 0, inputs, 0};
        if (p->is_mending || stx_allows(f, at_rest, MODEL_KEEP))
            add(p, &p->frames[0].belief, possible->states[at]);
    }
}

/* Fill the first frame. Fails if the invariant is already false for a credible candidate. */
static int begin(stx_planner *p, stx_diagnoser *d, int is_mending) {
    memset(p, 0, sizeof *p);
    p->is_mending = (uint8_t)is_mending;
    p->diagnoser = d;
    p->frames[0].elapsed = MODEL_PLAN_TICKS;
    for (uint32_t best = 0; best < d->beam.count; best++) {
        const uint32_t known = p->frames[0].belief.count;
        if (stx_candidate_of(d, best) != (int)best) continue;
        p->is_cut_short |= p->candidates == MODEL_PLAN_CANDIDATES;
        for (uint32_t place = best; place < d->beam.count && !p->is_cut_short; place++)
            if (stx_candidate_of(d, place) == (int)best)
                add_possible(p, &d->beam.hypotheses[place], (int)p->candidates);
        if (p->frames[0].belief.count == known) return 0;
        p->candidates++;
    }
    return 1;
}

static stx_outlook for_goal(stx_planner *p) {
    uint32_t served = 0;
    if (cheapest(p, UINT32_MAX)) return STX_SURE;
    for (uint32_t candidate = 0; p->candidates > 1 && candidate < p->candidates; candidate++)
        if (cheapest(p, served | 1u << candidate)) served |= 1u << candidate;
    if (served & 1 || (served && p->length)) return STX_SAFE;
    return p->is_cut_short ? STX_NOT_DECIDED : STX_NO_PLAN;
}

/* Whether a plan keeps the invariant. A search for the goal that was cut short must not bar it. */
static int can_keep(stx_planner *p) {
    p->work = 0;
    p->is_cut_short = 0;
    return cheapest(p, 0);
}

stx_outlook stx_plan(stx_planner *p, stx_diagnoser *d) {
    if (!begin(p, d, 0)) begin(p, d, 1);
    if (p->is_cut_short) return STX_NOT_DECIDED;
    const stx_outlook outlook = for_goal(p);
    if (outlook <= STX_SAFE || !MODEL_TIMERS) return outlook;
    if (can_keep(p)) return p->length ? STX_LAST_RESORT : outlook;
    memset(p->under_way, 0, sizeof p->under_way);
    const stx_outlook hopeful = for_goal(p);
    if (hopeful <= STX_SAFE || (can_keep(p) && p->length)) return STX_LAST_RESORT;
    return p->is_cut_short || hopeful == STX_NOT_DECIDED ? STX_NOT_DECIDED : outlook;
}
