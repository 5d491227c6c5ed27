"""What all commands share: messages, one-line errors and the compilation cache."""

import atexit
import gc
import io
import logging
import os
import re
import shlex
import shutil
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs

from madjax.errors import InputError

COMMANDS = {
    "aggregate": "madjax.aggregate",
    "convert": "madjax.data_tools.convert",
    "extract": "madjax.data_tools.extract",
    "train": "madjax.train",
    "predict": "madjax.predict",
    "report": "madjax.report",
    "simulate": "madjax.simulate",
}


def cache_folder() -> Path:
    """Where madjax keeps what it can rebuild. `MADJAX_CACHE` moves it."""
    return Path(os.environ.get("MADJAX_CACHE") or platformdirs.user_cache_path("madjax"))


def program(command: str) -> str:
    """A command's name in its usage line: as it was started."""
    started = sys.argv[0]
    return started if started.startswith("madjax ") else f"python -m {COMMANDS[command]}"


def command_line(command: str, *arguments: object) -> str:
    """A command that works as typed in this environment, whether or not it is activated."""
    script = shutil.which("madjax")
    ours = script and Path(script).parent == Path(sys.executable).parent
    start = ["madjax"] if ours else [sys.executable, "-m", "madjax"]
    return shlex.join([*start, command, *map(str, arguments)])


def run(main: Callable[[], None]) -> None:
    """Runs a command. `main` imports JAX itself, after parsing flags, so `--help` is instant."""
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder() / "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # Arrow's own allocator holds on to what reading a table frees, out of NumPy's and JAX's reach.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Importing JAX and pandas makes many objects that live to the end. Searching them for garbage,
    # as they are made and again at exit, takes a fifth of a short command's time.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack the letters of a name.
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("madjax")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    _silence_orbax_tracebacks()
    _replace_damaged_programs()
    try:
        main()
    except (InputError, OSError) as error:
        message = ". ".join([str(error), *getattr(error, "__notes__", [])])
        sys.exit("error: " + " ".join(message.splitlines()))
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)


def _replace_damaged_programs() -> None:
    """JAX warns of a cache entry that it cannot read, compiles again, and never overwrites it."""
    usual = warnings.showwarning

    def show(message: Warning | str, *where: Any, **options: Any) -> None:
        damaged = re.match(r"Error reading persistent .* entry for '([\w.-]+)'", str(message))
        entries = list(cache_folder().glob(f"compiled/{damaged[1]}-*")) if damaged else []
        for entry in entries:
            entry.unlink(missing_ok=True)
        if not entries:
            usual(message, *where, **options)

    warnings.showwarning = show


def _silence_orbax_tracebacks() -> None:
    """Orbax logs each failure that it also raises, and its other writes then find no event loop."""

    def report(unraisable: sys.UnraisableHookArgs) -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            sys.__unraisablehook__(unraisable)

    logging.getLogger("absl").addFilter(lambda record: record.levelno >= logging.CRITICAL)
    sys.unraisablehook = report
