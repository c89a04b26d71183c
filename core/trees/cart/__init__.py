"""Classification and regression trees (Breiman and others, 1984), for forests and AdaBoost too.

`grower` allocates, and `growing` takes nodes in turn. For each, `splitter` draws features and finds
the best cut, `partition` moves the node's rows, and `building` writes the tree. A cut comes from:

- `dense_cuts` for numbers by Gini or squared error, eight at a time, from a `dense_histogram`;
- `random_cuts` for those of extra trees;
- `general_cuts` for categories and all else, from a `histogram` that `criterion` scores.

Most nodes of a full tree have a few rows. `twigs` finishes those with vector instructions, by way
of `twig_splitter` and `twig_cuts`.
"""
