#include "server/cache/valkey/connection.h"

#include <hiredis/hiredis.h>

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "absl/log/check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "process/secret_file.h"

namespace kiln::valkey {
namespace {

// 10 MB a second.
constexpr absl::Duration kTimePerByte = absl::Nanoseconds(100);
// What a store can make us hold.
constexpr int64_t kMaxRoundTripBytes = 1 << 30;
constexpr int kMaxListItems = 1 << 16;
constexpr int kMaxDepth = 4;

Reply Convert(const redisReply& raw) {
  using Kind = Reply::Kind;
  Reply reply = {.kind = raw.type == REDIS_REPLY_ERROR     ? Kind::kError
                         : raw.type == REDIS_REPLY_INTEGER ? Kind::kInteger
                         : raw.type == REDIS_REPLY_ARRAY   ? Kind::kList
                         : raw.str != nullptr              ? Kind::kText
                                                           : Kind::kNil,
                 .text = {raw.str, raw.str + raw.len},
                 .integer = raw.integer};
  for (size_t i = 0; i < raw.elements; ++i) reply.items.push_back(Convert(*raw.element[i]));
  return reply;
}

absl::Status Refusal(const Reply& error) {
  return absl::UnavailableError(
      absl::StrCat("it says ", absl::CHexEscape(error.text.substr(0, 200))));
}

// Whether the store may well refuse this command and still serve the next.
bool ConcernsOneCommand(const Reply& error) {
  constexpr std::string_view kCodes[] = {"ERR", "OOM", "MISCONF", "NOPERM", "WRONGTYPE"};
  return std::ranges::any_of(kCodes, [&](auto code) { return error.text.starts_with(code); });
}

absl::StatusOr<std::string> ReadPassword(const std::string& file) {
  ABSL_ASSIGN_OR_RETURN(std::string password, ReadSecretFile("--shared-cache-password-file", file));
  if (!password.empty()) return password;
  return absl::InvalidArgumentError(
      absl::StrCat("--shared-cache-password-file=", file, " is empty"));
}

}  // namespace

const Reply& Reply::operator[](size_t index) const {
  static const Reply nil;
  return index < items.size() ? items[index] : nil;
}

void Pipeline::Add(absl::Span<const std::string_view> words, Handler handler) {
  absl::InlinedVector<const char*, 8> starts;
  absl::InlinedVector<size_t, 8> sizes;
  for (const std::string_view word : words) {
    starts.push_back(word.data());
    sizes.push_back(word.size());
  }
  char* command = nullptr;
  const int64_t size = redisFormatCommandArgv(&command, words.size(), starts.data(), sizes.data());
  CHECK_GE(size, 0);
  bytes_.append(command, size);
  redisFreeCommand(command);
  handlers_.push_back(std::move(handler));
}

absl::Status Connection::Options::Check() const {
  if (!password_file.empty()) {
    ABSL_RETURN_IF_ERROR(ReadPassword(password_file).status());
  } else if (!address.user.empty()) {
    return absl::InvalidArgumentError(
        "a user in --shared-cache needs --shared-cache-password-file");
  }
  if (ca_file.empty()) return absl::OkStatus();
  if (address.tls) return Socket::CheckCaFile(ca_file);
  return absl::InvalidArgumentError(
      "--shared-cache-ca-file needs TLS: --shared-cache=rediss://...");
}

Connection::Connection(std::unique_ptr<Socket> socket, absl::Duration timeout)
    : socket_(std::move(socket)), timeout_(timeout), reader_(redisReaderCreate()) {
  reader_->maxelements = kMaxListItems;
}

Connection::~Connection() { redisReaderFree(reader_); }

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(const Options& options) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Socket> socket,
                        Socket::Connect(options.address, options.ca_file, options.timeout));
  std::unique_ptr<Connection> connection(new Connection(std::move(socket), options.timeout));
  ABSL_RETURN_IF_ERROR(connection->Greet(options));
  return connection;
}

absl::Status Connection::Greet(const Options& options) {
  if (!options.password_file.empty()) {
    ABSL_ASSIGN_OR_RETURN(const std::string password, ReadPassword(options.password_file));
    Pipeline login;
    const std::string& user = options.address.user;
    user.empty() ? login.Add({"AUTH", password}) : login.Add({"AUTH", user, password});
    // Not through Run, which would quote a refusal that may quote the password.
    const absl::Time deadline = absl::Now() + timeout_;
    ABSL_RETURN_IF_ERROR(Send(login.bytes_, deadline));
    ABSL_ASSIGN_OR_RETURN(const Reply reply, Receive(deadline));
    if (reply.kind == Reply::Kind::kError) {
      return absl::UnauthenticatedError("it refuses the user or --shared-cache-password-file");
    }
  }
  Pipeline pipeline;
  if (const int database = options.address.database)
    pipeline.Add({"SELECT", absl::StrCat(database)});
  ABSL_RETURN_IF_ERROR(Run(pipeline));
  return pipeline.refusal();
}

absl::Status Connection::Run(Pipeline& pipeline) {
  const absl::Time start = absl::Now();
  moved_ = 0;
  ABSL_RETURN_IF_ERROR(Send(pipeline.bytes_, start + timeout_));
  std::vector<Reply> replies(pipeline.handlers_.size());
  for (Reply& reply : replies) {
    ABSL_ASSIGN_OR_RETURN(reply, Receive(start + timeout_));
    if (reply.kind == Reply::Kind::kError && !ConcernsOneCommand(reply)) return Refusal(reply);
  }
  was_slow_ = absl::Now() - start > timeout_ / 4 + moved_ * kTimePerByte;
  for (size_t i = 0; i < replies.size(); ++i) {
    if (pipeline.handlers_[i]) {
      pipeline.handlers_[i](replies[i]);
    } else if (replies[i].kind == Reply::Kind::kError) {
      pipeline.refusal_.Update(Refusal(replies[i]));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Reply>> Connection::TakeMessages() {
  std::vector<Reply> messages;
  for (moved_ = 0; messages.size() < kMaxListItems;) {
    absl::StatusOr<Reply> message = Receive(absl::InfinitePast());
    if (absl::IsDeadlineExceeded(message.status())) break;
    ABSL_ASSIGN_OR_RETURN(messages.emplace_back(), std::move(message));
  }
  return messages;
}

absl::Status Connection::Send(std::string_view bytes, absl::Time deadline) {
  while (!bytes.empty()) {
    ABSL_ASSIGN_OR_RETURN(const size_t size,
                          socket_->Write(bytes, deadline + moved_ * kTimePerByte));
    bytes.remove_prefix(size);
    moved_ += size;
  }
  return absl::OkStatus();
}

absl::StatusOr<Reply> Connection::Receive(absl::Time deadline) {
  void* raw = nullptr;
  absl::Cleanup free_raw = [&] { freeReplyObject(raw); };
  while (redisReaderGetReply(reader_, &raw) == REDIS_OK && reader_->ridx <= kMaxDepth) {
    if (raw != nullptr) return Convert(*static_cast<redisReply*>(raw));
    if (moved_ > kMaxRoundTripBytes) {
      return absl::ResourceExhaustedError("its answer is larger than the limit of 1 GiB");
    }
    char buffer[16 << 10];
    ABSL_ASSIGN_OR_RETURN(const size_t size,
                          socket_->Read(absl::MakeSpan(buffer), deadline + moved_ * kTimePerByte));
    moved_ += size;
    redisReaderFeed(reader_, buffer, size);
  }
  return absl::UnavailableError("it does not speak Valkey's protocol");
}

}  // namespace kiln::valkey
