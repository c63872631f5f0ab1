/* Shared connection queues: one writer, any number of readers, equal verdicts merged.
 * The compiler sizes each so that the writer never overtakes a reader. */
#ifndef STX_QUEUE_H
#define STX_QUEUE_H

#include "program.h"

/* Not yet decided, as opposed to STX_UNKNOWN, which is for good. */
#define STX_PENDING 3

typedef struct {
    int verdict;
    int64_t end; /* the step after its last */
} stx_run;

static inline int64_t stx_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t stx_max(int64_t a, int64_t b) { return a > b ? a : b; }

/* Gives every undecided step before `end` this verdict. */
static inline void stx_decide(stx_node *node, int64_t end, int verdict) {
    stx_queue *queue = &node->queue;
    if (end <= node->decided) return;
    node->decided = end;
    if (!queue->capacity) return;
    if ((int)(queue->runs[queue->newest] & 3) != verdict && ++queue->newest == queue->capacity)
        queue->newest = 0;
    queue->runs[queue->newest] = (uint64_t)end << 2 | (uint64_t)verdict;
}

/* The run that holds `step`. A reader's steps never go back. */
static inline stx_run stx_read(stx_link *link, int64_t step) {
    const stx_queue *queue = &link->node->queue;
    stx_run run = {STX_PENDING, step};
    if (!queue->capacity) return run;
    while ((int64_t)(queue->runs[link->place] >> 2) <= step) {
        if (link->place == queue->newest) return run;
        if (++link->place == queue->capacity) link->place = 0;
    }
    run.verdict = (int)(queue->runs[link->place] & 3);
    run.end = (int64_t)(queue->runs[link->place] >> 2);
    if (link->negated) run.verdict = STX_TRUE - run.verdict;
    return run;
}

#endif
