"""The Laplacian, its Chebyshev basis, and attention computed from them. Knows tensors only."""
