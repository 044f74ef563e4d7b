#include "ascend_runtime/cann.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <string>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace kiln::npu {
namespace {

namespace fs = std::filesystem;

// Lazy binding, since some of CANN's libraries name symbols that only other products provide.
absl::StatusOr<void*> OpenLibrary(const fs::path& file) {
  if (void* library = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL)) return library;
  return absl::FailedPreconditionError(
      absl::StrCat("cannot load ", file.string(), ": ", dlerror()));
}

template <typename Function>
absl::Status Resolve(void* library, const fs::path& file, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  if (function != nullptr) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(file.string(), " lacks ", name, "; Kiln needs CANN 9.1 or later"));
}

// dlsym alone would also search all that the library depends on, CANN's own libraries included.
void* OwnSymbol(void* library, const std::string& name) {
  void* symbol = dlsym(library, name.c_str());
  void *searched = nullptr, *defining = nullptr;
  Dl_info info;
  const bool known = symbol != nullptr && dlinfo(library, RTLD_DI_LINKMAP, &searched) == 0 &&
                     dladdr1(symbol, &info, &defining, RTLD_DL_LINKMAP) != 0;
  return known && searched == defining ? symbol : nullptr;
}

void* AnySymbol(void* library, const std::string& name) { return dlsym(library, name.c_str()); }

// Both phases must be in one library. `searched` gains a word on each library that lacks the op.
OpFunctions Search(const std::vector<fs::path>& files, std::string_view name,
                   void* (*symbol)(void*, const std::string&), std::vector<std::string>& searched) {
  for (const fs::path& file : files) {
    const absl::StatusOr<void*> library = OpenLibrary(file);
    searched.push_back(library.ok() ? file.string() : std::string(library.status().message()));
    if (!library.ok()) continue;
    void* first = symbol(*library, absl::StrCat(name, "GetWorkspaceSize"));
    void* second = symbol(*library, std::string(name));
    if (first && second) return {first, reinterpret_cast<acl::OpLaunch*>(second)};
  }
  return {};
}

struct Meaning {
  absl::StatusCode code;
  std::string_view words;
};

Meaning MeaningOf(int result) {
  using enum absl::StatusCode;
  switch (result) {
    case acl::kInvalidParameter:
    case acl::kRuntimeInvalidParameter:
    case acl::kOpNullArgument:
    case acl::kOpInvalidArgument:
    case acl::kOpShapeInference:
      return {kInvalidArgument, " (invalid argument)"};
    case acl::kInvalidDevice:
      return {kNotFound, " (no such card)"};
    case acl::kBadAllocation:
    case acl::kOutOfMemory:
      return {kResourceExhausted, " (out of memory)"};
    case acl::kOutOfStreams:
      return {kResourceExhausted, " (out of streams)"};
    case acl::kUnsupported:
    case acl::kRuntimeUnsupported:
    case acl::kOpNoKernel:
      return {kUnimplemented, " (not supported)"};
    case acl::kOpNoOppPath:
    case acl::kOpNoKernelPackage:
      return {kFailedPrecondition, " (CANN's op package for this chip is not in ASCEND_OPP_PATH)"};
    case acl::kWaitTimeout:
    case acl::kTaskTimeout:
    case acl::kAiCoreTimeout:
    case acl::kAiCpuTimeout:
    case acl::kVectorCoreTimeout:
    case acl::kSynchronizeTimeout:
      return {kDeadlineExceeded, " (timeout)"};
    case acl::kAiCoreException:
    case acl::kAiCpuException:
    case acl::kVectorCoreException:
      return {kAborted, " (a core faulted)"};
    case acl::kMemoryError:
    case acl::kEccError:
      return {kAborted, " (the card's memory failed)"};
    default:
      return {kInternal, ""};
  }
}

}  // namespace

absl::StatusOr<const Cann*> Cann::Get() {
  static absl::NoDestructor<Cann> cann;
  static const absl::NoDestructor<absl::Status> loaded(cann->Load());
  ABSL_RETURN_IF_ERROR(*loaded);
  return cann.get();
}

absl::Status Cann::Load() {
  ABSL_ASSIGN_OR_RETURN(installation_, FindCann());
#define RESOLVE(name, signature) status.Update(Resolve(library, file, #name, name));
  absl::Status status;
  fs::path file = installation_.runtime;
  ABSL_ASSIGN_OR_RETURN(void* library, OpenLibrary(file));
  KILN_ACL_RUNTIME_FUNCTIONS(RESOLVE)
  ABSL_RETURN_IF_ERROR(status);
  file = installation_.op_base;
  ABSL_ASSIGN_OR_RETURN(library, OpenLibrary(file));
  KILN_ACL_OP_BASE_FUNCTIONS(RESOLVE)
  ABSL_RETURN_IF_ERROR(status);
#undef RESOLVE

  // Inside a rank, the framework has usually come first.
  const int result = aclInit(nullptr);
  status = ToStatus(result, "aclInit");
  if (result == acl::kAlreadyInitialized) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(status);
  initialized_here_ = true;
  return KILN_ACL(*this, aclnnInit, nullptr);
}

void Cann::Finalize() const {
  if (!initialized_here_) return;
  aclnnFinalize();
  aclFinalize();
}

absl::Status Cann::ToStatus(int result, std::string_view call) const {
  if (result == acl::kSuccess) return absl::OkStatus();
  std::string text(absl::StripAsciiWhitespace(absl::NullSafeStringView(aclGetRecentErrMsg())));
  // It may be cut in the middle of a character, and a message that is not UTF-8 cannot be sent.
  std::ranges::replace_if(text, [](char c) { return !absl::ascii_isascii(c); }, '?');
  const auto [code, words] = MeaningOf(result);
  return {code, absl::StrCat(call, " failed with CANN error ", result, words,
                             text.empty() ? "" : ": ", text)};
}

absl::StatusOr<OpFunctions> Cann::FindOp(std::string_view name, bool custom_only) const {
  const auto is_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  if (!name.starts_with("aclnn") || !std::ranges::all_of(name, is_word)) {
    return absl::InvalidArgumentError("an op's name must be an identifier that starts with aclnn");
  }
  std::vector<std::string> searched;
  OpFunctions op = Search(installation_.custom_ops, name, OwnSymbol, searched);
  if (!op.launch && !custom_only)
    op = Search(installation_.built_in_ops, name, AnySymbol, searched);
  if (op.launch) return op;
  return absl::FailedPreconditionError(
      absl::StrCat(custom_only ? "the custom op " : "CANN's op ", name, " is not installed; ",
                   searched.empty() ? "there is no library of such ops" : "searched ",
                   absl::StrJoin(searched, ", ")));
}

}  // namespace kiln::npu
