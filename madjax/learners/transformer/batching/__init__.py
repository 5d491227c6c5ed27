"""From ragged utterances to dense rows on the devices."""
