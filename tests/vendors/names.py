"""How our names for the vendors' interfaces map to theirs. docs/testing.md explains each table."""


def either(text):
    """A pattern for any of the patterns in `text`."""
    return "(?:" + "|".join(text.split()) + ")"


FOLDERS = ["ctl", "daemon", "libclient", "proto", "tests/fakes"]

# All that these files declare is a vendor's, unless it is in OWN.
INTERFACES = [
    "daemon/sampler/amd/kfd_abi.h",
    "daemon/sampler/nvidia/cupti.h",
    "daemon/sampler/nvidia/nvml.h",
    "libclient/adapters/cuda/cupti.h",
    "libclient/adapters/hip/rocprofiler.h",
    "libclient/adapters/itt/itt.h",
    "libclient/adapters/nvtx/nvtx.h",
    "libclient/adapters/python/cpython.h",
    "libclient/python/native/cpython.h",
    "tests/fakes/cuda_tracing/cupti_abi.h",
    "tests/fakes/nvml/cupti_abi.h",
    "tests/fakes/nvml/nvml_abi.h",
    "tests/fakes/rocprofiler/sdk.h",
    "tests/system/fake_amd.py",
    "tests/system/fake_intel.py",
    "tests/system/fake_nvml.py",
]

# So is a constant or type in any other file, if its name begins like this.
OUR_PREFIXES = "(?i:" + either("cu_ itt_ nv_ nvt_ pm_ rp_") + ")"
PREFIXES = either(OUR_PREFIXES + r"""
    (?i:cl_|cuda|cupti|hsa_|nvml|nvtx|rocp_|rocprofiler_|roctx|rsmi_|ze[lst]?_|__itt_)
    CU[a-z] HIP_ hip[A-Z] Nvtx ACTIVITY_DOMAIN_""")

FUNCTIONS = either(r"""
    (?:cl|cu|cuda|cupti|hip|nvml|nvtx|roctx|ze[lst]?)[A-Z]\w+ (?:hsa|rocprofiler|rsmi|__itt)_\w+
    InitializeInjection\w* Py(?:[A-Z][A-Za-z]+)?_[A-Z]\w+""")

# The names that those rules catch, but that are the project's own.
OWN = either(r"""
    GIB WHOLE ABORT HANG SYSTEM ENERGY_TICKS_PER_J call_payload
    PROCESSES_\w+ PROCESS_LISTS PM_HEAD PM_END CUPTI_DENIED CUDA_MAJOR_FIRST pm_setup pm_stream
    nv_process_array
    nvml\w+_st CUpti_\w+_Object nvt_function itt_pointer CL_TARGET_OPENCL_VERSION
    CUPTI_SAMPLING_WATTS cuda_(place|span|timer) cu(BLAS|DF|DNN) Py_None
    ZE_\w+_MAX ZE_METRICS_REMEDY ze_devices ze_handles ze_lister
    rsmi_(describe|device|find|load|name|offers|prepare|query|start)
    RSMI_(NO_QUERY|BUSY|POWER_\w+|MEMORY_\w+|TEMPERATURE_\w+)""")

# Structures of pointers to a library's functions, each of which is checked alone.
FUNCTION_TABLES = ["counting_sdk", "cuda", "cuda_driver", "cupti", "nvml", "rocprofiler",
                   "rsmi_functions", "tracing_cupti", "ze_functions"]

REPLACED_PREFIXES = [
    ("CU_", "CUPTI_"),
    ("NV_", "NVML_"),
    ("NVT_", "NVTX_"),
    ("PM_", "CUPTI_"),
    ("PM_", "CUPTI_PM_SAMPLING_"),
    ("ZE_THROTTLE_", "ZES_FREQ_THROTTLE_REASON_FLAG_"),
    ("RP_", "ROCPROFILER_"),
    ("RP_", "ROCPROFILER_CALLBACK_"),
    ("RP_", "ROCPROFILER_CALLBACK_TRACING_"),
    ("RP_", "ROCPROFILER_CODE_OBJECT_DEVICE_"),
    ("RP_", "ROCPROFILER_KERNEL_DISPATCH_"),
    ("RP_(?=.*_TO_)", "ROCPROFILER_MEMORY_COPY_"),
]

# Uses of macros that take arguments.
EXPRESSIONS = {
    "daemon/sampler/nvidia/nvml.h": ["NV_VERSION(struct nv_memory_v2, 2)",
                                     "NV_VERSION(struct nv_temperature, 1)"],
}


def slot(table, member):
    return f"__builtin_offsetof({table}, {member}) / sizeof(void *)"


