/* The tolerant tracker's beam search. In each step all hypotheses move, with the faults that would
 * change their course. Those that then pay for the readings try the faults in their conflicts. */
#include "diagnoser.h"

#include <string.h>

#define FAR_BEHIND (1u << 30) /* costs stop here, so that they cannot overflow */
#define PROVEN UINT32_MAX     /* the `to_beat` of a hypothesis that is not on trial */
#define DROPPED 0             /* and that of one that has lost its place */

static uint32_t total(const stx_hypothesis *h) { return h->cost + h->paid; }

static int stays(const stx_hypothesis *h) { return h->paid < h->to_beat; }

static int kind_of(int component, int mode) {
    return model_mode_kind[model_first_mode[component] + mode];
}

static int count_of(const stx_hypothesis *h, uint16_t fault) {
    int count = 0;
    for (int i = 0; i < MODEL_MAX_FAULTS; i++) count += h->faults[i] == fault;
    return count;
}

static int count_faults(const stx_hypothesis *h) {
    return MODEL_MAX_FAULTS - count_of(h, STX_NO_FAULT);
}

static int is_within(const stx_hypothesis *fewer, const stx_hypothesis *more) {
    for (int i = 0; i < MODEL_MAX_FAULTS && fewer->faults[i] != STX_NO_FAULT; i++)
        if (count_of(fewer, fewer->faults[i]) > count_of(more, fewer->faults[i])) return 0;
    return 1;
}

static int count_vague(const stx_hypothesis *h) {
    int count = 0;
    for (int i = 0; i < MODEL_MAX_FAULTS; i++)
        count += h->faults[i] != STX_NO_FAULT && model_fault_is_vague[h->faults[i]];
    return count;
}

/* The likeliest comes first, then the one with fewer faults, fewer vague ones, or earlier ones. */
static int is_before(const stx_hypothesis *one, const stx_hypothesis *other) {
    uint16_t least = STX_NO_FAULT; /* of the faults that one has more often than the other */
    if (total(one) != total(other)) return total(one) < total(other);
    if (count_faults(one) != count_faults(other)) return count_faults(one) < count_faults(other);
    if (count_vague(one) != count_vague(other)) return count_vague(one) < count_vague(other);
    for (int i = 0; i < 2 * MODEL_MAX_FAULTS; i++) {
        const uint16_t fault = (i % 2 ? one : other)->faults[i / 2];
        if (fault < least && count_of(one, fault) != count_of(other, fault)) least = fault;
    }
    return count_of(one, least) > count_of(other, least);
}

/* Whether `one` does at least as well whatever comes. */
static int outdoes(const stx_hypothesis *one, const stx_hypothesis *other) {
    if (one->cost > other->cost || !is_within(one, other)) return 0;
    if (memcmp(one->modes, other->modes, MODEL_COMPONENTS)) return 0;
    for (int bit = 0; bit < MODEL_READINGS; bit++)
        if (one->excused[bit] < other->excused[bit]) return 0;
    for (int t = 0; t < MODEL_TIMERS; t++)
        if (one->earliest[t] > other->earliest[t] || one->latest[t] < other->latest[t]) return 0;
    return 1;
}

/* Keep a hypothesis unless another outdoes it. For want of room, the worst faulty one goes. */
static void keep(stx_beam *beam, const stx_hypothesis *h) {
    stx_hypothesis *worst = 0;
    for (uint32_t place = 0; place < beam->count; place++) {
        stx_hypothesis *rival = &beam->hypotheses[place];
        if (rival->to_beat != DROPPED && (stays(rival) || !stays(h)) && outdoes(rival, h)) return;
        if (stays(h) && outdoes(h, rival)) rival->to_beat = DROPPED;
        if (worst && worst->to_beat == DROPPED) continue;
        const int is_worse = count_faults(rival) && (!worst || is_before(worst, rival));
        if (rival->to_beat == DROPPED || is_worse) worst = rival;
    }
    if (beam->count < MODEL_SPARE)
        beam->hypotheses[beam->count++] = *h;
    else if (worst && (worst->to_beat == DROPPED || !count_faults(h) || is_before(h, worst)))
        *worst = *h;
}

