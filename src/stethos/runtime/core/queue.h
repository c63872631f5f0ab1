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

/* A link by value. Straight-line code makes one from constants, and so loads no pointer. */
typedef struct {
    const stx_node *node;
    uint32_t *place;
    int negated;
} stx_reader;

STX_INLINE stx_reader stx_reader_of(stx_link *link) {
    const stx_reader reader = {link->node, &link->place, link->negated};
    return reader;
}

STX_INLINE int stx_latest(stx_reader reader) { return reader.node->verdicts[reader.negated]; }

static inline int64_t stx_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t stx_max(int64_t a, int64_t b) { return a > b ? a : b; }

/* Gives every undecided step before `end` this verdict. The node must have a queue. */
STX_INLINE void stx_decide(stx_node *node, int64_t end, int verdict) {
    stx_queue *queue = &node->queue;
    if (end <= node->decided) return;
    node->decided = end;
    /* Without a branch, since no processor can predict when a verdict changes. */
    uint32_t newest = queue->newest + ((int)(queue->runs[queue->newest] & 3) != verdict);
    if (newest == queue->capacity) newest = 0;
    queue->newest = newest;
    queue->runs[newest] = (uint64_t)end << 2 | (uint64_t)verdict;
}

/* The run that holds `step`. A reader's steps never go back. */
STX_INLINE stx_run stx_read(stx_reader reader, int64_t step) {
    const stx_queue *queue = &reader.node->queue;
    stx_run run = {STX_PENDING, step};
    if (reader.node->decided <= step) {
        *reader.place = queue->newest;
        return run;
    }
    uint32_t place = *reader.place;
    while ((int64_t)(queue->runs[place] >> 2) <= step)
        if (++place == queue->capacity) place = 0;
    *reader.place = place;
    run.verdict = (int)(queue->runs[place] & 3);
    run.end = (int64_t)(queue->runs[place] >> 2);
    if (reader.negated) run.verdict = STX_TRUE - run.verdict;
    return run;
}

#endif
