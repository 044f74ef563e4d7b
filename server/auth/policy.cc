#include "server/auth/policy.h"

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace kiln {
namespace {

struct Rule {
  // A method, or a whole service if it ends in a slash.
  std::string_view path;
  // With none, any authenticated caller will do.
  std::optional<Role> role;

  bool Covers(std::string_view method) const {
    return path.ends_with('/') ? method.starts_with(path) : method == path;
  }
};

constexpr Rule kRules[] = {
    {"/kiln.v1.Compiler/Compile", Role::kCompile},
    {"/kiln.v1.Compiler/GetKernels", Role::kCompile},
    {"/kiln.v1.Compiler/GetStats"},
    {"/kiln.v1.Executor/ListTargets", Role::kExecute},
    {"/kiln.v1.Executor/Session", Role::kExecute},
    {"/kiln.v1.Cache/Explain", Role::kCompile},
    // It lists keys, and a key gives access to a program.
    {"/kiln.v1.Cache/", Role::kAdmin},
    {"/grpc.reflection.v1.ServerReflection/"},
    {"/grpc.reflection.v1alpha.ServerReflection/"},
};

}  // namespace

bool IsOpen(std::string_view method) {
  return method == "/grpc.health.v1.Health/Check" || method == "/grpc.health.v1.Health/Watch";
}

absl::Status Authorize(const Caller& caller, std::string_view method) {
  for (const Rule& rule : kRules) {
    if (!rule.Covers(method)) continue;
    if (!rule.role || caller.Has(*rule.role)) return absl::OkStatus();
    return absl::PermissionDeniedError(absl::StrCat("this call needs the role '", Name(*rule.role),
                                                    "', which the caller (", caller.name,
                                                    ") does not have"));
  }
  return absl::PermissionDeniedError("no role may call this method");
}

Caller CertificateHolder(std::string_view subject) {
  Caller caller = {std::string(subject)};
  caller.Grant(Role::kCompile);
  caller.Grant(Role::kExecute);
  // An escaped separator is part of a value, and starts no attribute.
  const std::string plain =
      absl::StrReplaceAll(subject, {{"\\\\", "_"}, {"\\,", "_"}, {"\\+", "_"}});
  for (const std::string_view attribute : absl::StrSplit(plain, absl::ByAnyChar(",+"))) {
    if (attribute == "OU=kiln-admin") caller.Grant(Role::kAdmin);
  }
  return caller;
}

}  // namespace kiln
