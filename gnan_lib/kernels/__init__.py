"""Numba kernels: arrays in, arrays out. Nothing here imports the rest of the package.

Glossary:
    position: A node's number once nodes are sorted by component, degree and surroundings.
    term: One of T_0 .. T_order of L − I, at one pair of nodes. ψ is a weighted sum of the terms.
    lane: One of a vector's sixteen numbers. A *block* is sixteen rows of the basis, a row a lane.
    entry: One item of a list: a pair in a row's shortlist, or a column in a block's.
    run: Consecutive positions that have the same terms in some row, as a hub's leaves do.
    tile: Sixteen entries of one row's shortlist, a pair a lane.
    place: One of the k slots that a node's head has to fill.
    share: One thread's part of the work. Its kernel's last arguments are ``thread, threads``.
"""
