/* The altimeter example in a message loop.
 *
 *     stethos compile examples/health/altimeter.stx --target c -o build/altimeter
 *     make -C build/altimeter libstethos.a
 *     cc -Ibuild/altimeter examples/message_loop/loop.c build/altimeter/libstethos.a -lm
 *
 * `receive` stands in for a software bus. It makes up a climb in which the laser freezes at 20 s.
 */
#include <stdio.h>

#include "specification.h"

typedef enum { BARO, LASER, INERTIAL, TICK, TOPICS } topic;

typedef struct {
    topic topic;
    double value;
} message;

static int receive(message *m) {
    static int sent;
    const double seconds = sent / TOPICS * SPEC_PERIOD_SECONDS;
    m->topic = (topic)(sent++ % TOPICS);
    m->value = m->topic == INERTIAL ? 2 : 2 * (m->topic == LASER && seconds > 20 ? 20 : seconds);
    return seconds < 25;
}

/* A flight program would publish an event here. */
static void on_verdicts(void *context, uint32_t output, int64_t first, int64_t last,
                        stx_verdict verdict) {
    bool *has_failed = context;
    (void)last;
    if (output != SPEC_OUTPUT_LASER_WORKS) return;
    if (verdict == STX_FALSE && !*has_failed)
        printf("the laser is not trusted from %.1f s\n", (double)first * SPEC_PERIOD_SECONDS);
    *has_failed = verdict == STX_FALSE;
}

int main(void) {
    static double memory[SPEC_MEMORY_BYTES / sizeof(double)];
    static spec_signals signals;
    stx_monitor monitor;
    bool has_failed = false;
    message m;

    if (stx_load(&monitor, spec_image, SPEC_IMAGE_BYTES, memory, sizeof memory) != STX_OK) return 1;
    while (receive(&m)) {
        switch (m.topic) {
        case BARO: signals.baro = m.value, signals.known.baro = true; break;
        case LASER: signals.laser = m.value, signals.known.laser = true; break;
        case INERTIAL: signals.climb = m.value, signals.known.climb = true; break;
        default: spec_step(&monitor, &signals, on_verdicts, &has_failed);
        }
    }
    printf("P(laser failed) = %.2f\n", stx_number(&monitor, SPEC_HEALTH_LASERHEALTH_FAILED));
    return 0;
}
