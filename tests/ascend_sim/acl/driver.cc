#include "tests/ascend_sim/acl/driver.h"

#include <unistd.h>

#include <cstdio>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "acl/acl.h"

namespace kiln::ascend_sim {
namespace {

struct Object {
  std::string_view kind;
  std::shared_ptr<void> value;
};

struct Driver {
  std::mutex lock;
  // Set between aclInit and aclFinalize.
  std::optional<Settings> settings;
  std::map<const void*, Object> objects;
  uintptr_t last_handle = uintptr_t{0xace} << 48;
  std::map<std::string_view, int64_t> events;
  int64_t chances_passed = 0;
  bool out_of_memory = false;
};
Driver& driver = *new Driver;

thread_local std::string error_text;

int ServeUninitialized(const char* call, absl::FunctionRef<void()> body) {
  const std::lock_guard lock(driver.lock);
  try {
    body();
    return ACL_SUCCESS;
  } catch (const Failure& failure) {
    error_text = absl::StrCat("simulated ", call, ": ", failure.text);
    Report("error",
           absl::StrCat(R"("code":)", failure.code, R"(,"text":)", JsonString(error_text)));
    return failure.code;
  }
}

void ReportExit() {
  std::map<std::string_view, int> counts;
  for (const auto& [handle, object] : driver.objects) ++counts[object.kind];
  std::string leaks;
  for (const auto& [kind, count] : counts) {
    absl::StrAppend(&leaks, leaks.empty() ? "" : ",", JsonString(kind), ":", count);
  }
  Report("exit", absl::StrCat(R"("launches":)", driver.events["launch"] + driver.events["op"],
                              R"(,"synchronizations":)", driver.events["sync"], R"(,"leaks":{)",
                              leaks, "}"));
}

[[gnu::destructor]] void AtExit() {
  // Another thread may be in the middle of a kernel.
  if (const std::unique_lock lock(driver.lock, std::try_to_lock); lock) ReportExit();
}

}  // namespace

int Serve(const char* call, absl::FunctionRef<void()> body) {
  return ServeUninitialized(call, [&] {
    Require(driver.settings.has_value(), ACL_ERROR_UNINITIALIZE, "aclInit must come first");
    body();
  });
}

const Settings& settings() { return *driver.settings; }

void* RegisterObject(std::string_view kind, std::shared_ptr<void> object) {
  void* handle = reinterpret_cast<void*>(driver.last_handle += 16);
  driver.objects[handle] = {kind, std::move(object)};
  return handle;
}

std::shared_ptr<void> Lookup(std::string_view kind, const void* handle) {
  const auto found = driver.objects.find(handle);
  return found != driver.objects.end() && found->second.kind == kind ? found->second.value
                                                                     : nullptr;
}

void UnregisterObject(const void* handle) { driver.objects.erase(handle); }

bool Injected(std::string_view fault) {
  const std::string& path = settings().fault_file;
  FILE* file = path.empty() ? nullptr : std::fopen(path.c_str(), "r");
  if (file == nullptr) return false;
  char word[32] = "";
  long chances = 0;
  const int fields = std::fscanf(file, "%31s %ld", word, &chances);
  std::fclose(file);
  if (fields < 1 || fault != word || driver.chances_passed++ < chances) return false;
  driver.chances_passed = 0;
  // Only one process can delete it.
  return unlink(path.c_str()) == 0;
}

bool OutOfMemoryInjected() {
  return driver.out_of_memory = driver.out_of_memory || Injected("out-of-memory");
}

void Report(std::string_view event, std::string_view fields) {
  if (!driver.settings || settings().report_file.empty()) return;
  ++driver.events[event];
  FILE* file = std::fopen(settings().report_file.c_str(), "ae");
  if (file == nullptr) return std::perror(settings().report_file.c_str());
  // In one write, so that the lines of several processes do not mix.
  const std::string line =
      absl::StrCat(R"({"pid":)", getpid(), R"(,"event":")", event, R"(",)", fields, "}\n");
  std::setbuf(file, nullptr);
  std::fwrite(line.data(), 1, line.size(), file);
  std::fclose(file);
}

std::string JsonString(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c < ' ' ? ' ' : c;
  }
  return quoted + '"';
}

extern "C" aclError aclInit(const char*) {
  return ServeUninitialized(__func__, [] {
    Require(!driver.settings, ACL_ERROR_REPEAT_INITIALIZE, "it was called before");
    driver.settings = Settings::FromEnvironment();
  });
}

extern "C" aclError aclFinalize() {
  return Serve(__func__, [] {
    ReportExit();
    driver.objects.clear();
    driver.events.clear();
    driver.out_of_memory = false;
    driver.settings.reset();
  });
}

extern "C" const char* aclGetRecentErrMsg() {
  thread_local std::string last_read;
  last_read = std::exchange(error_text, {});
  return last_read.empty() ? nullptr : last_read.c_str();
}

extern "C" const char* aclrtGetSocName() {
  const char* name = nullptr;
  Serve(__func__, [&] { name = settings().chip.name.data(); });
  return name;
}

}  // namespace kiln::ascend_sim
