"""The settings that the pages share, and their serialization in share links."""
