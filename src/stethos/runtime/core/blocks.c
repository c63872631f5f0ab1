/* Signal blocks: numeric instructions that remember. Each takes one sample at a time, so a
 * stream and a batch of any chunk size do the same arithmetic in the same order.
 * A node's `state` holds its parameters, then what it remembers, which starts as zeros. */
#include <math.h>

#include "blocks.h"

#define TAU 6.283185307179586476925

enum { SUM, MINIMUM, MAXIMUM, MEAN };

static inline double combined(double how, double a, double b) {
    if (how == SUM || how == MEAN) return a + b;
    return isnan(a) || (how == MINIMUM ? a < b : a > b) ? a : b;
}

/* A window is the tail of the last full block of `width` samples and the head of this one
 * (van Herk, 1992). Nothing is ever subtracted, so no error or NaN outlives its window. */
static inline double window_total(stx_node *node, double how, int64_t step, int64_t at, double x) {
    const double before_the_log = node->state[1];
    double *head = node->state + 2, *ring = node->state + 5;
    const int64_t width = node->bound;
    *head = at ? combined(how, *head, x) : x;
    ring[at] = x;
    if (at < width - 1) return combined(how, step < width ? before_the_log : ring[at + 1], *head);
    for (int64_t i = width - 2; i > 0; i--) ring[i] = combined(how, ring[i], ring[i + 1]);
    return *head;
}

/* Sums round differently as the window slides, so the mean of equal samples is not left to them:
 * its rate must be exactly 0. */
static inline double moving(stx_node *node, int64_t step, int64_t at, double x) {
    double *latest = node->state + 3, *repeats = node->state + 4,
           total = window_total(node, node->state[0], step, at, x);
    if (node->state[0] != MEAN) return total;
    *repeats = x == *latest ? *repeats + 1 : 1;
    *latest = x;
    return *repeats >= (double)node->bound ? x : total / (double)node->bound;
}

/* Adds x to a mean and a sum of squared deviations, as the n-th sample (Welford, 1962). */
static inline void include(double *moments, double x, double n) {
    double deviation = x - moments[0];
    moments[0] += deviation / n;
    moments[1] += deviation * (x - moments[0]);
}

double stx_deviation(stx_node *node, int64_t step, double x, double variance) {
    double *head = node->state, *ring = node->state + 2;
    const int64_t width = node->bound, at = step % width;
    if (at == 0) head[0] = head[1] = 0;
    include(head, x, (double)(at + 1));
    head[1] += variance;
    ring[2 * at] = x, ring[2 * at + 1] = variance;
    if (at < width - 1) {
        const double *tail = ring + 2 * (at + 1), gap = tail[0] - head[0];
        double between = gap * gap * (double)(at + 1) * (double)(width - at - 1) / (double)width;
        return step < width ? NAN : sqrt((head[1] + tail[1] + between) / (double)width);
    }
    double tail[2] = {0, 0};
    for (int64_t i = width - 1; i > 0; i--) {
        include(tail, ring[2 * i], (double)(width - i));
        tail[1] += ring[2 * i + 1];
        ring[2 * i] = tail[0], ring[2 * i + 1] = tail[1];
    }
    return sqrt(head[1] / (double)width);
}

int stx_phase_admits(stx_node *node, double x, double in_phase) {
    double *has_begun = node->state + 5, *is_spoilt = node->state + 6;
    const int is_known = !isnan(x) && !isnan(in_phase);
    /* Before its first known sample, a signal has not started and has lost nothing. */
    if (!is_known && in_phase != 0 && *has_begun) *is_spoilt = 1;
    if (is_known) *has_begun = 1;
    return is_known && in_phase == 1;
}

static double over_phase(stx_node *node, double x, double in_phase) {
    const double how = node->state[0];
    double *total = node->state + 1, *count = total + 1, *first = total + 2, *is_flat = total + 3;
    if (stx_phase_admits(node, x, in_phase)) {
        *is_flat = !*count || (*is_flat && x == *first);
        *first = *count ? *first : x;
        *total = *count ? combined(how, *total, x) : x;
        ++*count;
    }
    if (!*count || node->state[6]) return NAN;
    return how != MEAN ? *total : *is_flat ? *first : *total / *count;
}

static inline double low_pass(stx_node *node, double x) {
    double *gain = node->state, *level = node->state + 1, *started = node->state + 2;
    if (!isfinite(x)) return NAN;
    *level = *started ? *level + *gain * (x - *level) : x;
    *started = 1;
    return *level;
}

static inline double age(stx_node *node, int64_t step, double arrivals) {
    if (arrivals > 0) node->state[0] = (double)step + 1;
    return node->state[0] ? (double)step + 1 - node->state[0] : NAN;
}

