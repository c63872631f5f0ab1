/* A loaded program, as the parts of the core share it. */
#ifndef STX_PROGRAM_H
#define STX_PROGRAM_H

#include "stethos.h"

/* Name, code and signature. The codes are stored in images, so they never change.
 * The signature gives the result and then each operand: n is a number, v a verdict. */
#define STX_OPS(X)                                                                         \
    X(ALWAYS, 0, "v") X(LT, 2, "vnn") X(LE, 3, "vnn") X(EQ, 4, "vnn")                      \
    X(AND, 5, "vvv") X(IFF, 6, "vvv") X(NEXT, 7, "vv") X(UNTIL, 8, "vvv")                  \
    X(BEFORE, 9, "vv") X(SINCE, 10, "vvv") X(LAST, 11, "v")                                \
    X(INPUT, 16, "n") X(CONST, 17, "n") X(TAU, 18, "n") X(NUMBER, 19, "nv")                \
    X(PREV, 20, "nnn") X(WHOLE, 21, "nn") X(NEG, 22, "nn") X(ABS, 23, "nn")                \
    X(SQRT, 24, "nn") X(ADD, 25, "nnn") X(SUB, 26, "nnn") X(MUL, 27, "nnn")                \
    X(DIV, 28, "nnn") X(MOD, 29, "nnn") X(POW, 30, "nnn") X(BIT_AND, 31, "nnn")            \
    X(BIT_OR, 32, "nnn") X(BIT_XOR, 33, "nnn") X(SHIFT_LEFT, 34, "nnn")                    \
    X(SHIFT_RIGHT, 35, "nnn") X(SELECT, 36, "nnnn") X(KNOWN, 37, "nn") X(MIN, 38, "nnn")   \
    X(MAX, 39, "nnn") X(FLOOR, 40, "nn") X(SIN, 41, "nn") X(COS, 42, "nn")                 \
    X(ASIN, 43, "nn") X(ATAN2, 44, "nnn") X(EXP, 45, "nn") X(LOG, 46, "nn")                \
    X(MOVING, 64, "nn") X(DEVIATION, 65, "nn") X(PHASE, 66, "nnn") X(LOW_PASS, 67, "nn")   \
    X(AGE, 68, "nn") X(BAND_POWER, 69, "nn") X(KALMAN, 70, "nn")                           \
    X(BATTERY, 71, "nnn") X(LATCH, 72, "nnn") X(DELAY, 73, "nn") X(MEDIAN, 74, "nn")       \
    X(INTEGRAL, 75, "nn") X(CHANGE, 76, "nn") X(SLOPE, 77, "nn") X(ACCEPTED, 78, "nn")  \
    X(EVIDENCE, 80, "nnn") X(HEALTH, 81, "nn") X(POSTERIOR, 82, "nn")                    \
    X(ITEM, 84, "nnn") X(PRODUCT, 85, "nn") X(ROW, 86, "nn")

#define STX_ENUMERATE(name, code, signature) STX_OP_##name = code,
typedef enum { STX_OPS(STX_ENUMERATE) STX_OP_LIMIT } stx_op;

/* For the few functions that every step runs many times, unless the build is for size. */
#if defined(__GNUC__) && !defined(__OPTIMIZE_SIZE__)
#define STX_INLINE static inline __attribute__((always_inline))
#else
#define STX_INLINE static inline
#endif

#define STX_OPERANDS 3
#define STX_UNBOUNDED UINT32_MAX
#define STX_FOREVER (INT64_C(1) << 60)

/* A run is the step after its last, shifted left by two, with its verdict below. */
typedef struct {
    uint64_t *runs;
    uint32_t capacity, newest;
} stx_queue;

/* An operand: another node's value, and this reader's place in that node's queue. */
typedef struct {
    struct stx_node *node;
    uint32_t place;
    uint8_t negated;
} stx_link;

typedef struct stx_node {
    uint8_t op;
    uint8_t routine; /* the observer that steps it, which stx_prepare chooses */
    uint8_t lags;    /* its verdict for a step can come after that step */
    /* Its verdict at the latest step, and the negation: exact unless it lags, and then sound. */
    uint8_t verdicts[2];
    uint8_t follows_event; /* it is an event's arrival, or comes of one with no memory in between */
    double number; /* at the latest step */
    stx_link operands[STX_OPERANDS];
    int64_t bound; /* a window or shift in steps, or an input's position */
    stx_queue queue;
    int64_t decided; /* steps with a verdict in the queue */
    /* Steps of the operands that an until or since has taken in. For a block that runs on an
     * input's own samples, the steps up to the latest at which that input was only held. */
    int64_t scanned;
    /* Since: the steps before which it is sure, and possible.
     * Until: the steps before which it cannot be true, and cannot be false. */
    int64_t marks[2];
    double *state; /* parameters, then what a signal block remembers */
} stx_node;

typedef struct stx_output {
    stx_link source;
    int64_t emitted;
} stx_output;

/* Samples side by side, or with a stride of 0 one value for all of them. */
typedef struct {
    const double *values;
    size_t stride;
} stx_span;

/* Whether a numeric op remembers earlier steps. */
static inline int stx_is_block(int op) {
    return op == STX_OP_PREV || (op >= STX_OP_MOVING && op < STX_OP_EVIDENCE);
}

/* Whether a block runs on an input's own samples. Its bound is then that input's position plus
 * one, or 0 where each step is a sample. */
static inline int stx_runs_on_samples(int op) { return op == STX_OP_SLOPE || op == STX_OP_KALMAN; }

/* Whether an op's value is a verdict, and no number. */
static inline int stx_is_verdict(int op) { return op < STX_OP_INPUT; }

/* Makes a loaded node ready for its first step. */
void stx_prepare(stx_node *node);

/* Whether this build has the loaded program's step as straight-line code. */
int stx_has_layout(const stx_monitor *monitor);

/* Computes a numeric node for n samples, from step `first` on. */
void stx_compute(stx_node *node, const stx_span *operands, int64_t first, size_t n, double *out);

#endif
