"""Scores, thresholds and calibration, on the host in float64."""
