/* The streaming engine: a pair of observers for each operator, after Reinbacher, Rozier and
 * Schumann, "Temporal-Logic Based Runtime Observer Pairs" (TACAS 2014).
 *
 * The synchronous observer sets `verdict` for the latest step. Where nothing below a node looks
 * ahead, that is exact and is all that runs. Otherwise it runs when it is asked, and the
 * asynchronous observer takes runs of verdicts from its operands' queues and puts runs on its own.
 * It reads each run once, so the amortised cost of a step does not depend on any window.
 */
#include <math.h>

#include "blocks.h"
#include "compare.h"
#include "outputs.h"

enum { SURE, POSSIBLE };      /* a since's marks */
enum { NOT_TRUE, NOT_FALSE }; /* an until's marks */

/* The observers. The commonest forms have their own, which leave out what those cannot need. */
enum { IDLE, ALWAYS, INPUT, LESS, AT_MOST, EQUAL, BOTH, ONCE, SINCE, BEFORE, OTHER_PROMPT,
       EVENTUALLY, LAGGING_EVENTUALLY, UNTIL, NEXT, LAGGING_BOTH, OTHER_LAGGING };

STX_INLINE stx_reader operand(stx_node *node, int i) { return stx_reader_of(node->operands + i); }

STX_INLINE void set_latest(stx_node *node, int verdict) {
    node->verdicts[0] = (uint8_t)verdict;
    node->verdicts[1] = (uint8_t)(STX_TRUE - verdict);
}

static inline int both(int a, int b) { return a < b ? a : b; }

static inline int same(int a, int b) {
    return a == STX_UNKNOWN || b == STX_UNKNOWN ? STX_UNKNOWN : a == b ? STX_TRUE : STX_FALSE;
}

/* A mask and not a branch, since no processor can predict when a verdict changes. */
STX_INLINE int64_t only_if(int condition, int64_t step) { return step & -(int64_t)condition; }

/* Takes in steps before `end` at which a since's operands are p and q. */
STX_INLINE void mark_since(stx_node *node, int p, int q, int64_t end) {
    int64_t *marks = node->marks, expiry = end + node->bound;
    const int64_t sure = only_if(p == STX_TRUE, marks[SURE]);
    const int64_t possible = only_if(p != STX_FALSE, marks[POSSIBLE]);
    marks[SURE] = q == STX_TRUE ? expiry : sure;
    marks[POSSIBLE] = q != STX_FALSE ? expiry : possible;
}

STX_INLINE void advance_pointwise(stx_node *node, stx_op op, stx_reader p, stx_reader q,
                                  int64_t steps) {
    while (node->decided < steps) {
        stx_run a = stx_read(p, node->decided);
        stx_run b = stx_read(q, node->decided);
        int settles = op == STX_OP_AND ? STX_FALSE : STX_UNKNOWN;
        if (a.verdict == settles) stx_decide(node, a.end, settles);
        else if (b.verdict == settles) stx_decide(node, b.end, settles);
        else if (a.verdict == STX_PENDING || b.verdict == STX_PENDING) return;
        else
            stx_decide(node, stx_min(a.end, b.end),
                       op == STX_OP_AND ? both(a.verdict, b.verdict) : same(a.verdict, b.verdict));
    }
}

/* Decides each step from the operand's verdict `offset` steps later. */
STX_INLINE void advance_shifted(stx_node *node, stx_reader p, int64_t offset, int64_t steps) {
    if (offset < 0) stx_decide(node, stx_min(-offset, steps), STX_FALSE);
    while (node->decided < steps) {
        stx_run run = stx_read(p, node->decided + offset);
        if (run.verdict == STX_PENDING) return;
        stx_decide(node, stx_min(run.end - offset, steps), run.verdict);
    }
}

