"""Who may do what, with real uids."""
import errno
import json
import os
import subprocess

import pytest

from application import Application
from from_docs import Reel
from harness import now_ns, wait_for
from users import ADMINS, ALICE, BOB, User, needs_root

pytestmark = needs_root

REQUESTS = ("pause", "resume", "mark", "set", "stop", "reel", "watch", "rm")


@pytest.fixture
def daemon(make_daemon, faults):
    return make_daemon(env=faults.env).configure(f"[access]\nadmin_group = {ADMINS}\n").start()


@pytest.fixture
def alice(daemon):
    return User(daemon, ALICE)


@pytest.fixture
def bob(daemon):
    return User(daemon, BOB)


def listed(user, *args):
    runs = json.loads(user.ctl("list", "--json", *args).stdout)
    return [(run["user"], run["name"], run["state"]) for run in runs]


def test_names_belong_to_a_user(alice, bob):
    alice.ctl("start", "train")
    bob.ctl("start", "train")
    bob.ctl("pause", "train")
    assert listed(alice) == [(str(ALICE), "train", "recording")]
    assert listed(bob, "--user", BOB) == [(str(BOB), "train", "paused")]


def test_a_user_can_neither_touch_nor_learn_of_another_s_session(daemon, alice, bob):
    alice.ctl("start", "secret-model")
    with bob.connect() as client:
        def answers(name, **more):
            replies = [client.ask(type=kind, name=name, **more) for kind in REQUESTS]
            replies.append(client.ask(type="open", origin="library", name=name, run=1, **more))
            return {(reply["code"], reply["message"].replace(name, "NAME")) for reply in replies}

        assert answers("secret-model") == answers("secret-mode1") == answers("x-y-z")
        assert {code for code, _ in answers("secret-model")} == {"not_found"}
        assert answers("secret-model", user=str(ALICE)) == answers("x-y-z", user="no-such-user")
        assert {code for code, _ in answers("secret-model", user=str(ALICE))} == {"denied"}
        assert client.ask(type="list", user=str(ALICE))["code"] == "denied"
        planted = client.ask(type="open", origin="start", name="x", user=str(ALICE))
        assert planted["code"] == "denied"
        assert client.descriptors == []
    assert listed(bob) == [] and listed(alice) == [(str(ALICE), "secret-model", "recording")]
    peek = subprocess.run(["ls", daemon.state_dir], capture_output=True, **bob.credentials)
    assert b"Permission denied" in peek.stderr


@pytest.mark.parametrize("uid, groups", [(0, []), (BOB, [ADMINS])])
def test_an_administrator_picks_with_user(daemon, alice, uid, groups):
    admin = User(daemon, uid, groups)
    alice.ctl("start", "train")
    admin.ctl("pause", "train", status=1)
    assert "name its owner with --user" in admin.ctl("pause", "train", status=1).stderr
    admin.ctl("pause", "train", "--user", ALICE)
    assert listed(admin) == [(str(ALICE), "train", "paused")]
    admin.ctl("stop", "train", "--user", ALICE)
    admin.ctl("report", "train", "--user", ALICE)
    admin.ctl("rm", "train", "--user", ALICE)
    assert listed(alice) == []


def test_a_reload_takes_the_group_s_rights_from_open_connections(daemon):
    with User(daemon, BOB, [ADMINS]).connect() as client:
        client.ok(type="list", user=str(ALICE))
        daemon.configure("")
        assert client.ask(type="list", user=str(ALICE))["code"] == "denied"


def test_the_owner_of_a_locked_session_can_only_read_and_annotate_it(daemon, alice):
    assert "administrator" in alice.ctl("start", "mine", "--locked", status=1).stderr
    daemon.ctl("start", "job", "--user", ALICE, "--locked", "--gpus", "0",
               "--label", "account=hers")
    for args in (["pause"], ["resume"], ["stop"], ["set", "--gpus", "all"],
                 ["set", "--label", "account=theirs"], ["set", "--label", "account="]):
        assert "locked" in alice.ctl(*args, "job", status=1).stderr

    app = Application(alice).join("job", gpus="all")
    assert app.pause().result == -errno.EPERM
    app.ranges("step", 3)
    app.close()
    alice.ctl("mark", "job", "noted")
    alice.ctl("start", "job", "--join", "--label", "account=theirs")
    report = json.loads(alice.ctl("report", "job", "--json").stdout)
    assert [gpu["id"] for gpu in report["gpus"]] == ["sim-0"]
    assert report["runs"][0]["labels"] == {"account": "hers"}
    assert (report["ranges"][0]["count"], report["marks"][0]["text"]) == (3, "noted")

    daemon.ctl("stop", "job", "--user", ALICE)
    assert "locked" in alice.ctl("rm", "job", status=1).stderr
    daemon.ctl("rm", "job", "--user", ALICE)


