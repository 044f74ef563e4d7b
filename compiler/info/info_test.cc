#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/status/status_matchers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "compiler/info/kernel_name.h"
#include "compiler/info/reader.h"
#include "compiler/info/writer.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/text.h"
#include "compiler/reference/evaluate.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace kiln {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using List = std::vector<std::string>;
using Values = std::vector<double>;

std::string T(std::string_view name, std::string_view shape, std::string_view extra = "",
              std::string_view dtype = "float32") {
  return absl::StrCat(R"({"tensor_name":")", name, R"(","data_type":")", dtype, R"(","shape":)",
                      shape, extra.empty() ? "" : ",", extra, "}");
}

std::string Number(std::string_view value, std::string_view dtype = "float32",
                   std::string_view shape = "[1]") {
  return T("constant", shape, absl::StrCat(R"("value":)", value), dtype);
}

std::string Option(std::string_view name, std::string_view value) {
  return absl::StrCat(R"({"name":")", name, R"(","value":)", value, "}");
}

std::string Nested(const List& tensors) {
  return tensors.empty() ? "null" : absl::StrCat("[[", absl::StrJoin(tensors, "],["), "]]");
}

std::string Call(std::string_view result, std::string_view op, const List& operands,
                 const List& options = {}) {
  return absl::StrCat(R"({"name":")", op, R"(","attr":[)", absl::StrJoin(options, ","),
                      R"(],"input_desc":)", Nested(operands), R"(,"output_desc":[)", result, "]}");
}

std::string Dump(const List& inputs, const List& ops, const List& outputs,
                 std::string_view extra = "") {
  return absl::StrCat(R"({"op":"Fused_test",)", extra, R"("input_desc":)", Nested(inputs),
                      R"(,"op_desc":[)", absl::StrJoin(ops, ","), R"(],"output_desc":[)",
                      absl::StrJoin(outputs, ","), "]}");
}

Graph Read(std::string_view json) {
  absl::StatusOr<Graph> graph = ReadKernelInfo(json);
  CHECK_OK(graph);
  return *std::move(graph);
}

std::string Error(std::string_view json) {
  return std::string(ReadKernelInfo(json).status().message());
}

Graph Body(const Graph& graph) { return Canonicalize(*graph[graph.input_count].body).graph; }

// Each output and then each input, after a run on inputs that all count 1, 2, 3, ...
std::vector<Values> RunCounting(std::string_view json) {
  const Graph graph = Read(json);
  std::vector<Tensor> inputs;
  for (NodeId id = 0; id < graph.input_count; ++id) {
    inputs.push_back(*Tensor::Allocate(graph[id].type.tensor));
    for (int64_t i = 0; i < inputs[id].elements(); ++i) inputs[id].SetReal(i, i + 1);
  }
  const absl::StatusOr<Reference> reference = Evaluate(graph, inputs);
  CHECK_OK(reference);
  std::vector<Values> results;
  for (const auto* list : {&reference->outputs, &reference->inputs}) {
    for (const Reference::Result& result : *list) {
      Values& values = results.emplace_back();
      for (int64_t i = 0; i < result.value.elements(); ++i)
        values.push_back(result.value.GetReal(i));
    }
  }
  return results;
}

constexpr std::string_view kFractal = R"("format":"FRACTAL_NZ")";

TEST(Reader, KeepsNamesAndOrder) {
  const std::string b = T("input_7", "[2]"), a = T("input_0", "[2]"), y = T("y", "[2]");
  const Graph graph = Read(Dump({b, a}, {Call(y, "TensorAdd", {a, b})}, {y, a}));
  EXPECT_EQ(graph.name, "Fused_test");
  EXPECT_EQ(graph[0].name, "input_7");
  EXPECT_EQ(graph[2].name, "Fused_test");
  EXPECT_EQ(graph.outputs[1].name, "input_0");
}

