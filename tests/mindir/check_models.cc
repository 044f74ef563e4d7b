// Compiles every .mindir file under some folders. One that has MindSpore's results beside it must
// give them; any other must compile, or be refused with its missing ops or its release.
//
//   input_I.npy, output_I.npy           a first call
//   second_output_I.npy                 a second call on the same inputs
//   alt_input_I.npy, alt_output_I.npy   then a call with other sizes
//   weight_NAME.npy                     a weight after all of them

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/client.h"
#include "client/npy.h"
#include "client/session.h"
#include "process/child_process.h"
#include "process/command_line.h"
#include "tests/harness/process.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

// MindSpore sums in another order, and rounds half types after every op.
absl::Status Compare(const Tensor& got, const fs::path& path) {
  ABSL_ASSIGN_OR_RETURN(const Tensor want, ReadNpy(path));
  const auto differs = [&](const auto&... how) {
    return absl::DataLossError(absl::StrCat(path.filename().string(), ": ", how...));
  };
  if (got.type() != want.type())
    return differs(got.type().ToString(), ", not ", want.type().ToString());
  double largest = 0;
  for (int64_t i = 0; i < want.elements(); ++i) {
    if (std::isfinite(want.GetReal(i))) largest = std::max(largest, std::abs(want.GetReal(i)));
  }
  const double precision = IsHalf(want.dtype()) ? 3e-3 : IsFloat(want.dtype()) ? 1e-4 : 0;
  for (int64_t i = 0; i < want.elements(); ++i) {
    const double a = got.GetReal(i), b = want.GetReal(i);
    if (a == b || std::abs(a - b) <= precision * (largest + 0.01)) continue;
    if (!std::isnan(a) || !std::isnan(b)) return differs("element ", i, " is ", a, ", not ", b);
  }
  return absl::OkStatus();
}

fs::path Numbered(const fs::path& folder, std::string_view prefix, std::string_view stem,
                  size_t i) {
  return folder / absl::StrCat(prefix, stem, "_", i, ".npy");
}

absl::Status CheckCall(Session& session, const fs::path& folder, std::string_view prefix) {
  if (!fs::exists(Numbered(folder, prefix, "output", 0))) return absl::OkStatus();
  for (int i = 0; fs::exists(Numbered(folder, prefix, "input", i)); ++i) {
    ABSL_ASSIGN_OR_RETURN(const Tensor input, ReadNpy(Numbered(folder, prefix, "input", i)));
    ABSL_RETURN_IF_ERROR(session.Upload(i, input));
  }
  ABSL_ASSIGN_OR_RETURN(const Session::Results results, session.Launch());
  for (size_t i = 0; i < results.outputs.size(); ++i) {
    ABSL_RETURN_IF_ERROR(Compare(results.outputs[i], Numbered(folder, prefix, "output", i)));
  }
  const bool has_more = fs::exists(Numbered(folder, prefix, "output", results.outputs.size()));
  return has_more ? absl::DataLossError("too few outputs") : absl::OkStatus();
}

absl::Status CheckWeights(Session& session, const Model& model, const fs::path& folder) {
  int compared = 0;
  for (int i = 0; i < model.weights.size(); ++i) {
    const std::string& name = model.graph[model.user_input_count() + i].name;
    const fs::path path = folder / absl::StrCat("weight_", name, ".npy");
    if (!fs::exists(path)) continue;
    ABSL_ASSIGN_OR_RETURN(const Tensor weight, session.ReadWeight(i));
    ABSL_RETURN_IF_ERROR(Compare(weight, path));
    ++compared;
  }
  const auto is_weight = [](const fs::path& path) {
    return path.filename().string().starts_with("weight_");
  };
  if (compared > 0 || std::ranges::none_of(fs::directory_iterator(folder), is_weight)) {
    return absl::OkStatus();
  }
  return absl::DataLossError("no weight has the name that MindSpore gives it");
}

// What became of the model.
absl::StatusOr<std::string> Check(Client& client, const fs::path& path, const std::string& target) {
  const fs::path folder = path.parent_path();
  const absl::StatusOr<CompiledProgram> program = client.CompileFile(path, {.target = target});
  if (!fs::exists(folder / "output_0.npy")) {
    if (program.ok()) return "compiles";
    const std::string_view message = program.status().message();
    if (absl::StrContains(message, " wrote this file ")) return "is refused for its form";
    if (absl::StrContains(message, " not supported:\n")) return "is refused for missing ops";
  }
  ABSL_RETURN_IF_ERROR(program.status());
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Session> session,
                        Session::Open(client.connection(), *program));
  for (const std::string_view prefix : {"", "second_", "alt_"}) {
    ABSL_RETURN_IF_ERROR(CheckCall(*session, folder, prefix));
  }
  ABSL_RETURN_IF_ERROR(CheckWeights(*session, program->model, folder));
  return "gives MindSpore's results";
}

absl::Status CheckAll(const std::vector<std::string>& folders, std::string_view wanted_target) {
  std::vector<fs::path> models;
  for (const std::string& folder : folders) {
    for (const fs::path& path : fs::recursive_directory_iterator(folder)) {
      if (path.extension() == ".mindir") models.push_back(path);
    }
  }
  if (models.empty()) return absl::NotFoundError("no models");
  std::ranges::sort(models);

  unsetenv("KILN_SERVER");
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Client> client,
                        Client::Connect({.cache_dir = harness::NewFolder(),
                                         .server_program = SiblingProgram("../../kiln-server")}));
  ABSL_ASSIGN_OR_RETURN(const std::string target,
                        ChooseExecutorTarget(client->connection(), wanted_target));
  int failures = 0;
  for (const fs::path& path : models) {
    const absl::StatusOr<std::string> outcome = Check(*client, path, target);
    failures += !outcome.ok();
    std::cout << (path.parent_path().filename() / path.filename()).string() << " "
              << outcome.value_or(absl::StrCat("FAILS: ", outcome.status().message())) << '\n';
  }
  std::cout << models.size() - failures << " of " << models.size() << " pass on " << target << '\n';
  return failures == 0 ? absl::OkStatus() : absl::DataLossError("some models fail");
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  std::vector<std::string> folders;
  std::string target = "cpu";
  kiln::CommandLine line("check_models", "Check Kiln against models that MindSpore exported",
                         {argv + 1, argv + argc});
  line.Argument("FOLDER", &folders, "Folders with .mindir files in or below them");
  line.Option("--target", &target, "What to run on", "TARGET");
  line.Parse();
  const absl::Status status = kiln::CheckAll(folders, target);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