static void advance_since(stx_node *node) {
    const int64_t *marks = node->marks;
    for (;;) {
        stx_run p = stx_read(operand(node, 0), node->decided);
        stx_run q = stx_read(operand(node, 1), node->scanned);
        int64_t step = node->decided, end = q.end;
        if (q.verdict == STX_PENDING) {
            /* An earlier q carries it for as long as p holds, whatever q turns out to be. */
            if (p.verdict != STX_TRUE || marks[SURE] <= step) return;
            stx_decide(node, stx_min(p.end, marks[SURE]), STX_TRUE);
            continue;
        }
        if (node->scanned < step) {
            p.verdict = STX_TRUE; /* or those steps would not have been decided above */
            end = stx_min(end, step);
        } else if (p.verdict != STX_PENDING) {
            end = stx_min(end, p.end);
        } else if (q.verdict != STX_TRUE && marks[q.verdict == STX_FALSE] > step) {
            return;
        }
        mark_since(node, p.verdict, q.verdict, end);
        node->scanned = end;
        stx_decide(node, stx_min(end, marks[SURE]), STX_TRUE);
        stx_decide(node, stx_min(end, marks[POSSIBLE]), STX_UNKNOWN);
        stx_decide(node, end, STX_FALSE);
    }
}

/* No q can come for the until's steps before `end`. */
STX_INLINE void give_up(stx_node *node, int64_t end) {
    stx_decide(node, stx_min(end, node->marks[NOT_FALSE]), STX_UNKNOWN);
    stx_decide(node, end, STX_FALSE);
}

/* Takes in the operands' runs at the until's next step. Gives 0 if that leads nowhere. */
STX_INLINE int scan_until(stx_node *node, stx_run p, stx_run q) {
    int64_t *marks = node->marks;
    if (q.verdict == STX_PENDING) return 0;
    if (q.verdict == STX_TRUE) {
        stx_decide(node, marks[NOT_TRUE], STX_UNKNOWN);
        stx_decide(node, q.end, STX_TRUE);
        node->scanned = q.end;
        return 1;
    }
    int64_t end = p.verdict == STX_PENDING ? q.end : stx_min(p.end, q.end);
    if (q.verdict == STX_UNKNOWN) marks[NOT_FALSE] = stx_max(marks[NOT_FALSE], end);
    if (p.verdict == STX_UNKNOWN) marks[NOT_TRUE] = end;
    stx_decide(node, stx_min(marks[NOT_TRUE], marks[NOT_FALSE]), STX_UNKNOWN);
    give_up(node, p.verdict == STX_FALSE ? end : end - node->bound);
    if (p.verdict == STX_PENDING && node->decided <= node->scanned) return 0;
    node->scanned = p.verdict == STX_PENDING ? node->decided : end;
    return 1;
}

/* An until whose operands are prompt, and so need no queues. */
STX_INLINE void advance_prompt_until(stx_node *node, stx_reader p, stx_reader q, int64_t steps) {
    const stx_run left = {stx_latest(p), steps}, right = {stx_latest(q), steps};
    scan_until(node, left, right);
}

static void advance_until(stx_node *node, int64_t steps) {
    const stx_reader p = operand(node, 0), q = operand(node, 1);
    if (p.node->lags | q.node->lags) {
        while (scan_until(node, stx_read(p, node->scanned), stx_read(q, node->scanned))) continue;
    } else if (node->scanned < steps) {
        advance_prompt_until(node, p, q, steps);
    }
}

/* Takes in steps before `end` at which q is the right of an until whose left is always true. */
STX_INLINE void scan_eventually(stx_node *node, int q, int64_t end) {
    const int64_t known = end - only_if(q != STX_TRUE, node->bound);
    node->scanned = end;
    if (q == STX_UNKNOWN) node->marks[NOT_FALSE] = end;
    if (node->marks[NOT_FALSE] > node->decided && q != STX_TRUE) give_up(node, known);
    else stx_decide(node, known, q);
}

STX_INLINE void advance_eventually(stx_node *node, stx_reader q) {
    while (node->scanned < q.node->decided) {
        const stx_run run = stx_read(q, node->scanned);
        scan_eventually(node, run.verdict, run.end);
    }
}

static void advance(stx_node *node, int64_t steps) {
    const stx_reader p = operand(node, 0), q = operand(node, 1);
    switch (node->op) {
    case STX_OP_NEXT: advance_shifted(node, p, node->bound, steps); break;
    case STX_OP_BEFORE: advance_shifted(node, p, -node->bound, steps); break;
    case STX_OP_UNTIL:
        if (node->routine == LAGGING_EVENTUALLY) advance_eventually(node, q);
        else advance_until(node, steps);
        break;
    case STX_OP_SINCE: advance_since(node); break;
    case STX_OP_LAST: stx_decide(node, steps - 1, STX_FALSE); break;
    default: advance_pointwise(node, (stx_op)node->op, p, q, steps);
    }
}

