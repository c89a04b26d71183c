"""What the reports' charts share: parts of Vega-Lite specifications, and `draw`, which gives SVG.

Nothing is imported here, since the drawing process loads this package too.
"""
