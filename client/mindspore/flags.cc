#include "client/mindspore/flags.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace kiln::mindspore {
namespace {

// Beyond MindSpore's own choice, which is made for AKG. No optimiser is among them: once
// ApplyMomentum is expanded and clustered, MindSpore drops the update of its accumulator.
constexpr std::string_view kExpandedOps =
    "Softmax,LogSoftmax,LogSoftmaxGrad,LayerNorm,LayerNormGrad,ReduceMean,Sigmoid,SigmoidGrad,SiLU,"
    "SiLUGrad,ReluGrad,RsqrtGrad,SquaredDifference,Squeeze";
// Not Div, whose quotient of two integers MindSpore truncates only once it is fused, nor MatMul,
// which is no faster here.
constexpr std::string_view kClusteredOps =
    "Greater,GreaterEqual,NotEqual,BroadcastTo,Conv2D,Conv2DBackpropInput,Conv2DBackpropFilter";

// In MindSpore's syntax, where the first of two flags with one key wins.
class Flags {
 public:
  explicit Flags(std::string_view text)
      : words_(absl::StrSplit(text, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty())) {
    // MindSpore ignores a flag without a value.
    std::erase_if(words_, [](const std::string& word) { return word.ends_with('='); });
  }

  // Empty if there is no such flag.
  std::string_view Value(std::string_view key) {
    const std::string* word = Find(key);
    if (!word) return "";
    return word->size() == key.size() ? "true" : std::string_view(*word).substr(key.size() + 1);
  }

  void SetDefault(std::string_view key, std::string_view value) {
    if (!Find(key)) words_.push_back(absl::StrCat(key, "=", value));
  }

  void Extend(std::string_view key, std::string_view items) {
    SetDefault(key, items);
    const std::vector<std::string> present = absl::StrSplit(Value(key), ',');
    for (const std::string_view item : absl::StrSplit(items, ',')) {
      if (std::ranges::find(present, item) == present.end()) absl::StrAppend(Find(key), ",", item);
    }
  }

  std::string ToString() const { return absl::StrJoin(words_, " "); }

 private:
  std::string* Find(std::string_view key) {
    const auto found = std::ranges::find_if(
        words_, [&](std::string_view word) { return word.substr(0, word.find('=')) == key; });
    return found == words_.end() ? nullptr : &*found;
  }

  std::vector<std::string> words_;
};

}  // namespace

absl::StatusOr<std::string> FlagsForJob(std::string_view user_flags, bool split) {
  Flags flags(user_flags);
  constexpr std::string_view kTrue[] = {"true", "True", "on", "1"};
  if (std::ranges::count(kTrue, flags.Value("--enable_dynamic_shape_fusion")) > 0) {
    return absl::InvalidArgumentError(
        "take --enable_dynamic_shape_fusion out of MindSpore's graph kernel flags: on the CPU, "
        "MindSpore cannot launch a fused kernel with unknown sizes");
  }
  if (const std::string_view name = flags.Value("--kernel_generator");
      !name.empty() && name != "AKG") {
    return absl::InvalidArgumentError(
        absl::StrCat("take --kernel_generator=", name,
                     " out of MindSpore's graph kernel flags: Kiln stands in for AKG alone"));
  }
  flags.SetDefault("--opt_level", "2");
  if (!split) {
    flags.Extend("--enable_expand_ops", kExpandedOps);
    flags.Extend("--enable_cluster_ops", kClusteredOps);
    flags.Extend("--disable_pass", "split.graph_kernel_splitter");
  }
  // It draws from MindSpore's own random state.
  flags.Extend("--disable_cluster_ops", "StandardNormal");
  return flags.ToString();
}

}  // namespace kiln::mindspore
