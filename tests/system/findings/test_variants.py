"""The rules on made-up jobs that are written as people write them, with Python's stacks."""
import pytest
from pytest import approx

from made_job import BUSY_W, GIB, LAYER, PRODUCT, Job, healthy, looped, reel_of, with_ranks
from made_reel import START_UNIX, MadeReel, at, ticks

LOADER = "torch/utils/data/dataloader.py"
COLLECTIVES = "torch/distributed/distributed_c10d.py"


def stacked(*jobs, **options):
    reel = reel_of(*jobs, ranged=bool(jobs[0].ranges), **options)
    for job in jobs:
        job.add_stacks(reel)
    return with_ranks(reel, len(jobs))


def train(job, seconds=0.05, **options):
    with job.at(20), job.at(1, "forward", "torch/nn/modules/linear.py"):
        job.copy("device", 1e-4, 2**20)
        job.compute(seconds, **options)


def read_loss(job):
    with job.at(21):
        job.copy("host", 2e-6, pinned=0)


def fetch(job, seconds, function="_try_get_data"):
    with job.at(10), job.at(1, function, LOADER), job.within("torch:data"):
        job.work(seconds)


def stepped(count, step, **options):
    """With the steps that --trace python gives to a job that has an optimizer."""
    def ranged(job, number):
        with job.within("torch:step"):
            step(job, number)
            job.ranged("torch:optimizer", job.work, 1e-5)
    job = looped(count, ranged, **options)
    job.ranges = [(*row, 1 if row[0] == "torch:step" else 2) for row in job.ranges]
    return job


def first_of(found):
    first = found["warnings"][0]
    return first["kind"], first["where"] and first["where"]["line"], first["share"]


def with_workers(reel, count, cores, end, ranks=1):
    reel.add("component", id="host", kind="host", name="here", cpus=16, allowed_cpus=16)
    for worker in range(1, count + 1):
        reel.series("process.cpu", id=-worker, device="host", pid=5000 + worker, unit="s",
                    parent_pid=4001 + worker % ranks, process="pt_data_worker", kind="accumulator")
        reel.described[-worker] = reel.records[-1]
        del reel.records[-1]["gpu"]
        reel.records[-1]["type"] = "device_series"
        reel.samples(-worker, ticks(0, end), lambda time: cores * time)
        reel.records[-1]["type"] = "device_samples"
    return reel


@pytest.mark.parametrize("period", [3, 8])
@pytest.mark.parametrize("told", ["stacks", "kernels"])
def test_a_loader_that_runs_dry_in_bursts_is_no_stall(judge, period, told):
    def step(job, number):
        job.synchronise()
        fetch(job, 0.05 * period * (number % period == 1))
        train(job)
    job = stepped(10 * period, step)
    found = judge(stacked(job) if told == "stacks" else reel_of(job))
    assert found["kinds"] == ["input_wait"]
    assert first_of(found)[1:] == (10 if told == "stacks" else None, approx(0.5, abs=0.03))


@pytest.mark.parametrize("cores, kind", [(1, "input_wait"), (0.3, "stall")])
@pytest.mark.parametrize("traced", [True, False])
def test_without_stacks_workers_that_never_rest_explain_the_pauses(judge, cores, kind, traced):
    def step(job, number):
        train(job)
        read_loss(job)
        job.work(0.6 * (number % 16 == 8))
    job = looped(80, step)
    found = judge(with_workers(reel_of(job, traced=traced), 4, cores, round(job.end())))
    assert found["kinds"] == [kind]
    assert ("The 4 DataLoader workers" in found["warnings"][0]["advice"]) == (cores == 1)


@pytest.mark.parametrize("traced", [True, False])
def test_workers_that_restart_in_each_epoch_are_told_to_stay(judge, traced):
    def step(job, number):
        if number % 12 == 0:
            with job.at(10), job.at(1, "_get_iterator", LOADER):
                with job.at(1, "_launch", "../multiprocessing/popen_fork.py"):
                    job.work(0.2)
            fetch(job, 0.3)
        train(job)
        read_loss(job)
    found = judge(stacked(stepped(60, step), traced=traced))
    assert first_of(found) == ("input_wait", 10, approx(2 / 4.95, abs=0.02))
    assert found["kinds"] == ["input_wait"]
    assert "persistent_workers=True" in found["warnings"][0]["advice"]


