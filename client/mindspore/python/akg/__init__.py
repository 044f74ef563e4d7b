"""Kiln, under the name by which MindSpore imports its kernel compiler."""
