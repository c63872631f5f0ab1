/* Judges one step from its moments, as monitor/engine/moments.py and monitor/engine/folding.py do for arrays.
 * The front program gives each node a value at each moment. The back program reads some of those
 * verdicts, and looks ahead. */
#include <math.h>

#include "blocks.h"
#include "compare.h"
#include "feed_parts.h"

enum { AT_EVERY_MOMENT, AT_THE_LAST_MOMENT, IS_ON_TIME, ENDS_ON_TIME }; /* a reading's kinds */

static const double as_number[] = {0, NAN, 1};

static double *numbers_of(const stx_feed *feed, const stx_node *node) {
    return feed->parts->table + (size_t)(node - feed->front.nodes) * feed->shape.rows;
}

/* A verdict's row holds its verdicts, and after them their negations. */
static uint8_t *verdicts_of(const stx_feed *feed, const stx_node *node, int is_negated) {
    return (uint8_t *)numbers_of(feed, node) + (is_negated ? feed->shape.rows : 0);
}

static const uint8_t *operand_verdicts(const stx_feed *feed, const stx_node *node, int k) {
    return verdicts_of(feed, node->operands[k].node, node->operands[k].negated);
}

static stx_span operand_span(const stx_feed *feed, const stx_node *node, int k) {
    const stx_span span = {numbers_of(feed, node->operands[k].node), 1};
    return span;
}

static int pointwise(const stx_feed *feed, const stx_node *node, size_t m) {
    if (node->op == STX_OP_ALWAYS) return STX_TRUE;
    if (node->op == STX_OP_AND || node->op == STX_OP_IFF) {
        const int p = operand_verdicts(feed, node, 0)[m], q = operand_verdicts(feed, node, 1)[m];
        if (node->op == STX_OP_AND) return p < q ? p : q;
        return p == STX_UNKNOWN || q == STX_UNKNOWN ? STX_UNKNOWN : p == q ? STX_TRUE : STX_FALSE;
    }
    uint64_t sure, possible;
    const stx_span a = {operand_span(feed, node, 0).values + m, 0};
    const stx_span b = {operand_span(feed, node, 1).values + m, 0};
    stx_compare((stx_op)node->op, a, b, 1, &sure, &possible);
    return (int)(sure + possible);
}

static void judge_verdict(stx_feed *feed, stx_node *node, stx_moments moments, stx_course *ring) {
    const stx_feed_parts *parts = feed->parts;
    const size_t position = (size_t)(node - feed->front.nodes);
    uint8_t *out = verdicts_of(feed, node, 0), *negated = verdicts_of(feed, node, 1);
    if (node->op == STX_OP_SINCE) {
        stx_since_at_moments(node, moments, operand_verdicts(feed, node, 0),
                             operand_verdicts(feed, node, 1),
                             parts->since_states + STX_SINCE_STATE * position, out,
                             parts->courses + position);
    } else if (node->op == STX_OP_BEFORE) {
        const stx_node *operand = node->operands[0].node;
        const stx_course *course = parts->courses + (operand - feed->front.nodes);
        stx_before_at_moments(node, moments, operand_verdicts(feed, node, 0),
                              operand->op == STX_OP_SINCE ? course : NULL, ring, out);
    } else {
        for (size_t m = 0; m < moments.count; m++) out[m] = (uint8_t)pointwise(feed, node, m);
    }
    for (size_t m = 0; m < moments.count; m++) negated[m] = (uint8_t)(STX_TRUE - out[m]);
}

/* A network or a matrix product, and the nodes that read its results. */
static void judge_table(stx_feed *feed, stx_node *node, stx_moments moments) {
    const int is_health = node->op == STX_OP_HEALTH;
    const stx_node *const end = feed->front.nodes + feed->front.node_count;
    for (size_t m = 0; m < moments.count; m++) {
        stx_node *link = node->operands[0].node;
        for (; link->op == STX_OP_EVIDENCE || link->op == STX_OP_ITEM;
             link = link->operands[1].node)
            link->operands[0].node->number = operand_span(feed, link, 0).values[m];
        if (is_health) stx_update_health(node, moments.steps[m] + (int64_t)m);
        else stx_update_product(node);
        for (const stx_node *reader = node + 1; reader < end; reader++) {
            if (reader->operands[0].node != node) continue;
            numbers_of(feed, reader)[m] = is_health ? stx_posterior(node, reader->bound)
                                                    : stx_product_row(node, reader->bound);
        }
    }
}

