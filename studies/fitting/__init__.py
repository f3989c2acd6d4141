"""Fitting agents to each subject."""
