/* The tolerant tracker over every set of up to MODEL_MAX_FAULTS faults. In each step all hypotheses
 * move, each is tried with each further fault, and then all pay for the readings. */
#include <string.h>

#include "diagram.h"

#define PLACES (MODEL_SETS + MODEL_SPARE)
#define EMPTY UINT32_MAX     /* the cost of a place without a hypothesis */
#define FAR_BEHIND (1u << 30) /* costs stop here, so that they cannot overflow */
#define SETTLED 0xFFFF       /* the age of a change that excuses nothing */

uint8_t stx_mode(const stx_hypothesis *h, int component) {
    unsigned mode = 0;
    for (int bit = model_mode_offset[component + 1] - 1; bit >= model_mode_offset[component]; bit--)
        mode = mode << 1 | STX_BIT(h->modes, bit);
    return (uint8_t)mode;
}

static void unpack(const stx_hypothesis *h, uint8_t *modes) {
    for (int c = 0; c < MODEL_COMPONENTS; c++) modes[c] = stx_mode(h, c);
}

static void pack(stx_hypothesis *h, const uint8_t *modes) {
    memset(h->modes, 0, MODEL_MODE_BYTES);
    for (int c = 0; c < MODEL_COMPONENTS; c++)
        for (int bit = model_mode_offset[c]; bit < model_mode_offset[c + 1]; bit++)
            if (modes[c] >> (bit - model_mode_offset[c]) & 1) STX_SET_BIT(h->modes, bit);
}

static int count_faults(const stx_hypothesis *h) {
    int count = 0;
    while (count < MODEL_MAX_FAULTS && h->faults[count] != STX_NO_FAULT) count++;
    return count;
}

/* How many sets of this size have only faults from `first` on. */
static int sets_from(int first, int size) {
    return model_multisets[first * (MODEL_MAX_FAULTS + 1) + size];
}

/* The place of a hypothesis's set of faults. Smaller sets come first, and then earlier faults. */
static int set_of(const stx_hypothesis *h) {
    const int count = count_faults(h);
    uint8_t sorted[MODEL_MAX_FAULTS];
    int place = 0;
    int first = 0;
    for (int i = 0; i < count; i++) {
        int before = 0;
        for (int j = 0; j < count; j++)
            before += h->faults[j] < h->faults[i] || (h->faults[j] == h->faults[i] && j < i);
        sorted[before] = h->faults[i];
    }
    for (int i = 0; i < count; i++) {
        place += sets_from(0, i) + sets_from(first, count - i) - sets_from(sorted[i], count - i);
        first = sorted[i];
    }
    return place;
}

static int covers_fault(const stx_hypothesis *h, const uint8_t *stale, uint16_t age) {
    for (int i = 0; i < MODEL_MAX_FAULTS; i++) {
        unsigned lacking = h->fault_age[i] > age;
        for (int byte = 0; byte < MODEL_MASK_BYTES; byte++)
            lacking |= stale[byte] & ~h->stale[i][byte];
        if (!lacking) return 1;
    }
    return 0;
}

/* Whether `one`, at no greater cost, does at least as well as `other` whatever comes. A move's
 * excuse can cost a flicker as well as save a misreading, so those have to be the same. */
static int covers(const stx_hypothesis *one, const stx_hypothesis *other) {
    if (memcmp(one->modes, other->modes, MODEL_MODE_BYTES)) return 0;
    if (memcmp(one->move_age, other->move_age, sizeof one->move_age)) return 0;
    for (int i = 0; i < MODEL_MAX_FAULTS; i++)
        if (other->fault_age[i] != SETTLED &&
            !covers_fault(one, other->stale[i], other->fault_age[i]))
            return 0;
    return 1;
}

static void put(stx_diagnoser *d, int place, const stx_hypothesis *h, uint32_t cost) {
    d->hypotheses[place] = *h;
    d->costs[place] = cost;
}

/* Keep a hypothesis unless another outdoes it. With no spare place left, the costliest goes. */
static void keep(stx_diagnoser *d, const stx_hypothesis *h, uint32_t cost) {
    const int set = set_of(h);
    int worst = MODEL_SETS;
    if (d->costs[set] <= cost && covers(&d->hypotheses[set], h)) return;
    if (cost <= d->costs[set] && (d->costs[set] == EMPTY || covers(h, &d->hypotheses[set]))) {
        put(d, set, h, cost);
        return;
    }
    for (int place = MODEL_SETS; place < PLACES; place++) {
        const stx_hypothesis *spare = &d->hypotheses[place];
        if (d->costs[place] != EMPTY && !memcmp(spare->modes, h->modes, MODEL_MODE_BYTES) &&
            set_of(spare) == set) {
            if (d->costs[place] <= cost && covers(spare, h)) return;
            if (cost <= d->costs[place] && covers(h, spare)) d->costs[place] = EMPTY;
        }
        if (d->costs[place] > d->costs[worst]) worst = place;
    }
    if (cost < d->costs[set]) {
        if (d->costs[set] < d->costs[worst]) put(d, worst, &d->hypotheses[set], d->costs[set]);
        put(d, set, h, cost);
    } else if (cost < d->costs[worst]) {
        put(d, worst, h, cost);
    }
}

