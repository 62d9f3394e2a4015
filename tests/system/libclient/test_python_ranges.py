"""The Python package's ranges and other events, in every kind of concurrency."""
import shutil

from annotated import endings
from harness import BUILD
from python_scripts import LIBRARY, script_record, script_run
from recorded import Recorded


def spans(reel):
    return sorted((start, end) for _, start, end, *_ in reel.ranges())


def test_ranges_marks_values_and_counts(daemon):
    reel = script_record(daemon, r"""
        import fractions

        @gpureel.range("call")
        def factorial(n):
            "Documented."
            return n * factorial(n - 1) if n else 1

        with gpureel.range("größe\0\udc80"):
            assert factorial(3) == 6 and factorial.__doc__ == "Documented."
        gpureel.mark("done")
        gpureel.value("loss", fractions.Fraction(1, 4))
        gpureel.count("tokens", 7)
    """)
    assert endings(reel) == 4 * ["call"] + [r"größe\x00\udc80"]
    assert reel.marks() == ["done"]
    assert (reel.numbers("values"), reel.numbers("counts")) == ([("loss", 0.25)], [("tokens", 7)])


def test_a_range_has_a_weight_or_a_function_that_gives_one_at_its_end(daemon):
    reel = script_record(daemon, """
        import asyncio, contextlib

        @gpureel.range("served", weight=2)
        async def serve():
            pass

        asyncio.run(serve())
        with gpureel.range("late", weight=lambda: len(tokens)), gpureel.range("plain"):
            tokens = [1, 2, 3]
        with contextlib.suppress(KeyError), gpureel.range("raised", weight=lambda: 1 / 0):
            raise KeyError
        for wrong in -1, float("nan"), "3":
            with contextlib.suppress(ValueError, TypeError), gpureel.range("wrong", weight=wrong):
                pass
    """)
    assert endings(reel) == ["served", "plain", "late", "raised"]
    assert [weight for record in reel.of("weights") for weight in record["weights"]] == [2, 3]


def test_sync_comes_before_both_ends_and_a_failure_still_ends_the_range(daemon):
    reel = script_record(daemon, """
        import contextlib
        with gpureel.range("synced", sync=lambda: gpureel.mark("sync")):
            pass
        with contextlib.suppress(KeyError), gpureel.range("raised", [None].pop):
            raise KeyError
        with contextlib.suppress(IndexError), gpureel.range("sync raised", [None].pop):
            pass
        with gpureel.range("last"):
            pass
    """)
    assert endings(reel) == ["synced", "raised", "sync raised", "last"]
    first, second = sorted(mark["time"] for mark in reel.of("mark"))
    start, end = spans(reel)[0]
    assert first <= start <= second <= end


def test_generators_that_interleave_keep_their_own_ranges(daemon):
    reel = script_record(daemon, """
        @gpureel.range("shared")
        def echo():
            return (yield "ready")

        first, second = echo(), echo()
        assert next(first) == next(second) == "ready"
        try:
            first.send("result")
        except StopIteration as stop:
            gpureel.mark(stop.value)
        second.close()
    """)
    (_, first_end), (second_start, second_end) = spans(reel)
    assert second_start < first_end < second_end and reel.marks() == ["result"]


def test_one_object_that_is_open_many_times(daemon):
    reel = script_record(daemon, """
        import contextlib
        shared = gpureel.range("shared")

        def hold():
            with shared:
                yield

        held = [hold() for _ in range(3)]
        [next(generator) for generator in held]
        with contextlib.ExitStack() as stack, shared, shared:
            stack.enter_context(gpureel.range("stacked"))
        for index in 1, 0, 2:
            held[index].close()
        with gpureel.range("last"):
            pass
    """)
    ends = [end for _, end in spans(reel)]
    assert sorted(range(7), key=ends.__getitem__) == [4, 3, 5, 1, 0, 2, 6]


def test_tasks_that_interleave_keep_their_own_ranges(daemon):
    reel = script_record(daemon, """
        import asyncio

        async def stream():
            try:
                yield (yield 1)
            except KeyError:
                yield "caught"
            finally:
                gpureel.mark("closed")

        async def main():
            gates = {name: asyncio.Event() for name in "abc"}
            tasks = {name: asyncio.create_task(gpureel.range(name)(gate.wait)())
                     for name, gate in gates.items()}
            await asyncio.sleep(0)
            for name in "bac":
                gates[name].set()
                assert await tasks[name]

            items = gpureel.range("stream")(stream)()
            assert (await items.asend(None), await items.asend(2)) == (1, 2)
            assert await items.athrow(KeyError()) == "caught"
            await items.aclose()
            assert [item async for item in gpureel.range("whole")(stream)()] == [1, None]

        asyncio.run(main())
    """)
    assert endings(reel) == ["b", "a", "c", "stream", "whole"]
    assert reel.marks() == ["closed", "closed"]