/* Whether the modes predict a reading once their lags are over. Their odd modes are on the way. */
static int is_expected(stx_fit *f, const stx_hypothesis *h, const stx_moment *now, int bit) {
    uint8_t modes[MODEL_COMPONENTS];
    memcpy(modes, h->modes, MODEL_COMPONENTS);
    for (int c = MODEL_STATED_COMPONENTS; c < STX_FIRST_SENSOR; c++) modes[c] -= modes[c] % 2;
    return STX_BIT(stx_predicted(f, modes, now->last[0]).bytes, bit);
}

/* Which readings have to fit. A flicker that the modes do not predict is wrong at once. */
static uint32_t choose_judged(stx_fit *f, const stx_hypothesis *h, const stx_moment *now,
                              uint8_t *judged, uint8_t *with_strays) {
    uint32_t cost = 0;
    for (int o = 0; o < MODEL_OBSERVABLES; o++) {
        const int bit = model_first_reading[o] + now->readings[o];
        judged[o] = with_strays[o] = STX_UNREAD;
        if (now->readings[o] == STX_UNREAD || h->modes[STX_FIRST_SENSOR + o]) continue;
        if (now->flickers[o] && !is_expected(f, h, now, bit)) {
            cost += model_misread_cost[o];
            with_strays[o] = now->readings[o];
        } else if (!h->excused[bit]) {
            judged[o] = with_strays[o] = now->readings[o];
        }
    }
    return cost;
}

/* What unknown faults pay for the samples that they do not predict. */
static uint32_t guesses(const stx_hypothesis *h, const stx_moment *now) {
    uint32_t cost = 0;
    for (int c = 0; c < MODEL_COMPONENTS && h->faults[0] != STX_NO_FAULT; c++)
        if (kind_of(c, h->modes[c]) == STX_UNKNOWN_FAULT &&
            (c < STX_FIRST_SENSOR || now->readings[c - STX_FIRST_SENSOR] != STX_UNREAD))
            cost += MODEL_GUESS;
    return cost;
}

static uint32_t charge(stx_fit *f, const stx_hypothesis *h, const stx_moment *now,
                       const uint8_t *orders, const uint8_t *moves) {
    uint8_t judged[MODEL_OBSERVABLES], with_strays[MODEL_OBSERVABLES];
    const uint32_t cost = choose_judged(f, h, now, judged, with_strays) + guesses(h, now);
    return cost + stx_misfit(f, (stx_state){h->modes, orders, judged, moves}).cost;
}

/* Start and stop the timers. A fault may have lain hidden, so those that it starts are ripe. */
static void set_timers(stx_fit *f, stx_hypothesis *h, const stx_moment *now, int by_fault) {
    if (!MODEL_TIMERS) return;
    const stx_answer running = stx_running(f, h->modes, now->last[0]);
    for (int t = 0; t < MODEL_TIMERS; t++) {
        if (running.bytes[t] != STX_RUNS)
            h->latest[t] = STX_NEVER;
        else if (h->latest[t] == STX_NEVER)
            h->latest[t] = model_timer_most[t];
        if (running.bytes[t] == STX_STOPPED)
            h->earliest[t] = STX_NEVER;
        else if (h->earliest[t] == STX_NEVER)
            h->earliest[t] = by_fault ? 0 : model_timer_least[t];
    }
}

/* Excuse the readings that a change of prediction lets lag. `before` is null for a fault. */
static void excuse(stx_hypothesis *h, const uint8_t *was, const uint8_t *will_be,
                   const stx_moment *before) {
    for (int o = 0; o < MODEL_OBSERVABLES; o++) {
        const int first = model_first_reading[o], end = model_first_reading[o + 1];
        int lowest = end, highest = first, has_lost = 0, has_changed = 0;
        for (int bit = first; bit < end; bit++) {
            if (!STX_BIT(was, bit) && !STX_BIT(will_be, bit)) continue;
            has_lost |= !STX_BIT(will_be, bit);
            has_changed |= STX_BIT(was, bit) != STX_BIT(will_be, bit);
            if (lowest == end) lowest = bit;
            highest = bit;
        }
        for (int bit = first; has_changed && bit < end; bit++) {
            const int is_on_the_way = lowest <= bit && bit <= highest;
            const int is_stale = has_lost && is_on_the_way && !STX_BIT(will_be, bit);
            const int was_there =
                before && before->last[0][o] == bit - first && before->last[1][o] == bit - first;
            if (before ? is_on_the_way || !was_there : is_stale) h->excused[bit] = model_lag[o];
        }
    }
}

