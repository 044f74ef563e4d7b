// What real exports cannot show: refusals, limits and files from elsewhere. `run` checks results.

#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "absl/status/status_matchers.h"
#include "absl/strings/str_cat.h"
#include "compiler/frontend/load.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/text.h"
#include "compiler/ir/verifier.h"
#include "compiler/mindir/rules.h"
#include "compiler/reference/evaluate.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/mindir/model_writer.h"

namespace kiln::mindir {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

absl::StatusOr<Model> Decode(const ModelWriter& m) {
  return DecodeModel(m.bytes(), ModelFormat::kMindIr);
}

std::string Error(const ModelWriter& m) { return std::string(Decode(m).status().message()); }

std::vector<float> Floats(const Tensor& tensor) {
  return {tensor.As<float>().begin(), tensor.As<float>().end()};
}

ModelWriter Scaled(std::string_view graph_name, const std::vector<float>& weight) {
  ModelWriter m(graph_name);
  const std::string x = m.Input("x", {-1, 2}), w = m.Weight("dense.weight", weight);
  m.Op("Mul", {x, m.Op("Load", {w}, {2})}, {-1, 2});
  return m;
}

TEST(MindIr, GivesEqualNetworksOneGraphUnderTheUsersNames) {
  const absl::StatusOr<Model> a = Decode(Scaled("net_1", {1, 2})),
                              b = Decode(Scaled("7_net", {3, 4}));
  ABSL_ASSERT_OK(a);
  ABSL_ASSERT_OK(b);
  EXPECT_EQ(Digest(Canonicalize(a->graph).graph), Digest(Canonicalize(b->graph).graph));
  EXPECT_THAT(ToText(b->graph), AllOf(HasSubstr("x: float32[x_0,2]"), HasSubstr("dense.weight")));
  EXPECT_THAT(Floats(*b->weights.at(0).Dense()), ElementsAre(3, 4));
}

TEST(MindIr, ListsEveryMissingOp) {
  ModelWriter m;
  const std::string x = m.Input("x", {2});
  m.Op("LSTM", {m.Op("NonZero", {m.Op("NonZero", {x})})});
  EXPECT_EQ(Error(m),
            "the model uses 2 ops that are not supported:\n"
            "  LSTM: node \"Default/net/LSTM-op3\"\n"
            "  NonZero: node \"Default/net/NonZero-op1\" and 1 more");
}

TEST(MindIr, NamesTheReleaseOfAnotherForm) {
  ModelWriter m = Scaled("net", {1, 2});
  m.model().set_release("1.5.0");
  m.model().clear_version();
  EXPECT_THAT(Error(m), HasSubstr("MindSpore 1.5.0 wrote this file in an old form"));
}

TEST(MindIr, OverlooksNoOptionOrType) {
  const auto error = [](const ModelWriter::Sizes& shape, const std::string& attribute) {
    ModelWriter m;
    m.Op("Exp", {m.Input("x", {2})}, shape, "attributes {" + attribute + "}");
    return Error(m);
  };
  EXPECT_EQ(error({2}, "name: 'base' kind: 1 single: -1"), "");
  EXPECT_THAT(error({2}, "name: 'base' kind: 1 single: 2"),
              HasSubstr("node \"Exp-op1\" in Default/net: its option `base` is not supported"));
  EXPECT_THAT(error({3}, "name: 'input_names'"), HasSubstr("declares float32[3]"));
}

TEST(MindIr, FollowsWritesInPlace) {
  ModelWriter m;
  const std::string w = m.Weight("w", {1, 2}), y = m.Op("Neg", {w});
  const std::string before = m.Op("Load", {y});
  m.Op("InplaceMuls", {y, m.Integer(3)});
  m.Op("InplaceAddExt", {w, y, m.Integer(2)});
  m.Op("MakeTuple", {before, y, w});
  const absl::StatusOr<Model> model = Decode(m);
  ABSL_ASSERT_OK(model);
  const Reference result = *Evaluate(model->graph, {*model->weights[0].Dense()});
  EXPECT_THAT(Floats(result.outputs.at(0).value), ElementsAre(-1, -2));
  EXPECT_THAT(Floats(result.outputs.at(1).value), ElementsAre(-3, -6));
  EXPECT_THAT(Floats(result.outputs.at(2).value), ElementsAre(-5, -10));
  EXPECT_THAT(Floats(result.inputs.at(0).value), ElementsAre(-5, -10));

  const std::string view = m.Op("ExpandDimsView", {y, m.Integer(0)});
  ModelWriter through_view = m;
  through_view.Op("InplaceZero", {view});
  EXPECT_THAT(Error(through_view), HasSubstr("overwriting a view"));
  m.Op("InplaceZero", {y});
  m.Op("Neg", {view});
  EXPECT_THAT(Error(m), HasSubstr("reading a view after"));
}

TEST(MindIr, RefusesWhatWouldExplode) {
  ModelWriter huge = Scaled("net", {1, 2});
  huge.model().mutable_graph()->mutable_weights(0)->set_shape(0, int64_t{1} << 40);
  EXPECT_THAT(Error(huge), AllOf(HasSubstr("\"dense.weight\""), HasSubstr("the data has 8")));

  ModelWriter doubling;
  std::string tuple = doubling.Input("x", {2});
  for (int i = 0; i < 60; ++i) tuple = doubling.Op("MakeTuple", {tuple, tuple});
  EXPECT_THAT(Error(doubling), HasSubstr("limit of 1000000 elements"));

  ModelWriter loop;
  loop.Op("Neg", {});
  loop.model().mutable_graph()->mutable_nodes(0)->set_op("REF::net_1");
  *loop.model().add_functions() = loop.model().graph();
  EXPECT_THAT(Error(loop), HasSubstr("loops are not supported"));
}

TEST(MindIr, RefusesEveryTruncation) {
  const std::string bytes = Scaled("net", {1, 2}).bytes();
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(DecodeModel(bytes.substr(0, size), ModelFormat::kMindIr).ok()) << size;
  }
}