@pytest.mark.parametrize("function, kind", [
    *((name, "input_wait") for name in ["batch_generator", "sample_batch", "load", "data_iter",
                                        "gen_batches", "Corpus.read_data", "augment"]),
    *((name, "host_wait") for name in ["upload_metrics", "log_data", "workload", "fetch_results",
                                       "on_train_batch_end", "postprocess_data", "offload"])])
def test_a_function_makes_batches_if_its_name_says_so(judge, function, kind):
    def step(job, _):
        fetch(job, 1e-4)
        with job.at(11), job.at(5, function):
            job.work(0.04)
        train(job)
        read_loss(job)
    found = judge(stacked(stepped(40, step)))
    assert first_of(found) == (kind, 5, approx(4 / 9, abs=0.02))


@pytest.mark.parametrize("seen_s", [0, 0.005])
def test_a_function_that_runs_the_model_is_no_loader(judge, seen_s):
    def step(job, _):
        with job.at(2, "train_with_loader"):
            train(job)
            with job.at(1, "backward", "torch/_tensor.py"):
                job.work(seen_s)
            read_loss(job)
        with job.at(3, "train_with_loader"):
            job.work(0.04)
        job.work(seen_s)
    assert first_of(judge(stacked(stepped(40, step))))[:2] == ("host_wait", 3)


def test_long_host_work_behind_a_queue_is_not_called_a_synchronisation(judge):
    def step(job, _):
        train(job)
        with job.at(30):
            job.work(0.065)
    found = judge(stacked(stepped(50, step)))
    assert first_of(found) == ("host_wait", 30, approx(15 / 65, abs=0.01))
    assert "waits for the GPU" not in found["warnings"][0]["advice"]


def test_a_synchronisation_after_each_short_layer_is_not_launch_bound(judge):
    def step(job, _):
        for name in ["embedding", *LAYER * 60]:
            with job.at(20):
                job.work(3e-5)
                job.launch(name, 8e-5)
            with job.at(22), job.at(1, "synchronize", "torch/cuda/__init__.py"):
                job.synchronise()
    found = judge(stacked(stepped(60, step), sampled=False))
    assert found["kinds"] == ["host_wait"]
    assert first_of(found) == ("host_wait", 22, approx(41 / 121, abs=0.02))


def test_a_synchronisation_is_to_blame_for_the_optimizer_that_it_lays_bare(judge):
    def step(job, _):
        train(job, 0.06)
        read_loss(job)
        with job.at(22), job.at(1, "step", "torch/optim/adam.py"):
            job.work(0.02)
    found = judge(stacked(stepped(50, step)))
    assert first_of(found) == ("host_wait", 21, approx(0.25, abs=0.01))
    assert "synchronises" in found["warnings"][0]["text"]


def test_many_small_reads_are_to_blame_and_not_the_long_wait_before_them(judge):
    def step(job, _):
        train(job, 0.06)
        read_loss(job)
        with job.at(23):
            for _ in range(200):
                job.work(1.4e-4)
                job.copy("host", 2e-6, pinned=0)
    assert first_of(judge(stacked(stepped(30, step)))) == ("host_wait", 23, approx(1 / 3, abs=0.02))


def test_tiny_products_in_full_precision_are_only_launch_bound(judge):
    job = looped(100, lambda job, _: job.compute(102 * 6e-6, layers=100, names=["sgemm_32x32"]))
    assert judge(reel_of(job, sampled=False))["kinds"] == ["launch_bound"]


@pytest.mark.parametrize("period, how", [(3, "torch"), (3, "numpy"), (40, "numpy"), (10, "name")])
def test_checkpoints_of_any_kind(judge, period, how):
    def step(job, number):
        train(job)
        read_loss(job)
        if number % period == period // 2:
            with job.at(40), job.at(4, "save_all" if how == "name" else "dump"):
                start = job.host
                if how != "name":
                    job.copy("host", 0.1, GIB, pinned=0)
                job.work(0.4 if how != "name" else 0.5)
                job.ranges += [("torch:checkpoint", start, job.host)] * (how == "torch")
    found = judge(stacked(stepped(60, step)))
    first, count = found["warnings"][0], 60 // period
    assert (found["kinds"], first["where"]["line"]) == (["stall"], 4)
    assert first["cost_s"] == approx(0.5 * count, rel=0.03)
    assert "checkpoints" in first["text"]
    assert (": once." if count == 1 else f": {count} times") in first["text"]


