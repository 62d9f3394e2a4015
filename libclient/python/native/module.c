#include "libclient/python/native/module.h"

__attribute__((visibility("default"))) PyObject *PyInit__gpureel1(void);

PyObject *PyInit__gpureel1(void)
{
    static PyMethodDef functions[] = {
        {"init_ranges", python_init_ranges, METH_O, NULL},
        {"range", python_range, METH_O, NULL},
        {"shortcut", python_shortcut, METH_O, NULL},
        {"nest", python_nest, METH_O, NULL},
        {"unnest", python_unnest, METH_O, NULL},
        {"stamp", python_stamp, METH_NOARGS, NULL},
        {"await_span", python_await_span, METH_VARARGS, NULL},
        {"record_span", python_record_span, METH_VARARGS, NULL},
        {"drop_span", python_drop_span, METH_VARARGS, NULL},
        {0},
    };
    static PyModuleDef definition = {
        .m_base.ob_base.ob_refcnt = 1, .m_name = "_gpureel1", .m_size = -1, .m_methods = functions};
    return PyModule_Create2(&definition, PYTHON_ABI_VERSION);
}
