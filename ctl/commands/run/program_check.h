/* Whether the user's program can be run, in a shell's words and with its exit statuses. */
#pragma once

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* Looks for the program as execvp will. Gives 0, or prints why not and gives the exit status. */
int program_check(const char *program);

/* Prints what this errno of execvp means, and gives the exit status. */
int program_refuse(const char *program, int error);
