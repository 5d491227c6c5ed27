"""A corpus folder: its utterances, split, feature store and ELAN files."""
