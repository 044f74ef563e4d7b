"""What `run` takes and gives, in this process and on the executor."""

import gc
import tracemalloc
from collections import ChainMap
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from graphs import SCALE, STEP
from numpy.testing import assert_array_equal

import kiln


@pytest.fixture(scope="module", params=[False, True], ids=["local", "remote"])
def load(request, client):
    return lambda text: client.compile(text).load(remote=request.param)


@pytest.fixture(scope="module")
def scale(load):
    with load(SCALE) as loaded:
        yield loaded


@pytest.fixture(scope="module")
def step(load):
    with load(STEP) as loaded:
        yield loaded


def numbers(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def misaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def read_only(array):
    array.flags.writeable = False
    return array


class Exported:
    """A tensor that speaks only DLPack."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


WRITABLE_LAYOUTS = {
    "dense": lambda: numbers(3, 4),
    "transposed": lambda: numbers(4, 3).T,
    "sliced": lambda: numbers(6, 9)[::2, 1::2],
    "reversed": lambda: numbers(3, 4)[::-1, ::-1],
    "misaligned": lambda: misaligned(numbers(3, 4)),
    "byte-swapped": lambda: numbers(3, 4).astype(">f4"),
}
LAYOUTS = WRITABLE_LAYOUTS | {
    "read-only": lambda: read_only(numbers(3, 4)),
    "broadcast": lambda: np.broadcast_to(numbers(4), (3, 4)),
    "empty": lambda: numbers(0, 4),
    "empty and misaligned": lambda: np.frombuffer(b"12", np.float32, 0, 1).reshape(0, 4),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_takes_any_layout(scale, layout):
    x = LAYOUTS[layout]()
    outputs = scale.run({"x": x})
    assert list(outputs) == ["y", "z"]
    assert_array_equal(outputs["y"], x * 2, strict=True)
    assert_array_equal(outputs["z"], x + 1, strict=True)


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
def test_overwrites_an_input_in_any_layout(step, layout):
    w = WRITABLE_LAYOUTS[layout]()
    old = w.copy()
    outputs = step.run({"w": w, "gradient": numbers(3, 4), "rate": np.float32(0.5)})
    assert outputs["before"] == old.sum()
    assert_array_equal(w, old - numbers(3, 4) / 2)


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
def test_writes_to_out_in_any_layout(scale, layout):
    y = WRITABLE_LAYOUTS[layout]()
    outputs = scale.run({"x": numbers(3, 4)}, out={"y": y})
    assert list(outputs) == ["y", "z"]
    assert outputs["y"] is y
    assert_array_equal(y, numbers(3, 4) * 2)
    assert_array_equal(outputs["z"], numbers(3, 4) + 1)


def test_reads_and_overwrites_dlpack_tensors(step):
    w = numbers(4, 3).T
    step.run({"w": Exported(w), "gradient": Exported(numbers(3, 4)), "rate": 1})
    assert_array_equal(w, numbers(4, 3).T - numbers(3, 4))


def test_takes_any_mapping_and_python_numbers(scale):
    assert_array_equal(scale.run(ChainMap({"x": [[1, 2.5]]}))["y"], [[2, 5]])


def test_every_element_type(load):
    names = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
    dtypes = [*map(np.dtype, [*names.split(), "complex64", ml_dtypes.bfloat16])]
    inputs = ", ".join(f"in_{dtype}: {dtype}[2,3]" for dtype in dtypes)
    outputs = ", ".join(f"Transpose(in_{dtype}, perm=[1,0]) as out_{dtype}" for dtype in dtypes)
    loaded = load(f"graph every({inputs}) {{ return {outputs} }}")
    for arrange in np.asarray, misaligned:
        results = loaded.run({f"in_{t}": arrange(numbers(2, 3).astype(t)) for t in dtypes})
        for dtype in dtypes:
            assert_array_equal(results[f"out_{dtype}"], numbers(2, 3).astype(dtype).T, strict=True)


class OnCard:
    device = "npu:0"
    __dlpack__ = None

    def __dlpack_device__(self):
        return 12, 0


@pytest.mark.parametrize(
    ("feeds", "out", "message"),
    [
        ({}, None, r"no value is given for input x: float32\[rows,columns\]"),
        ({"X": numbers(1, 1)}, None, "there is no input 'X'; the program has x: float32"),
        ({"x": numbers(1, 1), "y": 0}, None, "there is no input 'y'"),
        ([numbers(1, 1)], None, "inputs go in a dict by their names, not in list"),
        ({"x": np.ones((1, 2))}, None, r"'x' must be float32\[rows,columns\], not float64\[1,2\]"),
        ({"x": numbers(3)}, None, r"'x'.*float32\[3\]"),
        ({"x": None}, None, "input 'x': it is NoneType, not a NumPy array"),
        ({"x": [[1], [2, 3]]}, None, "input 'x': .*inhomogeneous"),
        ({"x": OnCard()}, None, "input 'x': it is on npu:0, and Kiln takes only"),
        ({"x": numbers(1, 1)}, {"w": numbers(1, 1)}, "there is no output 'w'"),
        ({"x": numbers(1, 1)}, {"y": numbers(1, 2)}, r"'y' is float32\[1,1\], but .*\[1,2\]"),
        ({"x": numbers(1, 1)}, {"y": np.ones((1, 1))}, "output 'y' must be float32"),
        ({"x": numbers(1, 1)}, {"y": read_only(numbers(1, 1))}, "'y', which is read-only"),
        ({"x": numbers(2, 2)}, dict.fromkeys("yz", numbers(2, 2)), "overlap"),
        ({"x": numbers(2, 2)}, dict.fromkeys("yz", numbers(2, 2).T), "overlap"),
    ],
)
def test_refuses_wrong_arguments_and_carries_on(scale, feeds, out, message):
    with pytest.raises(kiln.Error, match=message):
        scale.run(feeds, out=out)
    assert scale.run({"x": numbers(1, 2)})["y"][0, 1] == 2


def test_interleaved_outputs_do_not_overlap(scale):
    both = np.zeros((1, 4), np.float32)
    scale.run({"x": numbers(1, 2)}, out={"y": both[:, ::2], "z": both[:, 1::2]})
    assert_array_equal(both, [[0, 1, 2, 2]])


@pytest.mark.parametrize(
    ("w", "message"),
    [
        (read_only(numbers(3, 4)), "overwrites input 'w', which is read-only"),
        (Exported(read_only(numbers(3, 4))), "overwrites input 'w', which is read-only"),
        (numbers(3, 4).tolist(), "overwrites input 'w', which is read-only or not an array"),
        (np.lib.stride_tricks.as_strided(numbers(6), (3, 4), (4, 4)), "elements share memory"),
        (numbers(3, 5), "gradient"),
    ],
)
def test_refuses_an_input_that_it_cannot_overwrite(step, w, message):
    with pytest.raises(kiln.Error, match=message):
        step.run({"w": w, "gradient": numbers(3, 4), "rate": 1.0})


def test_python_numbers_are_never_truncated(client):
    loaded = client.compile("graph g(i: int8) { return Neg(i) as j }").load()
    assert loaded.run({"i": 127})["j"] == -127
    for value, message in (128, "out of the range of int8"), (1.5, "must be int8"):
        with pytest.raises(kiln.Error, match=message):
            loaded.run({"i": value})


def test_a_failure_names_the_file(load, tmp_path):
    file = tmp_path / "pick.kiln"
    file.write_text("graph pick(x: float32[4], i: int32[1]) { return Gather(x, i) }")
    with pytest.raises(kiln.Error, match=r"pick\.kiln: .*Gather.*range"):
        load(file).run({"x": numbers(4), "i": [9]})


def test_outputs_outlive_later_runs_and_the_program(load):
    loaded = load(SCALE)
    kept = [loaded.run({"x": numbers(size, size) + i})["y"] for size in (2, 200) for i in range(3)]
    del loaded
    gc.collect()
    load(SCALE).run({"x": -numbers(200, 200)})
    for i, y in enumerate(kept):
        assert_array_equal(y, (numbers(*y.shape) + i % 3) * 2)
        assert y.ctypes.data % 64 == 0
        assert y.flags.writeable


def test_reuses_an_output_only_once_no_view_of_it_is_left(client):
    loaded = client.compile("graph g(x: float32[n]) { return Neg(x) as y }").load()
    feeds = {"x": numbers(100_000)}
    view = loaded.run(feeds)["y"][:1]
    address = view.ctypes.data
    assert loaded.run(feeds)["y"].ctypes.data != address
    del view
    assert loaded.run(feeds)["y"].ctypes.data == address


def test_copies_a_dense_input_never_and_another_once(client):
    loaded = client.compile(SCALE).load()
    x = numbers(500, 500)

    def copies(value):
        tracemalloc.start()
        loaded.run({"x": value})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return round(peak / x.nbytes)

    assert [copies(value) for value in (x, Exported(x), x.T, x.T.astype(">f4"))] == [0, 0, 1, 1]


def test_threads_share_a_program(scale):
    def work(rows):
        for columns in range(1, 30):
            x = numbers(rows, columns)
            assert_array_equal(scale.run({"x": x})["y"], x * 2)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [1, 7, 7, 3000]))


def test_launches_on_addresses(scale):
    x, y, z = numbers(2, 3), numbers(2, 3), numbers(2, 3)
    launcher = scale.prepare([x.shape], threads=1)
    assert launcher.output_shapes == ((2, 3), (2, 3))
    launcher.launch(x.ctypes.data, y.ctypes.data, z.ctypes.data)
    assert_array_equal([y, z], [x * 2, x + 1])
    with pytest.raises(kiln.Error, match="1 inputs and 2 outputs, not 1"):
        launcher.launch(x.ctypes.data)
    with pytest.raises(kiln.Error, match="not null"):
        launcher.launch(0, y.ctypes.data, z.ctypes.data)
    for shapes in [], [(2, -1)], [(1 << 62, 1 << 62)]:
        with pytest.raises(kiln.Error):
            scale.prepare(shapes)


def test_reads_copies_of_weights(load):
    loaded = load("graph g(x: float32[99]) { c: float32[99] = 3\n return Mul(x, c) as y }")
    ((name, weight),) = loaded.weights().items()
    weight[:] = 0
    assert_array_equal(loaded.read_weight(name), np.full(99, 3))
    assert loaded.state() == {}
    with pytest.raises(kiln.Error, match="there is no weight 'x'"):
        loaded.read_weight("x")


def test_a_closed_program_says_so(load):
    with load(SCALE) as loaded:
        assert "scale(x: float32[rows,columns]) -> (y: " in repr(loaded)
    with pytest.raises(kiln.Error, match="closed"):
        loaded.run({"x": numbers(1, 1)})
