/* The bus is standard input, and telemetry and events are printed. A message with the id 0 stands
 * for the ground's load of table.stxi. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "stethos_msg.h"

void STETHOS_AppMain(void);

static CFE_SB_Buffer_t next;
static bool is_subscribed[1 << 16], is_pending, is_updated;
static STETHOS_ImageTbl_t table_content;
static int32 (*validate_table)(void *);

int main(void) { STETHOS_AppMain(); }

void CFE_ES_ExitApp(uint32 status) { exit((int)status); }

bool CFE_ES_RunLoop(uint32 *status) {
    while (fread(&next, sizeof next.Msg, 1, stdin)) {
        if (fread(&next.Msg + 1, 1, next.Msg.size - sizeof next.Msg, stdin) && !next.Msg.id)
            is_pending = true;
        if (is_subscribed[next.Msg.id]) return true;
    }
    return false;
}

int32 CFE_SB_SubscribeEx(CFE_SB_MsgId_t id, CFE_SB_PipeId_t pipe, int quality, int limit) {
    is_subscribed[id] = true;
    return CFE_SUCCESS;
}

int32 CFE_SB_ReceiveBuffer(CFE_SB_Buffer_t **buffer, CFE_SB_PipeId_t pipe, int32 timeout) {
    *buffer = &next;
    return CFE_SUCCESS;
}

void CFE_SB_TransmitMsg(const CFE_MSG_Message_t *message, bool is_origin) {
    const STETHOS_VerdictTlm_t *run = (const void *)message;
    const STETHOS_StatusTlm_t *status = (const void *)message;
    if (message->id == STETHOS_VERDICT_MID)
        printf("verdict %u %ld %c\n", run->output, (long)run->last, "F?T"[run->verdict]);
    else printf("posterior %.17g\n", status->posteriors[0]);
}

void CFE_EVS_SendEvent(int id, int type, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    puts("");
}

int32 CFE_TBL_Register(CFE_TBL_Handle_t *table, const char *name, size_t size, int options,
                       int32 (*validate)(void *)) {
    validate_table = validate;
    return CFE_SUCCESS;
}

void CFE_TBL_Manage(CFE_TBL_Handle_t table) {
    FILE *file = is_pending ? fopen("table.stxi", "rb") : NULL;
    is_pending = false;
    is_updated = file && fread(&table_content, 1, sizeof table_content, file) &&
                 validate_table(&table_content) == CFE_SUCCESS;
}

int32 CFE_TBL_GetAddress(void **content, CFE_TBL_Handle_t table) {
    *content = &table_content;
    return is_updated ? CFE_TBL_INFO_UPDATED : CFE_SUCCESS;
}

int32 OS_OpenCreate(osal_id_t *file, const char *path, int flags, int access) {
    return (*file = fopen(path, "rb")) ? OS_SUCCESS : -1;
}

int32 OS_read(osal_id_t file, void *bytes, size_t size) { return (int32)fread(bytes, 1, size, file); }

void OS_close(osal_id_t file) { fclose(file); }
