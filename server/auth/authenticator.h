#ifndef KILN_SERVER_AUTH_AUTHENTICATOR_H_
#define KILN_SERVER_AUTH_AUTHENTICATOR_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "server/auth/caller.h"

namespace kiln {

// Knows who holds which token. It keeps their hashes only, and no error or log line of its quotes
// the file. Thread-safe.
class Authenticator {
 public:
  // It knows no token until SetTokens.
  explicit Authenticator(bool required);
  ~Authenticator();

  // Whether callers must show a token.
  bool required() const { return required_; }

  // Unauthenticated if the token is empty or unknown. If none is required, everybody is a nameless
  // caller with all roles. The time taken says nothing about the known tokens.
  absl::StatusOr<Caller> Authenticate(std::string_view token) const;

  // Takes a file's text, each line of which is `TOKEN ROLE[,ROLE...] [NAME]`, in place of the
  // tokens that it had. After an error the old ones still hold.
  absl::Status SetTokens(std::string_view text);

 private:
  struct Table;

  const bool required_;
  mutable absl::Mutex mutex_;
  std::unique_ptr<const Table> table_ ABSL_GUARDED_BY(mutex_);
};

// The token in the value of an `authorization` header, or nothing if that is not "Bearer TOKEN".
std::string_view BearerToken(std::string_view authorization);

}  // namespace kiln

#endif  // KILN_SERVER_AUTH_AUTHENTICATOR_H_
