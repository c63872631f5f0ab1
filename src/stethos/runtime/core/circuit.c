#include "circuit.h"

#include <math.h>

/* No value or derivative is above 1, so what underflows below a root this large is negligible. */
#define SAFE_ROOT 1e-200

typedef enum { PLAIN, LOGARITHMS, MAXIMA } arithmetic;

static inline double plus(arithmetic how, double a, double b) {
    if (how == PLAIN) return a + b;
    double high = a > b ? a : b, low = a > b ? b : a;
    return how == MAXIMA || low == -INFINITY ? high : high + log(1 + exp(low - high));
}

static inline double times(arithmetic how, double a, double b) {
    return how == PLAIN ? a * b : a + b;
}

static inline double upward(arithmetic how, const stx_circuit *c, const double *likelihoods,
                            double *values) {
    const size_t leaves = c->states + c->constant_count, count = c->gate_count;
    const void *gates = c->gates;
    for (size_t i = 0; i < leaves; i++) {
        double leaf = i < c->states ? likelihoods[i] : c->constants[i - c->states];
        values[i] = how == PLAIN ? leaf : log(leaf);
    }
    for (size_t i = 0; i < count; i++) {
        const stx_gate gate = stx_gate_at(gates, i);
        const double a = values[gate.a], b = values[gate.b];
        values[leaves + i] = gate.is_sum ? plus(how, a, b) : times(how, a, b);
    }
    return values[leaves + count - 1];
}

static inline void downward(arithmetic how, const stx_circuit *c, const double *values,
                            double *slopes, double *posteriors) {
    const size_t leaves = c->states + c->constant_count, root = stx_slots(c) - 1;
    const void *gates = c->gates;
    for (size_t i = 0; i < root; i++) slopes[i] = how == PLAIN ? 0 : -INFINITY;
    slopes[root] = how == PLAIN ? 1 : 0;
    for (size_t i = c->gate_count; i--;) {
        const stx_gate gate = stx_gate_at(gates, i);
        double to_a = slopes[leaves + i], to_b = to_a;
        if (!gate.is_sum) {
            to_a = times(how, to_a, values[gate.b]);
            to_b = times(how, to_b, values[gate.a]);
        }
        slopes[gate.a] = plus(how, slopes[gate.a], to_a);
        slopes[gate.b] = plus(how, slopes[gate.b], to_b);
    }
    for (size_t i = 0; i < c->states; i++) {
        double joint = times(how, values[i], slopes[i]);
        double posterior = how == PLAIN ? joint / values[root] : exp(joint - values[root]);
        posteriors[i] = posterior > 1 ? 1 : posterior;
    }
}

double stx_marginals(const stx_circuit *c, const double *likelihoods, double *work,
                     double *posteriors) {
    double root = upward(PLAIN, c, likelihoods, work);
    if (root > SAFE_ROOT) {
        downward(PLAIN, c, work, work + stx_slots(c), posteriors);
        return log(root);
    }
    root = upward(LOGARITHMS, c, likelihoods, work);
    if (root > -INFINITY) downward(LOGARITHMS, c, work, work + stx_slots(c), posteriors);
    else for (size_t i = 0; i < c->states; i++) posteriors[i] = NAN;
    return root;
}

double stx_most_probable(const stx_circuit *c, const double *likelihoods, double *work,
                         double *chosen) {
    const size_t slots = stx_slots(c), leaves = slots - c->gate_count;
    const double root = upward(MAXIMA, c, likelihoods, work);
    double *is_used = work + slots;
    for (size_t i = 0; i < slots; i++) is_used[i] = i == slots - 1;
    for (size_t i = c->gate_count; i--;) {
        const stx_gate gate = stx_gate_at(c->gates, i);
        if (!is_used[leaves + i]) continue;
        if (!gate.is_sum || work[gate.a] >= work[gate.b]) is_used[gate.a] = 1;
        if (!gate.is_sum || work[gate.a] < work[gate.b]) is_used[gate.b] = 1;
    }
    memcpy(chosen, is_used, c->states * sizeof(double));
    return root;
}
