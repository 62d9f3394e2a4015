#include "ctl/commands/doctor/diagnosis.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include "proto/base/text.h"
#include "proto/health/symptoms.h"

/* Adds a problem, and replaces the remedy. Gives true, so that a check can end with it. */
__attribute__((format(printf, 3, 4))) static bool
diagnosis_add(struct diagnosis *diagnosis, const char *remedy, const char *format, ...)
{
    size_t used = strlen(diagnosis->problem);
    if (used > 0 && used + 2 < sizeof(diagnosis->problem))
        used = (size_t)(stpcpy(diagnosis->problem + used, "; ") - diagnosis->problem);

    va_list values;
    va_start(values, format);
    vsnprintf(diagnosis->problem + used, sizeof(diagnosis->problem) - used, format, values);
    va_end(values);
    diagnosis->remedy = remedy;
    return true;
}

static bool driver_is_at_fault(struct diagnosis *diagnosis)
{
    const struct pci_gpu *gpu = diagnosis->pci;
    const struct vendor *vendor = gpu->vendor;
    if (text_list_has(vendor->drivers, gpu->driver))
        return false;
    if (!gpu->displays && vendor->makes_npus)
        return diagnosis_add(diagnosis, NULL, "it is an accelerator, such as an NPU, and no GPU");
    if (!*gpu->driver)
        return diagnosis_add(diagnosis, vendor->driver_remedy,
                             "no kernel driver is bound to it; dmesg may say why");
    if (pci_gpu_is_passed_through(gpu))
        return diagnosis_add(diagnosis,
                             "run gpureel inside that machine, or bind the GPU to its own driver",
                             "%s holds it for a virtual machine", gpu->driver);
    return diagnosis_add(diagnosis, vendor->driver_remedy,
                         "its kernel driver is %s, and sampling needs %s", gpu->driver,
                         vendor->drivers);
}

static bool node_is_at_fault(struct diagnosis *diagnosis)
{
    const char *node = diagnosis->pci->node;
    if (!*node || access(node, R_OK | W_OK) == 0)
        return false;
    if (errno == ENOENT)
        return diagnosis_add(diagnosis,
                             "in a container, pass the device in; else reload the driver",
                             "%s does not exist", node);
    return diagnosis_add(diagnosis,
                         "join the group that owns that file (often render or video) and log in "
                         "again; in a batch job or a container, ask for the GPU",
                         "no permission to open %s", node);
}

/* Every format of the cache holds whole paths as C strings. It may outlive a library. */
static bool library_is_in_cache(const char *soname)
{
    AUTO_CLOSE int fd = open("/etc/ld.so.cache", O_RDONLY | O_CLOEXEC);
    off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    void *cache = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (cache == MAP_FAILED)
        return false;

    bool found = false;
    const char *at = cache, *end = at + size;
    for (const char *nul; !found && (nul = memchr(at, '\0', (size_t)(end - at))); at = nul + 1)
        found = *at == '/' && text_equal(basename(at), soname) && access(at, R_OK) == 0;
    munmap(cache, (size_t)size);
    return found;
}

/* The vendor's library is looked for but never loaded, since it may abort or hang. */
static bool library_is_at_fault(struct diagnosis *diagnosis)
{
    const struct vendor *vendor = diagnosis->pci->vendor;
    if (!vendor->library || library_is_in_cache(vendor->library))
        return false;

    for (const char *at = getenv("LD_LIBRARY_PATH"); at && *at; at += *at == ':') {
        char path[PATH_MAX];
        int length = (int)strcspn(at, ":");
        snprintf(path, sizeof(path), "%.*s/%s", length, at, vendor->library);
        if (access(path, R_OK) == 0)
            return false;
        at += length;
    }
    return diagnosis_add(diagnosis, vendor->library_remedy,
                         "%s is in neither the loader's cache nor LD_LIBRARY_PATH",
                         vendor->library);
}

