#include "client/explain/explanation.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/log/check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "compiler/ir/functionalize.h"
#include "compiler/passes/cost.h"
#include "process/byte_size.h"

namespace kiln {
namespace {

std::string FormatBytes(double bytes) { return FormatByteSize(std::min(bytes, 0x1p62)); }

std::string Count(int count, std::string_view one, std::string_view many) {
  return absl::StrCat(count, " ", count == 1 ? one : many);
}

double BytesSaved(const Launch& launch) {
  if (launch.kind == Launch::Kind::kPlain) return 0;
  return std::max(0.0, BytesMovedUnfused(launch.body) - BytesMoved(launch.body));
}

// Keeps a user's name on one line and out of the terminal's controls.
std::string Printable(std::string_view name) {
  return absl::StrReplaceAll(absl::Utf8SafeCEscape(name), {{"\\'", "'"}});
}

// A DOT string of these lines. Graphviz reads entities in labels, as well as backslashes.
std::string Label(absl::Span<const std::string> lines) {
  const auto escape = [](std::string* out, const std::string& line) {
    *out += absl::StrReplaceAll(line, {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
  };
  return absl::StrCat("label=\"", absl::StrJoin(lines, "\\n", escape), "\"");
}

}  // namespace

absl::StatusOr<Explanation> Explanation::Of(const Graph& graph, Target target, const Flags& flags) {
  Explanation e;
  e.target_ = target;
  ABSL_ASSIGN_OR_RETURN(e.source_, Functionalize(graph));
  e.canonical_ = Canonicalize(e.source_);
  // Names never affect a plan, and with them its errors are in the user's terms.
  Graph named = e.canonical_.graph;
  for (NodeId id = 0; id < named.size(); ++id) {
    const Node& source = e.source_[e.canonical_.source_nodes[id]];
    named.nodes[id].name = source.name;
    named.nodes[id].scope = source.scope;
  }
  ABSL_ASSIGN_OR_RETURN(e.list_,
                        RunPipeline(std::move(named), {target, flags}, {.times = &e.times_}));
  return e;
}

std::string Explanation::Describe(NodeId origin) const {
  const NodeId id = canonical_.source_nodes[origin];
  const Node& node = source_[id];
  return absl::StrCat(node.name.empty() ? absl::StrCat("%", id) : Printable(node.name), " (",
                      node.op_name(), ")", node.scope.empty() ? "" : " in ", Printable(node.scope));
}

std::string Explanation::SummarizeOps(const Launch& launch) const {
  std::vector<std::pair<std::string_view, int>> counts;
  for (NodeId origin : launch.origins) {
    const std::string_view op = canonical_.graph[origin].op_name();
    const auto known =
        absl::c_find_if(counts, [&](const auto& entry) { return entry.first == op; });
    ++(known == counts.end() ? counts.emplace_back(op, 0) : *known).second;
  }
  if (counts.empty()) return "a copy";
  return absl::StrJoin(counts, ", ", [](std::string* out, const auto& entry) {
    absl::StrAppend(out, entry.first, entry.second > 1 ? absl::StrCat(" x", entry.second) : "");
  });
}

std::string Explanation::SourceType(const TensorType& type) const {
  TensorType source = type;
  for (Dim& dim : source.shape) {
    dim = dim.Substitute([&](std::string_view symbol) {
      size_t number = 0;
      CHECK(absl::SimpleAtoi(symbol.substr(1), &number));
      return Dim::Symbol(canonical_.source_symbols[number]);
    });
  }
  return source.ToString();
}

std::string Explanation::LaunchesText() const {
  std::string text =
      absl::StrFormat("%6s %6s %10s %10s  %s\n", "launch", "kernel", "moves", "saves", "computes");
  double moved = 0, saved = 0;
  for (int i = 0; i < list_.size(); ++i) {
    const Launch& launch = list_.launches[i];
    moved += BytesMoved(launch.body);
    saved += BytesSaved(launch);
    const int updates = launch.body.updates.size();
    absl::StrAppendFormat(
        &text, "%6d %6d %10s %10s  %s%s\n", i, launch.kernel, FormatBytes(BytesMoved(launch.body)),
        FormatBytes(BytesSaved(launch)), SummarizeOps(launch),
        updates == 0 ? "" : "; " + Count(updates, "update", "updates") + " in place");
  }
  absl::StrAppendFormat(&text, "%13s %10s %10s\n", "total", FormatBytes(moved), FormatBytes(saved));
  if (!canonical_.source_symbols.empty()) text += "Bytes are estimates: some sizes are symbolic.\n";
  return text;
}

std::string Explanation::UnfusedText() const {
  std::string text;
  for (const Launch& launch : list_.launches) {
    if (launch.kind != Launch::Kind::kPlain) continue;
    absl::StrAppend(&text, "  ", Describe(launch.origins[0]), ": ", Printable(launch.reason), "\n");
  }
  return text.empty() ? text : "\nUnfused\n" + text;
}

std::string Explanation::ToText() const {
  std::string text =
      absl::StrCat(Count(canonical_.graph.size() - source_.input_count, "node", "nodes"), " in ",
                   Count(list_.size(), "launch", "launches"), " of ",
                   Count(list_.kernels.size(), "kernel", "kernels"), " for ", Name(target_), "\n\n",
                   LaunchesText(), "\nKernels\n");
  for (size_t i = 0; i < list_.kernels.size(); ++i) {
    absl::StrAppendFormat(&text, "%6d  %s\n", i, list_.kernels[i].name);
  }
  absl::StrAppend(&text, UnfusedText(), "\nPasses\n");
  for (const auto& [pass, time] : times_) {
    absl::StrAppendFormat(&text, "  %-12s %9.3f ms\n", pass, absl::ToDoubleMilliseconds(time));
  }
  return text;
}

std::string Explanation::ToDot() const {
  std::string dot =
      "digraph plan {\n  node [fontname=Helvetica]\n  edge [fontname=Helvetica, fontsize=10]\n";
  const std::vector<int> writers = list_.Writers();
  const auto add_edge = [&](BufferId buffer, std::string_view reader) {
    const bool is_input = buffer < list_.input_count;
    absl::StrAppendFormat(&dot, "  %s%d -> %s [%s]\n", is_input ? "input" : "launch",
                          is_input ? buffer : writers[buffer], reader,
                          Label({SourceType(list_.buffers[buffer].type)}));
  };
  for (BufferId id = 0; id < list_.input_count; ++id) {
    absl::StrAppendFormat(&dot, "  input%d [%s]\n", id, Label({Printable(source_[id].name)}));
  }
  for (int i = 0; i < list_.size(); ++i) {
    const Launch& launch = list_.launches[i];
    const std::string name = absl::StrCat("launch", i);
    const bool is_plain = launch.kind == Launch::Kind::kPlain;
    absl::StrAppendFormat(&dot, "  %s [shape=box, style=filled, fillcolor=%s, %s]\n", name,
                          is_plain ? "gray90" : "lightblue",
                          Label({absl::StrCat("launch ", i, ", kernel ", launch.kernel),
                                 is_plain ? Describe(launch.origins[0]) : SummarizeOps(launch)}));
    for (BufferId input : launch.inputs) add_edge(input, name);
    for (const Graph::Update& update : launch.body.updates) {
      absl::StrAppendFormat(&dot, "  %s -> input%d [style=dashed, constraint=false]\n", name,
                            launch.inputs[update.input]);
    }
  }
  for (size_t i = 0; i < list_.outputs.size(); ++i) {
    const std::string name = absl::StrCat("output", i);
    absl::StrAppendFormat(&dot, "  %s [peripheries=2, %s]\n", name,
                          Label({Printable(source_.outputs[i].name)}));
    if (list_.outputs[i].buffer != kNoBuffer) add_edge(list_.outputs[i].buffer, name);
  }
  return dot + "}\n";
}

}  // namespace kiln
