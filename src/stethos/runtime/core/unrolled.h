/* One program's step as straight-line code. It is part of observers.c.
 *
 * An export's layout.h lists that program's nodes and outputs. Each gets the observer that the loop
 * would run, with its links and sizes as constants, so that dispatch and links cost nothing.
 * The constants are first checked against the loaded program. Any other program takes the loop.
 */
#if defined(STX_UNROLL) && defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__)
#include "layout.h"
#endif

#ifdef STX_LAYOUT

#define LINK_IS(link, reference) \
    ((link).node == nodes + (reference) / 2 && (link).negated == (reference) % 2)
#define NODE_IS(i, observer, p, q, window, room)                                       \
    (nodes[i].routine == (observer) && LINK_IS(nodes[i].operands[0], p) &&             \
     LINK_IS(nodes[i].operands[1], q) && nodes[i].bound == (window) &&                 \
     nodes[i].queue.capacity == (room))
#define OUTPUT_IS(i, reference, is_lagging) \
    (LINK_IS(outputs[i].source, reference) && nodes[(reference) / 2].lags == (is_lagging))

#define CHECK_NODE(...) &&NODE_IS(__VA_ARGS__)
#define CHECK_OUTPUT(...) &&OUTPUT_IS(__VA_ARGS__)

int stx_has_layout(const stx_monitor *monitor) {
    const stx_node *nodes = monitor->nodes;
    const stx_output *outputs = monitor->outputs;
    (void)outputs;
    return monitor->node_count == STX_LAYOUT_NODES &&
           monitor->output_count == STX_LAYOUT_OUTPUTS STX_LAYOUT(CHECK_NODE, CHECK_OUTPUT);
}

#define LINK(reference) {nodes + (reference) / 2, 0, (reference) % 2}
#define READER(link, reference) \
    ((stx_reader){nodes + (reference) / 2, &(link).place, (reference) % 2})
#define STEP_NODE(i, observer, p, q, window, room)                                                \
    if (nodes[i].bound != (window) || nodes[i].queue.capacity != (room)) __builtin_unreachable(); \
    step_node(nodes + i, observer, (const stx_link[]){LINK(p), LINK(q)}, inputs, step);
#define STEP_OUTPUT(i, reference, is_lagging)                                                     \
    if (is_lagging)                                                                               \
        stx_emit_queued(outputs + i, READER(outputs[i].source, reference), i, emit, context);     \
    else emit(context, i, step, step, (stx_verdict)stx_latest(READER(outputs[i].source, reference)));

STX_INLINE int step_unrolled(stx_monitor *monitor, const double *inputs, stx_emit *emit,
                             void *context) {
    stx_node *const nodes = monitor->nodes;
    stx_output *const outputs = monitor->outputs;
    (void)outputs, (void)emit, (void)context;
    if (!monitor->is_unrolled) return 0;
    const int64_t step = monitor->steps++;
    STX_LAYOUT(STEP_NODE, STEP_OUTPUT)
    return 1;
}

#else

int stx_has_layout(const stx_monitor *monitor) {
    (void)monitor;
    return 0;
}

#define step_unrolled(monitor, inputs, emit, context) 0

#endif