/* The synchronous verdict of a node that needs its queue, once that is up to date. */
static inline int glance(stx_node *node, int64_t steps) {
    if (node->decided == steps && node->queue.capacity)
        return (int)(node->queue.runs[node->queue.newest] & 3);
    int p = stx_latest(operand(node, 0)), q = stx_latest(operand(node, 1));
    switch (node->op) {
    case STX_OP_AND: return both(p, q);
    case STX_OP_IFF: return same(p, q);
    case STX_OP_UNTIL:
    case STX_OP_SINCE:
        return q == STX_TRUE || (q == STX_FALSE && p == STX_FALSE) ? q : STX_UNKNOWN;
    default: return STX_UNKNOWN;
    }
}

static inline stx_span sample_of(stx_reader reader) {
    stx_span span = {&reader.node->number, 0};
    return span;
}

STX_INLINE int compared(stx_op op, stx_reader a, stx_reader b) {
    uint64_t sure, possible;
    stx_compare(op, sample_of(a), sample_of(b), 1, &sure, &possible);
    return (int)(sure + possible);
}

/* The operand's verdict `bound` steps ago, or `otherwise` before the first step. */
STX_INLINE int earlier(const stx_node *node, stx_reader p, int64_t step, int otherwise) {
    if (node->bound == 0 && !p.node->lags) return stx_latest(p);
    if (step < node->bound) return otherwise;
    int verdict = stx_read(p, step - node->bound).verdict;
    return verdict == STX_PENDING ? STX_UNKNOWN : verdict;
}

STX_INLINE void conclude(stx_node *node, int64_t step, int verdict) {
    set_latest(node, verdict);
    if (node->queue.capacity) stx_decide(node, step + 1, verdict);
}

STX_INLINE void observe_since(stx_node *node, int p, int q, int64_t step) {
    mark_since(node, p, q, step + 1);
    conclude(node, step, (node->marks[SURE] > step) + (node->marks[POSSIBLE] > step));
}

static void observe(stx_node *node, int64_t step) {
    static const double as_number[] = {0, NAN, 1};
    const stx_reader p = operand(node, 0), q = operand(node, 1);
    switch (node->op) {
    case STX_OP_IFF: conclude(node, step, same(stx_latest(p), stx_latest(q))); break;
    case STX_OP_PRODUCT: stx_update_product(node); break;
    case STX_OP_ROW: node->number = stx_product_row(p.node, node->bound); break;
    case STX_OP_HEALTH: stx_update_health(node, step); break;
    case STX_OP_POSTERIOR: node->number = stx_posterior(p.node, node->bound); break;
    case STX_OP_NUMBER: node->number = as_number[earlier(node, p, step, STX_UNKNOWN)]; break;
    default: {
        const stx_span samples[] = {sample_of(p), sample_of(q), sample_of(operand(node, 2))};
        stx_compute(node, samples, step, 1, &node->number);
    }
    }
}

static int routine_of(const stx_node *node) {
    const stx_link *p = node->operands, *q = p + 1;
    const int is_unary = p->node->op == STX_OP_ALWAYS && !p->negated;
    if (node->lags) {
        if (!node->queue.capacity) return IDLE; /* it has nowhere to put a verdict */
        if (node->op == STX_OP_AND) return LAGGING_BOTH;
        if (node->op == STX_OP_NEXT) return NEXT;
        if (node->op != STX_OP_UNTIL) return OTHER_LAGGING;
        if (is_unary) return q->node->lags ? LAGGING_EVENTUALLY : EVENTUALLY;
        return p->node->lags | q->node->lags ? OTHER_LAGGING : UNTIL;
    }
    switch (node->op) {
    case STX_OP_CONST:
    case STX_OP_ITEM:
    case STX_OP_EVIDENCE: return IDLE;
    case STX_OP_ALWAYS: return ALWAYS;
    case STX_OP_INPUT: return INPUT;
    case STX_OP_LT: return LESS;
    case STX_OP_LE: return AT_MOST;
    case STX_OP_EQ: return EQUAL;
    case STX_OP_AND: return BOTH;
    case STX_OP_SINCE: return is_unary ? ONCE : SINCE;
    case STX_OP_BEFORE: return BEFORE;
    default: return OTHER_PROMPT;
    }
}

