/* The second half of a step: handing on what the observers have decided.
 * It is inline, so that a caller with a fixed `emit` pays for no call of it. */
#ifndef STX_OUTPUTS_H
#define STX_OUTPUTS_H

#include "queue.h"

/* The first half: every observer takes the next sample. */
void stx_observe(stx_monitor *monitor, const double *inputs);

STX_INLINE void stx_emit_queued(stx_output *output, stx_reader source, uint32_t i, stx_emit *emit,
                                void *context) {
    while (output->emitted < source.node->decided) {
        const int64_t first = output->emitted;
        const stx_run run = stx_read(source, first);
        output->emitted = run.end;
        emit(context, i, first, run.end - 1, (stx_verdict)run.verdict);
    }
}

/* Emits what is new at the outputs from `first` up to `end`, after the latest step. */
STX_INLINE void stx_emit_outputs(stx_monitor *monitor, uint32_t first, uint32_t end, stx_emit *emit,
                                 void *context) {
    stx_output *const outputs = monitor->outputs;
    const int64_t step = monitor->steps - 1;
    for (uint32_t i = first; i < end; i++) {
        const stx_reader source = stx_reader_of(&outputs[i].source);
        if (source.node->lags) stx_emit_queued(outputs + i, source, i, emit, context);
        else emit(context, i, step, step, (stx_verdict)stx_latest(source));
    }
}

#endif
