#include "fit.h"

#include <string.h>

#define FNV_PRIME 0x100000001B3u
enum { MISFIT = 1, PREDICTED, RUNNING, WAYS, DIVERTING, DISTURBING, ALLOWS };
enum { UNSURE, POSSIBLE, RULED_OUT };

typedef void answering(stx_fit *f, stx_state state, uint16_t literal, stx_answer *answer);

uint64_t stx_hash(uint64_t seed, const void *bytes, uint32_t size) {
    for (uint32_t at = 0; bytes && at < size; at++)
        seed = (seed ^ ((const uint8_t *)bytes)[at]) * FNV_PRIME;
    seed = (seed ^ seed >> 32) * FNV_PRIME;
    return seed ^ seed >> 29;
}

static stx_answer ask(stx_fit *f, int kind, answering *work, stx_state state, uint16_t literal) {
    uint64_t question = (uint64_t)kind << 32 | (uint64_t)literal << 8;
    question = stx_hash(question, state.modes, MODEL_COMPONENTS);
    question = stx_hash(question, state.orders, STX_ORDERS);
    question = stx_hash(question, state.readings, MODEL_OBSERVABLES);
    question = stx_hash(question, state.moves, MODEL_COMPONENTS);
    const uint32_t place = (uint32_t)question % MODEL_ANSWERS;
    if (f->questions[place] != question) {
        stx_answer answer = {0, {0}};
        work(f, state, literal, &answer);
        f->questions[place] = question;
        f->answers[place] = answer;
    }
    return f->answers[place];
}

static int first_move(const uint8_t *modes, int c) {
    return model_first_move[model_first_mode[c] + modes[c]];
}

static uint16_t mode_literal(const uint8_t *modes, int c) {
    return model_mode_literal[model_first_mode[c] + modes[c]];
}

static uint16_t reading_literal(const uint8_t *readings, int o) {
    return model_reading_literal[model_first_reading[o] + readings[o]];
}

static void assume(stx_fit *f, stx_state state, uint16_t literal) {
    stx_solver *s = &f->solver;
    const uint8_t *orders = state.orders ? state.orders : model_idle;
    stx_forget(s);
    if (literal) stx_assume(s, literal);
    for (int c = 0; c < MODEL_COMPONENTS; c++) {
        stx_assume(s, mode_literal(state.modes, c));
        if (state.moves)
            stx_assume(s, model_move_guard[first_move(state.modes, c) + state.moves[c]]);
    }
    for (int k = 0; k < STX_ORDERS; k++)
        if (orders[k] != STX_UNREAD)
            stx_assume(s, model_order_literal[model_first_order[k] + orders[k]]);
    for (int o = 0; state.readings && o < MODEL_OBSERVABLES; o++)
        if (state.readings[o] != STX_UNREAD) stx_assume(s, reading_literal(state.readings, o));
}

static int solve(stx_fit *f, stx_state state, uint16_t literal) {
    assume(f, state, literal);
    return stx_solve(&f->solver);
}

static void note_solution(stx_fit *f) {
    for (int at = 0; at < f->solver.assigned; at++) f->known[f->solver.trail[at]] = POSSIBLE;
}

/* Prepare for `can_hold`. One propagation and one solution settle most literals. */
static void survey(stx_fit *f, stx_state state) {
    assume(f, state, 0);
    const int may_be_solved = stx_propagate(&f->solver);
    memset(f->known, may_be_solved ? UNSURE : RULED_OUT, sizeof f->known);
    for (int at = 0; at < f->solver.assigned; at++) f->known[f->solver.trail[at] ^ 1] = RULED_OUT;
    if (may_be_solved && stx_solve(&f->solver)) note_solution(f);
}

static int can_hold(stx_fit *f, stx_state state, uint16_t literal) {
    if (f->known[literal] == UNSURE && solve(f, state, literal)) note_solution(f);
    return f->known[literal] == POSSIBLE;
}

void stx_inputs(const uint8_t *modes, const uint8_t *latest, uint8_t *inputs) {
    for (int o = 0; o < MODEL_OBSERVABLES; o++)
        inputs[o] = model_is_input[o] && !modes[STX_FIRST_SENSOR + o] ? latest[o] : STX_UNREAD;
}

