/* One process of a session, and its latest figures from /proc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* What /proc/PID/stat tells. */
struct process_stat {
    char name[32];
    pid_t parent, session;
    int64_t started; /* 0 if the kernel does not tell */
    double rss;      /* NAN once it has exited */
};

/* Bytes that went through read and write calls. */
struct io_counts {
    int64_t read, written;
};

struct watched_process {
    pid_t pid;
    uid_t uid;      /* the effective one */
    bool is_setuid; /* its real user is another, so it is neither's to see */
    struct process_stat stat;
    struct watched_process *ancestor; /* the nearest that is watched too, or NULL */
    bool wanted;                      /* it belongs to a session of its own user */
    bool gone;                        /* it has ended, or become another user's */
    int proc, stat_fd, io_fd;

    clockid_t cpu_clock;
    int64_t cpu_ns;
    int64_t found_at, cpu_at;           /* when it was first watched, and when `cpu_ns` was read */
    int64_t details_at, details_cpu_ns; /* when process_read_details last read, and `cpu_ns` then */

    /* The kernel adds a child's counts to those of the parent that waits for it. `io` leaves out
     * what was already recorded for such children, which waits in `io_of_children`. */
    bool has_io;
    struct io_counts io, io_raw, io_of_children;
};

/* The start of an open file, as text that is empty if the file cannot be read. */
void file_read_start(int fd, char *text, size_t size);

/* `proc` is a descriptor of /proc throughout. */

/* Whether a process has this number, as opposed to a further thread or nothing. It is cheap. */
bool process_exists(pid_t pid);
bool process_stat_read(int proc, pid_t pid, struct process_stat *stat);

/* NULL if the process has gone, or without memory. */
struct watched_process *process_open(int proc, pid_t pid, int64_t now);
void process_close(struct watched_process *process);

/* Whether it is the process with that number, or has it among its watched ancestors. */
bool process_descends_from(const struct watched_process *process, pid_t pid);

/* These set `gone` if it is. The details are its `stat` and its I/O. */
void process_read_cpu(struct watched_process *process, int64_t now);
void process_read_stat(struct watched_process *process);
void process_read_details(struct watched_process *process, int64_t now);