/* Add the fault as it strikes, and after each round of the transitions that it sets off. */
static void strike(stx_diagnoser *d, const stx_hypothesis *parent, int fault, uint32_t to_beat) {
    const stx_moment *now = &d->now;
    uint8_t modes[MODEL_COMPONENTS], is_known[MODEL_TIMERS + 1];
    memcpy(modes, parent->modes, MODEL_COMPONENTS);
    if (modes[model_fault_component[fault]] == model_fault_mode[fault]) return;
    modes[model_fault_component[fault]] = model_fault_mode[fault];
    for (int t = 0; t < MODEL_TIMERS; t++) is_known[t] = parent->earliest[t] != STX_NEVER;
    for (int has_moved = 1; has_moved;) {
        stx_hypothesis child = *parent;
        memcpy(child.modes, modes, MODEL_COMPONENTS);
        child.faults[count_faults(parent)] = (uint16_t)fault;
        child.cost += model_fault_cost[fault];
        child.to_beat = to_beat;
        if (MODEL_CAN_LAG) {
            const stx_answer was = stx_predicted(&d->fit, parent->modes, now->last[0]);
            const stx_answer will_be = stx_predicted(&d->fit, modes, now->last[0]);
            excuse(&child, was.bytes, will_be.bytes, 0);
        }
        set_timers(&d->fit, &child, now, 1);
        child.paid = charge(&d->fit, &child, now, 0, 0);
        keep(&d->beam, &child);
        has_moved = 0;
        for (int t = 0; t < MODEL_TIMERS; t++) {
            if (is_known[t] || child.earliest[t] == STX_NEVER) continue;
            modes[model_timer_component[t]] = model_timer_target[t];
            has_moved = is_known[t] = 1;
        }
    }
}

static uint32_t least_total(const stx_beam *beam) {
    uint32_t least = FAR_BEHIND;
    for (uint32_t place = 0; place < beam->count; place++)
        if (total(&beam->hypotheses[place]) < least) least = total(&beam->hypotheses[place]);
    return least;
}

/* The faults in the conflicts of a hypothesis that pays, and those that may matter otherwise. */
static stx_answer suspected(stx_diagnoser *d, const stx_hypothesis *h) {
    uint8_t judged[MODEL_OBSERVABLES], with_strays[MODEL_OBSERVABLES];
    stx_answer faults = stx_disturbing(&d->fit, h->modes, d->now.last[0]);
    choose_judged(&d->fit, h, &d->now, judged, with_strays);
    const stx_answer misfit = stx_misfit(&d->fit, (stx_state){h->modes, 0, with_strays, 0});
    for (int fault = 0; fault < MODEL_FAULT_MODES; fault++) {
        const int c = model_fault_component[fault];
        const int is_stated = kind_of(c, model_fault_mode[fault]) == STX_FAULTY;
        if (STX_BIT(misfit.bytes, c) || (MODEL_IS_SMALL && is_stated))
            STX_SET_BIT(faults.bytes, fault);
    }
    return faults;
}

/* The commands, and the timed transitions that are due: all that must be, and those in `chosen`. */
static uint32_t orders_for(const stx_hypothesis *h, uint32_t ticks, const uint8_t *commands,
                           uint32_t chosen, uint8_t *orders) {
    uint32_t choices = 1;
    memcpy(orders, commands, MODEL_COMMANDS);
    for (int t = 0; t < MODEL_TIMERS; t++) {
        const int is_open = h->earliest[t] <= ticks && h->latest[t] > ticks;
        orders[MODEL_COMMANDS + t] = is_open ? (chosen & choices) != 0 : h->latest[t] <= ticks;
        if (is_open && choices < MODEL_MAX_OUTCOMES) choices *= 2;
    }
    return choices;
}

/* Add faults: those that change the course of a step with `commands` or, without, the suspects. */
static void grow(stx_diagnoser *d, uint32_t ticks, const uint8_t *commands) {
    uint8_t orders[STX_ORDERS + 1];
    for (int count = 0; count < MODEL_MAX_FAULTS; count++) {
        const uint32_t bound = least_total(&d->beam) + MODEL_DEPTH + (commands ? 0 : d->surprise);
        for (uint32_t place = 0; place < d->beam.count; place++) {
            const stx_hypothesis *h = &d->beam.hypotheses[place];
            if (count_faults(h) != count || h->to_beat == DROPPED) continue;
            if (h->cost + MODEL_CHEAPEST_FAULT > bound) continue;
            if (!commands && h->paid == guesses(h, &d->now)) continue;
            const stx_hypothesis parent = *h;
            const uint32_t to_beat = commands || h->to_beat != PROVEN ? h->to_beat : h->paid;
            if (commands) orders_for(h, ticks, commands, 0, orders);
            const stx_answer faults =
                commands ? stx_diverting(&d->fit, h->modes, orders) : suspected(d, h);
            for (int fault = 0; fault < MODEL_FAULT_MODES; fault++)
                if (STX_BIT(faults.bytes, fault) && parent.cost + model_fault_cost[fault] <= bound)
                    strike(d, &parent, fault, to_beat);
        }
    }
}

