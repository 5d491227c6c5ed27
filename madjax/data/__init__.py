"""Corpus files: tables, votes, splits and features."""
