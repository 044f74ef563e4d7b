"""Whatever a run is given that kernels cannot take as it is: converted, copied or refused."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kiln import _native
from kiln._error import Error
from kiln._specs import TensorSpec, abridge, format_type

Array = NDArray[Any]

# DLPack's numbers for ordinary and for pinned host memory.
_HOST_DEVICES = (1, 3)


class Arguments:
    """Dense arrays for `feeds` and `out`: the caller's own memory wherever that is possible."""

    def __init__(
        self,
        inputs: Mapping[str, TensorSpec],
        feeds: Mapping[str, Any],
        outputs: Mapping[str, TensorSpec],
        out: Mapping[str, Any],
    ) -> None:
        _check_names("input", inputs, feeds, required=True)
        _check_names("output", outputs, out, required=False)
        self._written: dict[str, Array] = {}
        self._copies: list[tuple[Array, Array]] = []
        self.feeds: dict[str, Array] = {}
        self.out: dict[str, Array] = {}
        self.given_outputs: dict[str, Array] = {}
        for name, spec in inputs.items():
            label = f"input '{name}'"
            array = _as_array(label, spec, feeds[name])
            dense = self.feeds[name] = array if _is_dense(array) else array.astype(spec.dtype, "C")
            if spec.updated:
                self._note_written(label, array, dense)
        for name, value in out.items():
            label, spec = f"output '{name}'", outputs[name]
            array = self.given_outputs[name] = _as_array(label, spec, value)
            self.out[name] = array if _is_dense(array) else np.empty(array.shape, spec.dtype)
            self._note_written(label, array, self.out[name])
        # The runtime checks the arrays that it sees.
        if self._copies:
            _check_apart(self._written)

    def copy_back(self) -> None:
        for original, dense in self._copies:
            np.copyto(original, dense)

    def _note_written(self, label: str, array: Array, dense: Array) -> None:
        if not array.flags.writeable:
            raise Error(f"the program overwrites {label}, which is read-only or not an array")
        if dense is not array:
            if _may_repeat_elements(array):
                raise Error(f"the program overwrites {label}, whose elements share memory")
            self._copies.append((array, dense))
        self._written[label] = array


def _check_names(
    role: str, specs: Mapping[str, TensorSpec], given: Mapping[str, Any], required: bool
) -> None:
    if not isinstance(given, Mapping):
        raise Error(f"{role}s go in a dict by their names, not in {type(given).__name__}")
    if unknown := [name for name in given if name not in specs]:
        known = abridge(specs.values()) or "none"
        raise Error(f"there is no {role} {unknown[0]!r}; the program has {known}")
    if required and len(given) < len(specs):
        missing = (spec for name, spec in specs.items() if name not in given)
        raise Error(f"no value is given for {role} {abridge(missing)}")


def _as_array(label: str, spec: TensorSpec, value: object) -> Array:
    """A view of `value`, or a read-only array if it has no memory to share."""
    try:
        if isinstance(value, np.ndarray):
            array = value
        elif hasattr(value, "__dlpack__"):
            array = _from_dlpack(value)
        else:
            array = _from_numbers(value, spec.dtype)
    except Exception as error:
        raise Error(f"{label}: {error}") from error
    if array.dtype != spec.dtype and array.dtype.newbyteorder("=") != spec.dtype:
        wanted, actual = format_type(spec.dtype, spec.shape), format_type(array.dtype, array.shape)
        raise Error(f"{label} must be {wanted}, not {actual}")
    return array


def _from_dlpack(tensor: Any) -> Array:
    if tensor.__dlpack_device__()[0] not in _HOST_DEVICES:
        device = getattr(tensor, "device", "another device")
        raise ValueError(f"it is on {device}, and Kiln takes only tensors in the CPU's memory")
    # PyTorch would export such a view without its sign.
    if getattr(tensor, "is_neg", bool)():
        raise ValueError("it is negated lazily; use tensor.resolve_neg()")
    try:
        capsule = tensor.__dlpack__(max_version=(1, 0))
    except TypeError:  # It speaks the protocol from before DLPack 1.0.
        capsule = tensor.__dlpack__()
    return _native.from_dlpack(capsule)


def _from_numbers(value: object, dtype: np.dtype[Any]) -> Array:
    """Python's own numbers have no size, so they take the input's if it can hold them."""
    if not isinstance(value, np.generic | int | float | complex | list | tuple):
        raise TypeError(f"it is {type(value).__name__}, not a NumPy array or a DLPack tensor")
    array = np.array(value)
    if not isinstance(value, np.generic) and array.dtype.kind in "biufc":
        if dtype.kind in "iu" and array.dtype.kind in "iu":
            converted = array.astype(dtype)
            if converted.tolist() != array.tolist():
                raise ValueError(f"a number is out of the range of {dtype.name}")
            array = converted
        elif dtype.kind == "c" or (dtype.kind not in "biu" and array.dtype.kind != "c"):
            array = array.astype(dtype)
    array.flags.writeable = False
    return array


def _is_dense(array: Array) -> bool:
    """As ViewDense in the extension. NumPy's own alignment is lax for complex and empty arrays."""
    if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
        return False
    return (array.size > 0 and array.dtype.kind != "c") or _address(array) % array.itemsize == 0


def _address(array: Array) -> int:
    return array.ctypes.data


def _may_repeat_elements(array: Array) -> bool:
    """False for every view that slicing and transposing make."""
    extent = array.itemsize
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride < extent:
            return array.size > 0
        extent += stride * (size - 1)
    return False


def _bounds(array: Array) -> tuple[int, int]:
    reaches = [stride * (size - 1) for stride, size in zip(array.strides, array.shape, strict=True)]
    low = _address(array) + sum(reach for reach in reaches if reach < 0)
    return low, low + sum(map(abs, reaches)) + array.itemsize


def _check_apart(arrays: Mapping[str, Array]) -> None:
    if len(arrays) < 2:
        return
    spans = sorted((*_bounds(array), label) for label, array in arrays.items())
    open_spans: list[tuple[int, str]] = []
    for low, high, label in spans:
        open_spans = [(end, other) for end, other in open_spans if end > low]
        for _, other in open_spans:
            if np.shares_memory(arrays[label], arrays[other]):
                raise Error(f"the program overwrites both {other} and {label}, which overlap")
        open_spans.append((high, label))