# What libclient/adapters/level_zero/newer_api.h declares.
LATER_LEVEL_ZERO = {
    "ZE_QUEUE_IN_ORDER": "ZE_COMMAND_QUEUE_FLAG_IN_ORDER",
    "ZE_LIST_IN_ORDER": "ZE_COMMAND_LIST_FLAG_IN_ORDER",
    "ZE_COUNTER_POOL_TYPE": "ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC",
    "ZE_COUNTER_DEVICE_TIMESTAMP": "ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP",
    "ZE_COUNTER_HOST_TIMESTAMP": "ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP",
    "ZE_MUTABLE_SIGNAL_EVENT": "ZE_MUTABLE_COMMAND_EXP_FLAG_SIGNAL_EVENT",
    "ZE_ANSWER_YES": "ZE_RESULT_QUERY_TRUE",
    "ZE_ANSWER_YES_EXP": "ZE_RESULT_QUERY_TRUE_EXP",
    "ze_counter_event_create": "ze_event_counter_based_create_params_t",
    "ze_launch_with_arguments": "ze_command_list_append_launch_kernel_with_arguments_params_t",
    "ze_launch_with_parameters": "ze_command_list_append_launch_kernel_with_parameters_params_t",
    "ze_copy_with_parameters": "ze_command_list_append_memory_copy_with_parameters_params_t",
    "ze_fill_with_parameters": "ze_command_list_append_memory_fill_with_parameters_params_t",
    "ze_append_host_function": "ze_command_list_append_host_function_params_t",
    "ze_append_lists": "ze_command_list_immediate_append_command_lists_exp_params_t",
    "ze_append_lists_with_parameters":
        "ze_command_list_immediate_append_command_lists_with_parameters_params_t",
    "ze_next_command_id": "ze_command_list_get_next_command_id_exp_params_t",
    "ze_next_command_id_with_kernels":
        "ze_command_list_get_next_command_id_with_kernels_exp_params_t",
    "ze_update_commands": "ze_command_list_update_mutable_commands_exp_params_t",
    "ze_update_kernels": "ze_command_list_update_mutable_command_kernels_exp_params_t",
    "ze_begin_capture": "ze_command_list_begin_graph_capture_ext_params_t",
    "ze_end_capture": "ze_command_list_end_graph_capture_ext_params_t",
    "ze_begin_capture_into": "ze_command_list_begin_capture_into_graph_ext_params_t",
    "ze_instantiate_graph": "ze_graph_instantiate_ext_params_t",
    "ze_append_graph": "ze_command_list_append_graph_ext_params_t",
    "ze_destroy_graph": "ze_graph_destroy_ext_params_t",
    "ze_flags_desc": "ze_event_counter_based_desc_t; ze_mutable_command_id_exp_desc_t",
}

