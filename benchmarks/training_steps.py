"""Times the training step in one process, batch assembly included."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, count, islice
from statistics import median

import jax
import numpy as np
import torch

from benchmarks import training_corpora as corpora
from benchmarks import training_torch as peer
from benchmarks.timing import alternate, print_header, print_row, seconds, speedup, spread
from madjax.config import get_config
from madjax.corpus.simulate import SIZES
from madjax.learners.choice import choose_learner
from madjax.learners.transformer.batching.feeding import replicated
from madjax.learners.transformer.batching.packing import sample_row
from madjax.learners.transformer.forward import Weights, infer
from madjax.learners.transformer.labels import plain_labels
from madjax.learners.transformer.loop import Task, batches
from madjax.learners.transformer.network.classifiers import Fusion
from madjax.learners.transformer.step import Recipe, initial_state, train_step
from madjax.learners.transformer.tasks import feature_task
from madjax.methods.objective import plain_losses
from madjax.methods.samplers import shuffle
from madjax.types import Ragged

CONFIG = get_config()
LEARNER = Recipe(Fusion(corpora.CLASSES, **CONFIG.model), plain_losses, None, CONFIG.learning_rate)
ITEMS = SIZES["train"] // CONFIG.batch_size * CONFIG.batch_size
TARGETS = corpora.targets(ITEMS)
STEPS = 4  # in a turn
LONGEST = 8000

Steps = Callable[[int], float]  # takes the next so many, and gives the seconds for each


def recipes() -> None:
    """Which PyTorch is fastest on this machine."""
    task = _task("log-normal")
    _check_same_model(task)
    print_header("PyTorch recipe", "Seconds a step")
    for name in peer.RECIPES:
        steps = _theirs(task, name)
        steps(1)
        # The median, since a compiled recipe compiles again when it meets a new kind of shape.
        times = [steps(1) for _ in range(1 if "bfloat16" in name else 7)]
        print_row(name, f"{median(times):.3f}")


def compare(best: str, turns: int) -> None:
    rate = _product_rate()
    peers = ["padded", "sorted", "unpadded", best]
    ratios = "Times faster than padded", "Than sorted", "Than the fastest PyTorch"
    share = f"Share of {rate / 1e9:.0f} GFLOP/s"
    print_header("Lengths", "Mean and most tokens", "Seconds a step", *ratios, share)
    for shape in corpora.SHAPES:
        task = _task(shape)
        contenders = {"ours": _ours(task)} | {name: _theirs(task, name) for name in peers}
        for steps in contenders.values():
            steps(1)
        times = alternate({name: partial(s, STEPS) for name, s in contenders.items()}, turns)
        timed = np.array(list(islice(_draws(task), 1, 1 + turns * STEPS))).reshape(turns, -1)
        shares = [
            _operations(task, items) / (STEPS * elapsed * rate)
            for items, elapsed in zip(timed, times["ours"], strict=True)
        ]
        fastest = min(peers, key=lambda name: median(times[name]))
        lengths = sum(stream.length for stream in task.plan.streams)
        print_row(
            shape,
            f"{np.mean(lengths):.0f}, {np.max(lengths)}",
            f"{median(times['ours']):.3f}",
            *(f"{speedup(times['ours'], times[name]):.2f}" for name in (*peers[:2], fastest)),
            f"{spread(shares):.0%}",
        )


def one_long_utterance(turns: int) -> None:
    """The same batches twice, but for the length of one utterance in the last."""
    plain = _task("log-normal")
    lengths = np.stack([stream.length for stream in plain.plan.streams], axis=1)
    lengths[next(islice(_draws(plain), 1 + turns * STEPS, None))[0]] = LONGEST // lengths.shape[1]
    long = _task_on(corpora.streams(corpora.SHAPES["log-normal"].widths, lengths))
    contenders = {"None": _ours(plain), f"One of {lengths.sum(axis=1).max():,} tokens": _ours(long)}
    for steps in contenders.values():
        steps(1)
    times = alternate({name: partial(s, STEPS) for name, s in contenders.items()}, turns)
    print_header("Long utterances", "Seconds for other steps", "Seconds for its step")
    for name, steps in contenders.items():
        print_row(name, f"{spread(times[name]):.3f}", f"{steps(1):.2f}")


def on_accelerator() -> None:
    """Beside the fastest of a few PyTorch recipes, on its GPU if it has one."""
    if torch.cuda.is_available():
        torch.set_default_device("cuda")
        torch.set_float32_matmul_precision("high")
    print_header("Lengths", "Milliseconds a step", "PyTorch's best", "Its recipe", "Times faster")
    for name in corpora.SHAPES:
        task = _task(name)
        contenders = {
            recipe: _theirs(task, recipe, peer.GPU_RECIPES) for recipe in peer.GPU_RECIPES
        }
        contenders["madjax"] = _ours(task)
        turn = {own: partial(steps, task.steps_per_epoch) for own, steps in contenders.items()}
        times = {own: times[1:] for own, times in alternate(turn, 4).items()}  # The first compiles.
        ours = times.pop("madjax")
        recipe = min(times, key=lambda own: median(times[own]))
        milliseconds = (f"{1000 * median(own):.1f}" for own in (ours, times[recipe]))
        print_row(name, *milliseconds, recipe, f"{speedup(ours, times[recipe]):.2f}")


def _task(name: str) -> Task:
    widths, lengths = corpora.SHAPES[name]
    return _task_on(corpora.streams(widths, lengths(np.random.default_rng(1), ITEMS)))


def _task_on(streams: list[Ragged]) -> Task:
    return feature_task(
        "",
        choose_learner(CONFIG).options,
        0,
        streams,
        np.arange(ITEMS),
        plain_labels(TARGETS),
        shuffle,
    )


def _draws(task: Task) -> Iterator[np.ndarray]:
    return (draw.examples for draw in chain.from_iterable(map(task.draws, count())))


def _ours(task: Task) -> Steps:
    """Each step sets one more batch packing in the background, so a turn pays for its own."""
    start = initial_state(LEARNER, 0, sample_row(task.plan.streams), task.scaling)
    state, upcoming = replicated(start, task.plan.mesh), batches(task, 0, epochs=1000)

    def take(steps: int) -> None:
        nonlocal state
        for batch in islice(upcoming, steps):
            state, _ = train_step(LEARNER, state, batch, task.plan.mesh)
        jax.block_until_ready(state)

    return lambda steps: seconds(partial(take, steps)) / steps


def _theirs(task: Task, recipe: str, recipes: dict[str, peer.Recipe] = peer.RECIPES) -> Steps:
    model = peer.Fusion(task.scaling, corpora.CLASSES)
    trainer, upcoming = peer.Trainer(recipes[recipe], model, task.plan.streams), _draws(task)
    optimizer = trainer.optimizer()

    def take(steps: int) -> None:
        for items in islice(upcoming, steps):
            trainer.step(optimizer, items, TARGETS)

    return lambda steps: seconds(partial(take, steps)) / steps


def _check_same_model(task: Task) -> None:
    """Given our weights, both of the peer's layers must give our logits."""
    state = initial_state(LEARNER, 0, sample_row(task.plan.streams), task.scaling)
    rng, items = np.random.default_rng(0), np.arange(20)
    params = jax.tree.map(
        lambda p: np.float32(p[0] + rng.normal(0, 0.02, p[0].shape)), state.params
    )
    layer, model = params["layer"], peer.Fusion(task.scaling, corpora.CLASSES)
    qkv = (layer[name] for name in ("query", "key", "value"))
    modules = {f"streams.{i}.": params[f"stream_{i}"] for i in range(len(task.scaling))} | {
        "layer.self_attn.in_proj_": jax.tree.map(lambda *parts: np.hstack(parts), *qkv),
        "layer.self_attn.out_proj.": layer["mix"],
        "layer.norm1.": layer["attention_norm"],
        "layer.linear1.": layer["expand"],
        "layer.linear2.": layer["contract"],
        "layer.norm2.": layer["output_norm"],
        "head.": params["head"],
    }
    weights = {"query": params["pooling"]["query"]} | {
        prefix + (name if name == "bias" else "weight"): array.T
        for prefix, module in modules.items()
        for name, array in module.items()
    }
    model.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    ours = infer(LEARNER.model, Weights(params, task.scaling), task.plan, items).logits
    for recipe in ("sorted", "unpadded"):
        theirs = peer.Trainer(peer.RECIPES[recipe], model, task.plan.streams).infer(items)
        np.testing.assert_allclose(theirs, ours, atol=1e-4)


def _operations(task: Task, items: np.ndarray) -> float:
    """Multiplications and additions in the matrix products of real tokens, forward and back."""
    width, hidden, streams = CONFIG.model.width, CONFIG.model.hidden, task.plan.streams
    lengths = np.sum([stream.length[items] for stream in streams], axis=0)
    features = sum(stream.length[items].sum() * stream.values.shape[1] for stream in streams)
    layer = lengths.sum() * (4 * width + 2 * hidden) + 2 * (lengths**2).sum()
    return float(width * (4 * features + 6 * layer))  # Features need no gradient.


def _product_rate() -> float:
    """Of one large float32 product: the best of three libraries."""
    square = np.random.default_rng(0).random((2048, 2048), np.float32)
    copies = square, jax.numpy.asarray(square), torch.from_numpy(square)
    times = [seconds(lambda x=x: np.asarray(x @ x)) for x in copies for _ in range(5)]  # type: ignore[misc]
    return 2 * len(square) ** 3 / min(times)
