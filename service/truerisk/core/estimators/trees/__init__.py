"""Trees and their ensembles. All the trees of a batch grow together, one level at a time."""
