"""Write files: atomic writes, serialization and exports."""
