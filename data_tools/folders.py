"""Finds the files of a study in a folder."""

from pathlib import Path

_RECORDINGS = (
    *("wav", "flac", "mp3", "m4a", "aac", "ogg", "oga", "opus", "aif", "aiff", "wma", "sph", "amr"),
    *("caf", "mka", "mp4", "m4v", "mov", "mkv", "webm", "avi", "mpg", "mpeg", "mts", "m2ts", "wmv"),
    *("flv", "ogv", "3gp", "mxf"),
)


def files_in(folder: Path, pattern: str = "**/*") -> list[Path]:
    """Without hidden ones: macOS leaves a hidden twin of each file on a shared drive."""
    found = filter(Path.is_file, folder.glob(pattern))
    return sorted(p for p in found if not any(n[0] == "." for n in p.relative_to(folder).parts))


def is_recording(path: Path) -> bool:
    return path.suffix[1:].lower() in _RECORDINGS
