"""Gradient-boosted decision trees: leaf-wise trees fitted to a loss's gradients and Hessians.

`booster` runs the rounds, on one `shard` of the rows or on several. In each round, `grower` leads a
`team` of threads through one tree: `row_tasks` go over the rows, `histogram` sums their gradients
by bin, and `splitter` scans those sums.
"""