/* A sliding Fourier transform of some bins. Each bin is also summed afresh over every block of
 * `width` samples, and replaces the sliding one, so that rounding errors do not pile up. */
static double band_power(stx_node *node, int64_t step, double x) {
    const int64_t width = node->bound, at = step % width;
    const int64_t lowest = (int64_t)node->state[0], bins = (int64_t)node->state[1];
    double *good_run = node->state + 2, *ring = good_run + 1, *turns = ring + width;
    double *sums = turns + 2 * width, power = 0;
    for (int64_t i = 0; step == 0 && i < width; i++) {
        turns[2 * i] = cos(TAU * (double)i / (double)width);
        turns[2 * i + 1] = sin(TAU * (double)i / (double)width);
    }
    *good_run = isfinite(x) ? *good_run + 1 : 0;
    x = isfinite(x) ? x : 0;
    for (int64_t bin = lowest; bin < lowest + bins; bin++, sums += 4) {
        const double *turn = turns + 2 * (bin * at % width);
        for (int part = 0; part < 2; part++) {
            sums[2 + part] = (at ? sums[2 + part] : 0) + x * turn[part];
            sums[part] =
                at == width - 1 ? sums[2 + part] : sums[part] + (x - ring[at]) * turn[part];
        }
        power += (bin == 0 || 2 * bin == width ? 1 : 2) * (sums[0] * sums[0] + sums[1] * sums[1]);
    }
    ring[at] = x;
    return *good_run < (double)width ? NAN : power / ((double)width * (double)width);
}

/* A level and its slope, driven by random acceleration. Two samples start it. */
static double kalman(stx_node *node, double x, double time) {
    enum { PERIOD, ACCELERATION, NOISE, GIVES_RESIDUAL, LEVEL, SLOPE, P00, P01, P11, SEEN, TIME,
           OUTPUT, HAS_BEGUN };
    double *s = node->state;
    if (s[HAS_BEGUN] && time <= s[TIME] && (s[SEEN] || !isfinite(x)))
        return isfinite(x) ? s[OUTPUT] : NAN;
    if (time == -INFINITY) return NAN;
    const double dt = s[PERIOD] * (s[HAS_BEGUN] && time > s[TIME] ? time - s[TIME] : 1);
    const double q = s[ACCELERATION] * s[ACCELERATION], r = s[NOISE] * s[NOISE];
    s[TIME] = time, s[HAS_BEGUN] = 1;
    if (s[SEEN] < 2) {
        s[SLOPE] = (x - s[LEVEL]) / dt, s[LEVEL] = x;
        s[P00] = r, s[P01] = r / dt, s[P11] = 2 * r / (dt * dt);
        s[SEEN] = isfinite(x) ? s[SEEN] + 1 : 0;
        return s[OUTPUT] = s[GIVES_RESIDUAL] || !isfinite(x) ? NAN : x;
    }
    s[LEVEL] += dt * s[SLOPE];
    s[P00] += dt * (2 * s[P01] + dt * s[P11]) + q * dt * dt * dt * dt / 4;
    s[P01] += dt * s[P11] + q * dt * dt * dt / 2;
    s[P11] += q * dt * dt;
    if (!isfinite(x)) return s[OUTPUT] = NAN;
    const double residual = x - s[LEVEL], k0 = s[P00] / (s[P00] + r), k1 = s[P01] / (s[P00] + r);
    s[LEVEL] += k0 * residual, s[SLOPE] += k1 * residual;
    s[P11] -= k1 * s[P01], s[P01] *= 1 - k0, s[P00] *= 1 - k0;
    return s[OUTPUT] = s[GIVES_RESIDUAL] ? residual : s[LEVEL];
}

/* The change for each step between the last two samples. Where x is of one input alone, another
 * value at the same time is another sample, and is compared with the same earlier one. */
static double slope(stx_node *node, double x, double time) {
    enum { IS_OF_ONE_INPUT, SEEN, EARLIER, EARLIER_TIME, LATEST, LATEST_TIME, IS_BROKEN };
    double *s = node->state;
    if (time > (s[SEEN] ? s[LATEST_TIME] : -INFINITY)) {
        s[EARLIER] = s[SEEN] && !s[IS_BROKEN] ? s[LATEST] : NAN, s[EARLIER_TIME] = s[LATEST_TIME];
        s[LATEST] = x, s[LATEST_TIME] = time, s[SEEN] = 1;
    } else if (s[IS_OF_ONE_INPUT]) {
        s[LATEST] = x;
    }
    s[IS_BROKEN] = isnan(x); /* so that no slope spans a silence */
    if (!s[SEEN] || isnan(x)) return NAN;
    return (s[LATEST] - s[EARLIER]) / (s[LATEST_TIME] - s[EARLIER_TIME]);
}

