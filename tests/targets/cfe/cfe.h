/* A stand-in for the few services of cFE and OSAL that the application calls. */
#ifndef CFE_H
#define CFE_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint8_t uint8;
typedef int32_t int32;
typedef uint32_t uint32;
typedef int64_t int64;
typedef uint32 CFE_SB_MsgId_t, CFE_SB_PipeId_t, CFE_TBL_Handle_t, CFE_MSG_FcnCode_t;
typedef size_t CFE_MSG_Size_t;
typedef void *osal_id_t;
typedef struct { uint16_t id, code, size; } CFE_MSG_Message_t;
typedef struct { CFE_MSG_Message_t Msg; uint8 rest[2]; } CFE_MSG_CommandHeader_t;
typedef struct { CFE_MSG_Message_t Msg; uint8 rest[10]; } CFE_MSG_TelemetryHeader_t;
typedef union { CFE_MSG_Message_t Msg; double aligned[32]; } CFE_SB_Buffer_t;

enum { CFE_SUCCESS, CFE_TBL_INFO_UPDATED, CFE_MISSION_MAX_PATH_LEN = 64, CFE_SB_PEND_FOREVER };
enum { OS_SUCCESS, OS_FILE_FLAG_NONE, OS_READ_ONLY, CFE_TBL_OPT_DEFAULT, CFE_SB_DEFAULT_QOS };
enum { CFE_ES_RunStatus_APP_RUN, CFE_ES_RunStatus_APP_ERROR, CFE_SB_INVALID_MSG_ID };
enum { CFE_EVS_EventFilter_BINARY, CFE_EVS_EventType_INFORMATION, CFE_EVS_EventType_ERROR };

#define CFE_SB_ValueToMsgId(value) (value)
#define CFE_SB_MsgIdToValue(id) (id)
#define CFE_MSG_Init(message, value, bytes) ((message)->id = (value), (message)->size = (bytes))
#define CFE_MSG_GetMsgId(message, out) (*(out) = (message)->id)
#define CFE_MSG_GetSize(message, out) (*(out) = (message)->size)
#define CFE_MSG_GetFcnCode(message, out) (*(out) = (message)->code)
#define CFE_SB_TimeStampMsg(message) ((void)(message))
#define CFE_TBL_ReleaseAddress(table) ((void)(table))
#define CFE_EVS_Register(filters, count, scheme) CFE_SUCCESS
#define CFE_SB_CreatePipe(pipe, depth, name) CFE_SUCCESS

int32 CFE_SB_SubscribeEx(CFE_SB_MsgId_t id, CFE_SB_PipeId_t pipe, int quality, int limit);
int32 CFE_SB_ReceiveBuffer(CFE_SB_Buffer_t **buffer, CFE_SB_PipeId_t pipe, int32 timeout);
void CFE_SB_TransmitMsg(const CFE_MSG_Message_t *message, bool is_origin);
void CFE_EVS_SendEvent(int id, int type, const char *format, ...);
bool CFE_ES_RunLoop(uint32 *status);
void CFE_ES_ExitApp(uint32 status);
int32 CFE_TBL_Register(CFE_TBL_Handle_t *table, const char *name, size_t size, int options,
                       int32 (*validate)(void *));
void CFE_TBL_Manage(CFE_TBL_Handle_t table);
int32 CFE_TBL_GetAddress(void **content, CFE_TBL_Handle_t table);
int32 OS_OpenCreate(osal_id_t *file, const char *path, int flags, int access);
int32 OS_read(osal_id_t file, void *bytes, size_t size);
void OS_close(osal_id_t file);
#endif