# The vendor's side is a C expression, or several between semicolons.
RENAMED = {
    **LATER_LEVEL_ZERO,
    "NV_EVENT_XID": "nvmlEventTypeXidCriticalError",
    "NV_REASON_APPLICATION_CLOCKS": "nvmlClocksEventReasonApplicationsClocksSetting",
    "NV_REASON_DISPLAY_CLOCKS": "nvmlClocksEventReasonDisplayClockSetting",
    "NV_REASON_HW_POWER_BRAKE": "nvmlClocksThrottleReasonHwPowerBrakeSlowdown",
    "NV_REASON_HW_SLOWDOWN": "nvmlClocksThrottleReasonHwSlowdown",
    "NV_REASON_HW_THERMAL": "nvmlClocksThrottleReasonHwThermalSlowdown",
    "NV_REASON_SW_POWER_CAP": "nvmlClocksEventReasonSwPowerCap",
    "NV_REASON_SW_THERMAL": "nvmlClocksEventReasonSwThermalSlowdown",
    "NV_REASON_SYNC_BOOST": "nvmlClocksEventReasonSyncBoost",
    "NV_VERSION(struct nv_memory_v2, 2)": "nvmlMemory_v2",
    "NV_VERSION(struct nv_temperature, 1)": "nvmlTemperature_v1",
    "CORRECTABLE": "ZES_RAS_ERROR_TYPE_CORRECTABLE",
    "UNCORRECTABLE": "ZES_RAS_ERROR_TYPE_UNCORRECTABLE",
    **{f"PORT_{status}": f"ZES_FABRIC_PORT_STATUS_{status}"
       for status in ("HEALTHY", "DEGRADED", "FAILED", "DISABLED")},
    "REPAIR": "ZES_RESET_REASON_FLAG_REPAIR",
    "WEDGED": "ZES_RESET_REASON_FLAG_WEDGED",
    "DRIVER_NOT_LOADED": "NVML_ERROR_DRIVER_NOT_LOADED",
    "GPU_IS_LOST": "NVML_ERROR_GPU_IS_LOST",
    "NOT_SUPPORTED": "NVML_ERROR_NOT_SUPPORTED",
    "NO_PERMISSION": "NVML_ERROR_NO_PERMISSION",
    "VERSION_MISMATCH": "NVML_ERROR_LIB_RM_VERSION_MISMATCH",

    "cu_copy": "CUpti_ActivityMemcpy5; CUpti_ActivityMemcpy6; CUpti_ActivityMemset4",
    "cu_kernel": "; ".join(f"CUpti_ActivityKernel{version}" for version in range(7, 12)),
    "cu_peer_copy": "CUpti_ActivityMemcpyPtoP4",
    "cu_call": "CUpti_CallbackData",

    "InitializeInjectionNvtx2": "NvtxInitializeInjectionNvtxFunc_t",
    "nvt_callbacks": "NvtxExportTableCallbacks",

    "ITT_SCOPE_OFFLOAD": "__itt_collection_scope_offload",
    "itt_function": "__itt_api_info",
    "itt_global": "__itt_global",

    "RSMI_INIT_FLAG_THREAD_ONLY_MUTEX": "RSMI_INIT_FLAG_THRAD_ONLY_MUTEX",
    "ROCTX_DOMAIN": "ACTIVITY_DOMAIN_ROCTX",
    "ROCTX_MARK": "ROCTX_API_ID_roctxMarkA",
    "ROCTX_POP": "ROCTX_API_ID_roctxRangePop",
    "ROCTX_PUSH": "ROCTX_API_ID_roctxRangePushA",
    "ROCTX_START": "ROCTX_API_ID_roctxRangeStartA",
    "ROCTX_STOP": "ROCTX_API_ID_roctxRangeStop",
    "roctx_arguments": "((roctx_api_data_t *)0)->args.roctxRangeStartA",
    "roctx_control_table": "roctxControlApiTable_t",
    "roctx_core_table": "roctxCoreApiTable_t",
    "RP_AGENT_GPU": "ROCPROFILER_AGENT_TYPE_GPU",
    "rp_counter": "rocprofiler_counter_info_v0_t",
    "rp_device": "rocprofiler_agent_v0_t",
    "RP_HIP_RESULT_SIZE": "sizeof(rocprofiler_hip_api_retval_t)",
    "RP_MARK": "ROCPROFILER_MARKER_CORE_API_ID_roctxMarkA",
    "RP_PAUSE": "ROCPROFILER_MARKER_CONTROL_API_ID_roctxProfilerPause",
    "RP_POP": "ROCPROFILER_MARKER_CORE_API_ID_roctxRangePop",
    "RP_PUSH": "ROCPROFILER_MARKER_CORE_API_ID_roctxRangePushA",
    "RP_RESUME": "ROCPROFILER_MARKER_CONTROL_API_ID_roctxProfilerResume",
    "RP_START": "ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStartA",
    "RP_STOP": "ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStop",
    "rp_agent": "rocprofiler_agent_v0_t",
    "rp_copy": "rocprofiler_callback_tracing_memory_copy_data_t",
    "rp_dispatch": "rocprofiler_callback_tracing_kernel_dispatch_data_t",
    "rp_marker": "rocprofiler_callback_tracing_marker_api_data_t",
    "rp_symbol": "rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t",

    "Py_READONLY": "READONLY",
    "Py_T_PYSSIZET": "T_PYSSIZET",
    "python38_type": "PyTypeObject",

    "HOTSPOT_HEAT": "1ULL << SMU_THROTTLER_TEMP_HOTSPOT_BIT",
    "MEMORY_HEAT": "1ULL << SMU_THROTTLER_TEMP_MEM_BIT",
    "REGULATOR_ALARM": "1ULL << SMU_THROTTLER_VRHOT0_BIT",
    "SECOND_POWER_LIMIT": "1ULL << SMU_THROTTLER_PPT1_BIT",

    "ALL_ENGINES": "ZES_ENGINE_GROUP_ALL",
    "ANY_HEAT": "ZES_FREQ_THROTTLE_REASON_FLAG_THERMAL",
    "ANY_POWER": "ZES_FREQ_THROTTLE_REASON_FLAG_POWER",
    "ANY_VOLTAGE": "ZES_FREQ_THROTTLE_REASON_FLAG_VOLTAGE",
    "BURST_POWER": "ZES_FREQ_THROTTLE_REASON_FLAG_BURST_PWR_CAP",
    "CARD": "ZES_POWER_DOMAIN_CARD",
    "COMPUTE_ENGINE": "ZES_ENGINE_GROUP_COMPUTE_SINGLE",
    "COPY_ENGINE": "ZES_ENGINE_GROUP_COPY_SINGLE",
    "CURRENT": "ZES_FREQ_THROTTLE_REASON_FLAG_CURRENT_LIMIT",
    "DENIED": "ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS",
    "DEVICE_MEMORY": "ZES_MEM_LOC_DEVICE",
    "GPU_CLOCK": "ZES_FREQ_DOMAIN_GPU",
    "GPU_SENSOR": "ZES_TEMP_SENSORS_GPU",
    "HEAT": "ZES_FREQ_THROTTLE_REASON_FLAG_THERMAL_LIMIT",
    "HOTTEST_SENSOR": "ZES_TEMP_SENSORS_GLOBAL",
    "LOST": "ZE_RESULT_ERROR_DEVICE_LOST",
    "MEMORY_CLOCK": "ZES_FREQ_DOMAIN_MEMORY",
    "MEMORY_SENSOR": "ZES_TEMP_SENSORS_MEMORY",
    "PACKAGE": "ZES_POWER_DOMAIN_PACKAGE",
    "SET_RANGE": "ZES_FREQ_THROTTLE_REASON_FLAG_SW_RANGE",
    "STACK": "ZES_POWER_DOMAIN_STACK",
    "SYSTEM_MEMORY": "ZES_MEM_LOC_SYSTEM",
    "UNSUPPORTED": "ZE_RESULT_ERROR_UNSUPPORTED_FEATURE",
    "ZE_POOL_FLAG_MAPPED_TIMESTAMP": "ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP",
    "ZE_POWER_DOMAIN_GPU": "ZES_POWER_DOMAIN_GPU",
    "ZE_METRIC_RESOLUTION_TYPE": "ZET_STRUCTURE_TYPE_METRIC_GLOBAL_TIMESTAMPS_RESOLUTION_EXP",
    "ze_group_clock_reader": "zetMetricGroupGetGlobalTimestampsExp",
    "ze_metric_resolution": "zet_metric_global_timestamps_resolution_exp_t",
    "ZES_SLOT_DEVICE_GET": slot("zes_device_dditable_t", "pfnGet"),
    "ZES_SLOT_DRIVER_GET": slot("zes_driver_dditable_t", "pfnGet"),
    "ZES_SLOT_INIT": slot("zes_global_dditable_t", "pfnInit"),
}

