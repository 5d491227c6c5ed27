"""Follows the largest face through an utterance's pictures, and crops to it."""

import math
from collections import deque
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
import skimage.data
import skimage.feature

HOLD_SECONDS = 3.0  # how long before and after a sighting the face is taken to be there
_FOLLOW_SECONDS = 0.5  # between looks while the face is in sight
_MARGIN = 1.6  # a crop's side over the detected face's, so that it holds the whole head
_WINDOW = 24  # the cascade's side in pixels
# The sides that are searched for, as shares of the picture's shorter side, and the seconds between
# such searches. Small faces cost six times as much.
_SEARCHES = {(1 / 5, 1.0): 1.0, (1 / 12, 1 / 4): HOLD_SECONDS}


class Face(NamedTuple):
    x: float  # of the centre, in pixels
    y: float
    side: float


class Crop(NamedTuple):
    pixels: np.ndarray  # [size, size, 3]
    is_face: bool


class FaceTrack:
    """Takes pictures in the order of time. Each one's crop comes out once its face is settled."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._face: Face | None = None
        self._seen, self._searched = -math.inf, dict.fromkeys(_SEARCHES, -math.inf)
        self._waiting: deque[tuple[float, np.ndarray]] = deque()

    def look(self, time: float, picture: np.ndarray) -> None:
        """Looks for the face near where it was, and failing that everywhere."""
        if time - self._seen < _FOLLOW_SECONDS:
            return
        found = find_near(picture, self._face) if self._face else None
        if found and self._face:
            # Halfway, since detections jitter.
            found = Face(*np.mean([found, self._face], axis=0))
        for sides, interval in _SEARCHES.items():
            if not found and time - self._searched[sides] > interval - 1e-6:
                found, self._searched[sides] = find_face(picture, *sides), time
                # While the face is only turned away, something smaller is not it.
                if (
                    found
                    and self._face
                    and self._holds(time)
                    and found.side < self._face.side / 1.5
                ):
                    found = None
        if found:
            self._face, self._seen = found, time

    def add(self, time: float, picture: np.ndarray) -> list[Crop]:
        self.look(time, picture)
        self._waiting.append((time, picture))
        crops = []
        while self._waiting:
            then = self._waiting[0][0]
            if not self._holds(then) and time - then < HOLD_SECONDS:
                break
            face = self._face if self._holds(then) else None
            crops.append(crop(self._waiting.popleft()[1], face, self._size))
        return crops

    def finish(self) -> list[Crop]:
        return [crop(picture, None, self._size) for _, picture in self._waiting]

    def _holds(self, time: float) -> bool:
        return abs(time - self._seen) <= HOLD_SECONDS


def find_face(picture: np.ndarray, least: float, most: float) -> Face | None:
    """The largest face between those shares of the picture that looks roughly at the camera."""
    short = min(picture.shape[:2])
    faces = _detect(picture, max(least * short, _WINDOW), most * short, votes=4)
    # Patterns that pass for a face at one scale seldom do at another.
    confirmed = (find_near(picture, face) for face in sorted(faces, key=lambda face: -face.side))
    return next(filter(None, confirmed), None)


def find_near(picture: np.ndarray, face: Face) -> Face | None:
    left, top = (max(round(centre - face.side), 0) for centre in (face.x, face.y))
    region = picture[top : round(face.y + face.side), left : round(face.x + face.side)]
    faces = _detect(region, face.side / 1.35, face.side * 1.35, votes=2)
    found = max(faces, key=lambda face: face.side, default=None)
    return found and Face(found.x + left, found.y + top, found.side)


def crop(picture: np.ndarray, face: Face | None, size: int) -> Crop:
    """A square about the face, moved inside the picture; without one, all of it, squeezed."""
    if face:
        height, width = picture.shape[:2]
        side = min(round(face.side * _MARGIN), height, width)
        left = min(max(round(face.x - side / 2), 0), width - side)
        top = min(max(round(face.y - side / 2), 0), height - side)
        picture = picture[top : top + side, left : left + side]
    return Crop(_resize(picture, size, size), face is not None)


def _detect(picture: np.ndarray, least: float, most: float, votes: int) -> list[Face]:
    """Scales the picture so that the least face just fills the cascade's window."""
    scale = _WINDOW / least
    height, width = (round(side * scale) for side in picture.shape[:2])
    if min(height, width, most * scale) <= _WINDOW:
        return []
    grey = _resize(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), width, height)
    largest = min(round(most * scale), height, width)
    boxes = _cascade().detect_multi_scale(grey, 1.15, 1, (_WINDOW,) * 2, (largest,) * 2, votes)
    return [
        Face(*np.array([b["c"] + b["width"] / 2, b["r"] + b["height"] / 2, b["width"]]) / scale)
        for b in boxes
    ]


def _resize(picture: np.ndarray, width: int, height: int) -> np.ndarray:
    """Halving averages the pixels, at a fifth of the cost of doing so for any other ratio."""
    while picture.shape[0] >= 2 * height and picture.shape[1] >= 2 * width:
        rows, columns = (side // 2 for side in picture.shape[:2])
        picture = cv2.resize(picture[: 2 * rows, : 2 * columns], (columns, rows))
    return cv2.resize(picture, (width, height))


@cache
def _cascade() -> skimage.feature.Cascade:
    """OpenCV's frontal-face cascade, which OpenCV 5 no longer ships or runs."""
    return skimage.feature.Cascade(skimage.data.lbp_frontal_face_cascade_filename())
