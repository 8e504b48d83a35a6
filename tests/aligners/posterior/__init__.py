"""Tests of the posterior aligner."""
