/* A Bayesian network in a stream.
 *
 * HEALTH's parameters are the circuit: the counts of states, constants and gates, then the
 * constants and the gates. Its operand ends a chain of EVIDENCE nodes, each with one variable's
 * observed state as its first operand, and its first slot and number of states as parameters.
 * It remembers the likelihoods, the posteriors and the circuit's slots.
 */
#include <math.h>

#include "blocks.h"
#include "circuit.h"

enum { STATES, CONSTANTS, GATES, COUNTS };

int64_t stx_health_size(stx_parameters parameters) {
    double counts[COUNTS];
    if (parameters.count < COUNTS) return -1;
    for (uint32_t i = 0; i < COUNTS; i++) {
        counts[i] = stx_parameter(parameters, i);
        if (!(counts[i] >= 1 && counts[i] < 1e9 && counts[i] == floor(counts[i]))) return -1;
    }
    if (COUNTS + counts[CONSTANTS] + counts[GATES] != parameters.count) return -1;
    const uint32_t leaves = (uint32_t)(counts[STATES] + counts[CONSTANTS]);
    const uint32_t gates = (uint32_t)counts[GATES];
    for (uint32_t i = 0; i < gates; i++) {
        const double bits = stx_parameter(parameters, parameters.count - gates + i);
        const stx_gate gate = stx_gate_at(&bits, 0);
        if (gate.a >= leaves + i || gate.b >= leaves + i) return -1;
    }
    return 2 * (int64_t)counts[STATES] + 2 * ((int64_t)leaves + gates);
}

static stx_circuit circuit_of(const stx_node *health) {
    const double *p = health->state;
    stx_circuit c = {(size_t)p[STATES], (size_t)p[CONSTANTS], (size_t)p[GATES], p + COUNTS, NULL};
    c.gates = c.constants + c.constant_count;
    return c;
}

static double *likelihoods_of(const stx_node *health, const stx_circuit *c) {
    return health->state + COUNTS + c->constant_count + c->gate_count;
}

void stx_update_health(stx_node *health, int64_t step) {
    const stx_circuit c = circuit_of(health);
    double *likelihoods = likelihoods_of(health, &c), *posteriors = likelihoods + c.states;
    int has_changed = step == 0;
    for (size_t i = 0; step == 0 && i < c.states; i++) likelihoods[i] = 1;
    const stx_node *link = health->operands[0].node;
    for (; link->op == STX_OP_EVIDENCE; link = link->operands[1].node) {
        const double seen = link->operands[0].node->number;
        const double first = link->state[0], count = link->state[1];
        if (!(first >= 0 && count >= 0 && first + count <= (double)c.states)) continue;
        for (size_t i = 0; i < (size_t)count; i++) {
            double likelihood = isnan(seen) || seen == (double)i;
            has_changed |= likelihoods[(size_t)first + i] != likelihood;
            likelihoods[(size_t)first + i] = likelihood;
        }
    }
    if (has_changed) stx_marginals(&c, likelihoods, posteriors + c.states, posteriors);
}

double stx_posterior(const stx_node *health, int64_t state) {
    if (health->op != STX_OP_HEALTH) return NAN;
    const stx_circuit c = circuit_of(health);
    return (uint64_t)state < c.states ? likelihoods_of(health, &c)[c.states + (size_t)state] : NAN;
}
