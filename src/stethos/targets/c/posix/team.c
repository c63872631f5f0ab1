#define _POSIX_C_SOURCE 200809L
#include "team.h"

#include <pthread.h>

#include "../outputs.h"
#include "parts.h"

typedef struct {
    const double *rows;
    size_t steps;
    stx_emit *emit;
    void *context;
} block;

typedef struct {
    const stx_part *part;
    block block;
} job;

typedef struct {
    pthread_t thread;
    int has_thread, has_work;
} worker;

/* The lock guards everything below it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER, finished = PTHREAD_COND_INITIALIZER;
static worker workers[PARTS];
static block current;
static int is_closing;

STX_INLINE void emit_renumbered(void *context, uint32_t output, int64_t first, int64_t last,
                                stx_verdict verdict) {
    const job *own = context;
    own->block.emit(own->block.context, own->part->outputs[output], first, last, verdict);
}

static void run_part(job own) {
    stx_monitor monitor = *own.part->monitor; /* a copy, so that no cache line is shared */
    for (size_t step = 0; step < own.block.steps; step++) {
        stx_observe(&monitor, own.block.rows + step * SPEC_INPUTS);
        stx_emit_outputs(&monitor, 0, monitor.output_count, emit_renumbered, &own);
    }
    *own.part->monitor = monitor;
}

static void *serve(void *argument) {
    worker *self = argument;
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!self->has_work && !is_closing) pthread_cond_wait(&posted, &lock);
        if (!self->has_work) break;
        const job own = {parts + (self - workers), current};
        pthread_mutex_unlock(&lock);
        run_part(own);
        pthread_mutex_lock(&lock);
        self->has_work = 0;
        pthread_cond_signal(&finished);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

stx_status stx_team_load(void) {
    stx_status status = STX_OK;
    for (const stx_part *p = parts; status == STX_OK && p < parts + PARTS; p++)
        status = stx_load(p->monitor, p->image, p->image_bytes, p->memory, p->memory_bytes);
    for (worker *w = workers + 1; status == STX_OK && w < workers + PARTS; w++)
        if (!w->has_thread) w->has_thread = !pthread_create(&w->thread, NULL, serve, w);
    return status;
}

void stx_team_run(const double *rows, size_t steps, stx_emit *emit, void *context) {
    const block next = {rows, steps, emit, context};
    pthread_mutex_lock(&lock);
    current = next;
    for (int i = 0; i < PARTS; i++) workers[i].has_work = workers[i].has_thread;
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&posted);
    /* The caller takes the first part, and any for which the system has no thread. */
    for (int i = 0; i < PARTS; i++) {
        const job own = {parts + i, next};
        if (!workers[i].has_thread) run_part(own);
    }
    pthread_mutex_lock(&lock);
    for (int i = 0; i < PARTS; i++)
        while (workers[i].has_work) pthread_cond_wait(&finished, &lock);
    pthread_mutex_unlock(&lock);
}

static void stop_workers(void) {
    pthread_mutex_lock(&lock);
    is_closing = 1;
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&posted);
    for (int i = 0; i < PARTS; i++) {
        if (workers[i].has_thread) pthread_join(workers[i].thread, NULL);
        workers[i].has_thread = 0;
    }
    is_closing = 0;
}

void stx_team_close(stx_end end, stx_emit *emit, void *context) {
    stop_workers();
    for (int i = 0; i < PARTS; i++) {
        job own = {parts + i, {NULL, 0, emit, context}};
        stx_close(parts[i].monitor, end, emit_renumbered, &own);
    }
}
