// The passes that make and arrange launches.

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compiler/passes/cost.h"
#include "compiler/passes/testing.h"

namespace kiln {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;

// The ops of each launch after the whole pipeline, as "Exp Neg". A plain op has parentheses, and
// each update in place adds a "!".
std::vector<std::string> Launches(std::string_view text, std::string_view flags = "",
                                  Target target = Target::kAvx2) {
  const absl::StatusOr<LaunchList> list =
      RunPipeline(Parse(text), {target, ParseFlags(flags)}, {.verify = true});
  CHECK_OK(list);
  std::vector<std::string> launches;
  for (const Launch& launch : list->launches) {
    std::vector<std::string_view> ops;
    for (const Node& node : launch.body.nodes) {
      if (IsCountedOp(node)) ops.push_back(node.op_name());
    }
    const std::string joined = absl::StrJoin(ops, " ");
    launches.push_back((launch.kind == Launch::Kind::kPlain ? "(" + joined + ")" : joined) +
                       std::string(launch.body.updates.size(), '!'));
  }
  return launches;
}

TEST(Cluster, OutlinesARegion) {
  ExpectRewrite("cluster",
                "graph(x: float32[8], y: float32[8]) { t = Exp(x)\n return Sub(t, y), t }",
                R"(graph(x: float32[8], y: float32[8]) {
    t, d = Fused(x, y) graph(p: float32[8], q: float32[8]) { e = Exp(p)  return e, Sub(e, q) }
    return d, t })");
}

TEST(Cluster, NeverMakesACycle) {
  EXPECT_THAT(Launches(R"(graph(x: float32[8], y: float32[8]) {
    a = Exp(x)  b = Log(y)
    return Add(a, Sin(b, keep_basic=true)), Mul(b, Cos(a, keep_basic=true)) })",
                       "--disable_pass=pack"),
              SizeIs(::testing::Ge(4)));
}

TEST(Cluster, NormsAndLossesAreOneKernel) {
  for (const char* body : {
           "return Softmax(x)",
           "return LogSoftmax(x)",
           "y, m, v = LayerNorm(x, g, g)  return y, m, v",
           "dx, dg, db = LayerNormGrad(x, dy, s, s2, g)  return dx, dg, db",
           "y, r = RmsNorm(x, g)  return y, r",
           "dx, dg = RmsNormGrad(dy, x, s, g)  return dx, dg",
           "p = LogSoftmax(x)  return ReduceMean(ReduceSum(Mul(p, dy), axis=[1])), Sub(Exp(p), dy)",
           R"(e = Exp(Sub(x, ReduceMax(x, axis=[1], keep_dims=true)))
              return Div(e, ReduceSum(e, axis=[1], keep_dims=true)))",
           "return ReduceSum(dy, axis=[0]), ReduceSum(Mul(dy, x), axis=[0]), Mul(dy, g)",
           "t = Add(x, 1)  return Exp(t), Log(t)",
       }) {
    const std::string text = absl::StrCat(
        "graph(x: float32[512,768], dy: float32[512,768], g: float32[768], s: float32[512,1], s2: "
        "float32[512,1]) {",
        body, "}");
    EXPECT_THAT(Launches(text, "--disable_pass=pack"), SizeIs(1)) << body;
  }
}

TEST(Cluster, ViewsCostNoCopy) {
  EXPECT_THAT(Launches(R"(graph(x: float32[4,6,8], w: float32[6,8,8]) {
    y = MatMul(Transpose(Exp(x), perm=[1,0,2]), w)
    return Reshape(y, shape=[24,8]) })"),
              ElementsAre("Exp", "Transpose MatMul"));
  EXPECT_THAT(Launches("graph(x: float32[4,6]) { return Neg(Reshape(Exp(x), shape=[24])) }",
                       "--opt_level=0"),
              ElementsAre("(Exp)", "(Neg)"));
}

TEST(Cluster, RecomputesWhatIsCheaperThanStoring) {
  constexpr std::string_view kGraph = R"(graph(h: float16[512,512], w: float32[512,512]) {
    x = Cast(h, dst_type=float32)
    return Mul(MatMul(Exp(x), w), x) })";
  EXPECT_THAT(Launches(kGraph), ElementsAre("Cast Exp", "(MatMul)", "Cast Mul"));
  EXPECT_THAT(Launches(kGraph, "--enable_recompute_fusion=false"),
              ElementsAre("Cast Exp", "(MatMul)", "Mul"));
}