static stx_answer ask_at_rest(stx_fit *f, int kind, answering *work, const uint8_t *modes,
                              const uint8_t *latest) {
    uint8_t inputs[MODEL_OBSERVABLES];
    stx_inputs(modes, latest, inputs);
    return ask(f, kind, work, (stx_state){modes, 0, inputs, 0}, 0);
}

static void allows(stx_fit *f, stx_state state, uint16_t literal, stx_answer *answer) {
    answer->cost = (uint32_t)solve(f, state, literal);
}

int stx_allows(stx_fit *f, stx_state state, uint16_t literal) {
    return (int)ask(f, ALLOWS, allows, state, literal).cost;
}

/* Note a failure's readings and components. Fails if it has no reading. */
static int note_conflict(stx_fit *f, stx_state state, int depth, uint8_t *suspects) {
    int count = 0;
    memset(&f->conflicts[depth], 0, sizeof f->conflicts[depth]);
    f->conflicts[depth].doubted = -1;
    for (int c = 0; c < STX_FIRST_SENSOR; c++)
        if (STX_IS_IN_CONFLICT(&f->solver, mode_literal(state.modes, c)))
            STX_SET_BIT(suspects, c);
    for (int o = 0; o < MODEL_OBSERVABLES; o++) {
        if (state.readings[o] == STX_UNREAD) continue;
        if (!STX_IS_IN_CONFLICT(&f->solver, reading_literal(state.readings, o))) continue;
        STX_SET_BIT(f->conflicts[depth].observables, o);
        STX_SET_BIT(suspects, STX_FIRST_SENSOR + o);
        count++;
    }
    return count;
}

/* One reading of each conflict is wrong, so each is doubted in turn. */
static void misfit(stx_fit *f, stx_state state, uint16_t literal, stx_answer *answer) {
    const uint8_t *given = state.readings;
    uint8_t trusted[MODEL_OBSERVABLES];
    uint32_t cost = 0;
    int depth = 0;
    state.readings = memcpy(trusted, given, MODEL_OBSERVABLES);
    answer->cost = MODEL_IMPOSSIBLE;
    for (int tries = 0; tries < MODEL_MAX_TRIES; tries++) {
        if (solve(f, state, literal))
            answer->cost = cost;
        else if (!note_conflict(f, state, depth++, answer->bytes))
            return;
        for (;; depth--) {
            if (!depth) return;
            const uint8_t *conflict = f->conflicts[depth - 1].observables;
            int o = f->conflicts[depth - 1].doubted;
            if (o >= 0) {
                trusted[o] = given[o];
                cost -= model_misread_cost[o];
            }
            while (++o < MODEL_OBSERVABLES)
                if (STX_BIT(conflict, o) && cost + model_misread_cost[o] < answer->cost) break;
            if (o == MODEL_OBSERVABLES) continue;
            f->conflicts[depth - 1].doubted = (int16_t)o;
            trusted[o] = STX_UNREAD;
            cost += model_misread_cost[o];
            break;
        }
    }
}

stx_answer stx_misfit(stx_fit *f, stx_state state) { return ask(f, MISFIT, misfit, state, 0); }

static void predicted(stx_fit *f, stx_state state, uint16_t literal, stx_answer *answer) {
    survey(f, state);
    for (int bit = 0; bit < MODEL_READINGS; bit++) {
        literal = model_reading_literal[bit];
        if (can_hold(f, state, literal)) STX_SET_BIT(answer->bytes, bit);
    }
}

stx_answer stx_predicted(stx_fit *f, const uint8_t *modes, const uint8_t *latest) {
    return ask_at_rest(f, PREDICTED, predicted, modes, latest);
}

static void running(stx_fit *f, stx_state state, uint16_t guard, stx_answer *answer) {
    uint8_t orders[STX_ORDERS + 1];
    for (int t = 0; t < MODEL_TIMERS; t++) {
        if (state.modes[model_timer_component[t]] != model_timer_source[t]) continue;
        state.orders = memcpy(orders, model_idle, STX_ORDERS);
        orders[MODEL_COMMANDS + t] = 1;
        guard = model_timer_guard[t];
        if (solve(f, state, guard))
            answer->bytes[t] = solve(f, state, guard ^ 1) ? STX_MAY_RUN : STX_RUNS;
    }
}

