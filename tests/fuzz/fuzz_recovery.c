/* The daemon starts over a live run whose reel is the input (see input_write_reel), carries it on,
 * and stops it. After an odd first byte, the same records wait in its spool too. */
#include <systemd/sd-id128.h>

#include "tests/fuzz/stage.h"

/* Stands for this boot's id in the input, which then means the same on any machine. */
#define THIS_BOOT "this-boot-this-boot-this-boot-00"

static void input_set_boot(uint8_t *data, size_t size)
{
    sd_id128_t boot;
    char text[SD_ID128_STRING_MAX];
    REQUIRE(sd_id128_get_boot(&boot) >= 0);
    sd_id128_to_string(boot, text);
    for (uint8_t *at; (at = memmem(data, size, THIS_BOOT, strlen(THIS_BOOT)));)
        memcpy(at, text, strlen(THIS_BOOT));
}

static void stage_add_run(struct stage *stage, struct bytes reel)
{
    struct store store = {0};
    struct run_key key = {.uid = getuid(), .ref.name = "made"};
    REQUIRE(store_open(&store, stage->folder) == 0);
    CLEANUP(reel_files_close) struct reel_files files = {0};
    REQUIRE(store_create(&store, &key, &(struct store_creation){.sole = true}, &files) == 0);
    input_write_reel(reel, files.fd);

    CLEANUP(buffer_deinit) struct buffer spool = {0};
    buffer_append(&spool, "\xff", 1);
    codec_encode(&spool, &spool_schema, &(struct spool_record){lseek(files.fd, 0, SEEK_END)});
    if (input_number(&reel, 1) % 2 == 1) {
        buffer_append(&spool, reel.data, reel.size);
        input_write_reel(buffer_bytes(&spool), files.spool_fd);
    }
    store_close(&store);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE uint8_t *copy = malloc(size + 1);
    REQUIRE(copy);
    memcpy(copy, data, size);
    input_set_boot(copy, size);

    struct stage stage;
    stage_init(&stage);
    stage_add_run(&stage, (struct bytes){copy, size});
    stage_start(&stage);
    stage_run(&stage, 0);

    /* By then the run's processes are given up. */
    fuzz_set_clock(FUZZ_EPOCH + 60 * NS_PER_S);
    stage_run(&stage, 0);
    ARRAY_FOREACH(run, &stage.run_table.runs)
        run_ask_stop(*run, STOP_REQUESTED);
    stage_run(&stage, 20 * NS_PER_S);
    REQUIRE(stage.run_table.runs.count == 0);
    stage_finish(&stage, false);
    return 0;
}
