"""Offline tools that build a corpus folder and its features."""
