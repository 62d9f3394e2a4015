/* The controlling terminal, for a `run` that leads its process group.
 *
 * Without `run` the command would lead that group, and making "a group of its own", as `timeout`
 * and shells do, would change nothing. Under `run` it leaves the group to which the shell gives the
 * terminal. So `run` passes the terminal on. Call these with SIGTTOU blocked. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <termios.h>

struct terminal {
    int fd;      /* -1 without a terminal, or if `run` does not lead its group */
    bool shared; /* with the rest of a pipeline, so each side gets it when it tries to use it */
    bool modes_known;
    struct termios modes;
};

void terminal_open(struct terminal *terminal);
void terminal_close(struct terminal *terminal);

bool terminal_is_held_by(const struct terminal *terminal, pid_t group);

/* Moves the terminal from one process group to another. False if `from` does not hold it. */
bool terminal_move(const struct terminal *terminal, pid_t from, pid_t to);

/* Takes the terminal back from a command that has ended. A shell resets the terminal's modes after
 * a job that a signal killed, but sees `run` exit normally, so that is done here. */
void terminal_reclaim(const struct terminal *terminal, pid_t command, bool killed);