static void judge_number(stx_feed *feed, stx_node *node, stx_moments moments, void *ring) {
    const stx_feed_parts *parts = feed->parts;
    const size_t rows = feed->shape.rows;
    double *out = numbers_of(feed, node);
    stx_span operands[STX_OPERANDS];
    for (int k = 0; k < STX_OPERANDS; k++) operands[k] = operand_span(feed, node, k);
    switch (node->op) {
    case STX_OP_EVIDENCE:
    case STX_OP_POSTERIOR:
    case STX_OP_ITEM:
    case STX_OP_ROW: return;
    case STX_OP_HEALTH:
    case STX_OP_PRODUCT: judge_table(feed, node, moments); return;
    case STX_OP_INPUT:
        for (size_t m = 0; m < moments.count; m++)
            out[m] = parts->values[(size_t)node->bound * rows + m];
        return;
    case STX_OP_DELAY: stx_delay_at_moments(node, moments, operands[0], ring, out); return;
    case STX_OP_TAU:
        for (size_t m = 0; m < moments.count; m++) out[m] = (double)moments.steps[m];
        return;
    case STX_OP_NUMBER:
        for (size_t m = 0; m < moments.count; m++)
            out[m] = node->bound ? feed->late.nodes[node - feed->front.nodes].number
                                 : as_number[operand_verdicts(feed, node, 0)[m] % 3];
        return;
    default: break;
    }
    if (!stx_is_block(node->op)) {
        stx_compute(node, operands, 0, moments.count, out);
        return;
    }
    if (node->operands[1].node == node) operands[1] = operands[0]; /* it has one operand */
    if (stx_runs_on_samples(node->op) && node->bound)
        operands[1].values = parts->sampled + (size_t)(node->bound - 1) * rows;
    stx_block_at_moments(node, moments, operands[0], operands[1], out);
}

static double reading(const stx_feed *feed, const uint8_t *at, stx_moments moments) {
    const uint32_t kind = stx_word(at + 8), p = stx_word(at), q = stx_word(at + 4);
    const uint8_t *left = verdicts_of(feed, feed->front.nodes + p / 2, p % 2);
    const uint8_t *right = verdicts_of(feed, feed->front.nodes + q / 2, q % 2);
    int verdict = STX_TRUE;
    for (size_t m = kind == AT_EVERY_MOMENT || kind == IS_ON_TIME ? 0 : moments.count - 1;
         m < moments.count; m++) {
        int own = left[m] > right[m] ? left[m] : right[m];
        if (kind >= IS_ON_TIME) own = moments.leads[m] ? STX_UNKNOWN : STX_TRUE;
        if (own < verdict) verdict = own;
    }
    return as_number[verdict];
}

static void ignore(void *context, uint32_t output, int64_t first, int64_t last,
                   stx_verdict verdict) {
    (void)context, (void)output, (void)first, (void)last, (void)verdict;
}

void stx_judge_moments(stx_feed *feed, stx_emit *emit) {
    stx_feed_parts *parts = feed->parts;
    const stx_moments moments = {parts->steps, parts->leads, parts->moments};
    double *inputs = parts->step_inputs;
    for (uint32_t i = 0; i < feed->input_count; i++) {
        const double *own = parts->values + i * feed->shape.rows;
        inputs[i] = own[moments.count - 1];
        /* An image without a timed part can judge only a step whose samples are all alike. */
        for (size_t m = 0; !feed->has_moments && m < moments.count; m++)
            if (own[m] != inputs[i]) inputs[i] = NAN;
    }
    if (!feed->has_moments) {
        stx_step(&feed->plain, inputs, emit, feed);
        return;
    }
    if (feed->has_late_evidence) stx_step(&feed->late, inputs, ignore, NULL);
    stx_course *ring = parts->rings;
    for (stx_node *node = feed->front.nodes; node < feed->front.nodes + feed->front.node_count;
         node++) {
        if (!stx_is_verdict(node->op)) judge_number(feed, node, moments, ring);
        else if (!node->lags) judge_verdict(feed, node, moments, ring);
        if (node->op == STX_OP_BEFORE || node->op == STX_OP_DELAY) ring += node->bound;
    }
    inputs += feed->input_count;
    for (uint32_t i = 0; i < feed->back.input_count; i++)
        inputs[i] = reading(feed, parts->readings + (size_t)12 * i, moments);
    stx_step(&feed->back, inputs, emit, feed);
    for (stx_node *node = feed->front.nodes; node < feed->front.nodes + feed->front.node_count;
         node++)
        if (node->op == STX_OP_POSTERIOR) node->number = numbers_of(feed, node)[moments.count - 1];
    feed->front.steps = feed->back.steps;
}
