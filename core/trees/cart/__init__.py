"""Classification and regression trees (Breiman and others, 1984), for forests and AdaBoost too.

`grower` takes nodes in turn. For each, `splitter` draws features and has their `histogram` filled
and scanned for the cut that `criterion` scores highest. `partition` then moves the node's rows.
"""
