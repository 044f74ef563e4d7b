"""What ONNX's node cases leave out: symbols, old opsets, functions, files and bad models."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import kiln

random = np.random.default_rng(0)


def normal(*shape):
    return random.standard_normal(shape, "float32")


def parse(text, opset=18, **initializers):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>'
    model = onnx.parser.parse_model(header + text)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(v), k) for k, v in initializers.items()
    )
    return model


def over_matrix(body, opset=18, **initializers):
    """A model from x[n,m] to y, with the sizes as vectors n and m and a few constants."""
    constants = {"zero": [0], "one": [1], "two": [2], "minus": [-1], "end": [2**63 - 1]}
    sizes = "n = Shape<end=1>(x)  m = Shape<start=1>(x)"
    text = f"g (float[n,m] x) => (float[] y) {{ {sizes} {body} }}"
    return parse(text, opset, **constants, **initializers)


SHAPE_ARITHMETIC = {
    "reshape": "s = Concat<axis=0>(zero, minus, two)  y = Reshape(x, s)",
    "product": "s = Shape(x)  p = ReduceProd(s)  y = Reshape(x, p)",
    "expand": """s = Concat<axis=0>(two, minus, m)  open = Equal(s, minus)
                 t = Where(open, one, s)  y = Expand(x, t)""",
    "last column broadcasts": "c = Slice(x, minus, end, one)  y = Sub(x, c)",
    "negative expression": "k = Neg(n)  y = Slice(x, k, end, one)",
    "bound of either sign": "d = Sub(m, n)  k = Sub(two, d)  y = Slice(x, k, end, one)",
    "reversed": "low = Neg(end)  y = Slice(x, minus, low, one, minus)",
    "half through floats": """f = Cast<to=1>(m)  two_f = Cast<to=1>(two)  h = Div(f, two_f)
                              k = Cast<to=7>(h)  y = Slice(x, zero, k, one)""",
    "remainder": "r = Mod(m, n)  p = Concat<axis=0>(zero, r, n, zero)  y = Pad(x, p)",
    "causal mask": """s = Concat<axis=0>(m, m)  k = Squeeze(one)
                      ones = ConstantOfShape<value=float[1]{1}>(s)  t = Trilu<upper=0>(ones, k)
                      y = MatMul(x, t)""",
    "range": """a = Squeeze(n)  b = Squeeze(m)  c = Add(a, b)  step = Squeeze(one)
                r = Range(a, c, step)  f = Cast<to=1>(r)  y = Mul(x, f)""",
    "size as data": "s = Size(x)  f = Cast<to=1>(s)  r = Sqrt(f)  y = Div(x, r)",
    "uneven split": "a, y = Split<axis=1, num_outputs=2>(x)",
    "tile": "r = Concat<axis=0>(m, two)  y = Tile(x, r)",
    "last row": "i = Squeeze(minus)  y = Gather(x, i)",
    "branch": """s = Shape(x)  rank = Size(s)  c = Equal(rank, two)
                 y = If(c) <then_branch = t () => (float[] a) { a = Neg(x) },
                            else_branch = e () => (float[] b) { b = Abs(x) }>""",
}


@pytest.mark.parametrize("name", SHAPE_ARITHMETIC)
def test_shapes_follow_symbols(agree, name):
    shapes = [(1, 2), (3, 4), (5, 14)]
    agree(over_matrix(SHAPE_ARITHMETIC[name]), *({"x": normal(*shape)} for shape in shapes))


@pytest.mark.parametrize(
    ("opset", "node"),
    [
        (7, "Softmax(x)"),
        (11, "LogSoftmax<axis=-2>(x)"),
        (11, "Hardmax<axis=2>(x)"),
        (9, "Slice<starts=[1,-3], ends=[9,-1], axes=[3,1]>(x)"),
        (10, "Pad<pads=[0,0,1,2,0,0,-1,1], value=3.0>(x)"),
        (10, 'Pad<pads=[0,0,1,2,0,0,2,1], mode="reflect">(x)'),
        (10, "Clip<min=-0.5>(x)"),
        (11, "ReduceSum<axes=[0,-1], keepdims=0>(x)"),
        (13, "ReduceL2<axes=[1]>(x)"),
        (11, "Unsqueeze<axes=[0,-1]>(x)"),
        (11, "Split<axis=1, split=[4]>(x)"),
        (7, "Dropout<ratio=0.5>(x)"),
        (7, "BatchNormalization(x, c, c, c, c)"),
        (18, "GroupNormalization<num_groups=2>(x, g, g)"),
        (7, 'Conv<auto_pad="SAME_LOWER", strides=[2,3], group=2>(x, w, c)'),
        (11, 'ConvTranspose<auto_pad="SAME_UPPER", strides=[2,2]>(x, w, g)'),
        (10, "MaxPool<kernel_shape=[3,2], strides=[2,2], ceil_mode=1>(x)"),
        (7, "AveragePool<kernel_shape=[3,3], pads=[1,0,2,1]>(x)"),
    ],
)
def test_old_forms_at_any_size(agree, opset, node):
    weights = {"w": normal(4, 2, 3, 2), "c": abs(normal(4)), "g": normal(2)}
    model = parse(f"g (float[?,4,?,?] x) => (float[] y) {{ y = {node} }}", opset, **weights)
    agree(model, {"x": normal(1, 4, 5, 6)}, {"x": normal(2, 4, 8, 7)})


def test_attention_with_a_cache_of_any_length(agree):
    model = parse(
        """g (float[b,n,16] q, float[b,n,8] k, float[b,2,p,4] past) => (float[] y, float[] cache) {
             y, cache, unused = Attention<is_causal=1, q_num_heads=4, kv_num_heads=2>(
                 q, k, k, "", past, past) }""",
        opset=23,
    )
    sizes = [(1, 1, 5), (2, 3, 1)]
    agree(
        model,
        *(
            {"q": normal(b, n, 16), "k": normal(b, n, 8), "past": normal(b, 2, p, 4)}
            for b, n, p in sizes
        ),
    )


def test_functions_of_the_model(agree):
    header = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'
    model = parse(f"""
        g (float[n] x) => (float[n] y, float[n] z) {{
          y = local.outer<slope=0.5>(x)
          z = local.outer(x) }}
        {header} outer <slope: float = 0.25> (a) => (b) {{
          b = local.inner<alpha: float = @slope>(a) }}
        {header} inner <alpha> (a, low) => (b) {{
          c = LeakyRelu<alpha: float = @alpha>(a)
          b = Clip(c, low) }}""")
    agree(model, {"x": normal(9)})


def test_functions_of_the_standard(agree):
    text = "g (float[n,m] x) => (float[] y) { y = CenterCropPad(x, shape) }"
    agree(parse(text, shape=[3, 6]), {"x": normal(8, 3)}, {"x": normal(2, 9)})


def test_nodes_in_any_order(agree):
    agree(
        parse("g (float[3] x) => (float[3] y) { y = Add(a, b)  b = Exp(a)  a = Neg(x) }"),
        {"x": normal(3)},
    )


def test_names_of_sizes(client):
    model = parse("g (float[a,b,c,?,?] x, float[a] z) => (float[] y) { y = Neg(x) }")
    dims = model.graph.input[0].type.tensor_type.shape.dim
    dims[1].dim_param, dims[2].dim_param = "2 x", "2+x"
    loaded = client.compile(model).load()
    assert loaded.run({"x": normal(1, 2, 3, 4, 5), "z": normal(1)})["y"].shape == (1, 2, 3, 4, 5)
    with pytest.raises(kiln.Error):
        loaded.run({"x": normal(1, 2, 3, 4, 5), "z": normal(2)})


def affine(**weights):
    text = "g (float[n,2] x, float[2,2] w) => (float[n,2] y) { p = MatMul(x, w)  y = Add(p, b) }"
    return parse(text, **{"w": normal(2, 2), "b": normal(2), **weights})


def test_checkpoints_share_kernels(client):
    first, second = client.compile(affine()), client.compile(affine(unused=normal(5)))
    assert [spec.name for spec in second.inputs] == ["x"]
    assert list(second.load().weights()) == ["w", "b"]
    assert [kernel.key for kernel in first.kernels] == [kernel.key for kernel in second.kernels]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "int64", "float16", "float64"])
def test_initializers_in_typed_fields(client, dtype):
    value = random.integers(-100, 100, 70).astype(dtype)
    model = parse("g () => (float[] y) { y = Identity(w) }")
    data_type = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
    model.graph.initializer.append(onnx.helper.make_tensor("w", data_type, [70], value))
    np.testing.assert_array_equal(client.compile(model).load().run({})["y"], value, strict=True)


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "model/model.onnx"
    path.parent.mkdir()
    onnx.save(affine(), path, save_as_external_data=True, location="data", size_threshold=0)
    return path


def test_external_data_outlives_its_file(agree, external):
    feeds = {"x": normal(3, 2)}
    loaded = agree(external, feeds)
    before = loaded.run(feeds)["y"]
    external.with_name("data").write_bytes(b"")
    np.testing.assert_array_equal(loaded.run(feeds)["y"], before)


def test_external_data_in_the_hugging_face_cache(client, external, tmp_path):
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    for name in ("model.onnx", "data"):
        blob = external.with_name(name).rename(external.with_name(f"blob{len(name)}"))
        (snapshot / name).symlink_to(blob)
    assert list(client.compile(snapshot / "model.onnx").load().weights()) == ["w", "b"]


@pytest.mark.parametrize("location", ["../outside", "{}/outside", "link"])
def test_external_data_stays_in_the_folder(client, external, tmp_path, location):
    external.with_name("link").symlink_to(external.with_name("data").rename(tmp_path / "outside"))
    model = onnx.load(external, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.format(tmp_path)
    external.write_bytes(model.SerializeToString())
    with pytest.raises(kiln.Error, match=r'initializer "w": external data .*folder'):
        client.compile(external)
    with pytest.raises(kiln.Error, match="in memory has no folder"):
        client.compile(model)


def test_one_error_lists_every_missing_op(client):
    model = parse("""
        g (float[3] x) => (float[] y) {
          [first] a = NonZero(x)  b = NonZero(x)  c = local.f(x)  d = Bernoulli(x)
          [fused] y = com.microsoft.Gelu(x) }
        <domain: "local", opset_import: ["" : 18]> f (a) => (b) { [inner] b = Det(a) }""")
    with pytest.raises(kiln.Error) as error:
        client.compile(model)
    assert [line.strip() for line in str(error.value).splitlines()[1:]] == [
        'Bernoulli: node "d"',
        'Det: node "inner"',
        'NonZero: node "first" and 1 more',
        'com.microsoft.Gelu: node "fused"',
    ]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("[bad] y = MatMul(x, one)", r'node "bad" \(MatMul\): element types float32 and int64'),
        ("y = Relu<alpha=2.0>(x)", 'attribute "alpha" is not supported'),
        ("y = Softmax<axis=1.0>(x)", "attribute axis has the wrong type"),
        ("y = Add(x)", "input 1 is missing"),
        ("y, z = Relu(x)", "output 1 is not supported"),
        ("y = Neg(z)  z = Neg(y)", 'input "z" is undefined or part of a cycle'),
        ("y = Neg(x)  y = Abs(x)", '"y" is defined twice'),
        ("z = Neg(x)", 'nothing defines output "y"'),
        ("y = Cast<to=8>(x)", "element type STRING is not supported"),
        ("s = ArgMax<keepdims=0>(x)  y = Reshape(x, s)", "input 1 must be integers that follow"),
    ],
)
def test_errors_name_the_cause(client, body, cause):
    with pytest.raises(kiln.Error, match=cause):
        client.compile(over_matrix(body))


def test_limits(client):
    with pytest.raises(kiln.Error, match="opset 99 is not supported"):
        client.compile(over_matrix("y = Neg(x)", opset=99))
    with pytest.raises(kiln.Error, match="Add from before opset 7"):
        client.compile(parse("g (float[3] x) => (float[3] y) { y = Add(x, x) }", opset=6))
    recursive = """g (float[3] x) => (float[3] y) { y = local.f(x) }
                   <domain: "local"> f (a) => (b) { b = local.f(a) }"""
    with pytest.raises(kiln.Error, match="nest deeper than the limit of 100"):
        client.compile(parse(recursive))
    huge = affine()
    huge.graph.initializer[0].dims[0] = 2**40
    with pytest.raises(kiln.Error, match=r'initializer "w": .* but the data has 16'):
        client.compile(huge)


def test_a_file_that_is_cut_short_is_refused(client):
    whole = affine()
    del whole.opset_import[1]
    data = whole.SerializeToString()
    for size in range(len(data)):
        with pytest.raises(kiln.Error):
            client.compile(data[:size])
