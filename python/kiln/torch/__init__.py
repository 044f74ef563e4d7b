"""Kiln as a backend of torch.compile, which finds it by name and needs no import.

>>> model = torch.compile(model, backend="kiln")
>>> model(x).sum().backward()
>>> print(kiln.torch.report())
"""

from kiln.torch._backend import backend
from kiln.torch._memory import empty_cache
from kiln.torch._report import Report, report

__all__ = ["Report", "backend", "empty_cache", "report"]