# The vendors' names for our members.
MEMBERS = {
    "agent": "agent_id",
    "append_mode": "hwBufferAppendMode",
    "availability": "pCounterAvailabilityImage",
    "buffer_size": "hardwareBufferSize",
    "chip": "pChipName",
    "code_object": "code_object_id",
    "completed": "numCompletedSamples",
    "config": "pConfigImage",
    "config_size": "configImageSize",
    "context": "contextId context_id",
    "context_id": "contextUid",
    "correlation": "correlationId",
    "count": "numMetrics",
    "data": "tool_data",
    "destination": "dst_agent_id",
    "device": "deviceId deviceIndex",
    "dispatch": "dispatch_id",
    "end": "end_timestamp",
    "end_time": "endTimestamp",
    "fallback": "null_func",
    "frequency": "timerResolution",
    "function": "functionName",
    "functions": "api_list_ptr",
    "grid": "gridId grid_size",
    "group_bytes": "group_segment_size",
    "hardware_unit": "pHwUnit",
    "host": "pHostObject",
    "image": "pCounterAvailabilityImage pCounterData pCounterDataImage",
    "image_size": "counterAvailabilityImageSize counterDataImageSize counterDataSize",
    "index": "rangeIndex sampleIndex",
    "info_size": "size",
    "initial": "init_func",
    "interval": "samplingInterval",
    "kernel": "kernel_id",
    "library": "lib",
    "library_path": "dll_path_ptr",
    "location": "location_id",
    "mark": "roctxMarkA_fn",
    "module_table": "GetModuleFunctionTable",
    "name": "kernel_name nameA pMetricName",
    "names": "pMetricNames ppMetricNames",
    "parameters": "functionParams",
    "passes": "numOfPasses",
    "pause": "roctxProfilerPause_fn",
    "pop": "roctxRangePop_fn",
    "populated": "numPopulatedSamples",
    "private_bytes": "private_segment_size",
    "product": "product_name",
    "push": "roctxRangePushA_fn",
    "queue": "queue_id",
    "result": "functionReturnValue retval",
    "resume": "roctxProfilerResume_fn",
    "sampler": "pPmSamplingObject",
    "samples": "maxSamples",
    "scratch": "correlationData",
    "site": "callbackSite",
    "size": "structSize struct_size",
    "slot": "func_ptr",
    "source": "src_agent_id",
    "start": "start_timestamp roctxRangeStartA_fn",
    "start_time": "startTimestamp",
    "stop": "roctxRangeStop_fn",
    "stop_reason": "decodeStopReason",
    "stream": "streamId",
    "symbol": "symbolName",
    "text": "strA",
    "thread": "thread_id",
    "total": "numTotalSamples",
    "type": "metricType",
    "unit": "pDimUnit",
    "valid_bits": "timestampValidBits",
    "values": "pMetricValues",
    "wide_name": "nameW",
    "wide_text": "strW",
    "workgroup": "workgroup_size",
}