TEST(Reader, TakesOptionsAsAttributesOrOperands) {
  const std::string x = T("x", "[2,3]"), y = T("y", "[2]");
  const std::string old_form = Dump({x}, {Call(y, "ReduceSum", {x}, {Option("axis", "-1")})}, {y});
  const std::string new_form = Dump({x}, {Call(y, "ReduceSum", {x, Number("[1]", "int64")})}, {y});
  EXPECT_THAT(RunCounting(old_form)[0], ElementsAre(6, 15));
  EXPECT_EQ(Digest(Body(Read(old_form))), Digest(Body(Read(new_form))));
  // An empty tuple is dumped as a stray number.
  const std::string all = T("y", "[1]");
  EXPECT_THAT(RunCounting(Dump({x}, {Call(all, "ReduceSum", {x, Number("1876", "int64", "[0]")})},
                               {all}))[0],
              ElementsAre(21));
}

TEST(Reader, TakesCompositesFromTheOpTable) {
  const std::string x = T("x", "[2]"), t = T("t", "[4]"), c = T("c", "[4]"),
                    a = T("a", "[1]", "", "int64");
  const List ops = {Call(t, "Tile", {x, Number("[2]", "int64")}),
                    Call(c, "CumSum", {t, Number("0", "int64")}, {Option("reverse", "true")}),
                    Call(a, "Argmax", {t}, {Option("axis", "0")})};
  EXPECT_THAT(RunCounting(Dump({x}, ops, {c, a})),
              ElementsAre(Values{6, 5, 3, 2}, Values{1}, Values{1, 2}));
}

// The result of a kernel of one op, whose operands are `inputs` and then `constants`.
Values RunOp(std::string_view result, std::string_view op, const List& inputs,
             const List& options = {}, const List& constants = {}) {
  List operands = inputs;
  operands.insert(operands.end(), constants.begin(), constants.end());
  return RunCounting(Dump(inputs, {Call(result, op, operands, options)}, {std::string(result)}))[0];
}

TEST(Reader, TakesScattersAndPoolings) {
  const std::string ids = T("ids", "[2]", "", "int32"), rows = T("rows", "[2,2]");
  EXPECT_THAT(RunOp(T("y", "[3,2]"), "UnsortedSegmentSum", {rows, ids}, {}, {Number("3", "int64")}),
              ElementsAre(0, 0, 1, 2, 3, 4));
  EXPECT_THAT(RunOp(T("y", "[3,2]"), "TensorScatterAdd",
                    {T("x", "[3,2]"), T("at", "[2,1]", "", "int32"), rows}),
              ElementsAre(1, 2, 4, 6, 8, 10));
  const auto pool = [](std::string_view from, std::string_view to, std::string_view type,
                       std::string_view global) {
    return RunOp(T("y", to), "Pool2D", {T("x", from)},
                 {Option("pool_type", type), Option("global", global), Option("round_mode", "1"),
                  Option("kernel_size", "[1,2]"), Option("strides", "[1,2]")});
  };
  EXPECT_THAT(pool("[1,1,3,2]", "[1,1,2,2]", R"("avg")", "false"), ElementsAre(2, 3, 5, 6));
  EXPECT_THAT(pool("[1,2,1,2,2]", "[1,2,1,1,2]", R"("max")", "false"), ElementsAre(3, 4, 7, 8));
  EXPECT_THAT(pool("[1,2,2,1]", "[1,1,1,1]", R"("avg")", "true"), ElementsAre(2.5));
}

