"""The container image, and the DaemonSet's commands in it. chroot stands in for the runtime."""
import gzip
import hashlib
import json
import shutil
import subprocess
import tarfile

import pytest
import yaml

from fake_nvml import FakeNvml
from harness import BUILD, PATIENCE_S, ROOT, children_of, wait_for
from test_packages import ARCH, built
from users import needs_root

pytestmark = needs_root
MANIFESTS = ROOT / "units/kubernetes"

# Every process ends with `read`.
BOOT = """
mount -t proc proc proc; mount --rbind /dev dev; mount -t sysfs sysfs sys
ip link set lo up
echo; read -r _
"""


class Pod:
    """The unpacked image, with a network and pids of its own."""

    def __init__(self, root):
        with tarfile.open(built(f"*-{ARCH}.oci.tar")) as archive:
            def blob(descriptor):
                digest = descriptor["digest"].removeprefix("sha256:")
                data = archive.extractfile(f"blobs/sha256/{digest}").read()
                assert (hashlib.sha256(data).hexdigest(), len(data)) == (digest, descriptor["size"])
                return data
            image, = json.load(archive.extractfile("index.json"))["manifests"]
            manifest = json.loads(blob(image))
            config, layer = json.loads(blob(manifest["config"])), blob(*manifest["layers"])
        layer = gzip.decompress(layer)
        assert config["rootfs"]["diff_ids"] == [f"sha256:{hashlib.sha256(layer).hexdigest()}"]
        subprocess.run(["tar", "-xC", root], input=layer, check=True)

        self.root, self.env = root, config["config"]["Env"]
        self.name = image["annotations"]["org.opencontainers.image.ref.name"]
        self.processes = [subprocess.Popen(
            ["unshare", "--mount", "--net", "--pid", "--kill-child", "sh", "-ec", BOOT], cwd=root,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)]
        assert self.processes[0].stdout.readline()
        self.enter = ["nsenter", f"--target={children_of(self.processes[0].pid)[0]}", "--mount",
                      "--net", "--pid"]

    def command(self, container, words):
        """Runs as the container would, with its user, capabilities and environment."""
        context = container["securityContext"]
        assert context["capabilities"]["drop"] == ["ALL"]
        added = "".join(f",+{name.lower()}" for name in context["capabilities"].get("add", []))
        env = {each["name"]: each.get("value", "gpu01") for each in container.get("env", [])}
        return [*self.enter, "setpriv", f"--bounding-set=-all,+sys_chroot,+setuid,+setgid{added}",
                "chroot", "--groups=", f"--userspec={context['runAsUser']}:{context['runAsGroup']}",
                self.root, "/bin/env", "-i", *self.env, *map("=".join, env.items()),
                *(word.replace("$(NODE)", env.get("NODE", "")) for word in words)]

    def start(self, container):
        self.processes.append(subprocess.Popen(self.command(container, container["command"])))

    def output(self, container, *words):
        return subprocess.check_output(self.command(container, words), timeout=PATIENCE_S)


@pytest.fixture
def pod(tmp_path):
    made = Pod(tmp_path)
    yield made
    for process in made.processes:
        process.communicate(timeout=PATIENCE_S)


def test_the_image_records_by_itself(pod):
    root = {"securityContext": {"runAsUser": 0, "runAsGroup": 0, "capabilities": {"drop": ["ALL"]}},
            "env": [{"name": "GPUREEL_SIMULATE", "value": "1"}, {"name": "HOME", "value": "/root"}]}
    pod.output(root, "gpureel", "run", "-o", "/tmp/nap.reel", "--", "sh", "-c", "sleep 0.3")
    report = json.loads(pod.output(root, "gpureel", "--json", "report", "/tmp/nap.reel"))
    assert report["energy_j"] > 0
    image, = yaml.safe_load((MANIFESTS / "kustomization.yaml").read_text())["images"]
    assert pod.name == f"{image['newName']}:{image['newTag']}"


def test_the_daemonset_keeps_the_hosts_history_and_serves_metrics(pod):
    spec = yaml.safe_load((MANIFESTS / "daemonset.yaml").read_text())["spec"]["template"]["spec"]
    containers = {each["name"]: each for each in spec["initContainers"] + spec["containers"]}
    empty = {volume["name"] for volume in spec["volumes"] if "emptyDir" in volume}
    for mount in (mount for each in containers.values() for mount in each["volumeMounts"]):
        path = pod.root / mount["mountPath"][1:]
        path.mkdir(parents=True, exist_ok=True)
        if mount["name"] in empty:
            path.chmod(0o777)
    (pod.root / "etc/gpureel/gpureeld.conf").write_text((MANIFESTS / "gpureeld.conf").read_text())

    # As NVIDIA's runtime would bring it.
    FakeNvml(pod.root / "tmp", count=1)
    shutil.copy(BUILD / "tests/fakes/nvml/new/libnvidia-ml.so.1", pod.root / "lib")
    containers["nvidia"]["env"].append({"name": "FAKE_NVML_SETTINGS",
                                        "value": "/tmp/nvml-settings"})

    for container in spec["initContainers"]:
        if container.get("restartPolicy") == "Always":
            pod.start(container)
            probe = pod.command(container, container["startupProbe"]["exec"]["command"])
            wait_for(lambda: subprocess.call(probe) == 0, container["name"], every_s=0.2)
        else:
            pod.output(container, *container["command"])
    pod.start(containers["endpoint"])

    def scrape():
        return subprocess.run(pod.command(containers["endpoint"], [
            "busybox", "wget", "-qO-", "http://127.0.0.1:9840/metrics"]), text=True,
            stdout=subprocess.PIPE).stdout
    wait_for(lambda: 'Hostname="gpu01"' in scrape(), "metrics", every_s=0.2)
    assert 'session="host"' in scrape()

    def history():
        return json.loads(pod.output(containers["daemon"], "gpureel", "--json", "report", "--from",
                                     "-10m"))
    wait_for(lambda: history()["energy_j"], "the host's history", every_s=0.2)
    assert history()["runs"][0]["host"] == "gpu01"
