#include "client/conformance/cases.h"

#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace kiln::conformance {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInt32Min = -2147483648.0;

Pattern OneAmong(int length, double usual, int place, double odd) {
  Pattern pattern(length, usual);
  pattern[place] = odd;
  return pattern;
}

std::vector<Case> SpecialValues() {
  return {
      {"NaN is never dropped",
       "graph(x: float32[N]) { return ReLU(x), Maximum(1, x), Minimum(x, 1) }",
       {{kNan}},
       {{kNan}, {kNan}, {kNan}}},
      // The pattern is one longer than a row, so each row has its NaN in another place.
      {"NaN is never dropped",
       R"(graph(x: float32[33,33]) {
            return ReduceMax(x, axis=[1]), ReduceMin(x, axis=[1]), ReduceMax(x, axis=[0])
          })",
       {OneAmong(34, 1, 0, kNan)},
       {{kNan}, {kNan}, {kNan}}},
      {"zeros keep their signs",
       "graph(x: float32[N]) { return Div(1, Add(x, 0.0)), Sub(x, 0.0), Sub(0.0, Neg(x)) }",
       {{-0.0}},
       {{kInf}, {-0.0}, {0.0}}},
      {"zeros keep their signs",
       "graph(x: float32[N]) { return Sub(x, -0.0), Add(x, -0.0), Sub(0.0, x), Sub(-0.0, x) }",
       {{-0.0, 0.0}},
       {{0.0}, {-0.0, 0.0}, {0.0}, {0.0, -0.0}}},
      {"zeros keep their signs",
       "graph(x: float32[N]) { return Div(1, Mul(x, 0.0)), Div(1, Mul(x, -0.0)) }",
       {{1}},
       {{kInf}, {-kInf}}},
      {"identities of real numbers are not assumed",
       "graph(x: float32[N]) { return Sub(x, x), Mul(x, 0), Div(x, x), Add(x, Neg(x)) }",
       {{kInf, -kInf}},
       {{kNan}, {kNan}, {kNan}, {kNan}}},
      {"zeros keep their signs",
       "graph(x: float32[N,8], s: float32[]) { return Sub(x, s), ReduceSum(x, axis=[1]) }",
       {{-0.0}, {0.0}},
       {{-0.0}, {0.0}}},
      {"overflow shows",
       "graph(x: float32[N], y: float32[N]) { return Mul(Mul(x, 4), 0.125), Mul(y, Div(1, y)) }",
       {{1e38}, {1e-40}},
       {{kInf}, {kInf}}},
      {"overflow shows", "graph(x: float32[N]) { return Log(Exp(x)) }", {{89}}, {{kInf}}},
      {"overflow shows", "graph(x: float32[N]) { return Sqrt(Mul(x, x)) }", {{1e30}}, {{kInf}}},
  };
}

std::vector<Case> HalfTypes() {
  return {
      {"narrowing casts stay",
       "graph(x: float32[N]) { return Cast(Cast(x, dst_type=float16), dst_type=float32) }",
       {{2049, 70000, 1e-8}},
       {{2048, kInf, 0}}},
      {"narrowing casts stay",
       "graph(x: float32[N]) { return Cast(Cast(x, dst_type=bfloat16), dst_type=float32) }",
       {{257, 259}},
       {{256, 260}}},
      {"narrowing casts stay",
       R"(graph(x: float32[N], s: float32[]) {
            return Add(x, Cast(Cast(s, dst_type=float16), dst_type=float32)),
                   Add(x, Cast(Cast(s, dst_type=bfloat16), dst_type=float32))
          })",
       {{0}, {2049}},
       {{2048}, {2048}}},
      {"half arithmetic in a kernel is in float32",
       "graph(x: float16[N]) { return Fused(x) graph(p: float16[N]) { return Div(Mul(p, p), p) } }",
       {{1000}},
       {{1000}}},
  };
}

