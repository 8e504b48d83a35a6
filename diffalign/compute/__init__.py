"""Numerical infrastructure: kernel compilation, SIMD lanes, threads and the matching sum."""
