#include "compiler/tbe/job.h"

#include <string>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/ir/text.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace kiln::tbe {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

std::string Entry(std::string_view op, std::string_view inputs, std::string_view rest = "",
                  std::string_view outputs = "{'name':'y'}") {
  return absl::StrReplaceAll(
      absl::StrCat("{'op_name':'", op, "','imply_type':'TBE','kernel_name':'k',", rest,
                   "'inputs':[", inputs, "],'outputs':[", outputs, "]}\r\n"),
      {{"'", "\""}});
}

// The jobs, one after another, or the error.
std::string Jobs(std::string_view registry_text, std::string_view graph_text) {
  const absl::StatusOr<Registry> registry = Registry::Parse(registry_text);
  if (!registry.ok()) return std::string(registry.status().message());
  const absl::StatusOr<Graph> graph = ParseGraph(graph_text);
  CHECK_OK(graph);
  const absl::StatusOr<std::vector<Job>> jobs = WriteJobs(*graph, *registry, Target::kAscend910B2);
  std::string text(jobs.status().message());
  for (const Job& job : jobs.value_or(std::vector<Job>())) text += job.json;
  return absl::StrReplaceAll(text, {{"\"", "'"}});
}

TEST(Job, TakesFormatsAndDefaultsFromTheRegistry) {
  const std::string registry =
      Entry("MatMul", "{'name':'x1'},{'name':'x2'},{'name':'bias','param_type':'optional'}",
            "'attr':[{'name':'transpose_x2','type':'bool'},{'name':'offset_x','type':'int','param_"
            "type':'optional','default_value':'0'}],"
            "'dtype_format':[[['float16','FRACTAL_NZ'],['float16','FRACTAL_NZ'],['float16',''],['"
            "float16','FRACTAL_NZ']]],");
  EXPECT_THAT(
      Jobs(registry, "graph(a: float16[1,1000]) { return MatMul(a, a, transpose_b=true) }"),
      AllOf(
          HasSubstr("'format':'FRACTAL_NZ','name':'x1_0','ori_format':'NCHW','ori_shape':[1,1000]"),
          HasSubstr("'range':[[63,63],[1,1],[16,16],[16,16]],'shape':[63,1,16,16]"),
          HasSubstr("{'data_type':0,'name':'bias_optional_','param_type':'optional','shape':'NULL',"
                    "'valid':false}"),
          HasSubstr("'attr_desc':[true,0]"), HasSubstr("'socVersion':'Ascend910B2'")));
}

TEST(Job, WritesScalarsBoolsAndDefaultFormats) {
  const std::string registry = Entry("Less", "{'name':'a'},{'name':'b'}");
  EXPECT_THAT(Jobs(registry, "graph(a: int32[], b: int32[n,2,3,4]) { return Less(a, b) }"),
              AllOf(HasSubstr("'format':'ND','name':'a_0','ori_format':'NCHW','ori_shape':[1]"),
                    HasSubstr("'dtype':'int8','format':'NCHW','name':'y','ori_format':'NCHW','ori_"
                              "shape':[-1,2,3,4]"),
                    HasSubstr("'unknown_shape':true")));
}

TEST(Job, DefaultsToNcdhwForThreeDimensionalOps) {
  const OpTensor tensor = {{DType::kFloat16, {2, 20, 3, 4, 5}}};
  const SingleOp op = {
      "pool", {{tensor.type, "NDC1HWC0"}}, {tensor}, {{"format", std::string("NCDHW")}}};
  const RegisteredOp entry = {.kernel_name = "k", .inputs = {{"x"}}, .outputs = {{"y"}}};
  EXPECT_THAT(WriteJob(op, entry, Target::kAscend910B1)->json,
              AllOf(HasSubstr(R"("shape":[2,3,2,4,5,16])"),
                    HasSubstr(R"("format":"NCDHW","name":"y","ori_format":"NCDHW")")));
}

TEST(Job, StartsTransDataFromTheLogicalShape) {
  EXPECT_THAT(
      Jobs(
          Entry("TransData", "{'name':'src'}"),
          R"(graph(x: float16[1,2,3,20]) { return TransData(x, src_format="NHWC", dst_format="NC1HWC0") })"),
      AllOf(HasSubstr("'ori_shape':[1,20,2,3]"), HasSubstr("'shape':[1,2,3,20]"),
            HasSubstr("'shape':[1,2,2,3,16]")));
}

TEST(Job, CountsDynamicTensors) {
  constexpr std::string_view kDynamic = "{'name':'x','param_type':'dynamic'}";
  constexpr std::string_view kConcat =
      "graph(a: int32[1]) { joined = Concat(a, a, a) return joined }";
  EXPECT_THAT(Jobs(Entry("Concat", kDynamic), kConcat),
              AllOf(HasSubstr("'input_desc':[[{"), HasSubstr("x_dynamic_2")));
  EXPECT_THAT(Jobs(Entry("Concat", absl::StrCat(kDynamic, ",", kDynamic)), kConcat),
              HasSubstr("node 'joined' (Concat): dyn_input_sizes has no entry left"));
  EXPECT_THAT(Jobs(Entry("Concat", kDynamic, "", absl::StrCat(kDynamic, ",{'name':'y'}")), kConcat),
              HasSubstr("it must be the only one"));
  EXPECT_THAT(Jobs(Entry("Concat", "{'name':'x'}"), kConcat), HasSubstr("2 more inputs"));
}

TEST(Job, ReportsWhatTheRegistryLacks) {
  constexpr std::string_view kGraph = "graph(a: int32[1]) { return Neg(a) }";
  EXPECT_THAT(Jobs(Entry("Abs", "{'name':'x'}"), kGraph),
              HasSubstr("(Neg): the op registry has no TBE entry"));
  EXPECT_THAT(Jobs(Entry("Neg", "{'name':'x'}", "'attr':[{'name':'mode','type':'int'}],"), kGraph),
              HasSubstr("requires the attribute 'mode'"));
  EXPECT_THAT(Jobs(Entry("Neg", "") + "{oops}", kGraph), HasSubstr("line 2: invalid JSON"));
  EXPECT_THAT(
      Jobs(Entry("Neg", "", "") + R"({"op_name":"Abs","imply_type":"TBE","kernel_name":"../x"})",
           kGraph),
      HasSubstr("`kernel_name` must be"));
}

}  // namespace
}  // namespace kiln::tbe
