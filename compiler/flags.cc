#include "compiler/flags.h"

#include <algorithm>
#include <optional>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/ir/nearest_name.h"
#include "compiler/ir/op_table.h"

namespace kiln {
namespace {

struct Switch {
  std::string_view pass;
  // The least opt_level at which the pass runs unasked.
  int level;
};

constexpr Switch kSwitches[] = {
    {"fallback", 1},  {"expand", 1}, {"pin_symbols", 0}, {"fold", 2},
    {"simplify", 2},  {"cse", 1},    {"layout", 2},      {"cluster", 1},
    {"recompute", 2}, {"split", 0},  {"pack", 2},        {"in_place", 0},
};

constexpr size_t kMaxWarnings = 32;

// Gathers the settings, and the complaints about them.
class Parser {
 public:
  Flags flags;

  void Read(std::string_view token);

  // A greater value than `most` means the same as `most`.
  void ReadNumber(int& setting, int least, int most) {
    int number = 0;
    if (absl::SimpleAtoi(value_, &number) && number >= least) {
      setting = std::min(number, most);
    } else {
      Ignore(token_, absl::StrCat("it needs a whole number of at least ", least));
    }
  }

  std::optional<bool> ReadBool() {
    for (std::string_view yes : {"true", "True", "on", "1"}) {
      if (value_ == yes) return true;
    }
    for (std::string_view no : {"false", "False", "off", "0"}) {
      if (value_ == no) return false;
    }
    Ignore(token_, "it needs true or false");
    return std::nullopt;
  }

  void ReadSwitch(std::string_view pass) {
    if (std::optional<bool> on = ReadBool()) {
      (*on ? flags.enable_pass : flags.disable_pass).emplace(pass);
    }
  }

  void ReadPasses(NameSet& passes) {
    std::vector<std::string_view> known;
    for (const Switch& entry : kSwitches) known.push_back(entry.pass);
    for (std::string_view name : Items()) {
      if (absl::c_linear_search(known, name)) {
        passes.emplace(name);
      } else if (WantsWarnings()) {
        Ignore(name, absl::StrCat("Kiln has no such pass to switch", SuggestPass(name, known)));
      }
    }
  }

  // An unknown name stays in an `only` list, which must not become empty and so select everything.
  void ReadOps(NameSet& ops) {
    for (std::string_view name : Items()) {
      if (const OpDef* def = FindOp(name)) {
        ops.emplace(def->name);
        continue;
      }
      if (absl::EndsWith(key_, "_only")) ops.emplace(name);
      if (WantsWarnings()) Ignore(name, LookUpOp(name).status().message());
    }
  }

 private:
  std::vector<std::string_view> Items() const {
    return absl::StrSplit(value_, ',', absl::SkipEmpty());
  }

  // MindSpore's names, such as "split.graph_kernel_splitter", often contain Kiln's.
  static std::string SuggestPass(std::string_view name, absl::Span<const std::string_view> known) {
    const std::string_view pass = name.substr(name.find('.') + 1);
    for (std::string_view part : {pass, name}) {
      for (std::string_view candidate : known) {
        if (absl::StrContains(part, candidate)) return DidYouMean(candidate, known);
      }
    }
    return DidYouMean(pass, known);
  }

  bool WantsWarnings() const { return flags.warnings.size() < kMaxWarnings; }

  void Ignore(std::string_view what, std::string_view why) {
    if (WantsWarnings()) flags.warnings.push_back(absl::StrCat("ignored \"", what, "\": ", why));
  }