# As THEIR STRUCTURE.OUR MEMBER: those that only fill a place.
UNUSED_MEMBERS = either(r"""
    .*\.\w*(unused|reserved)\w* .*Kernel\d+\.(\w+_kind|bytes)
    .*Memset\d\.\w+_kind
    .*PtoP\d\.ends nvmlGpmMetric_t\.metric_info rocprofiler_.*\.(correlation|older|second_argument)
    """)

# Structures of which we declare only the beginning, and those that we give more room.
BEGINNINGS = either("""cu_(kernel|copy|peer_copy) rp_(agent|copy|device|dispatch|symbol)
    _*itt_global roctx_core_table pm_host_open pm_properties python38_type
    """ + " ".join(LATER_LEVEL_ZERO))
ROOMY = either("nv_gpm_query")

# Our structure and theirs, where a function passes a pointer that must be cast before use.
CASTS = [("cu_activity", "CUpti_Activity")]

# Functions whose names the product compares or prints, and which it does not call by that name.
ONLY_NAMED = either(r"""
    cu(GraphLaunch|Launch|LaunchHostFunc|Memcpy|Memset|Profiler(Start|Stop)|Stream(Begin|End)Capture)
    hip(ApiName|CreateChannelDesc|GetError(Name|String)|GetStreamDeviceId|KernelNameRef(ByPtr)?)
    rocprofiler_set_api_table PyThreadState_Get""")

# What no package has a header for, by library.
UNPACKAGED = {
    "CUDA's entry into an injected library": "InitializeInjection",
    "ITT's private part, which the tests with Intel's static library exercise": either(r"""
        ITT_LAST_OLD_BUILD itt_function _*itt_global __itt_api_(info|init) __itt_group_\w+"""),
    "Level Zero after 1.8": either(r"""
        ANY_(HEAT|POWER|VOLTAGE) ZE_THROTTLE_(POWER|THERMAL|VOLTAGE) ZE_POWER_DOMAIN_GPU
        ZE_POOL_FLAG_MAPPED_TIMESTAMP ZES_SLOT_(DEVICE_GET|DRIVER_GET|INIT) zeInitDrivers
        zes(Init|DriverGet|DeviceGet) zesGet(Global|Overclock)ProcAddrTable
        ZE_METRIC_RESOLUTION_TYPE ze_metric_resolution
        ze\w*Graph\w*Ex[pt] zelGetTracerApiProcAddrTable
        ZE_PORT_ERRORS_TYPE ze_port_errors ze_port_error_reader
        zesFabricPortGetFabricErrorCounters
        zeGet(CommandListExp|Graph|ExecutableGraph)ProcAddrTable
        ze_group_clock_reader zetMetricGroupGetGlobalTimestampsExp
        (?i:zet_\w*metric_global_timestamps_resolution_exp\w*)
        """ + " ".join(LATER_LEVEL_ZERO)),
    "NVIDIA's OpenCL extension": r"CL_DEVICE_PCI_(BUS|DOMAIN|SLOT)_ID_NV",
    "Python after 3.11": "PyFunction_SetVectorcall",
    "rocprofiler-register and rocprofiler-sdk": r"(?i:rp_|rocp_reg_|rocprofiler_)\w+",
    "ROCTx": r"(?i:roctx)\w+|ACTIVITY_DOMAIN_ROCTX",
}
UNPACKAGED_AMD_TABLES = [(1, 6), (1, 7), (1, 8), (1, 9)]