std::vector<Case> Reductions() {
  // A plain float32 loop loses every small term after the first large one.
  const Pattern spike = OneAmong(1 << 20, 5e-8, 0, 1);
  std::vector<Case> cases = {
      {"sums accumulate widely",
       "graph(x: float16[4096,2]) { return ReduceSum(x, axis=[0]) }",
       {{1}},
       {{4096}}},
      {"sums accumulate widely",
       "graph(x: float32[1048576]) { return ReduceSum(x, axis=[0]) }",
       {spike},
       {{1 + 5e-8 * (spike.size() - 1)}},
       1e-5},
      {"nothing beyond a row is folded",
       "graph(x: float32[3,5]) { return ReduceMax(x, axis=[1]), ReduceProd(x, axis=[1]) }",
       {{-2}},
       {{-2}, {-32}}},
      {"empty axes are ordinary",
       "graph(x: float32[N,0]) { return ReduceSum(Exp(x), axis=[1]), Exp(x) }",
       {{1}},
       {{0}, {0}}},
      {"a reduced axis is not kept for broadcasting",
       "graph(x: float32[2,2]) { return Sub(x, ReduceSum(x, axis=[1], keep_dims=false)) }",
       {{1, 2, 3, 4}},
       {{-2, -5, 0, -3}}},
  };
  for (const auto& [shape, axis] :
       {std::pair("[16,65536]", 1), {"[65536,16]", 0}, {"[8192,128]", 0}}) {
    cases.push_back(
        {"sums accumulate widely",
         absl::StrCat("graph(x: float32", shape, ") { return ReduceMean(x, axis=[", axis, "]) }"),
         {{0.1}},
         {{0.1}},
         1e-6});
  }
  return cases;
}

std::vector<Case> ScansAndScatters() {
  const Pattern spike = OneAmong(1 << 16, 5e-8, 0, 1);
  const double total = 1 + 5e-8 * (spike.size() - 1);
  std::vector<Case> cases = {
      {"running sums accumulate widely",
       "graph(x: float32[65536]) { return Slice(CumSum(x), begin=65535, size=1) }",
       {spike},
       {{total}},
       1e-5},
      {"a scatter adds every update of a row",
       R"(graph(x: float16[2,17], i: int32[4096], u: float16[]) {
            return ScatterAdd(x, i, BroadcastTo(u, shape=[4096,17]))
          })",
       {{0}, {1, 0}, {2}},
       {{4096}}},
  };
  for (const int width : {1, 16}) {
    cases.push_back(
        {"scattered sums accumulate widely",
         absl::StrCat("graph(x: float32[1,", width, R"(], i: int64[65536], u: float32[65536,1]) {
            return ScatterAdd(x, i, BroadcastTo(u, shape=[65536,)",
                      width, "]))\n}"),
         {{0}, {0}, spike},
         {{total}},
         1e-5});
  }
  return cases;
}

std::vector<Case> Windows() {
  return {
      {"a window's maximum is NaN if it holds one",
       "graph(x: float32[N,2,2,6]) { return MaxPool(x, kernel_size=2, strides=2) }",
       {{kNan, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, kNan}},
       {{kNan, 9, kNan}},
       0,
       {1, 17}},
      {"a window's maximum may be minus infinity",
       R"(graph(x: float32[N,3,2,2], dy: float32[N,3,1,1]) {
            return MaxPool(x, kernel_size=3, strides=2, pad_list=1),
                   MaxPoolGrad(x, dy, dy, kernel_size=3, strides=2, pad_list=1)
          })",
       {{-kInf}, {5}},
       {{-kInf}, {5, 0, 0, 0}},
       0,
       {1, 17}},
  };
}

std::vector<Case> Composites() {
  return {
      {"alpha survives lowering",
       "graph(x: float32[N], y: float32[N]) { return AddExt(x, y, 2), SubExt(x, y, 2) }",
       {{1, 2}, {10, 20}},
       {{21, 42}, {-19, -38}}},
      {"alpha survives lowering",
       "graph(x: float32[N], y: float32[N], alpha: float32[]) { return AddExt(x, y, alpha) }",
       {{1, 2}, {10, 20}, {0.5}},
       {{6, 12}}},
      {"an integer alpha is exact",
       R"(graph(x: int64[N], y: int64[N]) {
            return Sub(AddExt(x, y, 9007199254740993), 9007199254740992)
          })",
       {{0}, {1}},
       {{1}}},
      {"variance does not cancel",
       R"(graph(x: float32[N,4], gamma: float32[4], beta: float32[4]) {
            y, mean, variance = LayerNorm(x, gamma, beta)
            return y
          })",
       {{80000, 80001, 80002, 80003}, {1}, {0}},
       {{-1.3416, -0.4472, 0.4472, 1.3416}},
       1e-3},
      {"softmax takes a mask",
       "graph(x: float32[N,4096]) { return Softmax(x, axis=-1) }",
       {OneAmong(4096, -kInf, 4095, 0)},
       {OneAmong(4096, 0, 4095, 1)},
       0,
       {1, 7}},
  };
}

