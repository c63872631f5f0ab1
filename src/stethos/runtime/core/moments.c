/* A step is made of moments, one for each time at which samples came. Whatever does not look ahead
 * has a value at each, so a limit sees every sample, and a past window is measured on the stamps.
 *
 * A block with a window takes one number a step, which its meaning gives: the mean of the step's
 * samples for a mean, and the highest for a maximum.
 */
#include "moments.h"

#include <math.h>

#include "blocks.h"
#include "feed.h"

/* Times that are a window apart but for rounding count as just that far apart. */
#define HAIR 1e-6

typedef enum {
    SUM,
    LOWEST,
    HIGHEST,
    MEAN,
    MEDIAN,
    LAST
} reduction; /* the first four as in blocks.c */

void stx_mark_events(stx_monitor *monitor, const uint8_t *roles) {
    for (stx_node *node = monitor->nodes; node < monitor->nodes + monitor->node_count; node++) {
        const int remembers =
            node->op == STX_OP_SINCE || node->op == STX_OP_BEFORE || stx_is_block(node->op);
        node->follows_event = node->op == STX_OP_INPUT && roles[node->bound] >= STX_EVENT;
        for (int k = 0; k < STX_OPERANDS && !remembers; k++)
            node->follows_event |= node->operands[k].node->follows_event;
    }
}

static double time_of(stx_moments moments, size_t m) {
    return (double)moments.steps[m] - moments.leads[m];
}

static size_t end_of_step(stx_moments moments, size_t first) {
    size_t end = first + 1;
    while (end < moments.count && moments.steps[end] == moments.steps[first]) end++;
    return end;
}

static double sample(stx_span span, size_t m) { return span.values[m * span.stride]; }

static reduction reduction_of(const stx_node *node) {
    const stx_node *source = node->operands[0].node;
    switch (node->op) {
    case STX_OP_PREV: return LAST;
    case STX_OP_ACCEPTED:
    case STX_OP_AGE: return HIGHEST;
    case STX_OP_MEDIAN: return MEDIAN;
    case STX_OP_MOVING:
    case STX_OP_PHASE: break;
    default: return MEAN;
    }
    const double how = node->state[0];
    if (how == LOWEST || how == HIGHEST) return (reduction)how;
    /* These count the steps at which a condition holds. */
    if (source->op == STX_OP_NUMBER && (how == SUM || source->follows_event)) return HIGHEST;
    return how == SUM && source->follows_event ? SUM : MEAN;
}