double stx_sampled(stx_node *node, double x, double time) {
    return node->op == STX_OP_SLOPE ? slope(node, x, time) : kalman(node, x, time);
}

static inline double previous(stx_node *node, int64_t step, double initial, double x) {
    double earlier = step ? node->state[0] : initial;
    node->state[0] = x;
    return earlier;
}

/* Keeps x from the latest sample at which `when` is 1, or with its parameter from the first. */
static double latch(stx_node *node, double x, double when) {
    const double keeps_first = node->state[0];
    double *kept = node->state + 1, *has_value = node->state + 2;
    if (keeps_first ? !*has_value && when == 1 : when != 0) {
        /* Where it is unknown whether x was taken, only an equal value stays known. */
        *has_value = when == 1 ? !isnan(x) : *has_value && *kept == x;
        *kept = x;
    }
    return *has_value ? *kept : NAN;
}

static double delay(stx_node *node, int64_t step, double x) {
    double *slot = node->state + step % node->bound;
    const double earlier = step < node->bound ? NAN : *slot;
    *slot = x;
    return earlier;
}

/* Keeps the window both in order of time and sorted. An unknown sample is sorted as a 0. */
static double median(stx_node *node, int64_t step, double x) {
    const int64_t width = node->bound;
    double *good_run = node->state, *ring = node->state + 1, *sorted = ring + width;
    double *oldest = ring + step % width;
    int64_t at = 0;
    *good_run = isnan(x) ? 0 : *good_run + 1;
    x = isnan(x) ? 0 : x;
    while (at < width - 1 && sorted[at] != *oldest) at++;
    for (; at < width - 1 && sorted[at + 1] < x; at++) sorted[at] = sorted[at + 1];
    for (; at > 0 && sorted[at - 1] > x; at--) sorted[at] = sorted[at - 1];
    sorted[at] = *oldest = x;
    if (*good_run < (double)width) return NAN;
    return width % 2 ? sorted[width / 2] : (sorted[width / 2 - 1] + sorted[width / 2]) / 2;
}

/* The sum of the samples after step 0, at which no time has passed yet. It starts with the first
 * that is known, and is unknown for good after one that is not. */
static double integral(stx_node *node, int64_t step, double x) {
    double *total = node->state, *started = node->state + 1;
    if (*started || !isnan(x)) {
        *total += step ? x : 0;
        *started = 1;
    }
    return *started ? *total : NAN;
}

/* x less the known sample before it, and 0 at the first. */
static inline double change(stx_node *node, double x) {
    double *earlier = node->state, *started = node->state + 1;
    if (isnan(x)) return NAN;
    const double difference = *started && x != *earlier ? x - *earlier : 0;
    *earlier = x;
    *started = 1;
    return difference;
}

/* The level at which x, whose limit is 1, has settled. Time is cut into stretches, and the level
 * moves only when the peaks of the last few agree. It rises once all were above it, and over two
 * thirds above the limit that goes with it. It falls to the highest of them. */
static inline double accepted(stx_node *node, int64_t at, double x) {
    double *level = node->state + 1, *peaks = node->state + 2; /* the latest first */
    if (at == 0) {
        const int64_t count = (int64_t)node->state[0];
        int64_t above_level = 0, above_limit = 0;
        double highest = 0;
        for (int64_t i = 0; i < count; i++) {
            above_level += peaks[i] > *level;
            above_limit += peaks[i] > 1 + 2 * *level;
            highest = peaks[i] > highest ? peaks[i] : highest;
        }
        const double last = peaks[0], before = peaks[count > 1];
        if (above_level == count && 3 * above_limit > 2 * count)
            *level = last > before ? last : before;
        else if (highest < *level)
            *level = highest;
        for (int64_t i = count - 1; i > 0; i--) peaks[i] = peaks[i - 1];
        peaks[0] = 0;
    }
    if (isfinite(x) && x > peaks[0]) peaks[0] = x;
    return *level;
}

