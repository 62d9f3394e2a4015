/* The one line that says that a process was told to record and could not join. Of a process and all
 * its forked descendants, only the first to fail writes it. Call these inside a guard. */
#pragma once

/* This process could not begin, with this errno: it has a bad GPUREEL_SESSION, or met a limit. */
void join_failure_tell_local(int error);

/* No daemon could be reached at `socket`, with this errno. */
void join_failure_tell_absent(const char *session, const char *socket, int error);

/* The daemon at `socket` answered with this errno. */
void join_failure_tell_refused(const char *session, const char *socket, int error);

/* Call it before a fork, so that parent and child share the flag that the line was written. */
void join_failure_share(void);
