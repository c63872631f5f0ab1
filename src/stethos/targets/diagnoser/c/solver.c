/* Unit propagation, and a search that jumps back over the choices that no conflict blames. */
#include "solver.h"

#include <string.h>

enum { ASSUMED = 0xFFFD, CHOSEN, REVERSED }; /* any other reason is a clause */
#define TRUTH 2                              /* the literal that always holds */
#define NO_CLAUSE (-1)

static void assign(stx_solver *s, uint16_t literal, uint16_t reason) {
    s->is_true[literal] = 1;
    s->is_blamed[literal / 2] = 0;
    s->reason[literal / 2] = reason;
    s->trail[s->assigned++] = literal;
}

void stx_forget(stx_solver *s) {
    memset(s->is_true, 0, sizeof s->is_true);
    memset(s->is_blamed, 0, sizeof s->is_blamed);
    s->assigned = s->propagated = 0;
    s->has_clash = 0;
    assign(s, TRUTH, ASSUMED);
}

void stx_assume(stx_solver *s, uint16_t literal) {
    if (s->is_true[literal ^ 1])
        s->has_clash = s->is_blamed[literal / 2] = 1;
    else if (!s->is_true[literal])
        assign(s, literal, ASSUMED);
}

/* The clause that has become false, if one has. */
static int propagate(stx_solver *s) {
    while (s->propagated < s->assigned) {
        const int falsified = s->trail[s->propagated++] ^ 1;
        for (int use = model_first_use[falsified]; use < model_first_use[falsified + 1]; use++) {
            const int clause = model_uses[use];
            int at = model_first_literal[clause];
            int open = 0;
            uint16_t unit = 0;
            for (; open < 2 && at < model_first_literal[clause + 1]; at++) {
                if (s->is_true[model_literals[at] ^ 1]) continue;
                unit = model_literals[at];
                open += 1 + s->is_true[unit];
            }
            if (!open) return clause;
            if (open == 1) assign(s, unit, (uint16_t)clause);
        }
    }
    return NO_CLAUSE;
}

int stx_propagate(stx_solver *s) { return !s->has_clash && propagate(s) == NO_CLAUSE; }

static void blame(stx_solver *s, int clause) {
    for (int at = model_first_literal[clause]; at < model_first_literal[clause + 1]; at++)
        s->is_blamed[model_literals[at] / 2] = 1;
}

/* Undo the trail as far as the last blamed choice, and reverse that. Fails if there is none. */
static int jump_back(stx_solver *s) {
    while (s->assigned) {
        const uint16_t literal = s->trail[--s->assigned];
        const uint16_t reason = s->reason[literal / 2];
        s->is_true[literal] = 0;
        if (!s->is_blamed[literal / 2]) continue;
        if (reason < ASSUMED) blame(s, reason);
        if (reason != CHOSEN) continue;
        s->propagated = s->assigned;
        assign(s, literal ^ 1, REVERSED);
        return 1;
    }
    return 0;
}

int stx_solve(stx_solver *s) {
    int unchosen = TRUTH;
    if (s->has_clash) return 0;
    for (int conflicts = 0; conflicts < MODEL_MAX_CONFLICTS;) {
        const int clause = propagate(s);
        if (clause != NO_CLAUSE) {
            blame(s, clause);
            if (!jump_back(s)) return 0;
            conflicts++;
            unchosen = TRUTH;
            continue;
        }
        if (s->assigned == MODEL_VARIABLES - 1) return 1;
        while (s->is_true[unchosen] || s->is_true[unchosen + 1]) unchosen += 2;
        assign(s, (uint16_t)(unchosen + 1), CHOSEN);
    }
    s->was_cut_short = 1;
    return 1;
}
