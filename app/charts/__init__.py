"""A chart for each report: plain functions give Vega-Lite specifications, and `draw` gives SVG.

Nothing is imported here, since the drawing process loads this package too.
"""