@pytest.mark.parametrize("join", [[], ["--join"]])
def test_an_owner_cannot_keep_a_locked_session_from_starting(daemon, alice, join):
    daemon.configure("[limits]\nsessions = 2\n")
    alice.ctl("start", "job")
    alice.ctl("mark", "job", "hers")
    alice.ctl("start", "other")
    started = daemon.json("start", "job", "--user", ALICE, "--locked", *join)
    assert (started["run"], started["locked"]) == (2, True)
    assert "live" in alice.ctl("start", "job", status=1).stderr
    assert "live" in daemon.ctl("start", "job", "--user", ALICE, "--locked", status=1).stderr
    displaced = json.loads(alice.ctl("report", "job@1", "--json").stdout)
    assert displaced["marks"][0]["text"] == "hers"


def test_an_owner_at_their_disk_limit_cannot_cause_a_gap_in_a_locked_session(daemon, alice):
    daemon.configure("[limits]\ndisk = 16K\n")
    daemon.ctl("start", "job", "--user", ALICE, "--locked")
    app = Application(alice).join("job")
    while "disk limit" not in alice.ctl("mark", "job", os.urandom(2000).hex(), status=None).stderr:
        pass
    full = now_ns()
    app.ranges("step", 1000)
    app.close()
    wait_for(lambda: any(time > full + 1e9 for time, _ in
                         Reel(daemon.reel("job", uid=ALICE)).samples("power")), "later samples")

    daemon.ctl("stop", "job", "--user", ALICE)
    report = json.loads(alice.ctl("report", "job", "--json").stdout)
    assert report["energy_complete"] and not report["ranges"]
    (gap,) = report["gaps"]
    assert "events of process" in gap["reason"] and "disk limit" in gap["reason"]


def test_until_pid_does_not_make_another_user_s_process_the_session_s(daemon, faults, alice, bob):
    his = bob.spawn("cat")
    faults.set(f"process 0 {his.pid} 1e9 0.5")
    for pid in (his.pid, os.getpid()):
        alice.ctl("start", "watch", "--until-pid", pid)
        alice.ctl("stop", "watch")
        assert json.loads(alice.ctl("report", "watch", "--json").stdout)["gpus"][0]["shared"]

    daemon.ctl("start", "watch", "--until-pid", his.pid)
    daemon.ctl("stop", "watch")
    assert daemon.report("watch")["gpus"][0]["shared"] is False


def test_another_user_s_process_is_never_named(daemon, faults, alice, bob):
    hers, his = alice.spawn("cat"), bob.spawn("tee")
    faults.set(f"process 0 {hers.pid} 1e9 0.5", f"process 1 {his.pid} 2e9 0.5")
    alice.ctl("start", "train")
    with alice.connect() as client:
        assert all("pid" not in series for series in client.ok(type="metrics")["metrics"])
    alice.ctl("stop", "train")

    report = json.loads(alice.ctl("report", "train", "--json").stdout)
    assert [gpu["shared"] for gpu in report["gpus"]] == [False, True]
    reel = Reel(daemon.reel("train", uid=ALICE))
    named = {(s["pid"], s["process"]) for s in reel.of("series") if "pid" in s}
    assert named == {(hers.pid, "cat")}
    assert reel.samples("process.memory", "sim-1") == []


def test_one_user_s_limits_are_not_another_s(daemon, alice, bob):
    daemon.configure("[limits]\nsessions = 1\nconnections = 3\n")
    alice.ctl("start", "one")
    assert "`sessions`" in alice.ctl("start", "two", status=1).stderr
    with alice.connect(), alice.connect(), alice.connect():
        assert "`connections`" in alice.ctl("list", status=1).stderr
        bob.ctl("start", "one")
