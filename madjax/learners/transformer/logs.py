"""Shows a step's scalars in TensorBoard's logs and on a progress bar."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter
from tqdm import tqdm

from madjax import hosts
from madjax.files import naming_failures

LOSS = "train/loss"


@contextmanager
def reporter(
    name: str, folder: Path, done: int, steps: int
) -> Iterator[Callable[[int, dict[str, float]], None]]:
    """Writes at once: TensorBoard's queued writers lose a kill's last steps and a disk's errors."""
    if not hosts.is_first() or done == steps:
        yield lambda step, scalars: None
        return

    def write(**fields: object) -> None:
        with naming_failures(path):
            records.write(Event(wall_time=time.time(), **fields).SerializeToString())

    def report(step: int, scalars: dict[str, float]) -> None:
        values = [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]
        write(step=step, summary={"value": values})
        if LOSS in scalars:
            bar.set_postfix(loss=scalars[LOSS], refresh=False)
            bar.update()

    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"events.out.tfevents.{time.time():.6f}"
    with (
        path.open("wb", buffering=0) as file,
        tqdm(desc=name, total=steps, initial=done, unit="step", leave=False, disable=None) as bar,
    ):
        records = RecordWriter(file)
        write(file_version="brain.Event:2")
        # Hides what a stopped run logged after its last checkpoint.
        write(step=done + 1, session_log=SessionLog(status=SessionLog.START))
        yield report
