/* Whose process is at the other end of a connection. A short program may have ended before its
 * connection is accepted, and /proc then no longer shows whether it was in a pod. */
#pragma once

#include "daemon/process_info.h"

/* `pid` and `uid` are the socket's credentials. Gives false if the host has pods, and the process
 * may have been in any. */
bool peer_find_owner(int socket, pid_t pid, uid_t uid, struct process_owner *owner);
