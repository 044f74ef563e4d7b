#include "client/explain/explanation.h"
#include "compiler/ir/text.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace kiln {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

Explanation Explain(std::string_view text, std::string_view flags = "") {
  return Explanation::Of(ParseGraph(text).value(), Target::kAvx2, ParseFlags(flags)).value();
}

TEST(Explanation, ListsLaunchesSavingsReasonsAndPasses) {
  const std::string text = Explain(R"(graph(x: float32[16,16], w: float32[16,16]) {
    scope "net/head"
    y = MatMul(Exp(Tanh(x)), w)
    z = Log(y)
    return z })",
                                   "--disable_cluster_ops=Log")
                               .ToText();
  EXPECT_THAT(text, HasSubstr("4 nodes in 3 launches of 3 kernels for cpu-avx2"));
  EXPECT_THAT(text, ContainsRegex("0 +0 +2KiB +2KiB +Tanh, Exp\n"));
  EXPECT_THAT(text, HasSubstr("y (MatMul) in net/head: it is a library call"));
  EXPECT_THAT(text, HasSubstr("z (Log) in net/head: it is not in the list of ops to cluster"));
  EXPECT_THAT(text, ContainsRegex("cluster +[0-9.]+ ms"));
}

TEST(Explanation, DrawsBuffersInTheUsersTerms) {
  const std::string dot = Explain(
                              "graph(x: float32[batch], p: float32[batch]) { update p = Add(p, x)  "
                              "return Exp(x) as y }")
                              .ToDot();
  EXPECT_THAT(dot, HasSubstr("input0 -> launch0 [label=\"float32[batch]\"]"));
  EXPECT_THAT(dot, HasSubstr("launch0 -> input1 [style=dashed"));
  EXPECT_THAT(dot, HasSubstr("output0 [peripheries=2, label=\"y\"]"));
}

TEST(Explanation, NamesStayText) {
  const std::string dot = Explain(R"(graph("a\"] &lt;\n\\N": float32[2]) { return })").ToDot();
  EXPECT_THAT(dot, HasSubstr(R"(input0 [label="a\\\"] &amp;lt;\\n\\\\N"])"));
}

}  // namespace

}  // namespace kiln
