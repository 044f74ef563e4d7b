#include "tests/harness/test_valkey.h"

#include <hiredis/hiredis.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <memory>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "process/file_descriptor.h"

namespace kiln::harness {
namespace {

void Flatten(const redisReply& reply, std::vector<std::string>& values) {
  CHECK_NE(reply.type, REDIS_REPLY_ERROR) << reply.str;
  if (reply.type == REDIS_REPLY_INTEGER) values.push_back(absl::StrCat(reply.integer));
  if (reply.str != nullptr) values.emplace_back(reply.str, reply.len);
  for (size_t i = 0; i < reply.elements; ++i) Flatten(*reply.element[i], values);
}

std::vector<std::string> Send(redisContext& context, const std::vector<std::string>& words) {
  std::vector<const char*> starts;
  std::vector<size_t> sizes;
  for (const std::string& word : words) {
    starts.push_back(word.data());
    sizes.push_back(word.size());
  }
  const std::unique_ptr<void, void (*)(void*)> reply(
      redisCommandArgv(&context, words.size(), starts.data(), sizes.data()), freeReplyObject);
  CHECK(reply != nullptr) << context.errstr;
  std::vector<std::string> values;
  Flatten(*static_cast<redisReply*>(reply.get()), values);
  return values;
}

}  // namespace

int FreePort() {
  const FileDescriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  CHECK_EQ(bind(probe.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  CHECK_EQ(getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &size), 0);
  return ntohs(address.sin_port);
}

TestValkey::TestValkey(std::vector<std::string> arguments, std::string password)
    : arguments_(std::move(arguments)), password_(std::move(password)) {
  // Another process may take the port first.
  for (int attempt = 0; attempt < 5; ++attempt) {
    port_ = FreePort();
    if (Start()) return;
  }
  CHECK(false) << process_->out() << process_->err();
}

bool TestValkey::Start() {
  std::vector<std::string> command = {VALKEY_SERVER,       "--bind",        "127.0.0.1", "--port",
                                      absl::StrCat(port_), "--save",        "",          "--dir",
                                      NewFolder(),         "--requirepass", password_};
  command.insert(command.end(), arguments_.begin(), arguments_.end());
  process_.emplace(std::move(command));
  const auto ready = [&] { return absl::StrContains(process_->out(), "Ready to accept"); };
  Eventually([&] { return ready() || !IsRunning(process_->pid()); });
  return ready();
}

void TestValkey::Restart() {
  CHECK(Eventually([&] { return Start(); })) << process_->out();
}

std::string TestValkey::url() const { return absl::StrCat("redis://127.0.0.1:", port_); }

std::vector<std::string> TestValkey::ReplicaFlags(const std::vector<std::string>& more) const {
  // On a busy machine a healthy store may seem slow.
  std::vector<std::string> flags = {"--shared-cache=" + url(), "--shared-cache-timeout=20s",
                                    "--signing-key-file=" + signing_key_file_};
  if (!password_.empty()) {
    flags.push_back("--shared-cache-password-file=" + WriteFile("password", password_ + "\n"));
  }
  flags.insert(flags.end(), more.begin(), more.end());
  return flags;
}

std::vector<std::string> TestValkey::Command(const std::vector<std::string>& words) const {
  const std::unique_ptr<redisContext, void (*)(redisContext*)> context(
      redisConnect("127.0.0.1", port_), redisFree);
  if (!password_.empty()) Send(*context, {"AUTH", password_});
  return Send(*context, words);
}

}  // namespace kiln::harness
