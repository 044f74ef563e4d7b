// The passes from graph to graph.

#include "compiler/passes/testing.h"

namespace kiln {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(Flatten, ExpandsBodiesAndInlinesNestedKernels) {
  ExpectRewrite("flatten", R"(graph(x: float16[4]) {
    y = Fused(x) graph(p: float16[4]) {
      q = Fused(p) graph(r: float16[4]) { return Square(r) }
      return Neg(TupleGetItem(q, index=0), keep_basic=true)
    }
    return y })",
                R"(graph(x: float16[4]) {
    y = Fused(x) graph(p: float16[4]) { return Neg(Cast(Mul(p, p), dst_type=float16)) }
    return y })");
}

TEST(Flatten, APlaceholderThatIsReadIsZeros) {
  ExpectRewrite("flatten", "graph() { return Exp(Placeholder(shape=[2], dtype=float32)) }",
                "graph() { z: float32[] = 0\n return Exp(BroadcastTo(z, shape=[2])) }");
}

TEST(Fallback, KeepsAlphaInTheOperandsType) {
  const std::string text = After(
      "fallback", "graph(x: int64[2], y: int64[2]) { return AddExt(x, y, 9007199254740993) }");
  EXPECT_THAT(text, HasSubstr("int64[] = 9007199254740993"));
  EXPECT_THAT(text, Not(HasSubstr("AddExt")));
  ExpectRewrite("fallback",
                "graph(x: float32[2], y: float32[2], a: float32[]) { return SubExt(x, y, a) }",
                "graph(x: float32[2], y: float32[2], a: float32[]) { return Sub(x, Mul(y, a)) }");
}

TEST(Fallback, LeavesOtherCompositesAndKeptNodes) {
  ExpectUnchanged("fallback",
                  "graph(x: float32[2]) { return Square(x), AddExt(x, x, 2, keep_basic=1) }");
}

TEST(Expand, LeavesWhatSelectKeeps) {
  const std::string text =
      After("select,expand", "graph(x: float32[2,8]) { return Softmax(x), Square(x) }",
            "--disable_expand_ops=Softmax");
  EXPECT_THAT(text, HasSubstr("keep_basic=\"it is not in the list of ops to expand\""));
  EXPECT_THAT(text, Not(HasSubstr("Square")));
}

TEST(Select, LevelZeroIsElementwise) {
  const std::string graph = "graph(x: float32[2,8]) { return ReduceSum(Exp(x), axis=[1]) }";
  EXPECT_EQ(Count(After("select", graph, "--fusion_ops_level=0"), "keep_basic"), 1);
  EXPECT_EQ(Count(After("select", graph, "--fusion_ops_level=0 --enable_cluster_ops=ReduceSum"),
                  "keep_basic"),
            0);
  EXPECT_EQ(Count(After("select", graph, "--enable_cluster_ops_only=Tanh"), "keep_basic"), 2);
}

TEST(Select, MindSporesBasicOpsFollowTheClusterList) {
  const std::string graph = "graph(x: float32[8]) { return Reciprocal(x) }";
  EXPECT_EQ(Count(After("select", graph, "--enable_expand_ops_only=GeLU"), "keep_basic"), 0);
  EXPECT_EQ(Count(After("select", graph, "--disable_cluster_ops=Reciprocal"), "keep_basic"), 1);
}

TEST(PinSymbols, SubstitutesWhatConstraintsEquate) {
  ExpectRewrite("pin_symbols", "graph(x: float32[a,b], y: float32[c,8]) { return Add(x, y) }",
                "graph(x: float32[a,8], y: float32[a,8]) { return Add(x, y) }");
}

TEST(PinSymbols, LeavesAContradictionToTheLaunch) {
  ExpectUnchanged(
      "pin_symbols",
      "graph(x: float32[a], y: float32[2], z: float32[3]) { return Add(x, y), Add(x, z) }");
}

TEST(Fold, ComputesSmallConstants) {
  ExpectRewrite("fold",
                "graph(x: float32[2]) { c: float32[] = 3\n return Mul(x, Sub(Mul(c, c), 1)) }",
                "graph(x: float32[2]) { return Mul(x, 8) }");
}

TEST(Fold, OverflowsAsAKernelWould) {
  ExpectRewrite("fold", "graph() { c: float32[] = 89\n return Log(Exp(c)) }",
                "graph() { c: float32[] = inf\n return c }");
}

TEST(Fold, DoesNotRoundAHalfIntermediate) {
  ExpectUnchanged("fold", "graph() { c: float16[] = 2048\n return Sub(Add(c, 1), c) }");
  ExpectRewrite("fold", "graph() { c: float16[] = 2048\n return Add(c, 2) }",
                "graph() { c: float16[] = 2050\n return c }");
}

TEST(Fold, LeavesBroadcastsAndErrors) {
  ExpectUnchanged("fold", "graph() { c: float32[] = 1\n return BroadcastTo(c, shape=[8]) }");
  ExpectUnchanged(
      "fold", "graph() { c: float32[2] = [1, 2]\n i: int32[] = 5\n return Gather(c, i, axis=0) }");
}

