"""Gradient-boosted decision trees: leaf-wise trees fitted to a loss's gradients and Hessians.

A `booster` keeps the trees, and each `shard` some of the rows. There `grower` leads a `team` of
threads through the `phases` of each tree: `gradients` packs each row into an integer, `partition`
finds a new leaf's rows, `histogram` sums them by bin, `splitter` scans those sums, and `scores`
adds the finished tree to the rows.
"""
