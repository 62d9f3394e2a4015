"""The bytes and the pinning of PyTorch's copies, as CUPTI gives them."""
import sys
import tempfile
from pathlib import Path

from from_docs import Reel
from harness import Daemon

JOB = """
import torch
for size, pin in (1000001, False), (2000002, True):
    host = torch.ones(size, dtype=torch.uint8, pin_memory=pin)
    device = host.cuda()
    host.copy_(device)
device[:300003].copy_(device[1000000:1300003])
torch.cuda.synchronize()
"""


def test_each_copy_has_its_bytes_and_whether_its_host_memory_was_pinned(gpu):
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(Path(folder), simulate=0).start()
        try:
            daemon.ctl("run", "--session", "job", "--trace", "cuda", "--", sys.executable, "-c",
                       JOB)
            transfers = Reel(daemon.reel("job")).transfers()
        finally:
            daemon.close()
    assert sorted(copy for copy in transfers if copy[1] > 300000) == [
        ("copy on device", 300003, -1), ("copy to device", 1000001, 0),
        ("copy to device", 2000002, 1), ("copy to host", 1000001, 0), ("copy to host", 2000002, 1)]
