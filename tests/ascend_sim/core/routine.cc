#include "tests/ascend_sim/core/routine.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <string>

#include "tests/ascend_sim/core/failure.h"

namespace kiln::ascend_sim {
namespace {

using enum Operation;

// A signature has a letter for each parameter: `a` for the first type in the routine's name, `b`
// for the last, `m` for a mask, `i` for int32 and `l` for int64. Capitals are scratch. Those after
// a bar may be missing.
struct Family {
  void (*function)(const Call&);
  const char* signature;
  Variant variant;
};

// By a routine's name less its types and rank.
using Families = std::map<std::string, Family>;

void AddElementwise(Families& families) {
  for (const auto& [name, operation] : std::initializer_list<std::pair<std::string, Operation>>{
           {"vadd", kAdd},        {"vsub", kSubtract}, {"vmul", kMultiply}, {"vdiv", kDivide},
           {"vmax", kMax},        {"vmin", kMin},      {"vpow", kPower},    {"vshl", kShiftLeft},
           {"vshr", kShiftRight}, {"vand", kAnd},      {"vor", kOr},        {"vxor", kXor},
           {"vnot", kNot},        {"vabs", kAbs},      {"vrelu", kRelu},    {"vrec", kReciprocal},
           {"vsqrt", kSqrt},      {"vrsqrt", kRsqrt},  {"vexp", kExp},      {"vln", kLog}}) {
    for (const char* form : {"", "s_vs", "_vs", "_sv"}) {
      families[name + form] = {Elementwise, IsUnary(operation) ? "aa|A" : "aaa|A", {operation}};
    }
  }
  for (const auto& [name, outcomes] :
       std::initializer_list<std::pair<std::string, int>>{{"lt", kLess},
                                                          {"le", kLess | kEqual},
                                                          {"eq", kEqual},
                                                          {"ge", kGreater | kEqual},
                                                          {"gt", kGreater},
                                                          {"ne", kLess | kGreater | kUnordered}}) {
    families["vcmp_" + name] = families["vcmps_" + name] = {Compare, "aam", {.option = outcomes}};
  }
  families["vsel_vv"] = {Select, "abbb|B"};
  families["vsel_vs"] = families["vsel_sv"] = families["vsel_ss"] = {Select, "maaa|A"};
}

void AddReductions(Families& families) {
  using Layout = std::pair<std::string, int>;
  const Layout layouts[] = {{"_r", 2},  {"_ar", 2},  {"_aar", 2},
                            {"_ra", 1}, {"_ara", 1}, {"_ra0a1", 0}};
  for (const auto& [layout, axis] : layouts) {
    for (const auto& [name, operation] :
         std::initializer_list<std::pair<std::string, Operation>>{{"sum", kAdd},
                                                                  {"prod", kMultiply},
                                                                  {"max", kMax},
                                                                  {"min", kMin},
                                                                  {"andi", kAnd},
                                                                  {"ori", kOr},
                                                                  {"xori", kXor}}) {
      for (const char* prefix : {"reduce_", "enablevc_reduce_", "enablevcg_reduce_"}) {
        families[prefix + name + layout] = {Reduce, "aaAa", {operation, axis}};
      }
      if (operation == kAdd || operation == kMultiply) {
        families["cum" + name + layout] = {Accumulate, "aa|A", {operation, axis}};
        families["cum" + name + layout + "_reverse"] = {Accumulate, "aa|A", {operation, axis, 1}};
      }
      for (int flags = 0; flags < 4 && (operation == kMax || operation == kMin); ++flags) {
        const bool given = flags & kGivenIndices;
        families[absl::StrCat("reduce_", name, "_with_index_",
                              flags & kLastOfEquals ? "right" : "left",
                              given ? "_with_specified_index" : "", layout)] = {
            ReduceWithIndex,
            axis == 2 ? (given ? "aiaiAa" : "aaiAa") : (given ? "aiaiI|a" : "aaiI|a"),
            {operation, axis, flags}};
      }
    }
  }
}

Families AllFamilies() {
  Families families = {
      {"load_gm_to_ubuf", {Load, "aaial"}},
      {"store_ubuf_to_gm", {Store, "aai"}},
      {"copy_ubuf_to_ubuf", {Move, "aa"}},
      {"copy_ubuf_to_ubuf_by_scalar", {Move, "aa", {.option = 1}}},
      {"vcast_to_with_mode", {Cast, "abi"}},
      {"vcast_to_with_overflow", {Cast, "abAi", {.option = 1}}},
      {"vcast_to_with_overflow_no_size_align", {Cast, "abAi", {.option = 1}}},
      {"vcast_to_with_temp", {CastMask, "abBi"}},
      {"mul_extended", {MultiplyExtended, "aaaaI"}},
      {"broadcast", {Broadcast, "aa"}},
      {"broadcast_scalar_to", {Broadcast, "aa"}},
      {"transpose_with_last_axis", {Transpose, "aa|A"}},
      {"transpose_without_last_axis", {Transpose, "aa", {.axis = 1}}},
      {"flip", {Flip, "aa"}},
      {"interleave", {Interleave, "aaa|A"}},
      {"deinterleave_channel_0_from_n_channels", {Deinterleave, "aa"}},
      {"deinterleave_channel_0_from_2_channels", {Deinterleave, "aa"}},
      {"deinterleave_channel_1_from_2_channels", {Deinterleave, "aa", {.option = 1}}},
      {"gather", {Gather, "aia|I"}},
      {"vgathermask", {Compress, "amal"}},
      {"sort", {Sort, "aaAm"}},
      {"sort_with_index", {Sort, "aaiAm", {.option = 1}}},
      {"arange", {Arange, "all|ll"}},
      {"cumsum_dim0", {Accumulate, "aa|A", {kAdd}}},
  };
  for (const char* axis : {"first", "middle", "last"}) {
    for (const char* alignment : {"align", "unalign", "unknown_align"}) {
      families[absl::StrCat("broadcast_", axis, "_axis_", alignment)] = {Broadcast, "aa|A"};
    }
  }
  AddElementwise(families);
  AddReductions(families);
  return families;
}

struct Name {
  std::string family;
  std::vector<Type> types;
};

Name Split(std::string_view text) {
  // In the order of Type.
  static constexpr std::string_view kTypes[] = {"bool",     "int8",   "uint8", "int16",  "uint16",
                                                "int32",    "uint32", "int64", "uint64", "half",
                                                "bfloat16", "float",  "double"};
  Name name;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find('_'));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    if (const auto* type = std::ranges::find(kTypes, word); type != std::end(kTypes)) {
      name.types.push_back(static_cast<Type>(type - kTypes));
    } else if (word != "t" && word != "1d" && word != "2d" && word != "3d") {
      absl::StrAppend(&name.family, name.family.empty() ? "" : "_", word);
    }
  }
  return name;
}