TEST(MindIr, GivesAValidGraphOrAnErrorForAnyOperands) {
  std::mt19937 random(1);
  int valid = 0;
  for (const Rule& rule : AllRules()) {
    for (int attempt = 0; attempt < 100; ++attempt) {
      ModelWriter m;
      const std::vector<std::string> pool = {
          m.Input("a", {}),      m.Input("b", {2, 2}), m.Input("c", {-1, 2, 4, 4}),
          m.Weight("w", {1, 2}), m.Integer(0),         m.Integer(2),
          m.Integer(-1),         m.Integer(INT64_MIN), m.Integers({}),
          m.Integers({2, 2})};
      std::vector<std::string> operands(random() % 6);
      for (std::string& operand : operands) operand = pool[random() % pool.size()];
      m.Op(rule.op, operands);
      const absl::StatusOr<Model> model = Decode(m);
      if (model.ok()) ABSL_EXPECT_OK(Verify(model->graph)) << rule.op;
      valid += model.ok();
    }
  }
  EXPECT_GT(valid, AllRules().size());
}

class ExternalWeights : public testing::Test {
 protected:
  ExternalWeights() {
    fs::remove_all(root_);
    for (const char* folder : {"model/variables", "blobs", "snapshot"})
      fs::create_directories(root_ / folder);
    constexpr float kValues[] = {0, 5, 6};
    for (const char* file : {"model/variables/data", "blobs/data", "secret"}) {
      std::ofstream(root_ / file).write(reinterpret_cast<const char*>(kValues), sizeof kValues);
    }
  }

  // The first weight's values, or the error.
  std::string Load(const std::string& location, int64_t offset = 4,
                   const std::string& saved_as = "model/net.MindIR", const std::string& link = "") {
    ModelWriter m = Scaled("net", {1, 2});
    wire::ExternalData& data = *m.model().mutable_graph()->mutable_weights(0)->mutable_external();
    data.set_location(location);
    data.set_offset(offset);
    data.set_size(8);
    std::ofstream(root_ / saved_as) << m.bytes();
    const absl::StatusOr<Model> model = LoadModel(root_ / (link.empty() ? saved_as : link));
    return model.ok() ? testing::PrintToString(Floats(*model->weights[0].Dense()))
                      : model.status().ToString();
  }

  const fs::path root_ = fs::path(testing::TempDir()) / "external";
};

TEST_F(ExternalWeights, ComeOnlyFromTheModelsFolder) {
  EXPECT_EQ(Load("variables/data"), "{ 5, 6 }");
  EXPECT_THAT(Load("../secret"), HasSubstr("must be relative"));
  EXPECT_THAT(Load(root_ / "secret"), HasSubstr("must be relative"));
  fs::create_symlink("../secret", root_ / "model/link");
  EXPECT_THAT(Load("link"), HasSubstr("leads out of the model's folder"));
  fs::create_symlink("..", root_ / "model/up");
  EXPECT_THAT(Load("up/secret"), HasSubstr("leads out of the model's folder"));
  ASSERT_EQ(mkfifo((root_ / "model/pipe").c_str(), 0600), 0);
  EXPECT_THAT(Load("pipe"), HasSubstr("not a regular file"));
  EXPECT_THAT(Load("absent"), HasSubstr("external data \"absent\": cannot open"));
  for (const int64_t offset : {int64_t{-1}, int64_t{5}, INT64_MAX}) {
    EXPECT_THAT(Load("variables/data", offset), HasSubstr("the file has 12 bytes"));
  }
}

TEST_F(ExternalWeights, MayBeLinksBesideTheModelsTarget) {
  fs::create_symlink("../blobs/model", root_ / "snapshot/net.mindir");
  fs::create_symlink("../blobs/data", root_ / "snapshot/data");
  fs::create_symlink("../secret", root_ / "snapshot/other");
  EXPECT_EQ(Load("data", 4, "blobs/model", "snapshot/net.mindir"), "{ 5, 6 }");
  EXPECT_THAT(Load("other", 4, "blobs/model", "snapshot/net.mindir"), HasSubstr("leads out"));
}

}  // namespace
}  // namespace kiln::mindir
