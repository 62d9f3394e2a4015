"""`gpureel doctor --verify` against the real nvidia-smi."""
import json
import socket


def test_the_figures_agree_with_nvidia_smi(daemon, gpu):
    result = daemon.ctl("doctor", "--verify", "--json", status=None)
    print(result.stdout)
    first = json.loads(result.stdout)["gpus"][0]
    agreeing = {each["metric"] for each in first["figures"] if each["verdict"] == "agrees"}
    assert agreeing >= {"power", "energy", "power.limit", "busy", "memory.used", "memory.total",
                        "temperature", "clock", "memory.clock"}
    assert (result.returncode, first["tool"]) == (0, "nvidia-smi")
    assert gpu not in result.stdout and f'"{socket.gethostname()}"' not in result.stdout
