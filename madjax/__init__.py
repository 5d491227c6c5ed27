"""Learn from several annotators who disagree."""

from pathlib import Path

__version__ = "0.2.0"

# In a checkout, `data_tools` and `experiments` sit beside the package; a wheel holds them inside.
_checkout = Path(__file__).parent.parent
if (_checkout / "setup.cfg").is_file() and (_checkout / "experiments").is_dir():
    __path__.append(str(_checkout))