static uint16_t less(uint16_t left, uint32_t ticks) {
    return left == STX_NEVER ? left : (uint16_t)(left > ticks ? left - ticks : 0);
}

static void arrive(stx_diagnoser *d, stx_hypothesis h, const stx_moment *now) {
    set_timers(&d->fit, &h, now, 0);
    h.paid = charge(&d->fit, &h, now, 0, 0);
    keep(&d->next, &h);
}

/* Add the hypothesis, and those in which one of its unknown faults has ended. */
static void arrive_or_heal(stx_diagnoser *d, stx_hypothesis h, const stx_moment *now) {
    arrive(d, h, now);
    for (int c = 0; c < MODEL_COMPONENTS && h.faults[0] != STX_NO_FAULT; c++) {
        const uint8_t present = h.modes[c];
        if (kind_of(c, present) != STX_UNKNOWN_FAULT) continue;
        for (h.modes[c] = 0; h.modes[c] < present; h.modes[c]++)
            if (kind_of(c, h.modes[c]) == STX_SOUND) arrive(d, h, now);
    }
}

/* What a further fault has gained by leaving a sample open that may be wild. */
static uint32_t doubt(stx_diagnoser *d, const stx_hypothesis *h, const stx_hypothesis *best) {
    const stx_moment *now = &d->now;
    uint32_t cost = 0;
    if (count_faults(h) <= count_faults(best) || guesses(h, now)) return 0;
    for (int o = 0; o < MODEL_OBSERVABLES; o++) {
        const int bit = model_first_reading[o] + now->readings[o];
        if (now->readings[o] == STX_UNREAD || now->readings[o] == now->believed[o]) continue;
        if (h->excused[bit] || best->modes[STX_FIRST_SENSOR + o]) continue;
        if (STX_BIT(stx_predicted(&d->fit, best->modes, now->last[0]).bytes, bit)) continue;
        const stx_answer predicted = stx_predicted(&d->fit, h->modes, now->last[0]);
        int allowed = 0;
        for (int other = model_first_reading[o]; other < model_first_reading[o + 1]; other++)
            allowed += STX_BIT(predicted.bytes, other);
        if (allowed > 1 && STX_BIT(predicted.bytes, bit)) cost += model_misread_cost[o];
    }
    return cost;
}

static void move(stx_diagnoser *d, const stx_hypothesis *old, uint32_t ticks, const uint8_t *orders,
                 const stx_moment *now) {
    uint8_t moves[MODEL_COMPONENTS];
    const stx_answer ways = stx_ways(&d->fit, (stx_state){old->modes, orders, 0, 0});
    for (uint32_t way = 0; way < ways.cost && way < MODEL_MAX_OUTCOMES; way++) {
        stx_hypothesis h = *old;
        stx_way(&ways, way, old->modes, moves, h.modes);
        /* Where the step is open, the readings have a say in which guards held. */
        h.cost += ways.cost > 1 ? charge(&d->fit, old, &d->now, orders, moves) : old->paid;
        for (int bit = 0; bit < MODEL_READINGS; bit++) h.excused[bit] = less(h.excused[bit], ticks);
        for (int t = 0; t < MODEL_TIMERS; t++) {
            h.earliest[t] = orders[MODEL_COMMANDS + t] ? STX_NEVER : less(h.earliest[t], ticks);
            h.latest[t] = orders[MODEL_COMMANDS + t] ? STX_NEVER : less(h.latest[t], ticks);
        }
        if (MODEL_CAN_LAG && (MODEL_HAS_INPUTS || memcmp(h.modes, old->modes, MODEL_COMPONENTS))) {
            const stx_answer was = stx_predicted(&d->fit, old->modes, d->now.last[0]);
            const stx_answer will_be = stx_predicted(&d->fit, h.modes, now->last[0]);
            excuse(&h, was.bytes, will_be.bytes, &d->now);
        }
        arrive_or_heal(d, h, now);
    }
}

