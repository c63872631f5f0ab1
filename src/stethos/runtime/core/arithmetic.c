/* Numeric instructions over n samples. NaN is unknown, and spreads to whatever uses it. */
#include <math.h>

#include "blocks.h"

/* Integers travel as doubles, which hold them exactly below 2^53. */
static double whole(double x) { return fabs(x) < 9007199254740992.0 ? trunc(x) : NAN; }

static double bitwise(stx_op op, double x, double y) {
    if (isnan(whole(x)) || isnan(whole(y))) return NAN;
    int64_t a = (int64_t)x, b = (int64_t)y;
    return (double)(op == STX_OP_BIT_AND ? a & b : op == STX_OP_BIT_OR ? a | b : a ^ b);
}

static double shifted(double x, double places, int direction) {
    return places >= 0 ? whole(floor(ldexp(x, direction * (int)fmin(places, 64)))) : NAN;
}

#define EACH(expression)                                        \
    for (size_t i = 0; i < n; i++) {                            \
        double x = a.values[i * a.stride];                      \
        double y = b.values[i * b.stride];                      \
        (void)x, (void)y;                                       \
        out[i] = (expression);                                  \
    }                                                           \
    break

void stx_compute(stx_node *node, const stx_span *operands, int64_t first, size_t n, double *out) {
    const stx_span a = operands[0], b = operands[1], c = operands[2];
    const stx_op op = (stx_op)node->op;
    switch (op) {
    case STX_OP_CONST: EACH(node->state[0]);
    case STX_OP_TAU: EACH((double)(first + (int64_t)i));
    case STX_OP_WHOLE: EACH(whole(x));
    case STX_OP_NEG: EACH(-x);
    case STX_OP_ABS: EACH(fabs(x));
    case STX_OP_SQRT: EACH(sqrt(x));
    case STX_OP_ADD: EACH(x + y);
    case STX_OP_SUB: EACH(x - y);
    case STX_OP_MUL: EACH(x * y);
    case STX_OP_DIV: EACH(x / y);
    case STX_OP_MOD: EACH(fmod(x, y));
    /* C gives 1 for pow(NaN, 0) and for pow(1, NaN). */
    case STX_OP_POW: EACH(isnan(x) || isnan(y) ? NAN : pow(x, y));
    case STX_OP_BIT_AND:
    case STX_OP_BIT_OR:
    case STX_OP_BIT_XOR: EACH(bitwise(op, x, y));
    case STX_OP_SHIFT_LEFT: EACH(shifted(x, y, 1));
    case STX_OP_SHIFT_RIGHT: EACH(shifted(x, y, -1));
    case STX_OP_SELECT: EACH(isnan(x) ? NAN : x ? y : c.values[i * c.stride]);
    case STX_OP_KNOWN: EACH(!isnan(x));
    case STX_OP_MIN: EACH(isnan(x) || x < y ? x : y);
    case STX_OP_MAX: EACH(isnan(x) || x > y ? x : y);
    case STX_OP_FLOOR: EACH(floor(x));
    case STX_OP_SIN: EACH(sin(x));
    case STX_OP_COS: EACH(cos(x));
    case STX_OP_ASIN: EACH(asin(x));
    case STX_OP_ATAN2: EACH(atan2(x, y));
    case STX_OP_EXP: EACH(exp(x));
    case STX_OP_LOG: EACH(log(x));
    default: stx_blocks(node, first, n, a, b, out);
    }
}