void stx_prepare(stx_node *node) {
    node->routine = (uint8_t)routine_of(node);
    set_latest(node, STX_UNKNOWN);
    if (node->op == STX_OP_CONST) node->number = node->state[0];
}

/* Macros, so that each observer loads only the links that it reads. */
#define P ((stx_reader){links[0].node, &node->operands[0].place, links[0].negated})
#define Q ((stx_reader){links[1].node, &node->operands[1].place, links[1].negated})

/* `links` are the node's operands, or a copy that the compiler can see through. */
STX_INLINE void step_node(stx_node *node, int routine, const stx_link *links, const double *inputs,
                          int64_t step) {
    switch (routine) {
    case IDLE: break;
    case ALWAYS: conclude(node, step, STX_TRUE); break;
    case INPUT: node->number = inputs[node->bound]; break;
    case LESS: conclude(node, step, compared(STX_OP_LT, P, Q)); break;
    case AT_MOST: conclude(node, step, compared(STX_OP_LE, P, Q)); break;
    case EQUAL: conclude(node, step, compared(STX_OP_EQ, P, Q)); break;
    case BOTH: conclude(node, step, both(stx_latest(P), stx_latest(Q))); break;
    case ONCE: observe_since(node, STX_TRUE, stx_latest(Q), step); break;
    case SINCE: observe_since(node, stx_latest(P), stx_latest(Q), step); break;
    case BEFORE: conclude(node, step, earlier(node, P, step, STX_FALSE)); break;
    case OTHER_PROMPT: observe(node, step); break;
    case EVENTUALLY: scan_eventually(node, stx_latest(Q), step + 1); break;
    case LAGGING_EVENTUALLY: advance_eventually(node, Q); break;
    case UNTIL: advance_prompt_until(node, P, Q, step + 1); break;
    case NEXT: advance_shifted(node, P, node->bound, step + 1); break;
    case LAGGING_BOTH: advance_pointwise(node, STX_OP_AND, P, Q, step + 1); break;
    case OTHER_LAGGING: advance(node, step + 1); break;
#ifdef __GNUC__
    default: __builtin_unreachable(); /* spares a test of the range at every node */
#endif
    }
}

#undef P
#undef Q

#include "unrolled.h"

void stx_observe(stx_monitor *monitor, const double *inputs) {
    const int64_t step = monitor->steps++;
    stx_node *const end = monitor->nodes + monitor->node_count;
    for (stx_node *node = monitor->nodes; node < end; node++)
        step_node(node, node->routine, node->operands, inputs, step);
}

void stx_step(stx_monitor *monitor, const double *inputs, stx_emit *emit, void *context) {
    if (step_unrolled(monitor, inputs, emit, context)) return;
    stx_observe(monitor, inputs);
    stx_emit_outputs(monitor, 0, monitor->output_count, emit, context);
}

stx_verdict stx_now(stx_monitor *monitor, uint32_t output) {
    for (uint32_t i = 0; monitor->glanced < monitor->steps && i < monitor->node_count; i++) {
        stx_node *node = monitor->nodes + i;
        if (node->lags) set_latest(node, glance(node, monitor->steps));
    }
    monitor->glanced = monitor->steps;
    return (stx_verdict)stx_latest(stx_reader_of(&monitor->outputs[output].source));
}

double stx_number(const stx_monitor *monitor, uint32_t instruction) {
    int has_value = instruction < monitor->node_count && monitor->steps;
    return has_value ? monitor->nodes[instruction].number : NAN;
}

void stx_close(stx_monitor *monitor, stx_end end, stx_emit *emit, void *context) {
    for (uint32_t i = 0; i < monitor->node_count; i++) {
        stx_node *node = monitor->nodes + i;
        if (!node->lags || node->routine == IDLE) continue;
        advance(node, monitor->steps);
        if (node->op == STX_OP_LAST) stx_decide(node, monitor->steps, STX_TRUE);
        else if (end == STX_OPEN) stx_decide(node, monitor->steps, STX_UNKNOWN);
        else if (node->op == STX_OP_UNTIL) give_up(node, monitor->steps);
        else stx_decide(node, monitor->steps, STX_FALSE);
    }
    for (uint32_t i = 0; i < monitor->output_count; i++) {
        stx_output *output = monitor->outputs + i;
        if (output->source.node->lags)
            stx_emit_queued(output, stx_reader_of(&output->source), i, emit, context);
    }
}
