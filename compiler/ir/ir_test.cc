// The builder, the text and proto forms, and the transforms, mostly as text in and text out.

#include <string>
#include <utility>

#include "absl/status/status_matchers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/functionalize.h"
#include "compiler/ir/graph_proto.h"
#include "compiler/ir/op_table.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/text.h"
#include "compiler/ir/verifier.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "proto/graph.pb.h"

namespace kiln {
namespace {

using ::absl_testing::IsOk;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Graph Parse(const std::string& text) { return ParseGraph(text).value(); }
std::string Error(const std::string& text) {
  return std::string(ParseGraph(text).status().message());
}
std::string Key(const Graph& graph) {
  return Digest(Canonicalize(Functionalize(graph).value()).graph);
}
std::string Key(const std::string& text) { return Key(Parse(text)); }

std::string Repeat(const std::string& text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

// The result's type and the constraints, or the error.
std::string TypeOf(const std::string& expression) {
  const absl::StatusOr<Graph> graph = ParseGraph(absl::StrCat(
      "graph(x: float32[2,3], u: float32[n,1], v: float32[m], i: int32[5], b: bool, z: complex64) {"
      " y = ",
      expression, " }"));
  if (!graph.ok()) return std::string(graph.status().message());
  std::string text = graph->nodes.back().type.ToString();
  for (const auto& [left, right] : graph->constraints)
    absl::StrAppend(&text, " if ", left, "==", right);
  return text;
}

TEST(BuilderTest, InfersTypesAndConstraints) {
  EXPECT_EQ(TypeOf("TensorAdd(u, v)"), "float32[n,m]");
  EXPECT_EQ(TypeOf("Add(Mul(x, v), Mul(v, x))"), "float32[2,3] if 3==m");
  EXPECT_EQ(TypeOf("Reshape(Add(u, v), shape=[-1,m])"), "float32[n,m]");
  EXPECT_EQ(TypeOf("Concat(MakeTuple(v, v))"), "float32[2*m]");
  EXPECT_EQ(TypeOf("Slice(v, begin=0, size=4)"), "float32[4] if min(m,4)==4");
  EXPECT_EQ(TypeOf("ReduceSum(x, skip_mode=true)"), "float32[2,3]");
  EXPECT_EQ(TypeOf("Abs(z)"), "float32[]");
  EXPECT_EQ(TypeOf("RmsNorm(x, v)"), "(float32[2,3], float32[2,1]) if m==3");
}

TEST(BuilderTest, NamesTheNodeAndTheCause) {
  const std::pair<std::string, std::string> cases[] = {
      {"Softmx(x)", "node \"y\": unknown op \"Softmx\"; did you mean \"Softmax\"?"},
      {"Softmax(x, axis=2)", "node \"y\" (Softmax): axis 2 is out of range for rank 2"},
      {"ReduceSum(x, keepdims=true)", "did you mean \"keep_dims\"?"},
      {"Reshape(x)", "needs the attribute shape"},
      {"Transpose(x, perm=[n,0])", "must be a list of integers"},
      {"Transpose(x, perm=[0,0])", "given twice"},
      {"Add(x)", "takes 2 operands, not 1"},
      {"Add(x, i)", "float32 and int32 differ"},
      {"Add(x, float32[2](0))", "[2,3] and [2] do not broadcast"},
      {"Exp(i)", "does not take int32"},
      {"Add(b, b)", "does not take bool"},
      {"Less(z, z)", "does not take complex64"},
      {"Exp(MakeTuple(x))", "not a tensor"},
      {"Reshape(x, shape=[-2,-3])", "negative size"},
      {"Reshape(x, shape=[4,-1])", "cannot reshape"},
      {"BroadcastTo(b, shape=[0,4611686018427387904,4])", "overflows"},
      {"BroadcastTo(b, shape=[" + Repeat("1,", 17) + "])", "limit of 16"},
      {"Slice(i, begin=3, size=3)", "outside axis 0"},
      {"MatMul(x, x)", "cannot multiply"},
      {"AddExt(i, i, 0.5)", "alpha cannot be float32"},
      {"AddExt(x, x, true)", "alpha cannot be bool"},
      {"Fused(x) graph(p: float32[3]) {}", "its body takes float32[3]"},
      {"Add(i, 3000000000)", "not a value of int32"},
  };
  for (const auto& [expression, error] : cases) EXPECT_THAT(TypeOf(expression), HasSubstr(error));
}

TEST(BuilderTest, RefusesWhatIsPastALimit) {
  for (const auto& [width, limit] :
       {std::pair(1, "limit of 100"), {2, "limit of 1000000 elements"}}) {
    Builder b;
    Value tuple = b.Scalar(DType::kInt8, 0);
    for (int i = 0; i <= kMaxNestingDepth; ++i)
      tuple = b.Add(Op::kMakeTuple, std::vector(width, tuple));
    EXPECT_THAT(b.status().message(), HasSubstr(limit));
  }
  Builder b;
  const Value x = b.Scalar(DType::kInt8, 0);
  for (int i = 0; i < kMaxNodes; ++i) -x;
  EXPECT_THAT(b.status().message(), HasSubstr("limit of 1000000 nodes"));
  for (const std::string level : {"Neg(", "Fused() graph() { "}) {
    EXPECT_THAT(Error("graph() { " + Repeat(level, 100000)), HasSubstr("limit of 100"));
  }
  EXPECT_THAT(Error("graph() { c: float32[100000000] = 0 }"), HasSubstr("limit of 256 MiB"));
}

// Whatever an op is given, it fails or leaves a graph that verifies and expands.
TEST(BuilderTest, SurvivesArbitraryOperandsAndAttributes) {
  uint64_t state = 1;
  const auto pick = [&](const auto& options) {
    state = state * 6364136223846793005 + 1442695040888963407;
    return options[(state >> 33) % std::size(options)];
  };
  const Dim n = Dim::Symbol("n");
  const Shape shapes[] = {{},     {0},    {1},    {3},          {n},
                          {2, 3}, {n, 3}, {0, 0}, {2, 3, 3, 3}, Shape(16, 1)};
  const int64_t numbers[] = {0, 0, 1, 1, -1, 2, 3, -7, INT64_MAX, INT64_MIN};
  const DType dtypes[] = {DType::kFloat32, DType::kFloat16, DType::kInt32, DType::kBool};
  const int one_in_four[] = {1, 0, 0, 0}, counts[] = {0, 1, 1, 2, 2, 4};
  int accepted = 0;
  for (const OpDef& def : AllOps()) {
    for (int round = 0; round < 400; ++round) {
      Builder b;
      TensorType type{pick(dtypes), pick(shapes)};
      std::vector<Value> operands;
      for (int i = std::min(def.arity.min + pick(counts), def.arity.max); i > 0; --i) {
        operands.push_back(b.Input("", type));
        if (pick(one_in_four)) type.shape = pick(shapes);
        if (pick(one_in_four)) type.dtype = pick(dtypes);
      }
      Attributes attributes;
      for (const AttributeDef& attribute : def.attributes) {
        if (attribute.default_value && !pick(one_in_four)) continue;
        Shape list(attribute.kind == AttributeKind::kInt ? 1 : pick(counts));
        for (Dim& dim : list) dim = pick(numbers);
        attributes.Set(attribute.name, attribute.kind == AttributeKind::kDType
                                           ? DTypeAttribute(pick(dtypes))
                                           : list);
      }
      const Value result = b.Add(def.name, operands, attributes);
      if (result.node().type.kind != Type::Kind::kState) b.Output(result);
      const absl::StatusOr<Graph> graph = std::move(b).Finish();
      if (!graph.ok()) continue;
      ++accepted;
      ASSERT_THAT(Verify(*graph), IsOk()) << ToText(*graph);
      ASSERT_THAT(ExpandComposites(*graph), IsOk()) << ToText(*graph);
    }
  }
  EXPECT_GT(accepted, 10000);
}

constexpr char kEverything[] =
    R"(graph "a b"(x: float32[n,3], "w:\"0\"\n": float32[3], %2: int8[] scope "s") {
  require n == 2*(n//2)
  %3: float32[5] = [-0.0, 1e-45, 7.038531e-26, -inf, nan]
  "inf": uint64[] = 18446744073709551615
  update: complex64[1] = [(0.1, -2.0)]
  h: bfloat16[2,0] = []
  scope "net/фaxis"
  y: float32[n,3] = Softmax(x, axis=[0], keep_basic=1.0)
  y%8: float16[n,3] = Cast(y, dst_type=float16)
  scope ""
  f = Fused(y) graph body(p: float32[n,3]) {
    q: float32[3*n] = Reshape(p, shape=[3*n])
    update p = p
    return q
  }
  c: (float32[3], bool[n]) = Custom(x, input_names=["x0"], kernel=4, type="GraphKernel")
  next: float32[3] = TupleGetItem(c, index=0)
  update "w:\"0\"\n" = next
  return y%8, x as "the x", %3
}
)";

TEST(TextTest, RoundTrips) {
  EXPECT_EQ(ToText(Parse(kEverything)), kEverything);
  const std::string saved =
      "\xEF\xBB\xBF" + absl::StrReplaceAll(kEverything, {{"\n", " # note\r\n"}});
  EXPECT_EQ(ToText(Parse(saved)), kEverything);
}

TEST(TextTest, ShorthandsMeanTheLongForm) {
  EXPECT_EQ(ToText(Parse(R"(graph(x: FLOAT16[2]) {
    a, _ = Split(Select(Less(x, 0), 1, x), output_num=2)
    c: int8[2,2] = [[1, 2], [3, 4],]
    return a, c
  })")),
            R"(graph(x: float16[2]) {
  %1: float16[] = 0.0
  %2: bool[2] = Less(x, %1)
  %3: float16[] = 1.0
  %4: float16[2] = Select(%2, %3, x)
  %5 = Split(%4, output_num=2)
  a: float16[1] = TupleGetItem(%5, index=0)
  c: int8[2,2] = [1, 2, 3, 4]
  return a, c
}
)");
}

TEST(TextTest, ErrorsHaveLineAndColumn) {
  EXPECT_EQ(Error("graph() {\n  y = Neg(q)\n}"), "2:11: \"q\" is not defined");
  EXPECT_EQ(Error("graph(x: int8) {\n  y: int8[1] = Neg(x) }"),
            "2:3: \"y\" is int8[], not int8[1]");
  EXPECT_EQ(Error("graph(x: int8, x: int8) {}"), "1:16: \"x\" is already defined");
  EXPECT_EQ(Error("graph() { c: int8[2] = [1] }"), "1:24: this list must have 2 entries");
  EXPECT_EQ(Error("graph() {} x"), "1:12: expected the end of the file");
}

TEST(TextTest, SurvivesDamage) {
  const std::string text = kEverything;
  for (size_t i = 0; i + 2 < text.size(); ++i) {
    EXPECT_FALSE(ParseGraph(text.substr(0, i)).ok());
    for (const char* other : {"", "[", "(", "\"", "0", "%", "-", ","}) {
      const absl::StatusOr<Graph> graph = ParseGraph(std::string(text).replace(i, 1, other));
      if (graph.ok()) EXPECT_THAT(Verify(*graph), IsOk());
    }
  }
}

TEST(ProtoTest, RoundTripsButForRepeatedNamesAndInputScopes) {
  v1::Graph proto;
  ToProto(Parse(kEverything), &proto);
  EXPECT_EQ(
      ToText(FromProto(proto).value()),
      absl::StrReplaceAll(kEverything,
                          {{" scope \"s\"", ""}, {"y%8:", "\"y%8\":"}, {"y%8,", "\"y%8\" as y,"}}));
}

TEST(ProtoTest, RefusesWhatIsMalformed) {
  const auto error = [](auto damage) {
    v1::Graph proto;
    ToProto(Parse("graph(x: int8) { c: int8 = 1; y = Add(x, c); return y }"), &proto);
    damage(*proto.mutable_nodes(0), *proto.mutable_nodes(1));
    return std::string(FromProto(proto).status().message());
  };
  EXPECT_EQ(error([](auto& c, auto& y) { y.set_operands(1, "y"); }),
            "node \"y\": no input or earlier node is called \"y\"");
  EXPECT_THAT(error([](auto& c, auto& y) { c.set_name("x"); }), HasSubstr("taken"));
  EXPECT_THAT(error([](auto& c, auto& y) { c.clear_literal(); }), HasSubstr("needs a literal"));
  EXPECT_THAT(error([](auto& c, auto& y) { c.mutable_literal()->set_data("ab"); }),
              HasSubstr("2 bytes"));
  EXPECT_THAT(error([](auto& c, auto& y) { y.set_op("Fused"); }), HasSubstr("needs a body"));
  EXPECT_THAT(error([](auto& c, auto& y) { y.mutable_body(); }), HasSubstr("cannot use"));
}

TEST(VerifierTest, FindsWhatAnEditBroke) {
  const auto error = [](auto edit) {
    Graph graph =
        Parse("graph(x: int8[n], v: int8[m]) { y = Add(x, v); s = ReduceSum(y); return s }");
    edit(graph);
    return std::string(Verify(graph).message());
  };
  EXPECT_EQ(error([](Graph& g) {}), "");
  EXPECT_THAT(error([](Graph& g) { g.nodes[2].operands[0] = 3; }), HasSubstr("does not precede"));
  EXPECT_THAT(error([](Graph& g) { g.nodes[2].type.tensor.shape = {}; }), HasSubstr("its type"));
  EXPECT_THAT(error([](Graph& g) { g.nodes[3].attributes.Set("axis", -1); }),
              HasSubstr("normal form"));
  EXPECT_THAT(error([](Graph& g) { g.constraints.clear(); }), HasSubstr("lacks its constraint"));
  EXPECT_THAT(error([](Graph& g) { g.outputs[0].value = 9; }), HasSubstr("output %9"));
  EXPECT_THAT(error([](Graph& g) { g.updates = {{0, 3}}; }), HasSubstr("its update is int8[]"));
}

std::string OnWeights(const std::string& body) {
  return "graph(w: float32[4], g: float32[4]) {" + body + "}";
}

TEST(FunctionalizeTest, FollowsTheOrderOfTheNodes) {
  const std::pair<std::string, std::string> cases[] = {
      {"u = InitialState(); old = Load(w, u); a = Assign(w, g, UpdateState(u, old));"
       "return Depend(Add(old, w), a), w",
       "update w = g; return Add(w, g), g"},
      {"old = Load(w); Assign(w, g); Assign(g, old)", "update w = g; update g = w"},
      {"t = MakeTuple(MakeTuple(g, Neg(w)), InitialState(), w); return t", "return g, Neg(w), w"},
      {"AssignAdd(w, g, InitialState()); AssignAdd(Load(w), w)",
       "s = Add(w, g); update w = Add(s, s)"},
      {"Assign(Reshape(w, shape=[2,2]), 1)",
       "update w = Reshape(BroadcastTo(1.0, shape=[2,2]), shape=[4])"},
      {"return Split(Load(w), output_num=2)", "return Split(w, output_num=2)"},
      {"return Fused(w) graph(p: float32[4]) { e = Exp(p); Assign(p, Neg(p)); return e }, w",
       "e, n = Fused(w) graph(p: float32[4]) { return Exp(p), Neg(p) }; update w = n; return e, n"},
  };
  for (const auto& [effectful, pure] : cases) {
    const Graph graph = Functionalize(Parse(OnWeights(effectful))).value();
    EXPECT_THAT(Verify(graph), IsOk());
    EXPECT_TRUE(IsFunctional(graph));
    EXPECT_EQ(ToText(Canonicalize(graph).graph),
              ToText(Canonicalize(Parse(OnWeights(pure))).graph));
  }
  EXPECT_THAT(Functionalize(Parse(OnWeights("a = Assign(Neg(w), g)"))).status().message(),
              HasSubstr("node \"a\" (Assign): writes to a value that is not an input"));
}

TEST(CanonicalTest, IgnoresNamesOrderAndDeadNodes) {
  const Graph one = Parse(R"(graph one(x: float32[b,a], y: float32[c+2*d]) {
    require a == 2*b
    require c == d*d
    dead = Exp(x)
    p = Mul(x, 2)
    scope "here"
    q = Fused(x) graph(t: float32[b,a]) { i = Neg(t); j = Abs(t); return Sub(i, j) }
    return ReduceSum(Add(p, 2), axis=[1,0], keep_dims=true), q
  })");
  const Graph two = Parse(R"(graph two(k: float32[r,s], l: float32[2*e+f]) {
    require e*e == f
    require 2*r == s
    two = 2.0
    q = Fused(k) graph(u: float32[r,s]) { j = Abs(u); i = Neg(u); return Sub(i, j) }
    return ReduceSum(TensorAdd(Mul(k, two), two), keep_dims=true) as sum, q
  })");
  const Canonical canonical = Canonicalize(one);
  EXPECT_EQ(ToText(canonical.graph), ToText(Canonicalize(two).graph));
  EXPECT_EQ(Key(one), Key(two));
  EXPECT_THAT(Verify(canonical.graph), IsOk());
  EXPECT_THAT(canonical.source_symbols, ElementsAre("b", "a", "d", "c"));
  EXPECT_EQ(one[canonical.source_nodes[3]].name, "p");

  v1::Graph proto;
  ToProto(canonical.graph, &proto);
  EXPECT_EQ(Key(FromProto(proto).value()), Key(one));
}