  NameSet seen_;
  std::string_view token_, key_, value_;
};

struct Flag {
  std::string_view key;
  void (*read)(Parser& p);
};

constexpr int kMaxOps = kMaxNodes;

constexpr Flag kFlags[] = {
    {"opt_level", [](Parser& p) { p.ReadNumber(p.flags.opt_level, 0, 2); }},
    {"fusion_ops_level", [](Parser& p) { p.ReadNumber(p.flags.fusion_ops_level, 0, 1); }},
    {"composite_op_limit_size",
     [](Parser& p) { p.ReadNumber(p.flags.composite_op_limit_size, 1, kMaxOps); }},
    {"enable_ge_limits",
     [](Parser& p) { p.flags.enable_ge_limits = p.ReadBool().value_or(false); }},
    {"enable_expand_ops", [](Parser& p) { p.ReadOps(p.flags.expand_ops.enable); }},
    {"disable_expand_ops", [](Parser& p) { p.ReadOps(p.flags.expand_ops.disable); }},
    {"enable_expand_ops_only", [](Parser& p) { p.ReadOps(p.flags.expand_ops.only); }},
    {"enable_cluster_ops", [](Parser& p) { p.ReadOps(p.flags.cluster_ops.enable); }},
    {"disable_cluster_ops", [](Parser& p) { p.ReadOps(p.flags.cluster_ops.disable); }},
    {"enable_cluster_ops_only", [](Parser& p) { p.ReadOps(p.flags.cluster_ops.only); }},
    {"enable_pass", [](Parser& p) { p.ReadPasses(p.flags.enable_pass); }},
    {"disable_pass", [](Parser& p) { p.ReadPasses(p.flags.disable_pass); }},
    {"enable_recompute_fusion", [](Parser& p) { p.ReadSwitch("recompute"); }},
    {"enable_parallel_fusion", [](Parser& p) { p.ReadSwitch("pack"); }},
};

void Parser::Read(std::string_view token) {
  token_ = token;
  const bool dashed = absl::ConsumePrefix(&token, "--");
  const std::vector<std::string_view> parts = absl::StrSplit(token, '=');
  if (!dashed || parts.size() > 2 || parts.front().empty() || parts.back().empty()) {
    return Ignore(token_, "a flag is written --key or --key=value");
  }
  key_ = parts.front();
  value_ = parts.size() == 2 ? parts.back() : "true";
  if (!seen_.emplace(key_).second) return Ignore(token_, "the first of a repeated flag counts");

  std::vector<std::string_view> keys;
  for (const Flag& flag : kFlags) {
    if (flag.key == key_) return flag.read(*this);
    keys.push_back(flag.key);
  }
  if (WantsWarnings()) {
    Ignore(token_, absl::StrCat("that flag means nothing to Kiln", DidYouMean(key_, keys)));
  }
}

void AppendList(std::string_view key, const NameSet& names, std::vector<std::string>& out) {
  if (!names.empty()) out.push_back(absl::StrCat("--", key, "=", absl::StrJoin(names, ",")));
}

void AppendOpList(std::string_view list, const OpListFlags& ops, std::vector<std::string>& out) {
  AppendList(absl::StrCat("enable_", list, "_ops_only"), ops.only, out);
  if (!ops.only.empty()) return;
  AppendList(absl::StrCat("disable_", list, "_ops"), ops.disable, out);
  AppendList(absl::StrCat("enable_", list, "_ops"), ops.enable, out);
}

}  // namespace

bool OpListFlags::Selects(std::string_view op, bool by_default) const {
  if (!only.empty()) return only.contains(op);
  return !disable.contains(op) && (by_default || enable.contains(op));
}

bool Flags::Runs(std::string_view pass) const {
  for (const Switch& entry : kSwitches) {
    if (entry.pass != pass) continue;
    return opt_level >= entry.level ? !disable_pass.contains(pass) : enable_pass.contains(pass);
  }
  return true;
}

std::string Flags::Canonical() const {
  const Flags defaults;
  std::vector<std::string> out;
  const auto append = [&](std::string_view key, auto Flags::* field) {
    if (this->*field != defaults.*field) out.push_back(absl::StrCat("--", key, "=", this->*field));
  };
  append("opt_level", &Flags::opt_level);
  append("fusion_ops_level", &Flags::fusion_ops_level);
  append("composite_op_limit_size", &Flags::composite_op_limit_size);
  append("enable_ge_limits", &Flags::enable_ge_limits);
  AppendOpList("expand", expand_ops, out);
  AppendOpList("cluster", cluster_ops, out);

  NameSet enabled, disabled;
  for (const auto& [pass, level] : kSwitches) {
    if (Runs(pass) != (opt_level >= level)) (Runs(pass) ? enabled : disabled).emplace(pass);
  }
  AppendList("enable_pass", enabled, out);
  AppendList("disable_pass", disabled, out);
  return absl::StrJoin(out, " ");
}

Flags ParseFlags(std::string_view text) {
  Parser parser;
  absl::ConsumePrefix(&text, "\xEF\xBB\xBF");
  for (std::string_view token :
       absl::StrSplit(text, absl::ByAsciiWhitespace(), absl::SkipEmpty())) {
    parser.Read(token);
  }
  return std::move(parser.flags);
}

}  // namespace kiln
