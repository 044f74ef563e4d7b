"""Kiln beside AKG, under real MindSpore."""