Routine::Parameter ParameterOf(char letter, const Name& name) {
  const bool scratch = letter < 'a';
  switch (scratch ? letter - 'A' + 'a' : letter) {
    case 'a':
      return {name.types.front(), scratch};
    case 'b':
      return {name.types.back(), scratch};
    case 'm':
      return {Type::kBit, scratch};
    case 'i':
      return {Type::kInt32, scratch};
    default:
      return {Type::kInt64, scratch};
  }
}

}  // namespace

Routine FindRoutine(std::string_view text, int arguments) {
  static const Families& families = *new Families(AllFamilies());
  const Name name = Split(text);
  const auto found = families.find(name.family);
  if (found == families.end() || name.types.empty()) Trap("unknown library routine ", text);
  const Family& family = found->second;

  std::string signature = family.signature;
  const size_t required = std::min(signature.find('|'), signature.size());
  std::erase(signature, '|');
  if (arguments < required || arguments > signature.size()) {
    Trap("the library routine ", text, " is not known with ", arguments, " arguments");
  }
  Routine routine = {family.function, family.variant};
  for (int i = 0; i < arguments; ++i) routine.parameters.push_back(ParameterOf(signature[i], name));
  return routine;
}

void Routine::Run(Core& core, std::span<const Operand> operands) const {
  for (const Operand& operand : operands) {
    for (const int64_t size : operand.sizes) {
      if (size < 0 || size >= 1 << 21) Trap("a view has the size ", size);
    }
  }
  function({variant, core, operands});
  for (size_t i = 0; i < operands.size(); ++i) {
    const Operand& view = operands[i];
    if (!parameters[i].scratch || view.count() == 0) continue;
    const int bits = Bits(view.type);
    const int64_t bytes = view.count() * bits / 8;
    std::memset(core.Locate(view.space, view.base + view.offset * bits / 8, bytes), kPoison, bytes);
  }
}

}  // namespace kiln::ascend_sim