TEST(CanonicalTest, DigestSeesEveryDifference) {
  const std::pair<std::string, std::string> cases[] = {
      {"return Add(w, 1)", "return Add(w, 1.0000001)"},
      {"return Add(w, 0.0)", "return Add(w, -0.0)"},
      {"return PadAkg(w, head=1, tail=1)", "return PadAkg(w, head=1, tail=1, pad_val=-0.0)"},
      {"return Iota(shape=[1,23])", "return Iota(shape=[12,3])"},
      {"return Sub(w, g)", "return Sub(g, w)"},
      {"return w, g", "return g, w"},
      {"update w = g", "update g = w"},
      {"return int8(1)", "return uint8(1)"},
      {"return Neg(w)", "return Neg(w, keep_basic=true)"},
      {"require a == 1", "require a == 2"},
      {"return Fused() graph() { return 1 }", "return Fused() graph() { return 2 }"},
  };
  for (const auto& [one, other] : cases)
    EXPECT_NE(Key(OnWeights(one)), Key(OnWeights(other))) << one;
}

TEST(TransformsTest, DoNotRecurseOverALongChain) {
  Builder b;
  const Value w = b.Input("w", {DType::kFloat32, {Dim::Symbol("n")}});
  Value x = w;
  for (int i = 0; i < 100000; ++i) x = b.Add("Square", {x});
  b.Add(Op::kAssign, {w, x});
  const Graph graph = ExpandComposites(std::move(b).Finish().value()).value();
  EXPECT_EQ(graph.size(), 100001);
  EXPECT_EQ(Key(graph), Key(ToText(graph)));
}

}  // namespace
}  // namespace kiln
