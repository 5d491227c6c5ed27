"""One config gives one result on one device, on eight, and on two hosts of which one was killed."""

import signal

import jax
import numpy as np
import pandas as pd
import pytest
from jax._src import distributed
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from madjax import hosts
from madjax.errors import InputError
from tests.loopback import Ended, launch
from tests.runs.host import train_all
from tests.support import command, make_corpus, refusal

HOST = "tests.runs.host"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return make_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="module")
def one_device(tmp_path_factory, corpus):
    folder, mesh = tmp_path_factory.mktemp("one"), jax.sharding.Mesh(jax.devices()[:1], hosts.AXIS)
    compiled = []

    def listen(event, seconds, fun_name="", **_):
        compiled.extend([fun_name] * event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hosts, "device_mesh", lambda: mesh)
        seen = {"reads": train_all(corpus, folder), "compiled": list(compiled)}
    jax.monitoring.unregister_event_duration_listener(listen)
    return Ended(folder, 0, "", seen)


@pytest.fixture(scope="module")
def two_hosts(tmp_path_factory, corpus):
    """With no disk in common but the corpus's."""
    folders = [tmp_path_factory.mktemp("host") for _ in range(2)]
    return launch(HOST, ["die", corpus], folders, "1"), launch(
        HOST, ["finish", corpus], folders, "1"
    )


def losses(stage):
    events = EventAccumulator(str(stage / "logs")).Reload().Scalars("train/loss")
    assert [event.step for event in events] == list(range(1, 10))
    return [event.value for event in events]


def assert_same_runs(folder, expected):
    for stage in ("ranked/bias", "ranked", "weighted"):
        np.testing.assert_allclose(losses(folder / stage), losses(expected / stage), rtol=1e-4)
    for run in ("ranked", "weighted"):
        ours, theirs = (pd.read_csv(f / run / "scores.csv") for f in (folder, expected))
        pd.testing.assert_frame_equal(ours, theirs, atol=1e-3)


def test_each_network_compiles_at_most_three_programs(one_device):
    compiled = one_device.seen["compiled"]
    assert compiled.count("jit(train_step)") == 3
    assert len(compiled) <= 3 * 3 + 3  # The others aggregate the three splits' votes.


def test_eight_devices_train_as_one_does(one_device, corpus, tmp_path):
    [eight] = launch(HOST, ["finish", corpus], [tmp_path], "8")
    assert eight.seen["devices"] == 8
    assert_same_runs(tmp_path, one_device.folder)


def test_two_hosts_resume_after_a_kill_and_train_as_one_device_does(one_device, two_hosts):
    (survivor, killed), (first, _) = two_hosts
    assert killed.code == -signal.SIGKILL
    assert survivor.code != 0
    assert "error: a host failed" in survivor.stderr
    assert "Resuming from step 4 in weighted" in first.stderr
    assert_same_runs(first.folder, one_device.folder)


def test_each_host_reads_its_share_and_only_the_first_writes(one_device, two_hosts):
    first, second = two_hosts[1]
    reads = first.seen["reads"], second.seen["reads"]
    # Both read one item of each of the two streams, as the origin of their sums.
    assert sum(reads) == one_device.seen["reads"] + 2
    assert min(reads) > 0.3 * sum(reads)
    assert (first.folder / "pooled" / "metrics.json").is_file()
    assert not list(second.folder.iterdir())


def test_a_refusal_reaches_every_host(two_hosts):
    for host in two_hosts[1]:
        assert host.seen["unlike"].startswith("the hosts differ in their config or corpus")
        assert host.seen["taken"].startswith("on host 0: ranked: holds a different run")
        assert "is on host 1, and host 0 cannot see it" in host.seen["renumbered"]


@pytest.mark.parametrize(
    ("environment", "visible"),
    [
        ({"SLURM_NTASKS": "2"}, "all"),
        ({"SLURM_NTASKS": "8"}, "1"),
        ({"SLURM_NTASKS": "8", "CUDA_VISIBLE_DEVICES": "3"}, "all"),
    ],
)
def test_under_slurm_a_nodes_one_process_takes_all_its_gpus(environment, visible, monkeypatch):
    """Runs JAX's own detection, up to where it would open a connection."""

    def stop(*_, **__):
        raise ValueError("no connection")

    job = {"JOB_ID": "1", "STEP_NODELIST": "127.0.0.1", "STEP_NUM_NODES": "2"}
    job |= {"PROCID": "1", "LOCALID": "1"}
    for name, value in ({f"SLURM_{k}": v for k, v in job.items()} | environment).items():
        monkeypatch.setenv(name, value)
    updates = {"jax_cuda_visible_devices": "all"}
    for config in (jax.config, distributed.config):
        monkeypatch.setattr(config, "update", updates.__setitem__)
    monkeypatch.setattr(distributed._jax, "get_distributed_runtime_client", stop)
    monkeypatch.setattr(jax.distributed, "initialize", distributed.State().initialize)
    with pytest.raises(InputError, match="no connection"), hosts.joined(None, None, None):
        pass
    assert updates["jax_cuda_visible_devices"] == visible


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--hosts=2"], "give all or none"),
        (["--coordinator=127.0.0.1", "--hosts=2", "--host=0"], "it must be ADDRESS:PORT"),
    ],
)
def test_hosts_must_be_named_in_full(flags, message):
    assert message in refusal(command("train", "--config=experiments/erm.py", *flags))
