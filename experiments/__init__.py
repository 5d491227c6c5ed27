"""One config per method, and the recipes for the result tables."""
