"""Files of tiers: ELAN's .eaf, and Praat's TextGrid."""
