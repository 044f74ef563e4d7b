#include "server/replies.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "proto/compiler.pb.h"
#include "server/admission.h"
#include "server/cache/record.pb.h"
#include "utf8_validity.h"

namespace kiln {
namespace {

using v1::CompileResult;
using v1::KernelResult;

static_assert(int{CompileResult::kErrorFieldNumber} == KernelResult::kErrorFieldNumber);
static_assert(static_cast<int>(Compiler::Outcome::kHit) == v1::HIT &&
              static_cast<int>(Compiler::Outcome::kMiss) == v1::MISS &&
              static_cast<int>(Compiler::Outcome::kJoined) == v1::JOINED);

struct Text {
  bool WantedParts::* wanted;
  Compiler::Description what;
  int field;
};
constexpr Text kTexts[] = {
    {&WantedParts::info, Compiler::Description::kInfo, KernelResult::kInfoFieldNumber},
    {&WantedParts::listing, Compiler::Description::kListing, KernelResult::kListingFieldNumber},
    {&WantedParts::source, Compiler::Description::kSource, KernelResult::kSourceFieldNumber}};

// Adds the texts to the results, or makes errors of those whose text could not be had.
void AddTexts(int field, const std::vector<Compiler::Obtained>& texts,
              std::vector<absl::StatusOr<WireMessage>>& results) {
  for (size_t i = 0; i < texts.size(); ++i) {
    if (const absl::Status status = texts[i].status(); !status.ok()) {
      results[i] = status;
    } else if (results[i].ok()) {
      results[i]->Add(field, (*texts[i].record)->text(), *texts[i].record);
    }
  }
}

}  // namespace

WireMessage ProgramResult(const Compiler::Program& program, bool with_graph) {
  const stored::Record::Plan& plan = program.plan->plan();
  WireMessage result;
  result.Add(CompileResult::kDigestFieldNumber, absl::BytesToHexString(plan.graph_digest()));
  result.Add(CompileResult::kKeyFieldNumber, program.key.ToHex());
  result.Add(CompileResult::kProgramFieldNumber, plan.program(), program.plan);
  if (with_graph)
    result.Add(CompileResult::kProgramFieldNumber, plan.program_graph(), program.plan);
  // Each outcome is its own one-byte varint.
  result.Add(CompileResult::kCacheFieldNumber,
             {reinterpret_cast<const char*>(program.outcomes.data()), program.outcomes.size()});
  return result;
}

WireMessage ErrorResult(const absl::Status& status) {
  v1::Error error;
  error.set_code(status.raw_code());
  error.set_message(Printable(status.message()));
  error.set_queue_full(IsPushBack(status));
  WireMessage result;
  result.Add(CompileResult::kErrorFieldNumber, error.SerializeAsString());
  return result;
}

Task<std::vector<WireMessage>> KernelResults(Compiler* compiler, std::vector<Key> keys,
                                             std::vector<RecordPtr> kernels, WantedParts parts,
                                             Flow flow) {
  std::vector<absl::StatusOr<WireMessage>> results(kernels.size(), WireMessage());
  for (size_t i = 0; parts.code && i < kernels.size(); ++i) {
    const std::string& code = kernels[i]->kernel().code();
    if (!code.empty()) results[i]->Add(KernelResult::kKernelFieldNumber, code, kernels[i]);
  }
  for (const auto& [wanted, what, field] : kTexts) {
    if (!(parts.*wanted)) continue;
    AddTexts(field, co_await compiler->Describe(keys, kernels, what, flow), results);
  }
  std::vector<WireMessage> messages;
  for (absl::StatusOr<WireMessage>& result : results) {
    messages.push_back(result.ok() ? *std::move(result) : ErrorResult(result.status()));
  }
  co_return messages;
}

std::string Printable(std::string_view text) {
  constexpr size_t kMaxBytes = 4096;
  const std::string brief = text.size() <= kMaxBytes
                                ? std::string(text)
                                : absl::StrCat(text.substr(0, kMaxBytes / 2), "...",
                                               text.substr(text.size() - kMaxBytes / 2));
  return utf8_range::IsStructurallyValid(brief) ? brief : absl::CHexEscape(brief);
}

}  // namespace kiln
