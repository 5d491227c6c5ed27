"""From a config and a corpus to a run folder, and from a run folder to predictions."""
