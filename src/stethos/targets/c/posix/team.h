/* The specification on several cores: a POSIX thread for each part that `compile --threads` made. */
#ifndef STX_TEAM_H
#define STX_TEAM_H

#include "../specification.h"

typedef struct {
    const uint8_t *image;
    size_t image_bytes;
    void *memory;
    size_t memory_bytes;
    const uint32_t *outputs; /* the number that each of its outputs has in the whole */
    stx_monitor *monitor;
} stx_part;

/* Loads the parts, and starts their threads, which sleep between calls. */
stx_status stx_team_load(void);

/* Takes `steps` rows of SPEC_INPUTS values, and returns when every part has. `emit` is called from
 * several threads at once, but for one output from only one, and in step order. */
void stx_team_run(const double *rows, size_t steps, stx_emit *emit, void *context);

/* Ends the threads, and decides the remaining steps. */
void stx_team_close(stx_end end, stx_emit *emit, void *context);

#endif
