"""No call on the state folder holds up the event loop, nor one user's long job another user."""
import contextlib
import os
import select

import pytest

from fake_machine import FakeMachine
from from_docs import Connection
from harness import wait_for
from users import ALICE, BOB, User, needs_root

pytestmark = pytest.mark.threaded


@pytest.fixture
def machine(folder):
    return FakeMachine(folder)


@pytest.fixture
def daemon(make_daemon, machine):
    return make_daemon(env=machine.env).configure("").start()


def store_old_runs(daemon, uid, count):
    reels = daemon.reel("old", uid=uid).parent
    reels.mkdir(exist_ok=True)
    for number in range(count):
        (reels / f"old@{number + 1}.reel").touch()
        os.utime(reels / f"old@{number + 1}.reel", (1e9, 1e9))
    return reels


def is_answered(client):
    return bool(select.select([client.socket], [], [], 0)[0])


def record_a_run(user):
    user.ctl("start", "job")
    user.ctl("mark", "job", "written")
    user.ctl("stop", "job")
    assert "written" in user.ctl("report", "job", "--json").stdout
    assert "stopped" in user.ctl("list").stdout
    user.ctl("rm", "job")


def test_a_folder_that_hangs_leaves_the_loop_answering(daemon, machine):
    daemon.ctl("run", "--session", "stored", "--", "true")
    daemon.ctl("run", "--session", "doomed", "--", "true")
    daemon.ctl("start", "live")
    requests = [dict(type="list"), dict(type="reel", name="stored"), dict(type="rm", name="doomed"),
                dict(type="open", name="new", origin="start"), dict(type="pause", name="live")]
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Connection(daemon.socket)) for _ in requests]
        viewer = stack.enter_context(Connection(daemon.socket))
        with machine.blocked_paths(daemon.reel("live").parents[1]) as blocked:
            wait_for(blocked, "a call on the folder")
            for client, request in zip(clients, requests):
                client.send(**request)
            wait_for(lambda: viewer.ok(type="monitor")["runs"][0]["state"] == "paused")
            assert len(daemon.json("gpus")) == 2
            assert not any(map(is_answered, clients))
        assert [client.receive()["type"] for client in clients] == ["ok"] * len(requests)
    assert daemon.states() == {"live@1": "paused", "new@1": "recording", "stored@1": "stopped"}


@needs_root
def test_one_user_s_retention_holds_up_no_other_user(daemon, machine):
    reels = store_old_runs(daemon, ALICE, 200)
    with machine.blocked_paths(f"{ALICE}/") as blocked:
        daemon.configure("[retention]\nmax_age = 30d\n")
        wait_for(blocked, "retention to reach Alice")
        record_a_run(User(daemon, BOB))
        assert len(list(reels.glob("*.reel"))) == 200
    wait_for(lambda: not list(reels.glob("*.reel")), "retention to finish")
    User(daemon, ALICE).ctl("start", "old")
    assert daemon.reel("old", 201, ALICE).exists()


@needs_root
def test_one_user_s_listing_holds_up_no_other_user(daemon, machine):
    store_old_runs(daemon, ALICE, 3)
    with User(daemon, ALICE).connect() as client:
        with machine.blocked_paths(f"{ALICE}/") as blocked:
            client.send(type="list")
            wait_for(blocked, "the listing to begin")
            record_a_run(User(daemon, BOB))
            assert not is_answered(client)
        assert len(client.receive()["runs"]) == 3


def test_opens_that_arrive_while_a_reel_is_made_share_the_run(daemon, machine):
    daemon.ctl("run", "--", "true")
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Connection(daemon.socket)) for _ in range(6)]
        with machine.blocked_paths(daemon.reel("job").parents[1]) as blocked:
            for client in clients:
                client.send(type="open", name="job", origin="run", join=True)
            wait_for(blocked, "the reel to be begun")
            daemon.json("gpus")
        assert [client.receive()["session"]["run"] for client in clients] == [1] * len(clients)


def test_a_peer_may_go_while_its_request_is_with_the_disk(daemon, machine):
    daemon.ctl("run", "--session", "stored", "--", "true")
    with machine.blocked_paths(f"{os.getuid()}/") as blocked:
        with Connection(daemon.socket) as client:
            client.send(type="watch", name="stored", size=0)
            wait_for(blocked, "the run to be looked up")
        daemon.json("gpus")
    assert daemon.states() == {"stored@1": "stopped"}