/* Whether a change so many ticks ago still excuses any reading of this mask. */
static int still_excuses(const uint8_t *stale, uint32_t age) {
    for (int o = 0; o < MODEL_OBSERVABLES; o++)
        for (int bit = model_first_reading[o]; bit < model_first_reading[o + 1]; bit++)
            if (age < model_lag[o] && STX_BIT(stale, bit)) return 1;
    return 0;
}

static void grow_older(stx_hypothesis *h, uint32_t ticks) {
    for (int o = 0; o < MODEL_OBSERVABLES; o++) {
        const uint32_t age = h->move_age[o] + ticks;
        h->move_age[o] = age < model_lag[o] ? (uint16_t)age : SETTLED;
    }
    for (int i = 0; i < MODEL_MAX_FAULTS; i++) {
        const uint32_t age = h->fault_age[i] + ticks;
        const int lasts = age < SETTLED && still_excuses(h->stale[i], age);
        h->fault_age[i] = lasts ? (uint16_t)age : SETTLED;
    }
}

static void move(stx_diagnoser *d, stx_hypothesis *h, const uint8_t *commands, int has_new_inputs) {
    uint8_t modes[MODEL_COMPONENTS];
    uint8_t next[MODEL_COMPONENTS];
    uint8_t before[MODEL_MASK_BYTES];
    uint8_t after[MODEL_MASK_BYTES];
    unpack(h, modes);
    stx_follow(modes, commands, next);
    if (!has_new_inputs && !memcmp(modes, next, MODEL_COMPONENTS)) return;
    pack(h, next);
    stx_predict(d->scratch, modes, d->previous, before);
    stx_predict(d->scratch, next, d->latest, after);
    for (int o = 0; o < MODEL_OBSERVABLES; o++)
        for (int bit = model_first_reading[o]; bit < model_first_reading[o + 1]; bit++)
            if (model_lag[o] && STX_BIT(before, bit) != STX_BIT(after, bit)) h->move_age[o] = 0;
}

/* The readings that a lagging sensor gives between one prediction and the next. */
static void find_stale(const uint8_t *before, const uint8_t *after, uint8_t *stale) {
    memset(stale, 0, MODEL_MASK_BYTES);
    for (int o = 0; o < MODEL_OBSERVABLES; o++) {
        int lowest = -1;
        int highest = -1;
        int has_lost = 0;
        for (int bit = model_first_reading[o]; bit < model_first_reading[o + 1]; bit++) {
            if (!STX_BIT(before, bit) && !STX_BIT(after, bit)) continue;
            has_lost |= !STX_BIT(after, bit);
            if (lowest < 0) lowest = bit;
            highest = bit;
        }
        for (int bit = lowest; has_lost && bit <= highest; bit++)
            if (!STX_BIT(after, bit)) STX_SET_BIT(stale, bit);
    }
}

static void try_each_fault(stx_diagnoser *d, int place, int count) {
    const stx_hypothesis parent = d->hypotheses[place];
    const uint32_t cost = d->costs[place];
    uint8_t modes[MODEL_COMPONENTS];
    uint8_t before[MODEL_MASK_BYTES];
    uint8_t after[MODEL_MASK_BYTES];
    unpack(&parent, modes);
    stx_predict(d->scratch, modes, d->latest, before);
    for (int fault = 0; fault < MODEL_FAULT_MODES; fault++) {
        const int component = model_fault_component[fault];
        const uint8_t mode = modes[component];
        stx_hypothesis child = parent;
        if (mode == model_fault_mode[fault]) continue;
        modes[component] = model_fault_mode[fault];
        pack(&child, modes);
        stx_predict(d->scratch, modes, d->latest, after);
        modes[component] = mode;
        find_stale(before, after, child.stale[count]);
        child.fault_age[count] = still_excuses(child.stale[count], 0) ? 0 : SETTLED;
        child.faults[count] = (uint8_t)fault;
        keep(d, &child, cost + model_fault_cost[fault]);
    }
}

static int is_stale(const stx_hypothesis *h, int o, int bit) {
    for (int i = 0; i < MODEL_MAX_FAULTS; i++)
        if (h->fault_age[i] < model_lag[o] && STX_BIT(h->stale[i], bit)) return 1;
    return 0;
}