TEST(Reader, TakesOptionsInEachSpelling) {
  const std::string x = T("x", "[1,2,2]"), v = T("v", "[2]"), y = T("y", "[1,2,2]");
  EXPECT_EQ(RunOp(y, "AddExt", {x, v}, {Option("alpha", "0.5")}), (Values{1.5, 3, 3.5, 5}));
  EXPECT_EQ(RunOp(y, "SubExt", {x, v}, {Option("alpha", "2")}), (Values{-1, -2, 1, 0}));
  EXPECT_EQ(RunOp(y, "ClampScalar", {x}, {Option("max", "2.5")}), (Values{1, 2, 2.5, 2.5}));
  EXPECT_EQ(RunOp(y, "BiasAdd", {x, v}, {Option("data_format", R"("NHWC")")}),
            (Values{2, 4, 4, 6}));
  EXPECT_EQ(RunOp(y, "BiasAdd", {x, v}, {}, {Number("1", "int64")}), (Values{2, 4, 4, 6}));
  EXPECT_EQ(RunOp(y, "BiasAdd", {x, v}, {}, {Number("0", "int64")}), (Values{2, 3, 5, 6}));
  EXPECT_EQ(RunOp(y, "DivMod", {x}, {Option("rounding_mode", "2")}, {Number("-3")}),
            (Values{-1, -1, -1, -2}));
  EXPECT_EQ(RunOp(T("y", "[1,2]"), "SumExt", {x}, {Option("dim", "2")}), (Values{3, 7}));
}

TEST(Reader, TakesIntegersAndMasksWhereMindSporeDoes) {
  const std::string i = T("i", "[2,2]", "", "int8"), j = T("j", "[2,2]", "", "int8");
  const std::string mask = T("m", "[2]", "", "bool"), masked = T("y", "[2]", "", "bool");
  EXPECT_EQ(RunOp(j, "Round", {i}), (Values{1, 2, 3, 4}));
  EXPECT_EQ(RunOp(j, "Add", {i}, {}, {Number("-128", "int64")}), (Values{-127, -126, -125, -124}));
  EXPECT_THAT(Error(Dump({i}, {Call(j, "Minimum", {i, Number("128", "int64")})}, {j})),
              HasSubstr("int8 and int64 differ"));
  EXPECT_EQ(RunOp(T("y", "[2,2]"), "RealDiv", {i}, {}, {Number("2", "int8")}),
            (Values{.5, 1, 1.5, 2}));
  EXPECT_EQ(RunOp(T("y", "[2,2]", "", "int32"), "MatMul", {i, j}, {Option("transpose_x2", "true")}),
            (Values{5, 11, 11, 25}));
  EXPECT_EQ(RunOp(masked, "Mul", {mask}, {}, {Number("false", "bool")}), (Values{0, 0}));
  EXPECT_EQ(RunOp(masked, "Add", {mask}, {}, {Number("false", "bool")}), (Values{1, 1}));
}

TEST(Reader, TakesShapeOpsThatTheTableLacks) {
  const std::string x = T("x", "[2,3]");
  const auto ints = [](std::string_view value) { return Number(value, "int64"); };
  EXPECT_EQ(RunOp(T("y", "[2]", "", "int32"), "Shape", {x}), (Values{2, 3}));
  EXPECT_EQ(RunOp(T("y", "[2]"), "ConstantOfShape", {}, {Option("value", "[7]")}, {ints("2")}),
            (Values{7, 7}));
  EXPECT_EQ(RunOp(T("y", "[2,2]"), "StridedSliceOnnx", {x}, {},
                  {ints("2"), ints("-9"), ints("-1"), ints("-2")}),
            (Values{3, 1, 6, 4}));
  EXPECT_EQ(RunOp(T("y", "[1]"), "Transpose", {T("x", "[1]")}, {Option("perm", "[]")}), Values{1});
  EXPECT_EQ(Error(Dump({x}, {Call(T("y", "[2]"), "StandardNormal", {x})}, {})),
            "op_desc[0] (StandardNormal): this op is not supported");
}

