#ifndef KILN_COMPILER_PASSES_TESTING_H_
#define KILN_COMPILER_PASSES_TESTING_H_

// Text in, text out.

#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/functionalize.h"
#include "compiler/ir/text.h"
#include "compiler/passes/pipeline.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace kiln {

inline Graph Parse(std::string_view text) {
  absl::StatusOr<Graph> graph = ParseGraph(text);
  CHECK_OK(graph) << text;
  return Functionalize(*graph).value();
}

// The graph after the passes, whose names have commas between them.
inline std::string After(std::string_view passes, std::string_view text,
                         std::string_view flags = "", Target target = Target::kAvx2) {
  const std::vector<std::string> names = absl::StrSplit(passes, ',');
  const absl::StatusOr<Graph> graph = RunPasses(Parse(text), names, {target, ParseFlags(flags)});
  CHECK_OK(graph) << text;
  return ToText(*graph);
}

// Names, dead nodes and the order of nodes do not count.
inline void ExpectRewrite(std::string_view passes, std::string_view from, std::string_view to,
                          std::string_view flags = "") {
  const auto canonical = [](std::string_view text) {
    return ToText(Canonicalize(Parse(text)).graph);
  };
  EXPECT_EQ(canonical(After(passes, from, flags)), canonical(to)) << from;
}

inline void ExpectUnchanged(std::string_view passes, std::string_view text) {
  ExpectRewrite(passes, text, text);
}

inline int Count(std::string_view text, std::string_view part) {
  return std::vector<std::string_view>(absl::StrSplit(text, part)).size() - 1;
}

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_TESTING_H_
