#ifndef KILN_TESTS_ASCEND_SIM_ACL_STREAM_H_
#define KILN_TESTS_ASCEND_SIM_ACL_STREAM_H_

#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "tests/ascend_sim/acl/driver.h"

namespace kiln::ascend_sim {

struct Context;

// Work runs as late as it can: when the host waits for it, or for something that depends on it.
class Stream {
 public:
  static constexpr char kKind[] = "stream";
  static constexpr int kInvalid = ACL_ERROR_RT_PARAM_INVALID;

  explicit Stream(const std::shared_ptr<Context>& context) : context_(context) {}

  // Fails if the context is gone.
  std::shared_ptr<Context> context() const;
  // How many tasks it was ever given.
  int64_t position() const { return finished_ + queue_.size(); }

  // Both fail with the context's fault, if it has one.
  void Enqueue(std::function<void()> task);
  void RunUntil(int64_t position);

  // Runs everything, as the host's call `call`.
  void Synchronize(const char* call);

 private:
  std::weak_ptr<Context> context_;
  std::deque<std::function<void()>> queue_;
  int64_t finished_ = 0;
};

struct Context {
  static constexpr char kKind[] = "context";
  static constexpr int kInvalid = ACL_ERROR_RT_CONTEXT_NULL;

  int device;
  std::shared_ptr<Stream> default_stream;
  // The first task that failed. Nothing runs in the context after it.
  std::optional<Failure> fault;
};

// The calling thread's.
std::shared_ptr<Context> CurrentContext();
// It must belong to the current context. Null is its default stream.
std::shared_ptr<Stream> CurrentStream(aclrtStream handle);

// Queues a kernel or an op, which an injected fault may strike.
void Launch(aclrtStream stream, std::function<void()> work);

}  // namespace kiln::ascend_sim

#endif  // KILN_TESTS_ASCEND_SIM_ACL_STREAM_H_
