"""Results as text, tables, JSON and standalone pages."""
