"""One process of test_hosts.py: `python -m tests.runs.host MODE CORPUS [FLAGS FOR HOSTS]`."""

import contextlib
import json
import os
import shutil
import signal
import sys
from pathlib import Path
from unittest import mock

import jax

from madjax import cli, hosts
from madjax.config import choice
from madjax.errors import InputError
from madjax.learners.transformer import loop
from madjax.runs import trainer
from madjax.train import main as train_command
from madjax.types import Ragged
from tests.loopback import bind_to_loopback
from tests.support import tiny

# Several micro-batches a step, and co-teaching at its full rate from the second epoch.
SETTINGS = {"epochs": 3, "checkpoint_steps": 4, "micro_batch_tokens": 32, "learning_rate": 0.01}


def get_config(corpus=""):
    """Weights that depend on the whole batch, and are carried from step to step."""
    return tiny("group_dro", corpus, **SETTINGS)


def train_all(corpus, folder):
    """Returns how often features were read for a bias model and two peers that rank the batch."""
    trainer.train(get_config(corpus), f"{folder}/weighted")
    ranked = tiny("mad_lm", corpus, **SETTINGS)
    ranked.selection = choice("co_teaching_plus", noise_rate=0.4, ramp_epochs=1)
    with mock.patch.object(Ragged, "item", autospec=True, side_effect=Ragged.item) as read:
        trainer.train(ranked, f"{folder}/ranked")
    return read.call_count


def refused(config, folder):
    try:
        trainer.train(config, folder)
    except InputError as error:
        return str(error)


def die_in_step_seven(step=loop.train_step):
    def dying(learner, state, *rest):
        if state.step == 6 and jax.process_index() == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return step(learner, state, *rest)

    loop.train_step = dying


def main(mode, corpus, *flags):
    bind_to_loopback()
    if mode == "die":
        die_in_step_seven()
        sys.argv[1:] = (
            f"--config={__file__}",
            f"--config.data={corpus}",
            "--workdir=weighted",
            *flags,
        )
        return train_command()
    place = [flag.partition("=")[2] for flag in flags]
    with hosts.joined(place[0], *map(int, place[1:])) if flags else contextlib.nullcontext():
        seen = {"reads": train_all(corpus, "."), "devices": jax.device_count()}
        if flags:
            trainer.train(tiny("logistic", corpus), "pooled")
            seen["unlike"] = refused(tiny("erm", corpus, seed=jax.process_index()), "unlike")
            Path("elsewhere").mkdir()
            Path("elsewhere", "run.json" if jax.process_index() else ".none").touch()
            seen["renumbered"] = refused(tiny("erm", corpus), "elsewhere")
            shutil.rmtree("elsewhere")
            seen["taken"] = refused(tiny("erm", corpus), "ranked")
    print(json.dumps(seen))


if __name__ == "__main__":
    cli.run(lambda: main(*sys.argv[1:]))
