"""A reel that ends before its run did says so, and a whole one does not."""
import os
import shutil
import signal
import sqlite3

import pytest

from from_docs import Reel
from spooled import freeze_while_spooled, spool_of
from users import needs_root

LACKS_END = "the reel lacks its end"


@pytest.fixture
def copy(daemon):
    """A copy of a live reel and its spool. The daemon is left frozen."""
    daemon.ctl("start", "job")
    freeze_while_spooled(daemon, "job")
    shutil.copy(spool_of(daemon, "job"), daemon.folder / "copy.reel.spool")
    shutil.copy(daemon.reel("job"), daemon.folder / "copy.reel")
    return daemon.folder / "copy.reel"


def warnings(daemon, *args):
    return " ".join(daemon.report(*args)["warnings"])


def test_every_output_tells_of_a_copy_without_its_spool(daemon, copy):
    copy.with_suffix(".reel.spool").unlink()
    assert "no .spool file" in warnings(daemon, copy)
    assert LACKS_END in daemon.ctl("report", copy).stdout
    assert LACKS_END in daemon.ctl("compare", copy, copy).stdout
    daemon.ctl("compare", copy, copy, "--fail-if", "recorded_s>+5%", status=4)
    for kind in ("csv", "chrome", "perfetto", "sqlite", "html", "reel"):
        out = daemon.folder / f"out.{kind}"
        assert LACKS_END in daemon.ctl("export", copy, "--format", kind, "-o", out).stderr
    assert LACKS_END in warnings(daemon, daemon.folder / "out.reel")
    assert LACKS_END in (daemon.folder / "out.html").read_text()
    ((text,),) = sqlite3.connect(daemon.folder / "out.sqlite").execute("SELECT * FROM warnings")
    assert LACKS_END in text


def test_a_live_run_that_is_read_whole_has_no_warning(daemon, copy):
    (daemon.folder / "link.reel").symlink_to(daemon.reel("job"))
    for path in (copy, daemon.reel("job"), daemon.folder / "link.reel"):
        assert warnings(daemon, path) == ""
    daemon.process.send_signal(signal.SIGCONT)
    assert warnings(daemon, "job") == ""
    for name, cut in (("whole", ()), ("late", ("--from", "1ms")), ("early", ("--to", "100ms"))):
        daemon.ctl("export", "job", *cut, "-o", daemon.folder / f"{name}.reel")
        assert warnings(daemon, daemon.folder / f"{name}.reel") == ""


def test_a_spool_of_another_time_is_named(daemon, copy):
    spool, early = copy.with_suffix(".reel.spool"), copy.read_bytes()
    daemon.process.send_signal(signal.SIGCONT)
    daemon.ctl("mark", "job", "folds")
    freeze_while_spooled(daemon, "job")
    shutil.copy(daemon.reel("job"), copy)
    assert "copied at another time" in warnings(daemon, copy)
    assert warnings(daemon, copy, "--to", "100ms") == ""

    spool.write_bytes(spool_of(daemon, "job").read_bytes()[:-1])
    assert "is damaged" in warnings(daemon, copy)
    shutil.copy(spool_of(daemon, "job"), spool)
    copy.write_bytes(early)
    assert "copied at another time" in warnings(daemon, copy)


@needs_root
def test_a_spool_of_another_owner_is_named(daemon, copy):
    os.chown(copy.with_suffix(".reel.spool"), 12345, -1)
    assert "another owner" in warnings(daemon, copy)


def test_a_stopped_reel_that_was_cut_between_frames_lacks_its_end(daemon):
    daemon.ctl("start", "job")
    begun = daemon.reel("job").stat().st_size
    daemon.ctl("stop", "job")
    os.truncate(daemon.reel("job"), begun)
    assert Reel(daemon.reel("job")).of("header")
    for ref in ("job", daemon.reel("job")):
        assert f"{LACKS_END}: it was cut short" in warnings(daemon, ref)
