"""Long-running jobs of the dashboard: progress, caches and background threads."""
