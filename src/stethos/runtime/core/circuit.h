/* Arithmetic circuits for Bayesian networks (Darwiche, "A Differential Approach to Inference in
 * Bayesian Networks", JACM 2003): one pass up and one down give every marginal. */
#ifndef STX_CIRCUIT_H
#define STX_CIRCUIT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Values lie in slots: an indicator for each state, the constants, then a result for each gate.
 * The last gate is the root. A gate is 64 bits: from the top, its second operand's slot (32), its
 * first's (31), and 1 for a sum or 0 for a product. */
typedef struct {
    size_t states, constant_count, gate_count;
    const double *constants;
    const void *gates;
} stx_circuit;

typedef struct {
    uint32_t a, b, is_sum;
} stx_gate;

static inline stx_gate stx_gate_at(const void *gates, size_t i) {
    uint64_t bits;
    memcpy(&bits, (const uint8_t *)gates + 8 * i, 8);
    stx_gate gate = {(uint32_t)bits >> 1, (uint32_t)(bits >> 32), (uint32_t)bits & 1};
    return gate;
}

static inline size_t stx_slots(const stx_circuit *c) {
    return c->states + c->constant_count + c->gate_count;
}

/* From each state's likelihood (at most 1) to its posterior. `work` holds twice the slots.
 * Gives the logarithm of the evidence's probability; if that is -infinity, posteriors are NaN. */
double stx_marginals(const stx_circuit *c, const double *likelihoods, double *work,
                     double *posteriors);

/* Sets `chosen` to 1 for the states of the most probable explanation, and to 0 for the others.
 * Gives the logarithm of its probability. */
double stx_most_probable(const stx_circuit *c, const double *likelihoods, double *work,
                         double *chosen);

#endif
