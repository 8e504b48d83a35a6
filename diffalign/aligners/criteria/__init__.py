"""The two methods that certify matches by the paper's criteria.

With the paper open, start at `algorithm_1` and `rules`. `generations` and `kernels` make them
fast. `published` and `finite_size` differ in how they make the `evidence` that the passes read.
"""
