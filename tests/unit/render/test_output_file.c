#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "ctl/render/output_file.h"
#include "proto/base/array.h"
#include "tests/unit/unit.h"

/* Every test runs twice: the second time, as on a network file system. */
static bool nameless_files_exist;

int __real_open(const char *path, int flags, ...);
int __wrap_open(const char *path, int flags, ...);

int __wrap_open(const char *path, int flags, ...)
{
    bool nameless = (flags & O_TMPFILE) == O_TMPFILE;
    va_list rest;
    va_start(rest, flags);
    mode_t mode = nameless || (flags & O_CREAT) ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    errno = EOPNOTSUPP;
    return nameless && !nameless_files_exist ? -1 : __real_open(path, flags, mode);
}

static void file_write(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static void assert_file(const char *path, const char *expected)
{
    char text[16] = "";
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    assert_non_null(fgets(text, sizeof(text), file));
    fclose(file);
    assert_string_equal(text, expected);
}

static void output_begin(struct output_file *file, const char *path, bool force)
{
    assert_int_equal(output_file_open(file, path, force), 0);
    fputs("new", file->stream);
    fflush(file->stream);
}

static void assert_no_leftovers(void)
{
    glob_t found;
    assert_int_equal(glob(".gpureel*", 0, NULL, &found), GLOB_NOMATCH);
}

static void output_end(struct output_file *file, int expected)
{
    assert_int_equal(output_file_commit(file), expected);
    output_file_deinit(file);
    assert_no_leftovers();
}

UNIT_TEST(a_file_appears_only_when_committed)
{
    struct output_file file;
    output_begin(&file, "out", false);
    output_file_deinit(&file);
    assert_no_leftovers();

    output_begin(&file, "out", false);
    assert_int_equal(access("out", F_OK), -1);
    output_end(&file, 0);
    assert_file("out", "new");
    assert_int_equal(unlink("out"), 0);
}

UNIT_TEST(a_file_is_not_replaced_even_if_it_came_late)
{
    struct output_file file;
    output_begin(&file, "out", false);
    file_write("out", "old");
    output_end(&file, -EEXIST);
    assert_int_equal(output_file_open(&file, "out", false), -EEXIST);
    assert_file("out", "old");
    assert_int_equal(unlink("out"), 0);
}

UNIT_TEST(force_keeps_the_old_file_until_the_end_and_its_link_and_privacy_after)
{
    struct output_file file;
    struct stat status;
    file_write("out", "old");
    assert_int_equal(chmod("out", 0600) | symlink("out", "link"), 0);
    output_begin(&file, "link", true);
    assert_file("out", "old");
    output_end(&file, 0);
    assert_file("out", "new");
    assert_true(stat("out", &status) == 0 && (status.st_mode & 0777) == 0600);
    assert_int_equal(unlink("out") | unlink("link"), 0);
}

UNIT_TEST(a_failed_write_is_reported_and_leaves_the_old_file)
{
    struct output_file file;
    struct rlimit limit;
    file_write("out", "old");
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1, limit.rlim_max});
    output_begin(&file, "out", true);
    setrlimit(RLIMIT_FSIZE, &limit);
    output_end(&file, -EIO);
    assert_file("out", "old");
    assert_int_equal(unlink("out"), 0);
}

UNIT_TEST(a_fatal_signal_leaves_nothing)
{
    int status;
    pid_t pid = fork();
    if (pid == 0) {
        signal(SIGTERM, SIG_DFL);
        output_begin(&(struct output_file){0}, "out", false);
        raise(SIGTERM);
        _exit(0);
    }
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(WTERMSIG(status), SIGTERM);
    assert_int_equal(access("out", F_OK), -1);
    assert_no_leftovers();
}

UNIT_TEST(a_pipe_is_written_in_place)
{
    struct output_file file;
    char text[4] = "";
    assert_int_equal(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    output_begin(&file, "pipe", false);
    output_end(&file, 0);
    assert_int_equal(read(reader, text, 3), 3);
    assert_string_equal(text, "new");
    assert_int_equal(close(reader) | unlink("pipe"), 0);
}

UNIT_TEST(an_impossible_path_is_refused_at_once)
{
    char overlong[300] = "";
    const char *paths[] = {".", "absent/out", "absent/", "", memset(overlong, 'x', 299)};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct output_file file;
        assert_true(output_file_open(&file, paths[i], true) < 0);
        output_file_deinit(&file);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_appears_only_when_committed),
        cmocka_unit_test(a_file_is_not_replaced_even_if_it_came_late),
        cmocka_unit_test(force_keeps_the_old_file_until_the_end_and_its_link_and_privacy_after),
        cmocka_unit_test(a_failed_write_is_reported_and_leaves_the_old_file),
        cmocka_unit_test(a_fatal_signal_leaves_nothing),
        cmocka_unit_test(a_pipe_is_written_in_place),
        cmocka_unit_test(an_impossible_path_is_refused_at_once),
    };
    char folder[] = "/tmp/gpureel-unit-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) < 0)
        return 1;

    nameless_files_exist = true;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    nameless_files_exist = false;
    failures += cmocka_run_group_tests(tests, NULL, NULL);
    return failures > 0 || rmdir(folder) < 0;
}