TEST(Reader, CompositesMayOverwriteInputs) {
  const std::string w = T("w", "[2]"), g = T("g", "[2]"), unread = T("u", "[1]"), y = T("y", "[2]");
  const std::string add = Call(unread, "AssignAdd", {w, g});
  EXPECT_THAT(RunCounting(Dump({w, g}, {add, Call(y, "Neg", {w})}, {unread, y})),
              ElementsAre(Values{0}, Values{-1, -2}, Values{2, 4}, Values{1, 2}));
  const std::string step = Call(y, "ApplyMomentum", {w, g, Number("2"), Number("1"), Number("3")});
  EXPECT_THAT(RunCounting(Dump({w, g}, {step}, {y})),
              ElementsAre(Values{-7, -12}, Values{-7, -12}, Values{4, 7}));
  const std::string assign = Call(y, "Assign", {w, g});
  for (const List& ops : {List{add, assign}, List{assign, add}}) {
    EXPECT_THAT(Error(Dump({w, g}, ops, {y})), HasSubstr("more than once"));
  }
}

TEST(Reader, TakesFloatConditions) {
  const std::string x = T("x", "[3]"), c = T("c", "[3]"), y = T("y", "[3]");
  const List ops = {Call(c, "Greater", {x, Number("1.5")}),
                    Call(y, "Select", {c, x, Number("-Infinity")})};
  const std::vector<Values> results = RunCounting(Dump({x}, ops, {c, y}));
  EXPECT_THAT(results[0], ElementsAre(0, 1, 1));
  EXPECT_THAT(results[1], ElementsAre(-std::numeric_limits<double>::infinity(), 2, 3));
}

TEST(Reader, ConstantsOfOneNameMayDiffer) {
  const std::string x = T("x", "[2]"), t = T("t", "[2]"), y = T("y", "[2]");
  const List ops = {Call(t, "Mul", {x, Number("[2,3]", "float32", "[2]")}),
                    Call(y, "Add", {t, Number("10", "int32")})};
  EXPECT_THAT(RunCounting(Dump({x}, ops, {y}))[0], ElementsAre(12, 16));
}

TEST(Reader, ReadsSeeInputsAsAtEntry) {
  const std::string w = T("w", "[2]"), n = T("n", "[2]"), y = T("y", "[2]"), a = T("a", "[1]");
  const std::string negate = Call(n, "Neg", {w}), assign = Call(a, "Assign", {w, n}),
                    read = Call(y, "Add", {w, w});
  for (const List& ops : {List{negate, read, assign}, List{negate, assign, read}}) {
    EXPECT_THAT(RunCounting(Dump({w}, ops, {a, y})),
                ElementsAre(Values{0}, Values{2, 4}, Values{-1, -2}));
  }
}

TEST(Reader, ReadsOfAnAccumulatorSeeTheSum) {
  const std::string x = T("x", "[3]"), z = T("z", "[1]"), s = T("s", "[1]"), y = T("y", "[1]");
  const std::string sum = Call(s, "ReduceSum", {x}), assign = Call(T("a", "[1]"), "Assign", {z, s}),
                    read = Call(y, "Neg", {z});
  for (const List& ops : {List{sum, assign, read}, List{read, sum, assign}}) {
    EXPECT_THAT(RunCounting(Dump({x, z}, ops, {y})),
                ElementsAre(Values{-6}, Values{1, 2, 3}, Values{6}));
  }
}

TEST(Reader, TwoAssignsFollowTheFile) {
  const std::string w = T("w", "[1]"), p = T("p", "[1]"), q = T("q", "[1]"), a = T("a", "[1]"),
                    b = T("b", "[1]");
  const List ops = {Call(p, "Add", {w, Number("2")}), Call(a, "Assign", {w, p}),
                    Call(q, "Mul", {w, Number("10")}), Call(b, "Assign", {w, q})};
  EXPECT_THAT(RunCounting(Dump({w}, ops, {a, b})), ElementsAre(Values{3}, Values{30}, Values{30}));
}

TEST(Reader, InplaceAssignYieldsItsThirdOperand) {
  const std::string w = T("w", "[1]"), x = T("x", "[2]"), y = T("y", "[2]");
  for (const bool fake : {false, true}) {
    const List ops = {Call(y, "InplaceAssign", {w, Number("7"), x},
                           {Option("fake_output", fake ? "true" : "false")})};
    EXPECT_THAT(RunCounting(Dump({w, x}, ops, {y})),
                ElementsAre(fake ? Values{0, 0} : Values{1, 2}, Values{7}, Values{1, 2}));
  }
}

