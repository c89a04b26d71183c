"""The HTTP layer: each route parses, calls one service and returns."""
