"""Learners that read a fixed-size summary of each utterance, and are fitted in one go."""