std::vector<Case> Integers() {
  std::vector<Case> cases = {
      {"integer division never traps",
       R"(graph(x: int32[N], y: int32[N]) {
            return Div(x, y), FloorDiv(x, y), Mod(x, y), FloorMod(x, y)
          })",
       {{kInt32Min, 7}, {-1, 0}},
       {{kInt32Min, 0}, {kInt32Min, 0}, {0}, {0}}},
      {"integers wrap inside a fusion",
       "graph(x: uint8[N]) { return Cast(Add(x, x), dst_type=int16) }",
       {{128}},
       {{0}}},
      {"a narrowed tail stays within its tensor",
       "graph(x: uint16[N]) { return Div(x, x), Cast(x, dst_type=int8) }",
       {{7}},
       {{1}, {7}}},
  };
  for (const char* type : {"int8", "int32", "int64", "float16", "float32", "float64"}) {
    cases.push_back({absl::StrCat("floor differs from truncation in ", type),
                     absl::StrCat("graph(x: ", type, "[N], y: ", type,
                                  "[N]) { return FloorDiv(x, y), FloorMod(x, y), Mod(x, y) }"),
                     {{-7, 7}, {2, -2}},
                     {{-4, -4}, {1, -1}, {-1, 1}},
                     0,
                     {1, 17}});
  }
  return cases;
}

std::vector<Case> Indices() {
  std::vector<Case> cases = {
      {.rule = "indices have 64 bits",
       .text =
           "graph(a: int8[65537,1], b: int8[1,32768]) { return ReduceMax(Add(a, b), axis=[0,1]) }",
       .inputs = {OneAmong(65537, 0, 65536, 1), OneAmong(32768, 0, 32767, 2)},
       .outputs = {{3}},
       .is_huge = true}};
  for (const char* shape : {"[5]", "[5,40]"}) {
    const std::string text =
        absl::StrCat("graph(x: float32", shape, ", i: int64[19]) { return Gather(x, i, axis=0) }");
    cases.push_back({"the last index is in range", text, {{1}, {4}}, {{1}}});
    for (double stray : {5.0, -1.0, 4294967296.0}) {
      // On Ascend the check is left to CANN's op, whose only way to report it is a fault.
      cases.push_back({.rule = "an index out of range fails the launch",
                       .text = text,
                       .inputs = {{1}, OneAmong(19, 4, 18, stray)},
                       .errors = {"out of range", "a core faulted"}});
    }
  }
  for (double stray : {5.0, -1.0, 4294967296.0}) {
    cases.push_back(
        {.rule = "an index out of range fails the launch",
         .text =
             "graph(x: float32[5], i: int64[19], u: float32[19]) { return ScatterAdd(x, i, u) }",
         .inputs = {{1}, OneAmong(19, 4, 18, stray), {1}},
         .errors = {"out of range", "a core faulted"}});
  }
  return cases;
}

std::vector<Case> Fusion() {
  std::vector<Case> cases = {
      {"fusion makes no cycle",
       R"(graph(x: float32[N], y: float32[N]) {
            a = Neg(x)
            b = Abs(y)
            return Add(a, Mul(b, 1, keep_basic=true)), Mul(b, Mul(a, 1, keep_basic=true))
          })",
       {{1}, {-2}},
       {{1}, {-2}}},
      {"no output is swallowed",
       "graph(x: float32[N]) { t = Add(x, 1)\n return ReLU(t) as y, t, t as again, x }",
       {{-3, 2}},
       {{0, 3}, {-2, 3}, {-2, 3}, {-3, 2}}},
      {"kernels of one arity stay apart",
       R"(graph(a: float32[N], b: float32[N]) {
            first = Fused(a, b) graph(p: float32[N], q: float32[N]) { return Mul(Add(p, q), p) }
            second = Fused(a, b) graph(p: float32[N], q: float32[N]) { return Mul(Sub(p, q), q) }
            return first, second
          })",
       {{3}, {2}},
       {{15}, {2}}},
  };
  for (int count : {11, 12, 13, 207}) {
    std::vector<std::string> names;
    for (int i = 0; i < count; ++i) names.push_back(absl::StrCat("x", i));
    cases.push_back(
        {absl::StrCat("a kernel takes ", count, " tensors"),
         absl::StrCat("graph(", absl::StrJoin(names, ": float32[N], "),
                      ": float32[N]) { return AddN(", absl::StrJoin(names, ", "), ") }"),
         {{1, 2}},
         {{1.0 * count, 2.0 * count}},
         0,
         {17}});
  }
  return cases;
}

}  // namespace

std::vector<Case> Cases() {
  std::vector<Case> cases;
  for (auto group : {SpecialValues, HalfTypes, Reductions, ScansAndScatters, Windows, Composites,
                     Integers, Fusion, Indices}) {
    for (Case& one : group()) cases.push_back(std::move(one));
  }
  return cases;
}

}  // namespace kiln::conformance