/* Shell's sort, as a step may hold thousands of samples and there is no recursion. */
static double median_in_place(double *values, size_t count) {
    for (size_t gap = count / 2; gap; gap = gap == 2 ? 1 : gap * 5 / 11) {
        for (size_t i = gap; i < count; i++) {
            const double value = values[i];
            size_t at = i;
            for (; at >= gap && values[at - gap] > value; at -= gap) values[at] = values[at - gap];
            values[at] = value;
        }
    }
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* One number for some samples, which it may reorder. It is unknown if one of them is. */
static double reduced(reduction how, double *values, size_t count) {
    if (how == LAST || count == 1) return values[count - 1];
    double sum = 0, lowest = values[0], highest = values[0];
    for (size_t i = 0; i < count; i++) {
        if (isnan(values[i])) return NAN;
        sum += values[i];
        lowest = values[i] < lowest ? values[i] : lowest;
        highest = values[i] > highest ? values[i] : highest;
    }
    if (how == MEDIAN) return median_in_place(values, count);
    if (how != MEAN) return how == SUM ? sum : how == LOWEST ? lowest : highest;
    return lowest == highest ? lowest : sum / (double)count; /* rounding must not move a constant */
}

static double reduced_span(reduction how, stx_span span, size_t first, size_t end, double *work) {
    for (size_t m = first; m < end; m++) work[m - first] = sample(span, m);
    return reduced(how, work, end - first);
}

/* A phase takes the samples at which its condition holds. */
static double over_phase(stx_node *node, int64_t step, stx_span x, stx_span when, size_t first,
                         size_t end, double *work) {
    size_t count = 0;
    for (size_t m = first; m < end; m++)
        if (stx_phase_admits(node, sample(x, m), sample(when, m))) work[count++] = sample(x, m);
    if (!count) return stx_block(node, step, NAN, 0);
    return stx_block(node, step, reduced(reduction_of(node), work, count), 1);
}

static double block_at_step(stx_node *node, int64_t step, stx_span x, stx_span y, size_t first,
                            size_t end, double *work) {
    if (node->op == STX_OP_PHASE) return over_phase(node, step, x, y, first, end, work);
    const reduction how = reduction_of(node);
    const double a = reduced_span(how, x, first, end, work);
    if (node->op != STX_OP_DEVIATION)
        return stx_block(node, step, a, reduced_span(how, y, first, end, work));
    double squares = 0;
    for (size_t m = first; m < end; m++) squares += (sample(x, m) - a) * (sample(x, m) - a);
    return stx_deviation(node, step, a, squares / (double)(end - first));
}

void stx_block_at_moments(stx_node *node, stx_moments moments, stx_span x, stx_span y,
                          double *out) {
    if (stx_runs_on_samples(node->op)) {
        for (size_t m = 0; m < moments.count; m++)
            out[m] = stx_sampled(node, sample(x, m),
                                 node->bound ? sample(y, m) : (double)moments.steps[m]);
    } else if (node->op == STX_OP_LATCH || node->op == STX_OP_CHANGE) { /* which count no steps */
        for (size_t m = 0; m < moments.count; m++)
            out[m] = stx_block(node, moments.steps[m], sample(x, m), sample(y, m));
    } else {
        for (size_t first = 0, end; first < moments.count; first = end) {
            end = end_of_step(moments, first);
            const double value =
                block_at_step(node, moments.steps[first], x, y, first, end, out + first);
            for (size_t m = first; m < end; m++) out[m] = value;
        }
    }
}

static stx_extremes extremes_of(stx_moments moments, stx_span x, size_t first, size_t end) {
    size_t lowest = first, highest = first;
    for (size_t m = first; m < end; m++) {
        if (isnan(sample(x, m)) || sample(x, m) < sample(x, lowest)) lowest = m;
        if (sample(x, m) > sample(x, highest)) highest = m;
    }
    const size_t a = lowest < highest ? lowest : highest, b = lowest + highest - a;
    const stx_extremes extremes = {{sample(x, a), sample(x, b)},
                                   {moments.leads[a], moments.leads[b]}};
    return extremes;
}

/* It replays each step's extremes at their own times, so that it hides no peak. */
void stx_delay_at_moments(stx_node *node, stx_moments moments, stx_span x, stx_extremes *ring,
                          double *out) {
    for (size_t first = 0, end; first < moments.count; first = end) {
        end = end_of_step(moments, first);
        const int64_t step = moments.steps[first];
        const stx_extremes earlier = ring[step % node->bound];
        const double before = step > node->bound ? node->number : NAN;
        ring[step % node->bound] = extremes_of(moments, x, first, end);
        node->number = stx_block(node, step, sample(x, end - 1), 0);
        int replayed = 0;
        for (size_t m = first; m + 1 < end; m++) {
            replayed += replayed < 2 && earlier.leads[replayed] + HAIR >= moments.leads[m];
            out[m] = step < node->bound ? NAN : replayed ? earlier.values[replayed - 1] : before;
        }
        out[end - 1] = node->number;
    }
}

/* A since holds until the window after its latest q runs out, unless p fails first. A level's q
 * lasts up to the next moment, and an event's is over at once. */
static void since_in_plane(const stx_node *node, int plane, stx_moments moments, const uint8_t *p,
                           const uint8_t *q, double *state, uint8_t *out, stx_course *course) {
    const int least = plane ? STX_UNKNOWN : STX_TRUE;
    const int lasts = node->bound && !node->operands[1].node->follows_event;
    const double window = (double)node->bound;
    double *expiry = state + plane, *is_lasting = state + 2 + plane;
    for (size_t first = 0, end; first < moments.count; first = end, course++) {
        end = end_of_step(moments, first);
        if (moments.steps[first] == 0) *expiry = -INFINITY;
        double until = *is_lasting ? INFINITY : *expiry, from = INFINITY;
        for (size_t m = first; m < end; m++) {
            const double now = window ? time_of(moments, m) : (double)moments.steps[m];
            if (*is_lasting) *expiry = fmax(*expiry, now + window - HAIR);
            if (p[m] < least && q[m] < least) {
                *expiry = -INFINITY;
                until = fmin(until, now - HAIR);
                if (!plane) from = INFINITY;
            }
            if (q[m] >= least) {
                *expiry = now + window + HAIR;
                from = fmin(from, now - HAIR);
            }
            *is_lasting = lasts && q[m] >= least;
            out[m] += now < *expiry;
        }
        /* A step that ends false is not possible at its own time. */
        const int ends_false = *expiry == -INFINITY && moments.leads[end - 1] == 0;
        const int is_instant = ends_false && moments.leads[first] == 0;
        course->until[plane] = until;
        course->from[plane] = is_instant ? INFINITY : from;
    }
}

void stx_since_at_moments(const stx_node *node, stx_moments moments, const uint8_t *p,
                          const uint8_t *q, double *state, uint8_t *out, stx_course *courses) {
    for (size_t m = 0; m < moments.count; m++) out[m] = STX_FALSE;
    for (int plane = 0; plane < 2; plane++)
        since_in_plane(node, plane, moments, p, q, state, out, courses);
}

static stx_course steady_course(int verdict) {
    const stx_course course = {{verdict == STX_TRUE ? INFINITY : -INFINITY,
                                verdict != STX_FALSE ? INFINITY : -INFINITY}, {INFINITY, INFINITY}};
    return course;
}

void stx_before_at_moments(const stx_node *node, stx_moments moments, const uint8_t *p,
                           const stx_course *courses, stx_course *ring, uint8_t *out) {
    const int follows_course =
        courses && node->operands[0].node->bound && !node->operands[0].negated;
    for (size_t first = 0, end, nth = 0; first < moments.count; first = end, nth++) {
        end = end_of_step(moments, first);
        stx_course *slot = ring + moments.steps[first] % node->bound;
        const stx_course earlier =
            moments.steps[first] < node->bound ? steady_course(STX_FALSE) : *slot;
        *slot = follows_course ? courses[nth] : steady_course(p[end - 1]);
        for (size_t m = first; m < end; m++) {
            const double then = time_of(moments, m) - (double)node->bound;
            out[m] = STX_FALSE;
            for (int plane = 0; plane < 2; plane++)
                out[m] += then < earlier.until[plane] || then > earlier.from[plane];
        }
    }
}
