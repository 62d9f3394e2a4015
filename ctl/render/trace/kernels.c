#include <inttypes.h>

#include "ctl/render/trace/layout.h"

static int layout_kernel(struct layout *layout, const struct kernel *kernel)
{
    const struct run *run = layout->run;
    const struct device *device = &run->work.devices.items[kernel->device];
    const struct scope *scope = work_scope(&run->work, kernel->scope);
    struct subject subject = {kernel->is_copy ? LANE_COPIES : LANE_KERNELS,
                              .name = kernel->is_copy ? "Copies" : "Kernels"};
    if (device->gpu == NOT_SAMPLED)
        subject.device = device;
    else
        subject.gpu = &run->gpus.items[device->gpu];

    char pid[24], queue[24];
    snprintf(pid, sizeof(pid), "%" PRId64,
             run->stack_levels.items[kernel->stack_level]->process->pid);
    snprintf(queue, sizeof(queue), "%" PRIu32, kernel->queue);
    struct slice slice = {
        kernel->start, kernel->end, texts_get(&run->names, kernel->name),
        .details = {{"pid", pid},
                    {"queue", queue},
                    {"range", scope ? texts_get(&run->names, scope->name) : NULL}}};
    return layout_loose_slice(layout, subject, slice);
}

int layout_kernels(struct layout *layout)
{
    int r = 0;
    ARRAY_FOREACH(kernel, &layout->run->work.kernels)
        r = r ?: layout_kernel(layout, kernel);
    return r;
}
