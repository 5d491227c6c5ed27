"""Runs extraction's jobs in threads, of which each keeps to one of this host's devices."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from queue import Empty, Queue, ShutDown

import jax

# Each holds one open recording. While some decode, the others keep the device busy.
_PER_DEVICE, _FEWEST = 2, 4
_MOST_WAITING = 256  # results
_PATIENCE_SECONDS = 0.05


def results_of[Job, Result](
    work: Callable[[Job], Generator[Result]], jobs: Sequence[Job]
) -> Generator[list[Result]]:
    """Results as they come, and an empty list when none has for a while. Closing it stops all."""
    devices = jax.local_devices()
    waiting: Queue[Job] = Queue()
    results: Queue[Result] = Queue(_MOST_WAITING)
    for job in jobs:
        waiting.put(job)

    def serve(number: int) -> None:
        with suppress(Empty, ShutDown), jax.default_device(devices[number % len(devices)]):
            while True:
                with closing(work(waiting.get_nowait())) as made:
                    for result in made:
                        results.put(result)

    count = max(_PER_DEVICE * len(devices), _FEWEST)
    with ThreadPoolExecutor(count) as pool:
        running = {pool.submit(serve, number) for number in range(count)}
        try:
            while running or not results.empty():
                yield _arrived(results)
                for worker in [worker for worker in running if worker.done()]:
                    running.remove(worker)
                    worker.result()
        finally:
            waiting.shutdown(immediate=True)
            results.shutdown(immediate=True)


def _arrived[Result](results: Queue[Result]) -> list[Result]:
    try:
        first = results.get(timeout=_PATIENCE_SECONDS)
    except Empty:
        return []
    return [first, *(results.get() for _ in range(results.qsize()))]
