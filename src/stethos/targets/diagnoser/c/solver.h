/* A satisfiability solver for one state of the model. Literal 2v is v, and 2v + 1 its negation. */
#ifndef SOLVER_H
#define SOLVER_H

#include "model.h"

typedef struct {
    uint16_t trail[MODEL_VARIABLES]; /* the true literals, in order */
    uint16_t reason[MODEL_VARIABLES];
    uint16_t assigned, propagated;
    uint8_t is_true[2 * MODEL_VARIABLES];
    uint8_t is_blamed[MODEL_VARIABLES];
    uint8_t has_clash;
    uint8_t was_cut_short; /* some search ran into MODEL_MAX_CONFLICTS, and counted as solved */
} stx_solver;

/* Drop all assumptions. */
void stx_forget(stx_solver *s);

void stx_assume(stx_solver *s, uint16_t literal);

/* Make true what the assumptions imply at once. Fails if they are seen to be in conflict. */
int stx_propagate(stx_solver *s);

/* Whether some state has all that is assumed. If so, is_true has one. */
int stx_solve(stx_solver *s);

/* After a failure, whether an assumed literal is part of the conflict. */
#define STX_IS_IN_CONFLICT(s, literal) ((s)->is_blamed[(literal) / 2])

#endif
