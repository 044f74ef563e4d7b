#include "compiler/frontend/load.h"

#include <fstream>
#include <string>

#include "absl/log/check.h"
#include "absl/status/status_matchers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/info/writer.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/graph_proto.h"
#include "compiler/ir/text.h"
#include "compiler/ir/verifier.h"
#include "gmock/gmock.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "proto/graph.pb.h"

namespace kiln {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr std::string_view kText =
    "# Doubles.\ngraph twice(op_desc: float32[n]) {\n  return Add(op_desc, op_desc)\n}\n";

std::string Save(std::string_view name, std::string_view content) {
  const std::string path = absl::StrCat(testing::TempDir(), name);
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

std::string Error(const std::string& path) {
  return std::string(LoadModel(path).status().message());
}

std::string Repeat(std::string_view text, int count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

TEST(LoadModel, ReadsEachFormatByExtensionOrContent) {
  const Graph graph = *ParseGraph(kText);
  v1::Graph proto;
  ToProto(graph, &proto);
  std::string text_proto, json;
  CHECK(google::protobuf::TextFormat::PrintToString(proto, &text_proto));
  CHECK_OK(google::protobuf::json::MessageToJsonString(proto, &json, {.add_whitespace = true}));
  const auto on_windows = [](std::string_view text) {
    return "\xEF\xBB\xBF" + absl::StrReplaceAll(text, {{"\n", "\r\n"}});
  };
  const std::pair<std::string, std::string> files[] = {
      {"a.KILN", on_windows(kText)},
      {"a.kiln", absl::StrCat("# A comment\r", absl::StrReplaceAll(kText, {{"\n", "\r"}}))},
      {"a.pbtxt", on_windows(text_proto)},
      {"a.Json", on_windows(json)},
      {"a.pb", proto.SerializeAsString()}};
  for (const auto& [name, content] : files) {
    for (const std::string& path : {Save(name, content), Save("nameless", content)}) {
      const absl::StatusOr<Model> model = LoadModel(path);
      ABSL_ASSERT_OK(model) << name;
      EXPECT_EQ(Digest(Canonicalize(model->graph).graph), Digest(Canonicalize(graph).graph));
    }
  }
  const KernelInfo info = WriteKernelInfo(Canonicalize(graph).graph, Target::kAvx2);
  for (std::string_view name : {"k.INFO", "k.json", "k"}) {
    EXPECT_EQ(LoadModel(Save(name, on_windows(info.json + "\n")))->graph.name, info.name);
  }
}

TEST(LoadModel, NamesTheFileInErrors) {
  const std::string broken = Save("broken.kiln", "graph() {\n  ?");
  EXPECT_THAT(Error(broken), StartsWith(broken + ":2:"));
  EXPECT_THAT(Error("absent.kiln"), StartsWith("absent.kiln: cannot open"));
  EXPECT_THAT(Error("absent.ONNX"), StartsWith("absent.ONNX: cannot open"));
  EXPECT_THAT(Error(Save("empty.pb", "")), HasSubstr("is empty"));
  EXPECT_THAT(Error(Save("bare.json", "{}")), HasSubstr("no inputs and no nodes"));
  EXPECT_THAT(Error(Save("other.pb", "\x08\x01")), HasSubstr("not a binary kiln.v1.Graph"));
  EXPECT_THAT(Error(Save("wide.json", "\xFF\xFE{")), HasSubstr("UTF-16"));
  EXPECT_THAT(Error(Save("onnx.pb", "\x08\x09")), HasSubstr("not an ONNX model, or cut short"));
  EXPECT_THAT(Error(Save("mindir.onnx", "\n\0031.1\x12\x09MindSpore*\0032.0")),
              HasSubstr("not a MindIR model"));
  EXPECT_THAT(Error(Save("lfs.onnx", "version https://git-lfs.github.com/spec/v1\n")),
              HasSubstr("git lfs pull"));
  EXPECT_THAT(Error(Save("model.onnx.gz", "\x1F\x8B\x08")), HasSubstr("gzip"));
  EXPECT_THAT(Error(testing::TempDir()), HasSubstr("cannot read"));
}

TEST(LoadModel, RefusesWhatIsOverALimit) {
  const std::string huge = Save("huge.pb", "");
  std::filesystem::resize_file(huge, kMaxGraphBytes + 1);
  EXPECT_THAT(Error(huge), HasSubstr("limit of 256 MiB"));
  EXPECT_THAT(Error(Save("many.pb", Repeat({"\x1a\0", 2}, kMaxNodes + 1))),
              HasSubstr("limit of 1000000 nodes"));
  EXPECT_THAT(Error(Save("deep.pbtxt", Repeat("nodes { body {", 1000))),
              HasSubstr("depth limit of 100"));
  v1::Graph deep;
  v1::Graph* body = &deep;
  for (int i = 0; i <= kMaxNestingDepth; ++i) body = body->add_nodes()->mutable_body();
  EXPECT_THAT(Error(Save("deep.pb", deep.SerializeAsString())), HasSubstr("depth limit of 100"));
}

TEST(LoadModel, LiftsLargeConstants) {
  const std::string table = absl::StrCat("float32[65] = [", Repeat("2, ", 64), "3]\n");
  const absl::StatusOr<Model> model = LoadModel(
      Save("table.kiln", absl::StrCat("graph(x: float32[65]) { t = Add(x, 1) outer: ", table,
                                      "y = Fused(t) graph(p: float32[65]) { inner: ", table,
                                      "return Mul(p, inner) } return y, outer }")));
  ABSL_ASSERT_OK(model);
  ABSL_EXPECT_OK(Verify(model->graph));
  EXPECT_EQ(model->user_input_count(), 1);
  ASSERT_EQ(model->weights.size(), 2);
  EXPECT_EQ(model->weights[1].Dense()->GetReal(64), 3);
  EXPECT_EQ(model->graph[model->graph.outputs[1].value].name, "outer");
  EXPECT_EQ(model->graph.outputs[1].value, 1);
}

TEST(LoadModel, OnlyFilesBringInKernelFiles) {
  Save("twice.info", WriteKernelInfo(Canonicalize(*ParseGraph(kText)).graph, Target::kAvx2).json);
  constexpr std::string_view kCustom = R"(
    inputs { name: "x" type { dtype: FLOAT32 shape: "batch" } }
    nodes {
      name: "y" op: "Custom" operands: "x" result_types { dtype: FLOAT32 shape: "batch" }
      attributes { key: "type" value { text: "GraphKernel" } }
      attributes { key: "info_path" value { text: "twice.info" } }
      attributes { key: "symbols" value { dims { values: "batch" } } }
    }
    outputs { value: "y" })";
  const absl::StatusOr<Model> model = LoadModel(Save("custom.pbtxt", kCustom));
  ABSL_ASSERT_OK(model);
  EXPECT_THAT(ToText(model->graph), HasSubstr("float32[batch] = Add("));
  EXPECT_EQ((*DecodeGraph(kCustom, GraphFormat::kTextProto))[1].body, nullptr);
  EXPECT_THAT(Error(Save("lost.pbtxt", absl::StrReplaceAll(kCustom, {{"twice", "lost"}}))),
              HasSubstr("lost.info: cannot open"));
}

}  // namespace
}  // namespace kiln
