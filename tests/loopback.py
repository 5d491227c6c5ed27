"""Processes that join as hosts, and listen on the loopback address alone."""

import functools
import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from jax._src.lib import _jax


class Ended(NamedTuple):
    folder: Path
    code: int
    stderr: str
    seen: dict  # what it printed last, if it ended well


def launch(module, arguments, folders, devices):
    """Runs the module in each folder. Several join over loopback."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        coordinator = f"--coordinator=127.0.0.1:{unused.getsockname()[1]}"
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    environment |= {"JAX_NUM_CPU_DEVICES": devices, "PYTHONPATH": str(Path(__file__).parents[1])}
    environment["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"  # Compiling is nearly all the work.
    processes, ended = [], []
    for index, folder in enumerate(folders):
        flags = [coordinator, "--hosts=2", f"--host={index}"] if len(folders) > 1 else []
        line = [sys.executable, "-m", module, *map(str, arguments), *flags]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen(line, cwd=folder, env=environment, **pipes))
    try:
        for folder, process in zip(folders, processes, strict=True):
            stdout, stderr = process.communicate(timeout=240)
            assert arguments[0] == "die" or process.returncode == 0, stderr
            seen = {} if process.returncode else json.loads(stdout.splitlines()[-1])
            ended.append(Ended(folder, process.returncode, stderr, seen))
    finally:
        for process in processes:
            process.kill()
    return ended


def bind_to_loopback():
    """Gloo would listen on the address of the machine's name."""
    gloo = functools.partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
    _jax.make_gloo_tcp_collectives = gloo
