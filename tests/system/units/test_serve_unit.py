"""The endpoint's unit, from the package and under a real systemd."""
import pytest

from endpoint import ENERGY, Page
from harness import wait_for

pytestmark = pytest.mark.packaged

GET = r"exec 3<>/dev/tcp/127.0.0.1/9840; printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3; cat <&3"


def wait_for_page(served, name):
    def scrape():
        page = Page(served.run(GET, "bob").stdout.decode().partition("\r\n\r\n")[2])
        return name in page.names() and page
    return wait_for(scrape, name)


def test_it_is_off_then_unprivileged_and_names_sessions_only_by_choice(served):
    assert served.sh("systemctl is-enabled gpureel-serve", status=1) == "disabled"
    assert not served.is_active("gpureel-serve")
    served.sh("test -x /usr/libexec/gpureel/gpureel-slurm -a -s /usr/share/gpureel/alerts.yml")
    served.sh("gpureel start job", user="alice")

    served.sh("systemctl enable --now gpureel-serve")
    assert "alice" not in wait_for_page(served, "gpureel_power_watts").text
    served.sh("systemd-analyze security --threshold=15 gpureel-serve.service")

    served.write("/etc/gpureel/gpureeld.conf", "[access]\nobserver_group = gpureel-serve\n")
    served.override("gpureel-serve.service", "Environment=OPTIONS=--all-users")
    served.sh("systemctl daemon-reload; systemctl reload gpureeld; systemctl restart gpureel-serve")
    assert wait_for_page(served, "gpureel_session_info").value("gpureel_session_info", user="alice")

    pid = served.show("gpureel-serve", "MainPID")
    served.sh("systemctl restart gpureeld.socket gpureeld")
    wait_for_page(served, ENERGY)
    assert served.show("gpureel-serve", "MainPID") == pid

    served.sh("dpkg --remove gpureel")
    assert not served.is_active("gpureel-serve")
