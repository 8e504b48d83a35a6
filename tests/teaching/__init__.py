"""Tests of diffalign.teaching."""