def test_evaluation_with_a_loader_costs_the_power_of_its_work(judge):
    def step(job, number):
        for _ in range(30 if number % 30 == 15 else 0):
            fetch(job, 2e-4)
            train(job, 0.016, layers=1)
            read_loss(job)
        train(job)
        read_loss(job)
    [stall] = judge(stacked(stepped(90, step)))["warnings"]
    assert "other work on the GPU" in stall["text"]
    assert (stall["cost_s"], stall["cost_j"]) == approx((1.44, 1.44 * BUSY_W), rel=0.05)


def test_short_steps_that_are_delayed_a_little_hold_no_stall(judge):
    def step(job, number):
        job.compute(102 * 2e-6, layers=100, names=["add"])
        job.work(0.002 * (number % 5 == 2))
    assert judge(reel_of(looped(100, step), sampled=False))["kinds"] == [
        "launch_bound", "host_wait"]


def test_one_starved_gpu_of_four_is_named_with_its_own_share(judge):
    def step(job, _):
        fetch(job, 0.05 if job.process == 3 else 1e-4)
        train(job)
        read_loss(job)
    jobs = [stepped(40 if number == 3 else 80, step, gpu=f"gpu-{number}", process=number)
            for number in range(1, 5)]
    [found] = judge(reel_of(*jobs, ranged=True))["warnings"]
    assert (found["kind"], found["gpu"]) == ("input_wait", "gpu-3")
    assert found["share"] == approx(0.5 / 4, abs=0.01)
    assert "on gpu-3 (49% of the worst" in found["text"]


def test_short_checkpoints_count_beside_long_ones_without_a_trace(judge):
    def step(job, number):
        train(job)
        read_loss(job)
        if number % 6 == 5:
            job.ranged("torch:checkpoint", job.work, 0.5 if number == 29 else 0.02)
    [stall] = judge(stacked(stepped(58, step), traced=False))["warnings"]
    assert (stall["evidence"]["pauses"], stall["cost_s"]) == (9, approx(0.66, rel=0.03))


@pytest.mark.parametrize("name", ["checkpoint", "save_for_backward", "input_layernorm",
                                  "load_balancing_loss", "data_parallel", "rnn_step"])
@pytest.mark.parametrize("traced", [True, False])
def test_a_range_within_the_model_is_no_wait_whatever_its_name(judge, name, traced):
    def step(job, _):
        with job.within("iteration"):
            job.launch("embedding", 2e-6)
            job.work(1e-4)
            for _ in range(4):
                job.ranged(name, job.compute, 1e-4, 16)
    job = looped(50, step)
    job.ranges = [(*row, 1 if row[0] == "iteration" else 2) for row in job.ranges]
    found = judge(reel_of(job, traced=traced, sampled=False, ranged=True))
    assert found["kinds"] == ["launch_bound"] * traced
    assert found["steps"]["mean_s"] == approx(2.11e-3, rel=0.02)


def test_a_range_around_an_epoch_is_no_wait_for_input(judge):
    job = Job()
    for _ in range(3):
        with job.within("dataset pass"):
            for _ in range(20):
                job.ranged("step", lambda: (train(job), job.synchronise()))
    job.ranges = [(*row, 2 if row[0] == "step" else 1) for row in job.ranges]
    assert judge(reel_of(job, traced=False, sampled=False, ranged=True))["kinds"] == []


def test_the_step_of_a_model_of_like_layers_is_its_call(judge):
    def step(job, _):
        with job.within("torch:forward"):
            for name in LAYER * 8:
                job.launch(name, 0.001)
    found = judge(reel_of(looped(60, step), ranged=True))
    assert found["steps"]["mean_s"] == approx(0.024, rel=0.02)