/* The best with each part of the leader's faults always stays, so that it can be overturned. */
static int is_fallback(const stx_beam *kept, const stx_hypothesis *h) {
    for (uint32_t place = 0; place < kept->count; place++)
        if (is_within(h, &kept->hypotheses[place]) && is_within(&kept->hypotheses[place], h))
            return 0;
    return is_within(h, kept->hypotheses);
}

/* Sort the beam, without what is too far behind, and count costs from the best. */
static void prune(stx_diagnoser *d) {
    stx_beam *kept = &d->next;
    uint32_t least = FAR_BEHIND;
    for (kept->count = 0;;) {
        stx_hypothesis *best = 0;
        for (stx_hypothesis *h = d->beam.hypotheses; h < d->beam.hypotheses + d->beam.count; h++)
            if (stays(h) && (!best || is_before(h, best))) best = h;
        if (!best) break;
        best->to_beat = DROPPED;
        if (!kept->count || total(best) <= total(kept->hypotheses) + MODEL_DEPTH + d->surprise ||
            is_fallback(kept, best))
            kept->hypotheses[kept->count++] = *best;
        if (best->cost < least) least = best->cost;
    }
    for (d->beam.count = 0; d->beam.count < kept->count; d->beam.count++) {
        stx_hypothesis *h = &d->beam.hypotheses[d->beam.count];
        *h = kept->hypotheses[d->beam.count];
        h->to_beat = PROVEN;
        h->cost = h->cost - least < FAR_BEHIND ? h->cost - least : FAR_BEHIND;
    }
}

static void explain(stx_diagnoser *d) {
    d->beam.count = d->next.count;
    memcpy(d->beam.hypotheses, d->next.hypotheses, d->next.count * sizeof(stx_hypothesis));
    grow(d, 0, 0);
    prune(d);
    const uint32_t paid = stx_best(d)->paid - guesses(stx_best(d), &d->now);
    d->surprise = paid ? d->surprise + paid : 0;
    if (d->surprise > MODEL_MAX_SURPRISE) d->surprise = MODEL_MAX_SURPRISE;
}

int stx_candidate_of(const stx_diagnoser *d, uint32_t place) {
    const stx_hypothesis *all = d->beam.hypotheses;
    int first = 0;
    if (total(all + place) > total(all) + STX_CREDIBLE) return -1;
    while (!is_within(all + first, all + place)) first++;
    return is_within(all + place, all + first) ? first : -1;
}

/* Whether a fault's component is seen to work again, and no credible rival has a say in that. */
static int is_over(stx_diagnoser *d, uint16_t fault) {
    const stx_hypothesis *best = stx_best(d);
    const int c = model_fault_component[fault];
    const uint8_t mode = model_fault_mode[fault];
    uint8_t broken[MODEL_COMPONENTS], judged[MODEL_OBSERVABLES], with_strays[MODEL_OBSERVABLES];
    if (best->modes[c] == mode) return count_of(best, fault) > 1; /* the earlier one is */
    memcpy(broken, best->modes, MODEL_COMPONENTS);
    broken[c] = mode;
    choose_judged(&d->fit, best, &d->now, judged, with_strays);
    const uint32_t if_mended = stx_misfit(&d->fit, (stx_state){best->modes, 0, judged, 0}).cost;
    const uint32_t if_broken = stx_misfit(&d->fit, (stx_state){broken, 0, judged, 0}).cost;
    if (kind_of(c, mode) == STX_FAULTY && if_broken <= if_mended) return 0;
    for (uint32_t place = 0; place < d->beam.count; place++) {
        const stx_hypothesis *rival = &d->beam.hypotheses[place];
        if (stx_candidate_of(d, place) >= 0 &&
            memcmp(rival->modes, best->modes, MODEL_COMPONENTS) &&
            (!count_of(rival, fault) || rival->modes[c] == mode))
            return 0;
    }
    return 1;
}

static void close_fault(stx_diagnoser *d, uint16_t fault) {
    for (stx_hypothesis *h = d->beam.hypotheses; h < d->beam.hypotheses + d->beam.count; h++) {
        int at = 0;
        if (!count_of(h, fault)) h->to_beat = DROPPED;
        while (at < MODEL_MAX_FAULTS && h->faults[at] != fault) at++;
        for (; at < MODEL_MAX_FAULTS; at++)
            h->faults[at] = at + 1 < MODEL_MAX_FAULTS ? h->faults[at + 1] : STX_NO_FAULT;
    }
    d->closed++;
}

