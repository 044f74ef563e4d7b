// What `kiln compile --out` writes.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/process.h"

namespace kiln::harness {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;

std::vector<std::string> FilesIn(const std::string& folder) {
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.push_back(entry.path().lexically_relative(folder));
  }
  std::ranges::sort(files);
  return files;
}

TEST(Output, TheRewrittenGraphRunsAndAgrees) {
  std::string table = "0";
  for (int i = 1; i < 80; ++i) absl::StrAppend(&table, ",", i);
  const std::string source = WriteFile("step.kiln", absl::StrCat(R"(
    graph step(x: float32[batch,80], w: float32[80], m: float32[80,80]) {
      table: float32[80] = [)",
                                                                 table, R"(]
      hidden = MatMul(Tanh(Add(x, table)), m)
      update w = Sub(w, Mul(ReduceSum(hidden, axis=[0]), 0.5))
      return Exp(Neg(Abs(hidden))) as scores
    })"));
  const std::string out = NewFolder();
  const Outcome compiled = RunKiln({"compile", source, "--out", out}, {"RANK_ID=3"});
  ASSERT_EQ(compiled.exit_code, 0) << compiled.err;
  EXPECT_THAT(ReadFile(out + "/step.pbtxt"),
              AllOf(HasSubstr("batch"), HasSubstr("scores"), HasSubstr("GraphKernel"),
                    HasSubstr("rank_3/akg_kernel_meta/Fused_")));

  const std::string before = NewFolder(), after = NewFolder();
  ASSERT_EQ(RunKiln({"run", source, "--random-inputs", "--out", before}).exit_code, 0);
  const Outcome ran =
      RunKiln({"run", out + "/step.pbtxt", "--random-inputs", "--check", "--out", after});
  ASSERT_EQ(ran.exit_code, 0) << ran.err;
  ASSERT_THAT(FilesIn(after), ElementsAre("scores.npy", "w.npy"));
  for (const std::string& file : FilesIn(after)) {
    EXPECT_TRUE(ReadFile(after + "/" + file) == ReadFile(before + "/" + file)) << file;
  }
}

TEST(Output, KeepsEachDistinctFileOnce) {
  const std::string first = WriteFile("net.kiln", "graph(x: float32[4]) { return Exp(Neg(x)) }");
  const std::string second = WriteFile("net.kiln", "graph(y: float32[4]) { return Exp(Neg(y)) }");
  const std::string out = NewFolder();
  for (int i = 0; i < 2; ++i) {
    ASSERT_EQ(RunKiln({"compile", first, second, "--out", out}, {"RANK_ID="}).exit_code, 0);
  }
  EXPECT_THAT(FilesIn(out),
              ElementsAre(MatchesRegex("akg_kernel_meta/Fused_Neg_Exp_fusion_[0-9]+.info"),
                          "net-2.pbtxt", "net.pbtxt"));
}

TEST(Output, AnEditedModelReplacesItsOwnGraph) {
  const std::string source = WriteFile("net.kiln", "graph(x: float32[4]) { return Exp(x) }");
  const std::string out = NewFolder();
  ASSERT_EQ(RunKiln({"compile", source, "--out", out}, {"RANK_ID="}).exit_code, 0);
  std::ofstream(source) << "graph(x: float32[4]) { return Exp(x) as edited }";
  ASSERT_EQ(RunKiln({"compile", source, "--out", out}, {"RANK_ID="}).exit_code, 0);
  EXPECT_THAT(RunKiln({"run", out + "/net.pbtxt", "--random-inputs"}).out, HasSubstr("edited"));
}

TEST(Output, AKernelGoesByTheNameOfItsFile) {
  const std::string dump = WriteFile("dump.info", R"({"op": "Fused_Old_1",
      "input_desc": [[{"tensor_name": "x", "data_type": "float32", "shape": [4]}]],
      "op_desc": [{"name": "Neg",
                   "input_desc": [[{"tensor_name": "x", "data_type": "float32", "shape": [4]}]],
                   "output_desc": [{"tensor_name": "y", "data_type": "float32", "shape": [4]}]}],
      "output_desc": [{"tensor_name": "y", "data_type": "float32", "shape": [4]}]})");
  const std::string out = NewFolder();
  const Outcome outcome = RunKiln({"compile", dump, "--json", "--out", out}, {"RANK_ID="});
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  const std::string name = std::filesystem::path(FilesIn(out).front()).stem();
  EXPECT_THAT(outcome.out, HasSubstr(absl::StrCat(R"("name": ")", name, "\"")));
}

TEST(Output, RefusesARankThatIsAPath) {
  const std::string source = WriteFile("net.kiln", "graph(x: float32[4]) { return Exp(Neg(x)) }");
  const Outcome outcome = RunKiln({"compile", source, "--out", NewFolder()}, {"RANK_ID=0/../../x"});
  EXPECT_NE(outcome.exit_code, 0);
  EXPECT_THAT(outcome.err, HasSubstr("RANK_ID must be"));
}

TEST(Output, WritesTbeJobsForUnfusedOps) {
  const std::string source =
      WriteFile("net.kiln", "graph(x: float32[4]) { return Exp(Neg(Abs(x, keep_basic=true))) }");
  const std::string registry = WriteFile(
      "ops.config",
      R"({"op_name":"Abs","imply_type":"TBE","kernel_name":"abs","inputs":[{"name":"x"}],"outputs":[{"name":"y"}]})");
  const std::string out = NewFolder();
  const Outcome outcome =
      RunKiln({"compile", source, "--target=ascend910b2", "--out", out, "--op-registry", registry},
              {"RANK_ID="});
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_THAT(FilesIn(out),
              ElementsAre(HasSubstr("akg_kernel_meta/Fused_Neg_Exp"),
                          MatchesRegex("kernel_meta/abs_[0-9]+_0.info"), "net.pbtxt"));
}

}  // namespace
}  // namespace kiln::harness