def test_the_step_of_one_kernel_repeated_ends_where_the_host_waits(judge):
    def step(job, _):
        for _ in range(8):
            job.launch(PRODUCT, 0.005)
        job.synchronise()
    found = judge(reel_of(looped(40, step)))
    assert (found["steps"]["mean_s"], found["kinds"]) == (approx(0.04, rel=0.01), [])


def test_a_few_large_batches_are_no_stall_without_a_trace_either(judge):
    def step(job, number):
        train(job, 0.25 if number % 10 == 7 else 0.05)
        read_loss(job)
    assert judge(stacked(stepped(60, step), traced=False))["kinds"] == []


def meeting(count, late, steps=48, shared=True, collective=None, meeting_s=0.001):
    """Ranks that meet only after their optimizer's step. `late` is what rank 1 does first."""
    jobs = [Job(gpu="gpu-0" if shared else f"gpu-{rank}", process=rank + 1)
            for rank in range(count)]
    ends = [2] * count
    for number in range(steps):
        for rank, job in enumerate(jobs):
            if rank == 1:
                late(job, number)
            train(job, 0.02)
            read_loss(job)
            job.ranges = [*job.ranges, ("torch:step", ends[rank], job.host, 1)]
            ends[rank] = job.host
        met = max(job.host for job in jobs) + meeting_s
        for job in jobs:
            with job.at(25), job.at(1, "barrier", COLLECTIVES):
                if collective:
                    job.launch(collective, met - job.host)
                job.work(met - job.host)
    for job in jobs:
        job.ranges = [(*row, 2)[:4] for row in job.ranges]
    return jobs


def sleep(job, _):
    with job.at(15):
        job.work(0.03)


@pytest.mark.parametrize("count, shared", [(2, True), (4, True), (4, False)])
def test_the_straggler_at_a_barrier_is_the_rank_that_waits_least(judge, count, shared):
    found = judge(stacked(*meeting(count, sleep, shared=shared), sampled=False))
    assert first_of(found) == ("straggler", 15, approx(30 / 51, rel=0.1))
    assert (found["kinds"], found["warnings"][0]["rank"]) == (["straggler"], 1)


def test_the_straggler_spends_least_time_in_kernels_of_communication(judge):
    jobs = meeting(3, sleep, shared=False, collective="ncclDevKernel_AllReduce")
    found = judge(with_ranks(reel_of(*jobs, sampled=False, ranged=True), 3))
    assert first_of(found) == ("straggler", None, approx(30 / 51, rel=0.05))
    assert found["warnings"][0]["rank"] == 1


@pytest.mark.parametrize("shared", [True, False])
def test_a_rank_whose_loader_runs_dry_in_bursts_is_the_straggler(judge, shared):
    def late(job, number):
        fetch(job, 0.12 if number % 4 == 2 else 1e-5)
    jobs = meeting(2, late, shared=shared)
    found = judge(stacked(*jobs, sampled=False))
    assert first_of(found) == ("straggler", 10, approx(30 / 51, rel=0.1))
    assert (found["kinds"], found["warnings"][0]["rank"]) == (["straggler"], 1)
    assert "its batches" in found["warnings"][0]["advice"]


def test_no_rank_is_to_blame_where_all_loaders_are_at_their_limit(judge):
    jobs = meeting(2, lambda job, _: fetch(job, 0.05))
    reel = with_workers(stacked(*jobs, sampled=False), 4, 1, round(jobs[0].end()), ranks=2)
    assert judge(reel)["kinds"] == ["input_wait"]


@pytest.mark.parametrize("shared", [True, False])
def test_a_rank_that_is_late_now_and_then_is_the_straggler(judge, shared):
    def late(job, number):
        with job.at(15):
            job.work(0.12 * (number % 6 == 2))
    found = judge(stacked(*meeting(4, late, shared=shared), sampled=False))
    assert first_of(found) == ("straggler", 15, approx(20 / 41, rel=0.1))
    assert (found["kinds"], found["warnings"][0]["rank"]) == (["straggler"], 1)


@pytest.mark.parametrize("time, step_s", [(0.5, 3600), (3, 3600), (3, -60)])
def test_a_step_of_the_wall_clock_changes_no_straggler(judge, time, step_s):
    def late(job, number):
        with job.at(15):
            job.work(0.12 * (number % 6 == 2))
    reel = stacked(*meeting(2, late, shared=False), sampled=False)
    expected = first_of(judge(reel))
    reel.add("clock", time=at(time), unix_ns=START_UNIX + round((time + step_s) * 10**9))
    assert first_of(judge(reel)) == expected and expected[0] == "straggler"


