"""Kiln again, told the sizes that a symbolic case hides from it."""

from dataclasses import replace

from bench.compare.candidates import Loaded, kiln
from bench.compare.tracing import Trace

VERSION = kiln.VERSION


def load(trace: Trace) -> Loaded:
    return kiln.load(replace(trace, symbols={}))
