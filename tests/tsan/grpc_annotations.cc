// Tells ThreadSanitizer that an operation of gRPC's completes after it starts. The prebuilt library
// passes it from thread to thread by atomics, which the sanitizer cannot see.

#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#include "grpc/grpc.h"

#define KILN_BEGIN_OP "_Z16grpc_cq_begin_opP21grpc_completion_queuePv"
#define KILN_END_OP                                                  \
  "_Z14grpc_cq_end_opP21grpc_completion_queuePvN4absl12lts_20260526" \
  "6StatusEPFvS1_P18grpc_cq_completionES1_S6_b"

namespace {

template <typename Function>
Function* Original(Function& stand_in, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// gRPC installs no header for these two. Each argument but the last is passed as a pointer.
bool BeginOperation(void* queue, void* tag) __asm__(KILN_BEGIN_OP);
void EndOperation(void* queue, void* tag, void* status, void* done, void* argument, void* storage,
                  bool internal) __asm__(KILN_END_OP);

bool BeginOperation(void* queue, void* tag) {
  static auto* const original = Original(BeginOperation, KILN_BEGIN_OP);
  __tsan_release(tag);
  return original(queue, tag);
}

void EndOperation(void* queue, void* tag, void* status, void* done, void* argument, void* storage,
                  bool internal) {
  static auto* const original = Original(EndOperation, KILN_END_OP);
  __tsan_acquire(tag);
  __tsan_release(tag);
  original(queue, tag, status, done, argument, storage, internal);
}

grpc_event grpc_completion_queue_next(grpc_completion_queue* cq, gpr_timespec deadline,
                                      void* reserved) {
  static auto* const original = Original(grpc_completion_queue_next, "grpc_completion_queue_next");
  const grpc_event event = original(cq, deadline, reserved);
  if (event.type == GRPC_OP_COMPLETE) __tsan_acquire(event.tag);
  return event;
}