@pytest.mark.parametrize("shared", [True, False])
def test_checkpoints_of_one_rank_are_a_stall(judge, shared):
    def save(job, number):
        if number % 12 == 8:
            with job.at(40), job.at(1, "save", "torch/serialization.py"):
                job.ranged("torch:checkpoint", job.work, 0.3)
    found = judge(stacked(*meeting(2, save, shared=shared), sampled=False))
    assert (found["kinds"], first_of(found)[1]) == (["stall"], 40)
    assert found["warnings"][0]["cost_s"] == approx(4 * (0.3 - 0.02 * shared), rel=0.02)


@pytest.mark.parametrize("shared", [True, False])
def test_ranks_that_are_alike_at_a_barrier_have_no_straggler(judge, shared):
    jobs = meeting(4, lambda *_: None, shared=shared)
    assert judge(stacked(*jobs, sampled=False))["kinds"] == []


def test_a_slow_collective_on_the_host_is_no_straggler_and_no_work_to_move(judge):
    found = judge(stacked(*meeting(4, lambda *_: None, meeting_s=0.02), sampled=False))
    assert (found["kinds"], first_of(found)[1]) == (["host_wait"], 25)
    assert "NCCL" in found["warnings"][0]["advice"]


@pytest.mark.parametrize("first", [5, 150])
def test_stalls_are_not_estimated_from_the_traced_part_of_a_long_job(judge, first):
    def step(job, number):
        fetch(job, 0.02)
        train(job)
        read_loss(job)
        if number in (first + 10, 300):
            with job.at(40):
                job.ranged("torch:checkpoint", job.work, 5)
    job = stepped(400, step)
    reel = stacked(job).add("cursor", process=1, dropped=0, schedule={
        "spent": at(11), "stretch": at(0), "length_ns": 0, "period_ns": 240 * 10**9})
    reel.records.insert(-1, reel.records.pop())
    found = {finding["kind"]: finding for finding in judge(reel)["warnings"]}
    assert {kind: finding["cost_s"] for kind, finding in found.items()} == approx(
        {"stall": 10, "input_wait": 8}, rel=0.05)
    assert found["stall"]["where"]["line"] == 40


def test_a_dip_of_busy_at_more_than_the_usual_power_is_no_pause(judge):
    reel = MadeReel()
    reel.signal("busy", ticks(0, 8), lambda time: 0.7 * (1 < time <= 4 or 5 <= time < 7))
    reel.signal("power", ticks(0, 8), lambda time: 400 + 40 * (4 < time < 5))
    assert judge(reel.stop(8))["kinds"] == ["host_wait"]


@pytest.mark.parametrize("used, said", [(lambda time: 2 * GIB + time * 40 * 2**20, "it is full"),
                                        (lambda time: min(14 * time, 79.5) * GIB, "fills it")])
def test_a_leak_in_training_whose_kernels_slow_down_a_little(judge, used, said):
    reel = stacked(stepped(100, lambda job, number: train(job, 0.05 + number * 5e-5)))
    reel.signal("memory.used", ticks(0, 8, 0.5), used, interval_ns=5 * 10**8)
    reel.signal("memory.total", ticks(0, 8, 0.5), lambda _: 80 * GIB, interval_ns=5 * 10**8)
    found = judge(reel)
    assert found["kinds"] == ["memory_growth"] and said in found["warnings"][0]["text"]


def test_throttling_costs_the_time_of_every_gpu_that_it_slows(judge):
    reel = reel_of(looped(80, healthy), looped(80, healthy, gpu="gpu-1", process=2))
    for gpu in "gpu-0", "gpu-1":
        reel.signal("throttle.thermal", ticks(0, 7), lambda time: time > 1.5, unit="1", gpu=gpu)
        reel.signal("clock", ticks(0, 7), lambda time: 2e9 - 5e8 * (time > 1.5), unit="Hz", gpu=gpu)
    assert first_of(judge(reel)) == ("throttled", None, approx(0.25, abs=0.01))