TEST(Reader, BroadcastsRowsAndColumnsOverFractals) {
  // A logical [32,48].
  const std::string x = T("x", "[3,2,16,16]", kFractal), y = T("y", "[3,2,16,16]", kFractal);
  const std::string column = T("column", "[32,1]"), row = T("row", "[48]");
  const Values by_column = RunCounting(Dump({x, column}, {Call(y, "Sub", {x, column})}, {y}))[0];
  const Values by_row = RunCounting(Dump({x, row}, {Call(y, "Sub", {x, row})}, {y}))[0];
  for (int i = 0; i < 3 * 2 * 256; ++i) {
    ASSERT_EQ(by_column[i], i - i / 16 % 32);
    ASSERT_EQ(by_row[i], i - (i / 512 * 16 + i % 16));
  }
}

TEST(Reader, MultipliesFractalsWithBias) {
  // [16,32] times the transpose of [16,32].
  const std::string a = T("a", "[2,1,16,16]", kFractal, "float16"),
                    bias = T("bias", "[16]", "", "float16");
  const std::string y = T("y", "[1,1,16,16]", kFractal);
  const Values got = RunCounting(
      Dump({a, bias}, {Call(y, "MatMul", {a, a, bias}, {Option("transpose_b", "true")})}, {y}))[0];
  const auto at = [](int row, int column) {
    return column / 16 * 256 + row * 16 + column % 16 + 1;
  };
  for (int i = 0; i < 256; ++i) {
    double want = i % 16 + 1;
    for (int k = 0; k < 32; ++k) want += at(i / 16, k) * at(i % 16, k);
    ASSERT_EQ(got[i], want);
  }
}

TEST(Reader, ConvolvesInNhwc) {
  constexpr std::string_view kNhwc = R"("format":"NHWC")";
  const std::string x = T("x", "[1,1,3,2]", kNhwc), w = T("w", "[2,1,1,2]", kNhwc),
                    y = T("y", "[1,1,2,2]", kNhwc);
  const List options = {Option("format", R"("NCHW")"), Option("stride", "[1,1,2,2]")};
  EXPECT_THAT(RunCounting(Dump({x, w}, {Call(y, "Conv2D", {x, w}, options)}, {y}))[0],
              ElementsAre(5, 11, 17, 39));
}

TEST(Reader, SlicesWithAndWithoutMasks) {
  const std::string x = T("x", "[5]"), y = T("y", "[2]");
  const auto slice = [&](std::string_view begin, std::string_view end, std::string_view step,
                         const List& masks) {
    const List operands = {x, Number(begin, "int64"), Number(end, "int64"), Number(step, "int64")};
    return RunCounting(Dump({x}, {Call(y, "StridedSlice", operands, masks)}, {y}))[0];
  };
  EXPECT_THAT(slice("3", "-6", "-2", {}), ElementsAre(4, 2));
  EXPECT_THAT(slice("-2", "0", "1", {Option("end_mask", "1")}), ElementsAre(4, 5));
}

TEST(Reader, InfersUnknownAndSymbolicSizes) {
  const std::string x = T("x", "[-1,6]"), y = T("y", "[-1,3]");
  const Graph unknown =
      Read(Dump({x}, {Call(y, "Reshape", {x, Number("[-1,3]", "int64", "[2]")})}, {y}));
  EXPECT_EQ(unknown[unknown.outputs[0].value].shape(), (Shape{unknown[0].shape()[0] * 2, 3}));

  const std::string p = T("p", "[-1,-1]", R"("symbolic_shape":["s1","s2"])");
  const std::string q = T("q", "[-1,-1]", R"("symbolic_shape":["s3","s1"])");
  const Graph symbolic =
      Read(Dump({p}, {Call(q, "Reshape", {p})}, {q},
                R"j("symbol_calc_expr":{"s3":"ScalarDiv(ScalarMul(s2, 4), 4)"},)j"));
  EXPECT_EQ(ToString(symbolic[symbolic.outputs[0].value].shape()), "[s2,s1]");
}

