"""Reads and writes ELAN's .eaf files (EAF 2.x and 3.0)."""
