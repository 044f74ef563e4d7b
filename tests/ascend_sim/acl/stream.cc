// Streams and events.

#include "tests/ascend_sim/acl/stream.h"

#include <chrono>
#include <utility>

namespace kiln::ascend_sim {
namespace {

using Clock = std::chrono::steady_clock;

// A place in a stream.
struct Mark {
  std::shared_ptr<Stream> stream;
  int64_t position;
  std::shared_ptr<std::optional<Clock::time_point>> reached;

  void Wait() const {
    if (!reached->has_value()) stream->RunUntil(position);
  }
};

struct Event {
  static constexpr char kKind[] = "event";
  static constexpr int kInvalid = ACL_ERROR_RT_PARAM_INVALID;

  uint32_t flags;
  std::optional<Mark> mark;
};

void ReportWait(const char* call) { Report("sync", absl::StrCat(R"("call":)", JsonString(call))); }

Clock::time_point TimeOf(aclrtEvent handle) {
  const auto event = Find<Event>(handle);
  Require(event->flags & ACL_EVENT_TIME_LINE, Event::kInvalid, "the event keeps no time");
  Require(event->mark && *event->mark->reached, Event::kInvalid, "the event has not been reached");
  return **event->mark->reached;
}

}  // namespace

std::shared_ptr<Context> Stream::context() const {
  Require(!context_.expired(), ACL_ERROR_RT_STREAM_CONTEXT, "the stream's context is gone");
  return context_.lock();
}

void Stream::Enqueue(std::function<void()> task) {
  RunUntil(0);
  queue_.push_back(std::move(task));
}

void Stream::RunUntil(int64_t position) {
  const std::shared_ptr<Context> owner = context();
  while (finished_ < position) {
    const std::function<void()> task = std::move(queue_.front());
    queue_.pop_front();
    ++finished_;
    try {
      if (!owner->fault) task();
    } catch (const Failure& failure) {
      owner->fault = failure;
    }
  }
  if (owner->fault) throw *owner->fault;
}

void Stream::Synchronize(const char* call) {
  RunUntil(position());
  ReportWait(call);
}

std::shared_ptr<Stream> CurrentStream(aclrtStream handle) {
  const std::shared_ptr<Context> context = CurrentContext();
  if (handle == nullptr) return context->default_stream;
  std::shared_ptr<Stream> stream = Find<Stream>(handle);
  Require(stream->context() == context, ACL_ERROR_RT_STREAM_CONTEXT,
          "the stream belongs to another context");
  return stream;
}

void Launch(aclrtStream stream, std::function<void()> work) {
  CurrentStream(stream)->Enqueue([work = std::move(work)] {
    if (Injected("core")) Trap("an injected core fault");
    Require(!Injected("timeout"), kVectorCoreTimeout, "an injected timeout");
    work();
  });
}

extern "C" aclError aclrtCreateStream(aclrtStream* stream) {
  return Serve(__func__, [&] {
    aclrtStream& result = NotNull(stream);
    result = Add(std::make_shared<Stream>(CurrentContext()));
  });
}

extern "C" aclError aclrtDestroyStream(aclrtStream handle) {
  return Serve(__func__, [&] {
    Find<Stream>(handle);
    const std::shared_ptr<Stream> stream = CurrentStream(handle);
    UnregisterObject(handle);
    if (!stream->context()->fault) stream->RunUntil(stream->position());
  });
}

extern "C" aclError aclrtSynchronizeStream(aclrtStream stream) {
  return Serve(__func__, [&] { CurrentStream(stream)->Synchronize("aclrtSynchronizeStream"); });
}

extern "C" aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t milliseconds) {
  return Serve(__func__, [&] {
    Require(milliseconds >= -1, ACL_ERROR_RT_PARAM_INVALID, "the time limit is negative");
    try {
      CurrentStream(stream)->Synchronize("aclrtSynchronizeStreamWithTimeout");
    } catch (Failure& failure) {
      // The caller's limit comes before the device's own.
      if (failure.code == kVectorCoreTimeout && milliseconds != -1) {
        failure.code = ACL_ERROR_RT_STREAM_SYNC_TIMEOUT;
      }
      throw;
    }
  });
}

extern "C" aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flags) {
  return Serve(__func__, [&] {
    CurrentContext();
    aclrtEvent& result = NotNull(event);
    result = Add(std::make_shared<Event>(flags));
  });
}

extern "C" aclError aclrtDestroyEvent(aclrtEvent event) {
  return Serve(__func__, [&] { Remove<Event>(event); });
}

extern "C" aclError aclrtRecordEvent(aclrtEvent handle, aclrtStream stream_handle) {
  return Serve(__func__, [&] {
    const auto event = Find<Event>(handle);
    const auto stream = CurrentStream(stream_handle);
    const auto reached = std::make_shared<std::optional<Clock::time_point>>();
    stream->Enqueue([reached] { *reached = Clock::now(); });
    event->mark = {stream, stream->position(), reached};
  });
}

extern "C" aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent handle) {
  return Serve(__func__, [&] {
    const auto event = Find<Event>(handle);
    Require(event->flags & ACL_EVENT_SYNC, Event::kInvalid, "streams cannot wait for the event");
    CurrentStream(stream)->Enqueue([mark = event->mark] {
      if (mark) mark->Wait();
    });
  });
}

extern "C" aclError aclrtSynchronizeEvent(aclrtEvent handle) {
  return Serve(__func__, [&] {
    if (const auto event = Find<Event>(handle); event->mark) event->mark->Wait();
    ReportWait("aclrtSynchronizeEvent");
  });
}

extern "C" aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
  return Serve(__func__, [&] {
    NotNull(milliseconds) =
        std::chrono::duration<float, std::milli>(TimeOf(end) - TimeOf(start)).count();
  });
}

}  // namespace kiln::ascend_sim
