/* The application's messages and limits. A mission defines its own values for these macros. */
#ifndef STETHOS_MSG_H
#define STETHOS_MSG_H

#include "cfe.h"
#include "specification.h"

#ifndef STETHOS_CMD_MID
#define STETHOS_CMD_MID 0x18E0
#endif
#ifndef STETHOS_WAKEUP_MID /* the scheduler sends it at the specification's rate */
#define STETHOS_WAKEUP_MID 0x18E1
#endif
#ifndef STETHOS_STATUS_MID
#define STETHOS_STATUS_MID 0x08E0
#endif
#ifndef STETHOS_VERDICT_MID
#define STETHOS_VERDICT_MID 0x08E1
#endif
#ifndef STETHOS_PIPE_DEPTH
#define STETHOS_PIPE_DEPTH 48
#endif
#ifndef STETHOS_ROWS /* the most samples of one signal between two wake-ups */
#define STETHOS_ROWS 64
#endif
#ifndef STETHOS_LEAST_SILENCE /* in seconds: a bus may stall for less than this */
#define STETHOS_LEAST_SILENCE 1.0
#endif
#ifndef STETHOS_TABLE_BYTES /* cFE's default limit for a table */
#define STETHOS_TABLE_BYTES 16384
#endif

#define STETHOS_AT_LEAST(a, b) ((a) > (b) ? (a) : (b))
#ifndef STETHOS_IMAGE_BYTES
#define STETHOS_IMAGE_BYTES STETHOS_AT_LEAST(SPEC_IMAGE_BYTES, 1 << 17)
#endif
#ifndef STETHOS_MEMORY_BYTES
#define STETHOS_MEMORY_BYTES STETHOS_AT_LEAST(SPEC_FEED_BYTES(STETHOS_ROWS), 1 << 19)
#endif
#define STETHOS_PORTS STETHOS_AT_LEAST(SPEC_PORTS, 512)
#define STETHOS_OUTPUTS STETHOS_AT_LEAST(SPEC_REQUIREMENTS, 64)
#define STETHOS_POSTERIORS STETHOS_AT_LEAST(SPEC_POSTERIORS, 32)

enum { STETHOS_NOOP_CC, STETHOS_RESET_COUNTERS_CC, STETHOS_LOAD_CC, STETHOS_RESTART_CC };

enum {
    STETHOS_STARTED_EID = 1,
    STETHOS_NOOP_EID,
    STETHOS_LOADED_EID,
    STETHOS_VIOLATED_EID,
    STETHOS_HOLDS_EID,
    STETHOS_HEALTH_EID,
    STETHOS_BAD_IMAGE_EID,
    STETHOS_BAD_MESSAGE_EID,
    STETHOS_BAD_COMMAND_EID,
    STETHOS_STOPPED_EID
};

typedef struct {
    CFE_MSG_CommandHeader_t header;
    char path[CFE_MISSION_MAX_PATH_LEN];
} STETHOS_LoadCmd_t;

/* A requirement's verdict for the steps first to last: 0 false, 1 unknown, 2 true. */
typedef struct {
    CFE_MSG_TelemetryHeader_t header;
    int64 first, last;
    uint32 output, verdict;
} STETHOS_VerdictTlm_t;

/* Sent after each step. */
typedef struct {
    CFE_MSG_TelemetryHeader_t header;
    int64 steps;
    uint32 images_loaded, images_refused, bad_messages, bad_commands;
    double posteriors[STETHOS_POSTERIORS];
    uint8 now[STETHOS_OUTPUTS]; /* the synchronous verdicts, where 1 is maybe */
} STETHOS_StatusTlm_t;

/* An image, and then padding. */
typedef struct {
    uint8 bytes[STETHOS_TABLE_BYTES];
} STETHOS_ImageTbl_t;

#endif
