/* A loaded image, with its inputs bound by name to fields of the bus's messages. */
#ifndef STETHOS_STAGE_H
#define STETHOS_STAGE_H

#include "field.h"
#include "stethos_msg.h"

/* The fields of each kind of port, after its tag. docs/reference/image.md describes them. */
enum { TAG, NAME, KIND, POSITION, ORDER, DEFAULT, PORT_FIELDS };
enum { TIMES = 2, OVER, TEST, OPERAND };
enum { NUMBER = 2, LEVEL };
enum { STATE = 2, NODE, WRITTEN_NODE };

typedef struct {
    const char *text[PORT_FIELDS];
} stethos_port;

typedef struct {
    uint32 message_id;
    stx_field field;
} stethos_signal;

typedef struct {
    const stethos_port *own, *source;
    int signal; /* its place in the layout, or -1 */
} stethos_input;

typedef struct {
    stx_feed feed;
    double memory[STETHOS_MEMORY_BYTES / sizeof(double) + 1];
    uint8 roles[STETHOS_PORTS];
    uint8 image[STETHOS_IMAGE_BYTES + 1];
    stethos_port ports[STETHOS_PORTS + 1];
    stethos_input inputs[STETHOS_PORTS];
    const stethos_port *outputs[STETHOS_PORTS], *posteriors[STETHOS_POSTERIORS];
    size_t size, posterior_count;
} stethos_stage;

extern const stethos_signal stethos_layout[];
extern const int stethos_layout_count;

/* Loads the stage's `image` of `size` bytes. Gives NULL, or why it is refused and a detail. */
const char *stethos_stage_load(stethos_stage *stage, const char **detail);

/* Adds a signal's sample, whose bytes end with a zero, to the next row. One that is not new, and
 * only carried over from an earlier stage, is no arrival. */
void stethos_stage_take(stethos_stage *stage, int signal, const char *bytes, bool is_new);

#endif