TEST(Cluster, DoesNotRepeatAProductThatIsAdded) {
  EXPECT_THAT(Launches(R"(graph(x: float32[512,512], w: float32[512,512]) {
    p = Mul(x, 3)
    return Sub(MatMul(Exp(p), w), p) })"),
              ElementsAre("Mul Exp", "(MatMul)", "Sub"));
}

TEST(Cluster, AReductionStaysWithWhatItReads) {
  EXPECT_THAT(Launches(R"(graph(x: float32[512,512], w: float32[512,512]) {
    e = Exp(x)
    return Add(ReduceSum(e), ReduceSum(MatMul(e, w))) })"),
              ElementsAre("Exp ReduceSum", "(MatMul)", "ReduceSum Add"));
}

TEST(Cluster, AttributesKeepANodeAlone) {
  for (const char* attribute : {"keep_basic=false", "skip=true", "use_akg_cce=true",
                                "inplace_group=0", "primitive_target=\"GPU\""}) {
    EXPECT_THAT(Launches(absl::StrCat("graph(x: float32[8]) { return Log(Softmax(Exp(x), ",
                                      attribute, ")) }")),
                ElementsAre("Exp", "(Softmax)", "Log"))
        << attribute;
  }
  EXPECT_THAT(
      Launches("graph(x: float32[8]) { return Log(Exp(x, skip=false, primitive_target=\"CPU\")) }"),
      SizeIs(1));
}

TEST(Cluster, AscendLeavesToTheVendorWhatTheChipCannotFuse) {
  EXPECT_THAT(Launches(R"(graph(x: float32[4,6,8], w: float32[6,8,8]) {
    y = MatMul(Transpose(Exp(x), perm=[1,0,2]), w)
    return Square(Cast(Tanh(y), dst_type=float64)) })",
                       "", Target::kAscend910B2),
              ElementsAre("Exp Transpose", "(MatMul)", "Tanh", "(Cast)", "(Square)"));
}

TEST(Cluster, AGivenKernelStaysOne) {
  EXPECT_THAT(Launches(R"(graph(x: float32[8], p: float32[8]) {
    y = Fused(Sin(x), p) graph(a: float32[8], b: float32[8]) { update b = Add(b, Square(a))  return Exp(Exp(a)) }
    return Cos(TupleGetItem(y, index=0)) })",
                       "--composite_op_limit_size=2"),
              ElementsAre("Sin", "Mul Add Exp Exp!", "Cos"));
}

TEST(Split, CutsWhereFewestBytesCross) {
  EXPECT_THAT(Launches("graph(x: float32[512,512]) { return Cos(Sin(Div(x, ReduceSum(Exp(Tanh(x)), "
                       "axis=[1])))) }",
                       "--composite_op_limit_size=4"),
              ElementsAre("Tanh Exp ReduceSum", "Div Sin Cos"));
}

TEST(Split, CountsRepeatedOps) {
  EXPECT_THAT(Launches("graph(x: float32[8]) { return Exp(Abs(Add(x, 1))) }",
                       "--composite_op_limit_size=1"),
              ElementsAre("Add", "Abs", "Exp"));
}

std::string WithInputs(int count, std::string_view op) {
  std::vector<std::string> inputs, names;
  for (int i = 0; i < count; ++i) {
    names.push_back(absl::StrCat("x", i));
    inputs.push_back(names.back() + ": float32[8]");
  }
  return absl::StrFormat("graph(%s) { return %s(%s) }", absl::StrJoin(inputs, ", "), op,
                         absl::StrJoin(names, ", "));
}

TEST(Split, KeepsWithinGeLimits) {
  EXPECT_THAT(Launches(WithInputs(13, "AddN")), SizeIs(1));
  EXPECT_THAT(Launches(WithInputs(13, "AddN"), "--enable_ge_limits"), SizeIs(2));
  EXPECT_THAT(Launches(WithInputs(13, "Concat"), "--enable_ge_limits"), ElementsAre("(Concat)"));
}

// Each of `count` parameters of that size gets the same update.
std::string Optimiser(int count, int size) {
  std::string inputs = "rate: float32[]", updates;
  for (int i = 0; i < count; ++i) {
    absl::StrAppendFormat(&inputs, ", p%d: float32[%d], g%d: float32[%d]", i, size, i, size);
    absl::StrAppendFormat(&updates, "update p%d = Sub(p%d, Mul(g%d, rate))\n", i, i, i);
  }
  return absl::StrCat("graph(", inputs, ") {", updates, "}");
}

