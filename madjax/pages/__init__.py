"""Self-contained HTML pages. Plots are inline SVG, so all text stays text."""