/* A flicker costs a misreading under a move's excuse, and wherever the modes do not predict it. */
static uint32_t charge(stx_diagnoser *d, const stx_hypothesis *h, const uint8_t *readings,
                       const uint8_t *flickers) {
    uint8_t modes[MODEL_COMPONENTS];
    uint8_t judged[MODEL_OBSERVABLES];
    uint8_t predicted[MODEL_MASK_BYTES] = {0};
    uint32_t cost = 0;
    int has_flicker = 0;
    unpack(h, modes);
    for (int o = 0; o < MODEL_OBSERVABLES; o++) has_flicker |= flickers[o];
    if (has_flicker) stx_predict(d->scratch, modes, d->latest, predicted);
    for (int o = 0; o < MODEL_OBSERVABLES; o++) {
        const int has_moved = h->move_age[o] != SETTLED;
        const int bit = model_first_reading[o] + readings[o];
        judged[o] = STX_UNREAD;
        if (readings[o] == STX_UNREAD) continue;
        if (flickers[o] && (has_moved || !STX_BIT(predicted, bit)))
            cost += model_misread_cost[o];
        else if (!has_moved && !is_stale(h, o, bit))
            judged[o] = readings[o];
    }
    return cost + stx_misfit(d->scratch, modes, judged);
}

/* Put each set's best hypothesis in its own place again, and count costs from the best of all. */
static void tidy(stx_diagnoser *d) {
    uint32_t least;
    for (int place = MODEL_SETS; place < PLACES; place++) {
        const stx_hypothesis spare = d->hypotheses[place];
        const uint32_t cost = d->costs[place];
        d->costs[place] = EMPTY;
        if (cost != EMPTY) keep(d, &spare, cost);
    }
    d->best = 0;
    for (int set = 1; set < MODEL_SETS; set++)
        if (d->costs[set] < d->costs[d->best]) d->best = (uint16_t)set;
    least = d->costs[d->best];
    for (int place = 0; place < PLACES; place++) {
        const uint32_t behind = d->costs[place] - least;
        if (d->costs[place] != EMPTY) d->costs[place] = behind < FAR_BEHIND ? behind : FAR_BEHIND;
    }
}

static void judge(stx_diagnoser *d, const uint8_t *readings, const uint8_t *flickers) {
    for (int count = 0; count < MODEL_MAX_FAULTS; count++)
        for (int place = 0; place < PLACES; place++)
            if (d->costs[place] != EMPTY && count_faults(&d->hypotheses[place]) == count)
                try_each_fault(d, place, count);
    for (int place = 0; place < PLACES; place++)
        if (d->costs[place] != EMPTY)
            d->costs[place] += charge(d, &d->hypotheses[place], readings, flickers);
    tidy(d);
}

/* Remember the readings, and mark the fallible, lagging ones that are back after one or two. */
static void take_in(stx_diagnoser *d, const uint8_t *readings, uint8_t *flickers) {
    memcpy(d->previous, d->latest, MODEL_OBSERVABLES);
    for (int o = 0; o < MODEL_OBSERVABLES; o++) {
        const int was_seen = readings[o] == d->earlier[o][0] || readings[o] == d->earlier[o][1];
        const int can_flicker = model_lag[o] && model_misread_cost[o] < MODEL_UNEXPLAINED;
        flickers[o] = can_flicker && was_seen && readings[o] != d->latest[o];
        if (readings[o] == STX_UNREAD) continue;
        d->earlier[o][1] = d->earlier[o][0];
        d->earlier[o][0] = d->latest[o];
        d->latest[o] = readings[o];
    }
}

void stx_start(stx_diagnoser *d, const uint8_t *readings) {
    uint8_t flickers[MODEL_OBSERVABLES];
    stx_hypothesis sound;
    memset(d, 0xFF, sizeof *d); /* every place is EMPTY, and every reading STX_UNREAD */
    memset(&sound, 0xFF, sizeof sound); /* STX_NO_FAULT, and SETTLED */
    for (int state = 0; state < MODEL_INITIAL_STATES; state++) {
        pack(&sound, &model_initial_modes[state * MODEL_COMPONENTS]);
        keep(d, &sound, 0);
    }
    take_in(d, readings, flickers);
    judge(d, readings, flickers);
}

void stx_advance(stx_diagnoser *d, uint32_t ticks, const uint8_t *commands,
                 const uint8_t *readings) {
    uint8_t flickers[MODEL_OBSERVABLES];
    int has_new_inputs = 0;
    take_in(d, readings, flickers);
    for (int o = 0; o < MODEL_OBSERVABLES; o++)
        has_new_inputs |= model_is_input[o] && d->latest[o] != d->previous[o];
    for (int place = 0; place < PLACES; place++) {
        if (d->costs[place] == EMPTY) continue;
        grow_older(&d->hypotheses[place], ticks < SETTLED ? ticks : SETTLED);
        move(d, &d->hypotheses[place], commands, has_new_inputs);
    }
    judge(d, readings, flickers);
}

const stx_hypothesis *stx_best(const stx_diagnoser *d) { return &d->hypotheses[d->best]; }
