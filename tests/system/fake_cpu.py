"""RAPL zones and Grace's power sensors on a FakeHost, as the kernel lays them out."""
from fake_host import link, write

RANGE_UJ = 262_143_328_850


def add_zone(host, zone, name, joules=0):
    """`zone` is such as intel-rapl:0:1, which lies in intel-rapl:0. Gives its folder."""
    parts = zone.split(":")
    folder = host.sys.joinpath("devices/virtual/powercap",
                               *(":".join(parts[:end + 1]) for end in range(len(parts))))
    write(folder, {"name": name, "max_energy_range_uj": RANGE_UJ})
    set_joules(folder, joules)
    link(host.sys / "class/powercap" / zone, folder)
    return folder


def set_joules(folder, joules):
    """A negative number is that far below the wrap."""
    write(folder, {"energy_uj": round(joules * 1e6) % RANGE_UJ})


def add_power_meter(host, number, label, watts):
    """Gives its folder."""
    device = host.sys / f"devices/LNXSYSTM:00/LNXSYBUS:00/ACPI000D:{number:02}"
    write(device, {"power1_oem_info": label, "power1_average": round(watts * 1e6),
                   "power1_average_interval": 50})
    link(device / f"hwmon/hwmon{number}/device", device)
    link(host.sys / f"class/hwmon/hwmon{number}", device / f"hwmon/hwmon{number}")
    return device