TEST(Pack, SmallUpdatesShareLaunchesOfOneKernel) {
  EXPECT_THAT(Launches(Optimiser(2, 64)), ElementsAre("Mul Sub Mul Sub!!"));
  const LaunchList list = RunPipeline(Parse(Optimiser(24, 64)), {Target::kAvx2, Flags()}).value();
  EXPECT_THAT(list.launches, SizeIs(3));
  EXPECT_THAT(list.kernels, SizeIs(1));
}

TEST(Pack, LeavesLargeKernelsAndRespectsLimits) {
  EXPECT_THAT(Launches(Optimiser(3, 1 << 20)), SizeIs(3));
  EXPECT_THAT(Launches(Optimiser(4, 64), "--composite_op_limit_size=4"), SizeIs(2));
  EXPECT_THAT(Launches(Optimiser(4, 64), "--enable_parallel_fusion=off"), SizeIs(4));
}

TEST(Pack, JoinsKernelsBetweenLibraryCalls) {
  EXPECT_THAT(Launches("graph(x: float32[8,8], y: float32[8,8]) { return MatMul(Exp(x), Log(y)) }"),
              ElementsAre("Exp Log", "(MatMul)"));
}

TEST(Copy, EachOutputHasItsOwnBuffer) {
  ExpectRewrite(
      "cluster,copy", "graph(x: float32[8]) { return x }",
      "graph(x: float32[8]) { y = Fused(x) graph(p: float32[8]) { return p }  return y }");
}

TEST(Copy, AKernelWritesARepeatedOutputItself) {
  EXPECT_THAT(Launches("graph(x: float32[8]) { t = Exp(x)  return t, t }"), ElementsAre("Exp"));
}

TEST(Order, FreesMemoryEarly) {
  EXPECT_THAT(Launches(R"(graph(x: float32[512,512]) {
    a = Exp(x)  b = Log(x)
    return ReduceSum(a), ReduceMax(b) })",
                       "--opt_level=0"),
              ElementsAre("(Exp)", "(ReduceSum)", "(Log)", "(ReduceMax)"));
}

TEST(InPlace, WaitsForTheOtherReaders) {
  EXPECT_THAT(Launches(R"(graph(w: float32[512,512], x: float32[512,512], g: float32[512,512]) {
    update w = Sub(w, g)
    update x = Exp(MatMul(x, w)) })"),
              ElementsAre("(MatMul)", "Sub!", "Exp!"));
}

TEST(InPlace, GoesThroughACopyWhereTheOldValueIsNeededLater) {
  EXPECT_THAT(Launches(R"(graph(w: float32[8,8]) {
    next = Exp(w)
    update w = next
    return MatMul(next, w) })"),
              ElementsAre("Exp", "(MatMul)", "!"));
}

TEST(InPlace, SwapsThroughOneTemporary) {
  EXPECT_THAT(Launches("graph(a: float32[8], b: float32[8]) { update a = b  update b = a }",
                       "--opt_level=0"),
              ElementsAre("", "!", "!"));
}

TEST(InPlace, NeverPassesAnUpdatedBufferTwice) {
  EXPECT_THAT(Launches(R"(graph(p: float32[8]) {
    y = Fused(p, p) graph(a: float32[8], b: float32[8]) { return Add(a, b) }
    update p = TupleGetItem(y, index=0) })"),
              ElementsAre("Add", "!"));
}

TEST(Custom, DescribesTheKernel) {
  const std::string text =
      After("cluster,in_place,custom",
            "graph(x: float32[n], p: float16[4]) { update p = Cast(BroadcastTo(ReduceSum(x), "
            "shape=[4]), dst_type=float16)  return Exp(x) }");
  EXPECT_THAT(
      text,
      HasSubstr(
          "launch0: (float32[n], float16[1]) = Custom(x, p, info_path=\"akg_kernel_meta/Fused_"));
  EXPECT_THAT(
      text,
      HasSubstr(
          R"(input_names=["x0", "x1"], kernel=0, output_names=["y0", "y1"], reg_op_name="Fused_x2_y2", symbols=[n], type="GraphKernel")"));
}

}  // namespace

}  // namespace kiln
