/* A battery's remaining time, from its voltage and current.
 *
 * The model is an open-circuit voltage that falls with the depth of discharge, behind a
 * resistance. An aged cell has a fraction of its rated capacity, and its resistance is larger by
 * the same factor. The filter is a bank of hypotheses about that fraction, each with a linear
 * Kalman filter, in information form, for a further offset in the resistance.
 */
#include <math.h>

#include "blocks.h"

enum { PERIOD, GIVES_DEVIATION, CAPACITY, RESISTANCE, CUTOFF, CURVE };
enum { STARTED, FIRST_DEPTH, CHARGE, LOAD, LOAD_WEIGHT, PRECISION, SUMS };
#define HYPOTHESES 48

#define SMALLEST_FRACTION 0.3
#define FRACTION_RATIO 1.033
#define LOG_FRACTION_SPREAD 0.25
#define RESISTANCE_SPREAD 0.1
/* The model is wrong by this share of the full voltage, and in the same way for a twentieth of a
 * discharge. So evidence grows with the charge drawn, and not with the rate of sampling. */
#define MODEL_ERROR 0.005
#define INDEPENDENT_STRETCHES 20
/* The load to come is taken to be the mean over about this long. */
#define LOAD_SECONDS 120

typedef struct {
    const double *volts;
    int64_t last;
} curve;

static double voltage_at(curve c, double depth) {
    const double place = fmin(fmax(depth, 0), 1) * (double)c.last;
    const int64_t i = place < (double)c.last ? (int64_t)place : c.last - 1;
    return c.volts[i] + (place - (double)i) * (c.volts[i + 1] - c.volts[i]);
}

static double depth_at(curve c, double volts) {
    int64_t low = 0, high = c.last;
    if (volts >= c.volts[low] || volts <= c.volts[high]) return volts < c.volts[low];
    while (high - low > 1) {
        const int64_t middle = (low + high) / 2;
        if (c.volts[middle] > volts) low = middle;
        else high = middle;
    }
    const double share = (c.volts[low] - volts) / (c.volts[low] - c.volts[high]);
    return ((double)low + share) / (double)c.last;
}

int64_t stx_battery_size(uint32_t points, stx_parameters parameters) {
    return points >= 2 && parameters.count == (uint64_t)CURVE + points ? SUMS + 2 * HYPOTHESES : -1;
}

double stx_battery(stx_node *node, double volts, double amps) {
    const double *p = node->state;
    const curve ocv = {p + CURVE, node->bound - 1};
    double *s = node->state + CURVE + node->bound;
    if (!isfinite(volts) || !isfinite(amps)) return NAN;
    if (!s[STARTED]) s[STARTED] = 1, s[FIRST_DEPTH] = depth_at(ocv, volts + p[RESISTANCE] * amps);
    const double drawn = amps * p[PERIOD] / p[CAPACITY], error = MODEL_ERROR * ocv.volts[0];
    const double weight = fabs(drawn) * INDEPENDENT_STRETCHES / (error * error);
    const double keep = exp(-p[PERIOD] / LOAD_SECONDS), spread = RESISTANCE_SPREAD * p[RESISTANCE];
    s[CHARGE] += drawn;
    s[LOAD] = keep * s[LOAD] + amps, s[LOAD_WEIGHT] = keep * s[LOAD_WEIGHT] + 1;
    s[PRECISION] += weight * amps * amps;
    const double load = s[LOAD] / s[LOAD_WEIGHT], precision = s[PRECISION] + 1 / (spread * spread);

    double scores[HYPOTHESES], seconds[HYPOTHESES], best = -INFINITY, fraction = SMALLEST_FRACTION;
    for (int k = 0; k < HYPOTHESES; k++, fraction *= FRACTION_RATIO) {
        double *sums = s + SUMS + 2 * k;
        const double depth = s[FIRST_DEPTH] + s[CHARGE] / fraction, ohms = p[RESISTANCE] / fraction;
        const double miss = volts + ohms * amps - voltage_at(ocv, depth);
        sums[0] += weight * miss * amps, sums[1] += weight * miss * miss;
        const double offset = -sums[0] / precision, oddness = log(fraction) / LOG_FRACTION_SPREAD;
        const double empty = depth_at(ocv, p[CUTOFF] + (ohms + offset) * load);
        scores[k] = -(sums[1] + offset * sums[0] + oddness * oddness) / 2;
        seconds[k] = fmax(0, empty - depth) * fraction * p[CAPACITY] / load;
        best = fmax(best, scores[k]);
    }
    if (!(load > 0)) return NAN;
    double total = 0, mean = 0, square = 0;
    for (int k = 0; k < HYPOTHESES; k++) {
        const double belief = exp(scores[k] - best);
        total += belief, mean += belief * seconds[k], square += belief * seconds[k] * seconds[k];
    }
    mean /= total;
    return p[GIVES_DEVIATION] ? sqrt(fmax(0, square / total - mean * mean)) : mean;
}