TEST(Reader, NamesTheOpAndTheCause) {
  const std::string x = T("x", "[2]"), y = T("y", "[2]"), z = T("z", "[2]");
  const auto second = [&](std::string op) {
    return Error(Dump({x}, {Call(y, "Neg", {x}), std::move(op)}, {y}));
  };
  EXPECT_THAT(second(Call(z, "Frobnicate", {y})), HasSubstr("op_desc[1] (Frobnicate): unknown op"));
  EXPECT_THAT(second(Call(z, "Add", {y})),
              HasSubstr("op_desc[1] (Add): it takes 2 operands, not 1"));
  EXPECT_THAT(second(Call(z, "Neg", {T("nobody", "[2]")})),
              HasSubstr("'nobody': it is not an input"));
  EXPECT_THAT(second(Call(y, "Neg", {x})), HasSubstr("'y' is defined twice"));
  EXPECT_THAT(second(Call(z, "Neg", {z})), HasSubstr("depends on its own result"));
  EXPECT_THAT(second(Call(z, "Assign", {y, x})), HasSubstr("only a kernel input"));
  EXPECT_THAT(second(Call(z, "Add", {y, Number("null")})), HasSubstr("its value is null"));
  EXPECT_THAT(second(Call(T("z", "[3]"), "Neg", {y})),
              HasSubstr("declared as float32[3], but is float32[2]"));
  EXPECT_THAT(second(Call(z, "Neg", {T("y", "[2]", "", "int32")})),
              HasSubstr("declared as int32[2]"));
  EXPECT_THAT(second(Call(z, "Add", {y, Number("[1,2,3]", "float32", "[3]")})),
              AllOf(HasSubstr("op_desc[1] (Add)"), Not(HasSubstr("node %"))));
  EXPECT_THAT(Error("{}"), HasSubstr("not a composite kernel"));
  EXPECT_THAT(Error("{\"op\":"), HasSubstr("invalid JSON"));
  EXPECT_THAT(Error(std::string(100000, '[')), HasSubstr("limit of 100"));
  EXPECT_THAT(Error(Dump({x}, {}, {x}, R"("version":3,)")), HasSubstr("version 3"));
}

Graph CanonicalBody(std::string_view text) {
  const absl::StatusOr<Graph> graph = ParseGraph(text);
  CHECK_OK(graph) << text;
  return Canonicalize(*graph).graph;
}