def test_threads_share_one_range_object(daemon):
    reel = script_record(daemon, """
        import threading
        sys.setswitchinterval(1e-6)
        shared = gpureel.range("shared")

        def work():
            for _ in range(1000):
                with gpureel.range("own"), shared:
                    pass

        threads = [threading.Thread(target=work) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    """)
    ranges = sorted((thread, start, end, name) for name, start, end, thread, _ in reel.ranges())
    assert [name for *_, name in ranges] == 4000 * ["own", "shared"]
    assert all(inner[2] <= outer[2] for outer, inner in zip(ranges[::2], ranges[1::2]))


def test_children_join_the_run_and_leave_their_parents_ranges_alone(daemon):
    reel = script_record(daemon, """
        import multiprocessing, os, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        with gpureel.range("parent"):
            for method in "fork", "spawn":
                child = multiprocessing.get_context(method).Process(target=gpureel.count,
                                                                    args=(method, 1))
                child.start()
                child.join()
            if child := os.fork():
                os.waitpid(child, 0)
        if not child:
            with gpureel.range("child"):
                pass
            os._exit(0)
    """)
    assert endings(reel) == ["child", "parent"]
    assert sorted(reel.numbers("counts")) == [("fork", 1), ("spawn", 1)]


def test_c_code_and_adapters_share_the_session(daemon):
    reel = script_record(daemon, """
        import ctypes
        with gpureel.session("ignored"), gpureel.range("python"):
            ctypes.CDLL(sys.argv[1]).library_annotate()
            ctypes.CDLL("libgpureel.so.1").gpureel_mark(b"c")
        gpureel.mark("after the block")
    """, BUILD / "tests/lib/libannotated-nvtx-library.so")
    assert endings(reel) == ["library", "python"] and reel.marks() == ["c", "after the block"]
    assert len({process for process, _ in reel.names()}) == 1


def depths(reel):
    return {name: depth for name, *_, depth in reel.ranges()}


def test_ranges_nest_with_each_other_and_with_pushes(daemon):
    reel = script_record(daemon, """
        import contextlib, copy, ctypes, pickle, threading
        library = ctypes.CDLL("libgpureel.so.1")

        @contextlib.contextmanager
        def phase(name):
            with gpureel.range(name):
                yield

        @gpureel.range("decorated")
        def work():
            with phase("wrapped"), gpureel.range(name="synced", sync=int):
                pass

        with gpureel.range("step"):
            library.gpureel_push(b"pushed")
            work()
            library.gpureel_pop()
            thread = threading.Thread(target=gpureel.range("thread")(int))
            thread.start(), thread.join()
            with copy.deepcopy(pickle.loads(pickle.dumps(gpureel.range))("copied")):
                pass
    """)
    assert depths(reel) == {"step": 1, "pushed": 2, "decorated": 3, "wrapped": 4, "synced": 5,
                            "thread": 1, "copied": 2}
    parents = {each["name"]: each["parent"] for each in daemon.report("job")["ranges"]}
    assert parents == {"step": None, "pushed": "step", "decorated": "pushed", "thread": None,
                       "wrapped": "decorated", "synced": "wrapped", "copied": "step"}


def test_ranges_that_end_out_of_turn_leave_the_nesting_whole(daemon):
    reel = script_record(daemon, """
        import ctypes, threading
        library = ctypes.CDLL("libgpureel.so.1")

        def hold(name):
            with gpureel.range(name):
                yield

        def held(name):
            generator = hold(name)
            next(generator)
            return generator

        with gpureel.range("outer"):
            outlasting = held("outlasts")
        thread = threading.Thread(target=held("ends elsewhere").close)
        thread.start(), thread.join()

        library.gpureel_push(b"popped early")
        with gpureel.range("outlasts a push"):
            library.gpureel_pop()
        with gpureel.range("below a push"):
            library.gpureel_push(b"popped late")
        library.gpureel_pop()

        for _ in range(1000):
            outlasting = held("relay")  # and the one before ends
        del outlasting
        with gpureel.range("last"):
            pass
    """)
    assert endings(reel)[:6] == ["outer", "ends elsewhere", "popped early", "outlasts a push",
                                 "below a push", "popped late"]
    found = depths(reel)
    assert (found["outlasts"], found["outlasts a push"], found["last"]) == (0, 0, 1)
    assert reel.counts()["relay"] == 1000 and not reel.dropped()


def test_a_task_nests_only_in_its_own_ranges(daemon):
    reel = script_record(daemon, """
        import asyncio

        async def slow(done):
            with gpureel.range("slow"):
                await done.wait()
                with gpureel.range("its part"):
                    pass

        async def quick(done):
            with gpureel.range("quick"):
                done.set()

        async def main():
            done = asyncio.Event()
            await asyncio.gather(slow(done), quick(done))
            with gpureel.range("after"):
                pass

        with gpureel.range("serve"):
            asyncio.run(main())
    """)
    assert depths(reel) == {"serve": 1, "slow": 2, "its part": 3, "quick": 0, "after": 2}


def test_without_the_extension_ranges_are_flat(daemon, folder):
    copy = shutil.copy(LIBRARY, folder)
    script_run(daemon, """
        with gpureel.session("job"), gpureel.range("outer", gpu=True), gpureel.range("inner"):
            pass
    """, GPUREEL_LIBRARY=copy)
    assert depths(Recorded(daemon, "job")) == {"outer": 0, "inner": 0}
