#include "daemon/service/gpu_access.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "daemon/confinement.h"
#include "daemon/hardware/gpu_choice.h"
#include "daemon/hardware/lease.h"
#include "daemon/service/call.h"
#include "proto/base/text.h"
#include "proto/visibility.h"

/* The user of gpureel-serve.service, whose sandbox has no devices. */
#define METRICS_USER "gpureel-serve"

#define CANNOT_OPEN "this job cannot open their device files"
#define LEFT_EARLY "the process left before it could show that it can open their device files"
#define UPGRADE "upgrade its libgpureel or gpureel to the daemon's release"
#define CANNOT_PROVE "the client did not show that it can open their device files; " UPGRADE

static bool access_has(const struct gpu_access *access, const char *device)
{
    return texts_have(notes_list(&access->devices), device);
}

/* A container may have its own copy of a device file, so device numbers are compared. */
static bool file_is_device(const struct statx *file, const char *path)
{
    struct stat device;
    if (stat(path, &device) < 0)
        return false;
    if (S_ISCHR(file->stx_mode) && S_ISCHR(device.st_mode))
        return makedev(file->stx_rdev_major, file->stx_rdev_minor) == device.st_rdev;
    return makedev(file->stx_dev_major, file->stx_dev_minor) == device.st_dev &&
           file->stx_ino == device.st_ino;
}

void gpu_access_take_descriptor(struct gpu_access *access, int fd)
{
    /* Anyone can open a file with O_PATH. AT_STATX_DONT_SYNC keeps a FUSE server out of it. */
    struct statx file;
    if ((fcntl(fd, F_GETFL) & (O_ACCMODE | O_PATH)) != O_RDWR ||
        statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &file) < 0)
        return;

    CLEANUP(globfree) glob_t found;
    gpu_devices_find(&found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (file_is_device(&file, found.gl_pathv[i]) && !access_has(access, found.gl_pathv[i]))
            notes_add(&access->devices, "%s", found.gl_pathv[i]);
}

static bool call_sees_every_gpu(const struct call *call)
{
    return call->run_table->simulated || call_sees_everyone(call) ||
           text_equal(call->caller->account->name, METRICS_USER);
}

/* Lists the device files of the selected GPUs that the caller has yet to show that it can open. A
 * GPU that does not answer is left out, since opening it could hang the caller. */
static void call_list_unproved(const struct call *call, const struct selection *selection,
                               const struct selection *joined, note_array *unproved)
{
    const struct hardware *hardware = call->run_table->hardware;
    CLEANUP(globfree) glob_t found;
    gpu_devices_find(&found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *device = found.gl_pathv[i];
        bool deferred = selection->deferred.size > 0, known = false, wanted = false;
        ARRAY_FOREACH(gpu, &hardware->inventory.gpus) {
            const char *id = (*gpu)->record->id;
            if (!text_equal((*gpu)->record->node, device))
                continue;
            known = true;
            wanted |= (deferred || selection_has_gpu(selection, id)) &&
                      !(joined && selection_has_gpu(joined, id) &&
                        lease_covers(joined, device, buffer_text(&call->caller->access.job))) &&
                      !hardware_gpu_trouble(hardware, *gpu);
        }
        if ((known ? wanted : deferred) && !access_has(&call->caller->access, device))
            notes_add(unproved, "%s", device);
    }
}

/* Grants a client that sends no descriptors the devices that it can surely open. */
static void caller_infer_access(struct caller *caller, const note_array *unproved)
{
    uid_t uid = account_process_uid(caller->account);
    ARRAY_FOREACH(device, unproved)
        if (caller->access.unconfined &&
            process_reaches_device(caller->pid, uid, caller->groups.items, caller->groups.count,
                                   *device))
            notes_add(&caller->access.devices, "%s", *device);
}

/* A GPU that was named must be recorded, or the request refused. While a library's descriptors are
 * `awaited`, its own list of the devices that it can open stands in for them. */
static int call_check_named(struct call *call, const struct selection *selection, bool awaited)
{
    const struct hardware *hardware = call->run_table->hardware;
    ARRAY_FOREACH(gpu, &hardware->inventory.gpus) {
        const struct gpu_record *record = (*gpu)->record;
        if (!selection->chosen || selection->all || !selection_has_gpu(selection, record->id) ||
            access_has(&call->caller->access, record->node) ||
            hardware_gpu_trouble(hardware, *gpu) ||
            (awaited && texts_have(call->request.devices, record->node)))
            continue;
        return FAIL(&call->why, -EPERM,
                    "GPU %td (%s) may be recorded only by those who can open %s, and %s",
                    gpu - hardware->inventory.gpus.items, record->id,
                    record->node ?: "its device file",
                    call->request.proves ? "this job cannot; choose its own GPUs, as with --gpus "
                                           "visible, or ask an administrator"
                                         : "this client did not show that it can; " UPGRADE);
    }
    return 0;
}

/* Drops the GPUs that the caller has not shown that it can open, and leases the rest to its job.
 * The lease of an unconfined caller never ends, so its session outlasts a log-out. */