/* Remember the readings, and mark the fallible, lagging ones that are back after one or two. */
static void take_in(stx_moment *now, const uint8_t *readings) {
    memcpy(now->readings, readings, MODEL_OBSERVABLES);
    for (int o = 0; o < MODEL_OBSERVABLES; o++) {
        const uint8_t reading = readings[o];
        const int is_fallible = model_misread_cost[o] < MODEL_UNEXPLAINED;
        const int was_seen = reading == now->last[1][o] || reading == now->last[2][o];
        now->flickers[o] = is_fallible && model_lag[o] && was_seen && reading != now->last[0][o];
        if (reading == STX_UNREAD) continue;
        if (!is_fallible || (reading == now->last[0][o] && reading == now->last[1][o]))
            now->believed[o] = reading;
        now->last[2][o] = now->last[1][o];
        now->last[1][o] = now->last[0][o];
        now->last[0][o] = reading;
    }
}

void stx_start(stx_diagnoser *d, const uint8_t *readings) {
    stx_hypothesis sound;
    memset(d, 0, sizeof *d);
    memset(&d->now, STX_UNREAD, sizeof d->now);
    memset(&sound, 0xFF, sizeof sound); /* PROVEN, STX_NO_FAULT and STX_NEVER */
    memset(sound.excused, 0, sizeof sound.excused);
    sound.cost = 0;
    take_in(&d->now, readings);
    for (int state = 0; state < MODEL_INITIAL_STATES; state++) {
        memcpy(sound.modes, &model_initial_modes[state * MODEL_COMPONENTS], MODEL_COMPONENTS);
        arrive(d, sound, &d->now);
    }
    explain(d);
}

void stx_advance(stx_diagnoser *d, uint32_t ticks, const uint8_t *commands,
                 const uint8_t *readings) {
    uint8_t orders[STX_ORDERS + 1];
    stx_moment now = d->now;
    if (ticks >= STX_NEVER) ticks = STX_NEVER - 1;
    for (int i = 0; i < count_faults(stx_best(d)); i++) {
        if (!is_over(d, stx_best(d)->faults[i])) continue;
        close_fault(d, stx_best(d)->faults[i]);
        break;
    }
    const stx_hypothesis best = *stx_best(d);
    const uint32_t bound = total(&best) + MODEL_DEPTH;
    const uint32_t known = d->beam.count;
    grow(d, ticks, commands);
    take_in(&now, readings);
    d->next.count = 0;
    for (uint32_t place = 0; place < d->beam.count; place++) {
        stx_hypothesis *h = &d->beam.hypotheses[place];
        if (h->to_beat == DROPPED || (place >= known && total(h) > bound)) continue;
        h->cost += doubt(d, h, &best);
        for (uint32_t chosen = 0; chosen < orders_for(h, ticks, commands, chosen, orders); chosen++)
            move(d, h, ticks, orders, &now);
    }
    d->now = now;
    explain(d);
}

const stx_hypothesis *stx_best(const stx_diagnoser *d) { return d->beam.hypotheses; }

uint8_t stx_mode(const stx_hypothesis *h, int component) { return h->modes[component]; }

int stx_is_in_doubt(stx_diagnoser *d) {
    const stx_hypothesis *best = stx_best(d);
    const stx_answer predicted = stx_predicted(&d->fit, best->modes, d->now.last[0]);
    for (int o = 0; o < MODEL_OBSERVABLES; o++) {
        const int bit = model_first_reading[o] + d->now.believed[o];
        if (d->now.believed[o] == STX_UNREAD || d->now.believed[o] != d->now.readings[o]) continue;
        if (!STX_BIT(predicted.bytes, bit)) return 1;
    }
    for (const stx_hypothesis *h = best; h < best + d->beam.count; h++)
        if (count_faults(h) && h->paid < best->paid && total(h) <= total(best) + STX_CREDIBLE)
            return 1;
    return d->fit.solver.was_cut_short;
}

uint8_t stx_reading(int observable, double sample) {
    int range = model_first_range[observable];
    const int last = model_first_range[observable + 1] - 1;
    if (range > last || sample != sample) return STX_UNREAD;
    while (range < last && sample >= model_range_ceiling[range]) range++;
    return model_range_reading[range];
}