std::string Returning(std::string_view expression) {
  return absl::StrCat(
      "graph(x: float32[2,3], y: float32[2,3], h: float16[3], i: int32[3,1], c: bool[2,3]) { "
      "return ",
      expression, " }");
}

TEST(Simplify, AppliesSafeRules) {
  const std::pair<const char*, const char*> rules[] = {
      {"Add(x, -0.0)", "x"},
      {"Sub(x, 0.0)", "x"},
      {"Add(0, i)", "i"},
      {"Mul(1, Div(x, 1))", "x"},
      {"Pow(x, 2)", "Mul(x, x)"},
      {"Add(Neg(x), y)", "Sub(y, x)"},
      {"Sub(x, Neg(y))", "Add(x, y)"},
      {"Mul(Neg(x), Neg(Neg(Neg(y))))", "Mul(x, y)"},
      {"Abs(Abs(Neg(x)))", "Abs(x)"},
      {"Maximum(x, Select(c, x, x))", "x"},
      {"Select(LogicalNot(c), x, y)", "Select(c, y, x)"},
      {"LogicalNot(Equal(x, y))", "NotEqual(x, y)"},
      {"CImag(Complex(x, y))", "y"},
      {"Cast(Cast(x, dst_type=float64), dst_type=float32)", "x"},
      {"Reshape(Reshape(x, shape=[6]), shape=[2,3])", "x"},
      {"Transpose(Transpose(x, perm=[1,0]), perm=[1,0])", "x"},
      {"Transpose(i, perm=[1,0])", "Reshape(i, shape=[1,3])"},
      {"ReduceSum(i, axis=[1])", "Reshape(i, shape=[3])"},
      {"MatMul(x, Transpose(y, perm=[1,0]))", "MatMul(x, y, transpose_b=true)"},
  };
  for (const auto& [from, to] : rules) ExpectRewrite("simplify", Returning(from), Returning(to));
}

TEST(Simplify, KeepsSpecialValuesAndRoundings) {
  for (const char* expression : {
           "Add(x, 0.0)",
           "Sub(x, -0.0)",
           "Mul(x, 0)",
           "Sub(x, x)",
           "Div(x, x)",
           "Log(Exp(x))",
           "Sqrt(Mul(x, x))",
           "Neg(Sub(x, y))",
           "LogicalNot(Less(x, y))",
           "Cast(Cast(x, dst_type=float16), dst_type=float32)",
           "Cast(Exp(h), dst_type=float16)",
           "Cast(Cast(Exp(h), dst_type=float32), dst_type=float16)",
           "Cast(Cast(i, dst_type=uint64), dst_type=float32)",
           "Neg(Neg(x, keep_basic=true))",
           "Slice(x, begin=[1,0], size=[2,3], step=[-1,1])",
       }) {
    ExpectUnchanged("simplify", Returning(expression));
  }
}

TEST(Simplify, KeepsABroadcast) {
  ExpectUnchanged("simplify", "graph(x: float32[]) { one: float32[1] = [1]\n return Mul(x, one) }");
}

TEST(Cse, MergesEqualExpressions) {
  ExpectRewrite("cse", Returning("Sub(Exp(Add(x, y)), Exp(Add(y, x)))"),
                "graph(x: float32[2,3], y: float32[2,3], h: float16[3], i: int32[3,1], c: "
                "bool[2,3]) { e = Exp(Add(x, y))\n return Sub(e, e) }");
}

TEST(Cse, TellsApartZerosOperandsAndAttributes) {
  ExpectUnchanged("cse", Returning("Mul(x, 0.0), Mul(x, -0.0), Sub(x, y), Sub(y, x), ReduceSum(x, "
                                   "axis=[0]), ReduceSum(x, axis=[0], keep_dims=true)"));
}

TEST(DeadCode, KeepsConstraints) {
  const std::string text =
      After("dce", "graph(x: float32[a], y: float32[b]) { unused = Add(x, y)\n return x }");
  EXPECT_THAT(text, Not(HasSubstr("Add")));
  EXPECT_EQ(Parse(text).constraints.size(), 1);
}

TEST(RunPasses, NamesMistakes) {
  const Flags flags;
  const auto error = [&](std::vector<std::string> passes) {
    return std::string(
        RunPasses(Parse(Returning("x")), passes, {Target::kAvx2, flags}).status().message());
  };
  EXPECT_EQ(error({"simplfy"}), "there is no pass \"simplfy\"; did you mean \"simplify\"?");
  EXPECT_EQ(error({"cluster", "cse"}), "the pass cse cannot run after cluster");
}

TEST(RunPasses, NamesThePassAfterWhichTheGraphIsBroken) {
  Graph graph = Parse(Returning("Exp(x)"));
  graph.nodes.back().type.tensor.dtype = DType::kInt8;
  const Flags flags;
  EXPECT_THAT(RunPasses(graph, {"cse"}, {Target::kAvx2, flags}).status().message(),
              HasSubstr("the pass cse broke the graph"));
}

}  // namespace

}  // namespace kiln
