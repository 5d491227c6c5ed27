"""Makes a corpus from whole conversations: by voice activity, or from ELAN's annotations."""
