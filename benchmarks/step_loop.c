/* Steps the exported library through a file of doubles, and prints the CPU seconds and the counts. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "specification.h"

static void count(void *totals, uint32_t output, int64_t first, int64_t last, stx_verdict verdict) {
    ((int64_t(*)[3])totals)[output][verdict] += last - first + 1;
}

int main(int argc, char **argv) {
    static double memory[SPEC_MEMORY_BYTES / sizeof(double)];
    static int64_t totals[SPEC_PORTS][3];
    const size_t steps = (size_t)atol(argv[argc - 1]);
    double *samples = malloc(steps * SPEC_INPUTS * sizeof(double));
    stx_monitor monitor;
    if (fread(samples, SPEC_INPUTS * sizeof(double), steps, stdin) != steps) return 1;
    stx_load(&monitor, spec_image, SPEC_IMAGE_BYTES, memory, sizeof memory);
    const clock_t start = clock();
    for (size_t i = 0; i < steps; i++) stx_step(&monitor, samples + i * SPEC_INPUTS, count, totals);
    stx_close(&monitor, STX_OPEN, count, totals);
    printf("%f", (double)(clock() - start) / CLOCKS_PER_SEC);
    for (int i = 0; i < SPEC_REQUIREMENTS; i++) printf(" %ld", (long)totals[i][STX_FALSE]);
    return 0;
}