stx_answer stx_running(stx_fit *f, const uint8_t *modes, const uint8_t *latest) {
    return ask_at_rest(f, RUNNING, running, modes, latest);
}

static void ways(stx_fit *f, stx_state state, uint16_t guard, stx_answer *answer) {
    survey(f, state);
    answer->cost = 1;
    for (int c = 0; c < MODEL_COMPONENTS; c++) {
        const int first = first_move(state.modes, c);
        const int moves = model_first_move[model_first_mode[c] + state.modes[c] + 1] - first;
        uint32_t count = 0;
        for (int move = 0; move < moves; move++) {
            guard = model_move_guard[first + move];
            if (moves > 1 && !can_hold(f, state, guard)) continue;
            answer->bytes[c] |= (uint8_t)(1u << move);
            count++;
        }
        if (count && answer->cost <= MODEL_MAX_OUTCOMES) answer->cost *= count;
    }
}

stx_answer stx_ways(stx_fit *f, stx_state state) { return ask(f, WAYS, ways, state, 0); }

void stx_way(const stx_answer *ways, uint32_t number, const uint8_t *modes, uint8_t *moves,
             uint8_t *next) {
    for (int c = 0; c < MODEL_COMPONENTS; c++) {
        uint8_t open[8] = {0};
        uint32_t count = 0;
        for (uint8_t move = 0; ways->bytes[c] >> move; move++)
            if (ways->bytes[c] >> move & 1) open[count++] = move;
        moves[c] = open[count > 1 ? number % count : 0];
        next[c] = count ? model_move_target[first_move(modes, c) + moves[c]] : modes[c];
        if (count > 1) number /= count;
    }
}

/* The modes after a stated fault. Fails for an unknown one. */
static int with_fault(const uint8_t *modes, int fault, uint8_t *after) {
    const int c = model_fault_component[fault];
    memcpy(after, modes, MODEL_COMPONENTS);
    after[c] = model_fault_mode[fault];
    return model_mode_kind[model_first_mode[c] + after[c]] == STX_FAULTY;
}

static void diverting(stx_fit *f, stx_state state, uint16_t unused, stx_answer *answer) {
    uint8_t moves[MODEL_COMPONENTS], usual[MODEL_COMPONENTS], struck[MODEL_COMPONENTS];
    uint8_t early[MODEL_COMPONENTS], late[MODEL_COMPONENTS];
    const stx_answer usual_ways = stx_ways(f, state);
    (void)unused;
    stx_way(&usual_ways, 0, state.modes, moves, usual);
    for (int fault = 0; fault < MODEL_FAULT_MODES; fault++) {
        if (!with_fault(state.modes, fault, struck)) continue;
        const stx_answer struck_ways = stx_ways(f, (stx_state){struck, state.orders, 0, 0});
        with_fault(usual, fault, late);
        for (uint32_t way = 0; way < struck_ways.cost && way < MODEL_MAX_OUTCOMES; way++) {
            stx_way(&struck_ways, way, struck, moves, early);
            if (memcmp(early, late, MODEL_STATED_COMPONENTS)) STX_SET_BIT(answer->bytes, fault);
        }
    }
}

stx_answer stx_diverting(stx_fit *f, const uint8_t *modes, const uint8_t *orders) {
    return ask(f, DIVERTING, diverting, (stx_state){modes, orders, 0, 0}, 0);
}

static void disturbing(stx_fit *f, stx_state state, uint16_t unused, stx_answer *answer) {
    uint8_t struck[MODEL_COMPONENTS];
    const stx_answer usual = stx_running(f, state.modes, state.readings);
    (void)unused;
    for (int fault = 0; MODEL_TIMERS && fault < MODEL_FAULT_MODES; fault++) {
        if (!with_fault(state.modes, fault, struck)) continue;
        const stx_answer after = stx_running(f, struck, state.readings);
        if (memcmp(&usual.bytes, &after.bytes, sizeof usual.bytes))
            STX_SET_BIT(answer->bytes, fault);
    }
}

stx_answer stx_disturbing(stx_fit *f, const uint8_t *modes, const uint8_t *latest) {
    return ask_at_rest(f, DISTURBING, disturbing, modes, latest);
}
