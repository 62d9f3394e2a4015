#include "libclient/python/native/module.h"

#include <stdio.h>
#include <string.h>

#include "libclient/tracing.h"

/* Python holds a launch as bytes. This is a converter for PyArg_ParseTuple. */
static int launch_unpack(PyObject *packed, struct launch *launch)
{
    char *bytes;
    ssize_t size;
    if (PyBytes_AsStringAndSize(packed, &bytes, &size) < 0)
        return 0;
    *launch = (struct launch){0};
    if (size == sizeof(*launch))
        memcpy(launch, bytes, sizeof(*launch));
    return 1;
}

static PyObject *launch_pack(const struct launch *launch)
{
    return PyBytes_FromStringAndSize((const char *)launch, sizeof(*launch));
}

PyObject *python_stamp(PyObject *module, PyObject *unused)
{
    (void)module;
    (void)unused;
    struct launch launch;
    return gpureel_tracing_stamp_span(&launch) ? launch_pack(&launch) : python_none();
}

PyObject *python_await_span(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct launch launch;
    if (!PyArg_ParseTuple(arguments, "O&", launch_unpack, &launch))
        return NULL;
    gpureel_tracing_await(&launch);
    return launch_pack(&launch);
}

PyObject *python_record_span(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct launch launch;
    struct pool_device device = {0};
    struct work work = {.device = &device, .is_span = true};
    const char *uuid, *pci, *name;
    long long start, end;
    if (!PyArg_ParseTuple(arguments, "O&y(yyy)ILL", launch_unpack, &launch, &work.name, &uuid, &pci,
                          &name, &work.queue, &start, &end))
        return NULL;

    snprintf(device.uuid, sizeof(device.uuid), "%s", uuid);
    snprintf(device.pci, sizeof(device.pci), "%s", pci);
    snprintf(device.name, sizeof(device.name), "%s", name);
    work.start = start;
    work.end = end;
    gpureel_tracing_record(&launch, &work);
    return python_none();
}

PyObject *python_drop_span(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct launch launch;
    if (!PyArg_ParseTuple(arguments, "O&", launch_unpack, &launch))
        return NULL;
    gpureel_tracing_drop(&launch);
    return python_none();
}