TEST(Writer, ReadsBackToTheSameDigest) {
  for (std::string_view text : {
           "graph(x: float32[], y: float32[1], unused: int8[3]) { return Div(x, y), ReduceSum(x), "
           "x, x }",
           "graph(x: float32[4]) { return Add(x, nan), Add(x, -inf), Mul(x, -0.0), Mul(x, 1e-45) }",
           "graph(x: bfloat16[4], i: int64[2]) { return Add(x, 0.1), Div(i, 9007199254740993) }",
           "graph() { a: uint64[2] = [18446744073709551615, 0] b: bool[1,1] = [[true]] e: int8[0] "
           "= [] return a, b, e }",
           "graph(w: float16[2], v: float16[2]) { update w = v update v = Cast(Cast(w, "
           "dst_type=float32), dst_type=float16) return w }",
           "graph(x: float32[2,6]) { return Reshape(x, shape=[2,6]), BroadcastTo(x, "
           "shape=[3,2,6]), Transpose(x, perm=[1,0]) }",
           "graph(x: float32[5,4]) { return Slice(x, begin=[4,1], size=[3,1], step=[-2,7]), "
           "Slice(x, begin=[9,0], size=[0,4]) }",
           "graph(x: float32[n,4]) { return Slice(x, begin=[n-1,0], size=[n,2], step=[-1,1]), "
           "Reshape(x, shape=[2*n,2]) }",
           "graph(x: float32[n], y: float32[m]) { update y = Add(x, y) return Concat(x, y, axis=0) "
           "}",
           "graph(x: float32[2*n]) { return Iota(shape=[k,3], axis=0), DimValue(value=[n//2]) }",
           "graph(x: float32[3,4], i: int32[3,2]) { return Gather(x, i, axis=1, batch_dims=1), "
           "ReduceMax(x, axis=[1], keep_dims=true) }",
           "graph(a: float16[2,3,4], b: float16[5,4]) { return MatMul(a, b, transpose_b=true, "
           "use_akg_cce=true) }",
           "graph(x: float32[1,4,9,9], w: float32[6,2,3,3]) { return Conv2D(x, w, stride=[2,1], "
           "pad_list=[1,0,2,0], group=2) }",
           "graph(x: float32[2]) { z = Complex(x, x) return Div(z, z), Select(Less(x, 0), x, 1) }",
       }) {
    const Graph body = CanonicalBody(text);
    const KernelInfo info = WriteKernelInfo(body, Target::kAvx512);
    const absl::StatusOr<Graph> read = ReadKernelInfo(info.json);
    ABSL_ASSERT_OK(read) << text;
    EXPECT_EQ(read->name, info.name);
    EXPECT_EQ(read->outputs.size(), body.outputs.size() + body.updates.size());
    EXPECT_EQ(Digest(Body(*read)), Digest(body)) << ToText(body) << ToText(Body(*read));
  }
}

TEST(Writer, KeepsTheBitsOfNaNs) {
  Graph body = CanonicalBody("graph(x: float32[4]) { return Add(x, nan) }");
  std::ranges::find(body.nodes, Op::kConstant, &Node::op)->literal->As<uint32_t>()[0] = 0xffa00123;
  EXPECT_EQ(Digest(Body(Read(WriteKernelInfo(body, Target::kAvx2).json))), Digest(body));
}

TEST(Writer, UsesMindSporesForms) {
  const KernelInfo info = WriteKernelInfo(
      CanonicalBody(
          "graph(x: float32[2,3], y: float32[2]) { return Div(ReduceSum(x, axis=[1]), y) }"),
      Target::kAscend910B2);
  EXPECT_THAT(
      info.json,
      AllOf(HasSubstr(R"("shape":[1],"tensor_name":"input_1","value":[1]})"),
            HasSubstr(R"("name":"input_1","shape":[2],"tensor_name":"input_3"})"),
            HasSubstr(R"("process":"aicore","target_info":{"arch":"Ascend910B2"},"version":2})")));
  const std::string hashed = absl::StrReplaceAll(
      info.json, {{R"("composite":true,"composite_graph":"kernel","id":0,)", ""},
                  {absl::StrCat(R"("op":")", info.name, R"(",)"), ""},
                  {R"("platform":"AKG",)", ""}});
  EXPECT_EQ(info.name, absl::StrCat("Fused_ReduceSum_RealDiv_fusion_", info::NameHash(hashed)));
}

TEST(KernelName, HashesAsMindSporeDoes) {
  EXPECT_EQ(info::NameHash("abc"), 3663726644998027833U);
  EXPECT_EQ(info::NameHash(R"({"a":1})"), 17013208327518792320U);
  for (std::string text; text.size() < 40; text += static_cast<char>(200 + text.size())) {
    EXPECT_EQ(info::NameHash(text), std::hash<std::string>()(text));
  }
}

TEST(KernelName, CutsLongNames) {
  const std::string ops(80, 'A');
  EXPECT_EQ(info::ShortenOpNames(ops), ops);
  EXPECT_EQ(info::ShortenOpNames(ops + "_split"), ops.substr(6) + "_more_split");
  EXPECT_EQ(info::ShortenOpNames(ops + "A"), ops + "_more");
}

}  // namespace
}  // namespace kiln
