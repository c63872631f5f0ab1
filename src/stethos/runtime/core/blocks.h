#ifndef STX_BLOCKS_H
#define STX_BLOCKS_H

#include "program.h"

/* An instruction's parameters, where they lie in an image. */
typedef struct {
    const uint8_t *bytes;
    uint32_t count;
} stx_parameters;

uint32_t stx_word(const uint8_t *at);
double stx_parameter(stx_parameters parameters, uint32_t position);

/* Doubles that a node remembers after its parameters, or -1 where those do not suit it. */
int64_t stx_state_size(stx_op op, uint32_t bound, stx_parameters parameters);

/* A signal block's value at the next step, given its operands' values there. */
double stx_block(stx_node *node, int64_t step, double x, double y);
/* The same for n steps in a row. */
void stx_blocks(stx_node *node, int64_t first, size_t n, stx_span x, stx_span y, double *out);

/* The same for one that runs on samples, at a sample's time in steps. A time may repeat. */
double stx_sampled(stx_node *node, double x, double time);

/* The same for std, given the mean and the variance of the step's own samples. */
double stx_deviation(stx_node *node, int64_t step, double mean, double variance);

/* Whether a sample counts in a phase. One that is unknown, or may count, spoils the phase. */
int stx_phase_admits(stx_node *node, double x, double in_phase);

int64_t stx_battery_size(uint32_t points, stx_parameters parameters);
double stx_battery(stx_node *node, double volts, double amps);

/* The same two for HEALTH, which has no value of its own but a posterior for each state. */
int64_t stx_health_size(stx_parameters parameters);
void stx_update_health(stx_node *health, int64_t step);
double stx_posterior(const stx_node *health, int64_t state);

/* And for PRODUCT, which has a value for each row of its matrix. */
int64_t stx_product_size(uint32_t columns, stx_parameters parameters);
void stx_update_product(stx_node *product);
double stx_product_row(const stx_node *product, int64_t row);

#endif
