"""Teaching material: the offline lesson, its puzzles and exercises, and worked ratios."""