static void diagnose_without_daemon(struct diagnosis *diagnosis)
{
    if (library_is_at_fault(diagnosis) || node_is_at_fault(diagnosis))
        return;
    diagnosis->status = STATUS_UNKNOWN;
    diagnosis_add(diagnosis, "get a daemon to answer, as said above, and ask again",
                  "its driver is in order, but no daemon tells what can be read from it");
}

static void diagnose_unlisted(struct diagnosis *diagnosis, const struct daemon_answer *answer)
{
    const char *vendor = diagnosis->pci->vendor->name;
    const struct backend_status *backend = NULL;
    ARRAY_FOREACH(candidate, &answer->metrics->backends)
        if (text_equal(candidate->vendor, vendor))
            backend = candidate;

    if (!backend && answer->simulated)
        diagnosis_add(diagnosis, "unset GPUREEL_SIMULATE, or start gpureeld without --simulate",
                      "this daemon has simulated GPUs in place of the real ones");
    else if (!backend)
        diagnosis_add(diagnosis, "upgrade gpureeld", "this daemon has no %s back end", vendor);
    else if (backend->reason)
        diagnosis_add(diagnosis, NULL, "%s", backend->reason);
    else
        diagnosis_add(diagnosis,
                      "update the driver and its library, which may be too old for this GPU, and "
                      "check that no container or cgroup hides it from the daemon",
                      "%s does not list it", backend->library ? backend->library : vendor);

    if (backend && answer->as_this_user)
        (void)(library_is_at_fault(diagnosis) || node_is_at_fault(diagnosis));
}

static void diagnose_listed(struct diagnosis *diagnosis, const struct reply *reply)
{
    size_t all = 0, absent = 0;
    ARRAY_FOREACH(metric, &reply->metrics) {
        if (text_equal(metric->gpu, diagnosis->listed->id) &&
            !metric_is_of_health(catalogue_find(metric->metric))) {
            all++;
            absent += metric->reason != NULL;
        }
    }

    if (diagnosis->listed->reason) {
        diagnosis_add(diagnosis, NULL, "%s", diagnosis->listed->reason);
    } else if (absent == all) {
        diagnosis_add(diagnosis, NULL, "no metric is available");
    } else if (absent > 0) {
        diagnosis->status = STATUS_PARTIAL;
        diagnosis_add(diagnosis, NULL, "%zu of %zu metrics are unavailable", absent, all);
    } else {
        diagnosis->status = STATUS_SAMPLED;
    }
}

/* A simulated GPU's address is made up, and may be a real one's. */
static bool gpu_is_at(const struct gpu_record *gpu, const struct pci_gpu *pci)
{
    return text_equal(gpu->vendor, pci->vendor->name) && gpu->pci &&
           strcasecmp(gpu->pci, pci->address) == 0;
}

static void diagnoses_add_listed(diagnoses *made, const struct gpu_record *gpu)
{
    ARRAY_FOREACH(diagnosis, made) {
        if (!diagnosis->listed && gpu_is_at(gpu, diagnosis->pci)) {
            diagnosis->listed = gpu;
            return;
        }
    }
    ARRAY_PUSH(made, (struct diagnosis){.listed = gpu});
}

void diagnoses_make(diagnoses *made, const pci_gpus *bus, const struct daemon_answer *answer)
{
    const struct reply *reply = answer->metrics;
    ARRAY_FOREACH(gpu, bus)
        ARRAY_PUSH(made, (struct diagnosis){.pci = gpu});
    for (size_t i = 0; reply && i < reply->gpus.count; i++)
        diagnoses_add_listed(made, &reply->gpus.items[i]);

    ARRAY_FOREACH(diagnosis, made) {
        diagnosis->status = STATUS_UNSAMPLED;
        if (!diagnosis->listed && driver_is_at_fault(diagnosis))
            continue;
        if (!reply)
            diagnose_without_daemon(diagnosis);
        else if (diagnosis->listed)
            diagnose_listed(diagnosis, reply);
        else
            diagnose_unlisted(diagnosis, answer);
    }
}