double stx_block(stx_node *node, int64_t step, double x, double y) {
    switch (node->op) {
    case STX_OP_PREV: return previous(node, step, x, y);
    case STX_OP_MOVING: return moving(node, step, step % node->bound, x);
    case STX_OP_DEVIATION: return stx_deviation(node, step, x, 0);
    case STX_OP_PHASE: return over_phase(node, x, y);
    case STX_OP_LOW_PASS: return low_pass(node, x);
    case STX_OP_AGE: return age(node, step, x);
    case STX_OP_BAND_POWER: return band_power(node, step, x);
    case STX_OP_SLOPE:
    case STX_OP_KALMAN:
        return stx_sampled(node, x, step < node->scanned ? -INFINITY : (double)step);
    case STX_OP_BATTERY: return stx_battery(node, x, y);
    case STX_OP_LATCH: return latch(node, x, y);
    case STX_OP_DELAY: return delay(node, step, x);
    case STX_OP_MEDIAN: return median(node, step, x);
    case STX_OP_INTEGRAL: return integral(node, step, x);
    case STX_OP_CHANGE: return change(node, x);
    case STX_OP_ACCEPTED: return accepted(node, step % node->bound, x);
    default: return NAN;
    }
}

/* `at` is the place in the window, which a division would find at more cost than the block has. */
#define EACH_STEP(expression)                                                  \
    for (size_t i = 0; i < n; i++, step++, at = at + 1 == width ? 0 : at + 1) { \
        const double x = a.values[i * a.stride], y = b.values[i * b.stride];   \
        (void)x, (void)y;                                                      \
        out[i] = (expression);                                                 \
    }                                                                          \
    break

/* The quickest blocks have loops of their own, since choosing among them would cost the most. */
void stx_blocks(stx_node *node, int64_t step, size_t n, stx_span a, stx_span b, double *out) {
    const int64_t width = node->bound;
    int64_t at = width ? step % width : 0;
    switch (node->op) {
    case STX_OP_PREV: EACH_STEP(previous(node, step, x, y));
    case STX_OP_LOW_PASS: EACH_STEP(low_pass(node, x));
    case STX_OP_AGE: EACH_STEP(age(node, step, x));
    case STX_OP_CHANGE: EACH_STEP(change(node, x));
    case STX_OP_ACCEPTED: EACH_STEP(accepted(node, at, x));
    case STX_OP_MOVING:
        if (node->state[0] == MINIMUM) { EACH_STEP(window_total(node, MINIMUM, step, at, x)); }
        if (node->state[0] == MAXIMUM) { EACH_STEP(window_total(node, MAXIMUM, step, at, x)); }
        EACH_STEP(moving(node, step, at, x));
    default: EACH_STEP(stx_block(node, step, x, y));
    }
}

int64_t stx_state_size(stx_op op, uint32_t bound, stx_parameters parameters) {
    const int64_t width = bound;
    const int has_window = bound > 0 && bound != STX_UNBOUNDED;
    const uint32_t count = parameters.count;
    switch (op) {
    case STX_OP_CONST: return count == 1 ? 0 : -1;
    case STX_OP_PREV:
    case STX_OP_AGE: return count == 0 ? 1 : -1;
    case STX_OP_MOVING: return count == 2 && has_window ? 3 + width : -1;
    case STX_OP_DEVIATION: return count == 0 && has_window ? 2 + 2 * width : -1;
    case STX_OP_PHASE: return count == 1 ? 6 : -1;
    case STX_OP_LOW_PASS: return count == 1 ? 2 : -1;
    case STX_OP_LATCH: return count == 1 ? 2 : -1;
    case STX_OP_DELAY: return count == 0 && has_window ? width : -1;
    case STX_OP_MEDIAN: return count == 0 && has_window ? 1 + 2 * width : -1;
    case STX_OP_INTEGRAL:
    case STX_OP_CHANGE: return count == 0 ? 2 : -1;
    case STX_OP_BATTERY: return stx_battery_size(bound, parameters);
    case STX_OP_EVIDENCE: return count == 2 ? 0 : -1;
    case STX_OP_PRODUCT: return stx_product_size(bound, parameters);
    case STX_OP_HEALTH: return stx_health_size(parameters);
    case STX_OP_KALMAN: return count == 4 ? 9 : -1;
    case STX_OP_SLOPE: return count == 1 ? 6 : -1;
    case STX_OP_ACCEPTED: {
        const double stretches = count == 1 ? stx_parameter(parameters, 0) : 0;
        return has_window && stretches >= 1 && stretches <= 1000 ? 1 + (int64_t)stretches : -1;
    }
    case STX_OP_BAND_POWER: {
        if (count != 2 || !has_window) return -1;
        double lowest = stx_parameter(parameters, 0), bins = stx_parameter(parameters, 1);
        if (!(lowest >= 0 && bins >= 0 && lowest + bins <= (double)(width / 2 + 1))) return -1;
        return 1 + 3 * width + 4 * (int64_t)bins;
    }
    default: return count == 0 ? 0 : -1;
    }
}
