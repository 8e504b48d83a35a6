"""Plan, run and checkpoint the trials of a sweep."""
