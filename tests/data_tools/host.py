"""One process of test_sharing.py: `python -m tests.data_tools.host MODE FLAGS_OF_EXTRACT`."""

import atexit
import json
import os
import signal
import sys
import threading
from collections import Counter

from madjax import cli
from madjax.data_tools import extract, sharing
from madjax.data_tools.encoders import transformer
from madjax.errors import InputError
from tests.loopback import bind_to_loopback


def die_after_sending(clips):
    """Host 1 encodes that many, and is killed once host 0 has them."""
    allowed, sent = threading.Semaphore(clips), []
    normalise, as_bytes = transformer.normalise, sharing._as_bytes

    def sending(batch):
        if len(sent) == clips:
            os.kill(os.getpid(), signal.SIGKILL)
        sent.extend(batch)
        return as_bytes(batch)

    sharing._as_bytes = sending
    transformer.normalise = lambda *arguments: allowed.acquire() and normalise(*arguments)


def main(mode, *flags):
    if mode == "die" and "--host=1" in flags:
        die_after_sending(12)
    elif mode == "die":
        atexit.register(os._exit, 1)  # JAX would wait ten seconds for the dead host.
    devices, normalise = [], transformer.normalise

    def counting(*arguments):
        """Whisper calls it once for each clip."""
        output = normalise(*arguments)
        devices.append(str(output.device))
        return output

    bind_to_loopback()
    transformer.normalise, sys.argv[1:], refusal = counting, flags, ""
    try:
        extract.main()
    except InputError as error:
        refusal = str(error)
    print(json.dumps({"clips": Counter(devices), "refusal": refusal}))


if __name__ == "__main__":
    cli.run(lambda: main(*sys.argv[1:]))
