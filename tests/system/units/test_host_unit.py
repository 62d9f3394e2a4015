"""The unit that records the whole host, from the package and under a real systemd."""
import pytest

pytestmark = pytest.mark.packaged


def test_it_is_off_then_rolls_across_restarts_and_goes_with_the_package(served):
    def runs():
        return [(run["run"], run["state"], run["keep"]) for run in served.json("list", user=None)]

    keep = {"age_s": 86400, "size_bytes": 2 << 30}
    assert served.sh("systemctl is-enabled gpureel-host", status=1) == "disabled"
    served.sh("systemctl enable --now gpureel-host; systemctl restart gpureeld")
    assert runs() == [(1, "recording", keep)]
    served.sh("systemd-analyze security --threshold=20 gpureel-host.service")

    served.sh("systemctl restart gpureel-host")
    assert runs() == [(1, "stopped", None), (2, "recording", keep)]
    report = served.json("report --from -10m", user=None)
    assert [run["ref"] for run in report["runs"]] == ["host@1", "host@2"] and report["energy_j"] > 0
    assert "no process" in served.sh("gpureel report --from -10m", user="alice", status=1)

    served.sh("dpkg --remove gpureel")
    assert not served.is_active("gpureel-host")
    served.sh("test -z \"$(ls /var/lib/gpureel/live)\"")
