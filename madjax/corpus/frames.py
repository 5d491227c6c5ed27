"""A stream's values file, read a slice at a time so that memory does not grow with it."""

import os
import threading
import weakref
from pathlib import Path

import numpy as np

DTYPE = np.dtype("<f4")


class StoredFrames:
    """Holds the file open, so a later extraction that replaces it leaves a running job alone."""

    dtype: np.dtype = DTYPE

    def __init__(self, path: Path, width: int) -> None:
        self._file, self._reading = path.open("rb"), threading.Lock()
        weakref.finalize(self, self._file.close)
        self._frame_bytes = DTYPE.itemsize * width
        self.shape = os.fstat(self._file.fileno()).st_size // self._frame_bytes, width

    def close(self) -> None:
        self._file.close()

    def __getitem__(self, span: slice, /) -> np.ndarray:
        start, stop, _ = span.indices(self.shape[0])
        frames = np.empty((max(stop - start, 0), self.shape[1]), DTYPE)
        with self._reading:
            self._file.seek(start * self._frame_bytes)
            if frames.size and self._file.readinto(frames.data) < frames.nbytes:
                raise OSError(f"{self._file.name}: was cut short while in use")
        return frames