static int selection_restrict(struct selection *selection, const struct hardware *hardware,
                              const struct caller *caller)
{
    const note_array *devices = &caller->access.devices;
    int r = gpu_choice_restrict(selection, &hardware->inventory, notes_list(devices));
    const char *job = caller->access.unconfined ? LEASE_LASTING : buffer_text(&caller->access.job);
    ARRAY_FOREACH(device, devices)
        r = r ?: lease_add(selection, *device, job);
    return r;
}

/* The same, and says in `notes` what was dropped. */
static int selection_keep_proved(struct selection *selection, const struct hardware *hardware,
                                 const struct caller *caller, const char *cause, bool monitor,
                                 note_array *notes)
{
    const struct gpu_access *access = &caller->access;
    size_t dropped = 0;
    ARRAY_FOREACH(gpu, &hardware->inventory.gpus) {
        const struct gpu_record *record = (*gpu)->record;
        const char *trouble = hardware_gpu_trouble(hardware, *gpu);
        if (!selection_has_gpu(selection, record->id) || access_has(access, record->node))
            continue;
        if (trouble)
            notes_add(notes, "GPU %s is not recorded: %s", record->id, trouble);
        dropped += !trouble;
    }
    int r = selection_restrict(selection, hardware, caller);

    /* A job expects not to get other jobs' GPUs. A monitor lists them, so it is told why. */
    if (dropped > 0 && selection_is_empty(selection))
        notes_add(notes, "none of the host's GPUs is recorded: %s", cause);
    else if (dropped > 0 && monitor)
        notes_add(notes, "some of the host's GPUs have no readings: %s", cause);
    return r;
}

int gpu_access_select(struct call *call, struct selection *selection, bool discovered,
                      const struct selection *joined)
{
    const struct request *request = &call->request;
    const struct hardware *hardware = call->run_table->hardware;
    struct gpu_access *access = &call->caller->access;
    int r = discovered ? gpu_choice_apply(selection, request, &hardware->inventory, &call->notes,
                                          &call->why)
                       : gpu_choice_defer(selection, request, &call->why);
    if (r < 0 || call_sees_every_gpu(call))
        return r;

    if (access->job.size == 0 && !process_job(call->caller->pid, &access->job))
        buffer_explain(&access->job, LEASE_LASTING);
    notes_clear(&call->unproved);
    selection_deinit(&access->withheld);
    if (!access->answered)
        call_list_unproved(call, selection, joined, &call->unproved);

    /* Asking systemd about cgroups can block, so it is a query. A request that is about to be
     * refused for want of descriptors needs no answer. */
    bool library = text_equal(request->type, "open") && text_equal(request->origin, ORIGIN_LIBRARY);
    if (access->devices.count > 0 || (call->unproved.count > 0 && (library || !request->proves))) {
        if ((r = call_query(call, QUERY_CONFINEMENT)) < 0) {
            selection_clear_gpus(selection);
            notes_clear(&call->unproved);
            notes_clear(&call->notes);
            return r;
        }
        access->unconfined = call->query.unconfined;
    }
    if (!request->proves) {
        caller_infer_access(call->caller, &call->unproved);
        notes_clear(&call->unproved);
    }

    bool awaited = call->unproved.count > 0;
    access->asked |= awaited;
    if (awaited && !library)
        return FAIL(&call->why, -EPERM,
                    "send descriptors of the GPUs' device files, and ask again");
    if (!joined && (r = call_check_named(call, selection, awaited)) < 0)
        return r;
    if (awaited)
        r = selection_copy(&access->withheld, selection);
    if (awaited || joined)
        return r ?: selection_restrict(selection, hardware, call->caller);

    notes_clear(&call->warnings);
    r = selection_keep_proved(selection, hardware, call->caller,
                              request->proves ? CANNOT_OPEN : CANNOT_PROVE,
                              text_equal(request->type, "monitor"), &call->warnings);
    ARRAY_FOREACH(warning, &call->warnings)
        notes_add(&call->notes, "%s", *warning);
    return r;
}

void gpu_access_conclude(struct caller *caller, bool answered)
{
    struct gpu_access *access = &caller->access;
    CLEANUP(selection_deinit) struct selection added = access->withheld;
    CLEANUP(notes_clear) note_array warnings = {0};
    struct live_run *run = caller->run;
    access->withheld = (struct selection){0};
    access->answered = answered;
    if (!run || run->phase != RUN_LIVE || selection_is_empty(&added) ||
        selection_keep_proved(&added, run->run_table->hardware, caller,
                              answered ? CANNOT_OPEN : LEFT_EARLY, false, &warnings) < 0 ||
        run_add_gpus(run, &added) < 0)
        return;
    ARRAY_FOREACH(warning, &warnings)
        if (selection_is_empty(&run->selection))
            run_warn(run, *warning);
}

void gpu_access_deinit(struct gpu_access *access)
{
    notes_clear(&access->devices);
    buffer_deinit(&access->job);
    selection_deinit(&access->withheld);
}
