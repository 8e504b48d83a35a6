"""The aligners. `api` validates a request and passes it, as a `Problem`, to one of the methods.

`posterior/` is the default method. `criteria/` has the paper's Algorithm 1, as published and
corrected for finite size, and `ratio/` the likelihood ratio that its tests rest on.
"""
