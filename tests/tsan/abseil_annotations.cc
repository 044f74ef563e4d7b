// Tells ThreadSanitizer what Abseil's locks order. The prebuilt library has no annotations, so each
// function here stands in front of the library's own, for Kiln and for gRPC alike.

#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#include <atomic>

#include "absl/base/config.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"

extern "C" void AnnotateIgnoreReadsBegin(const char* file, int line);
extern "C" void AnnotateIgnoreReadsEnd(const char* file, int line);

// Here, and not in TSAN_OPTIONS, so that they reach children that get an environment of their own.
// What a prebuilt library copies or frees is ordered by atomics that the sanitizer cannot see.
extern "C" const char* __tsan_default_options() {
  return "halt_on_error=1 ignore_noninstrumented_modules=1 report_thread_leaks=0 "
         "atexit_sleep_ms=0 allocator_may_return_null=1";
}

#define KILN_QUOTE(name) #name
#define KILN_TEXT_OF(macro) KILN_QUOTE(macro)
// Abseil's own definition of the function, given the end of its mangled name.
#define KILN_ORIGINAL(name)                                                                  \
  [] {                                                                                       \
    static void* const function =                                                            \
        dlsym(RTLD_NEXT, "_ZN4absl12" KILN_TEXT_OF(ABSL_OPTION_INLINE_NAMESPACE_NAME) name); \
    return function;                                                                         \
  }()

namespace {

// Any thread may evaluate a waiter's Condition in there. It holds the lock then, which the
// annotations around the call do not show.
template <typename Result = void, typename... Arguments>
Result Call(void* function, Arguments... arguments) {
  struct IgnoreReads {
    IgnoreReads() { AnnotateIgnoreReadsBegin(__FILE__, __LINE__); }
    ~IgnoreReads() { AnnotateIgnoreReadsEnd(__FILE__, __LINE__); }
  } ignore;
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

// Readers publish at an address of their own, which only writers read: two readers stay unordered.
void* Readers(absl::Mutex* mutex) { return reinterpret_cast<char*>(mutex) + 1; }

void Acquired(absl::Mutex* mutex, bool exclusive = true) {
  __tsan_acquire(mutex);
  if (exclusive) __tsan_acquire(Readers(mutex));
}

// For the functions that give up the lock, wait, and take it again.
template <typename... Arguments>
bool Reacquiring(absl::Mutex* mutex, void* function, Arguments... arguments) {
  __tsan_release(mutex);
  const bool result = Call<bool>(function, arguments...);
  Acquired(mutex);
  return result;
}

}  // namespace

namespace absl {
ABSL_NAMESPACE_BEGIN

using synchronization_internal::KernelTimeout;

void Mutex::lock() {
  Call(KILN_ORIGINAL("5Mutex4lockEv"), this);
  Acquired(this);
}

bool Mutex::try_lock() {
  const bool locked = Call<bool>(KILN_ORIGINAL("5Mutex8try_lockEv"), this);
  if (locked) Acquired(this);
  return locked;
}

void Mutex::unlock() {
  __tsan_release(this);
  Call(KILN_ORIGINAL("5Mutex6unlockEv"), this);
}

void Mutex::lock_shared() {
  Call(KILN_ORIGINAL("5Mutex11lock_sharedEv"), this);
  Acquired(this, /*exclusive=*/false);
}

void Mutex::unlock_shared() {
  __tsan_release(Readers(this));
  Call(KILN_ORIGINAL("5Mutex13unlock_sharedEv"), this);
}

void ReleasableMutexLock::Release() {
  mu_->unlock();
  mu_ = nullptr;
}

bool Mutex::LockWhenCommon(const Condition& condition, KernelTimeout timeout, bool exclusive) {
  const bool result = Call<bool>(KILN_ORIGINAL("5Mutex14LockWhenCommonERKNS0_9ConditionENS0_"
                                               "24synchronization_internal13KernelTimeoutEb"),
                                 this, &condition, timeout, exclusive);
  Acquired(this, exclusive);
  return result;
}

bool Mutex::AwaitCommon(const Condition& condition, KernelTimeout timeout) {
  return Reacquiring(this,
                     KILN_ORIGINAL("5Mutex11AwaitCommonERKNS0_9ConditionENS0_"
                                   "24synchronization_internal13KernelTimeoutE"),
                     this, &condition, timeout);
}

bool CondVar::WaitCommon(Mutex* mutex, KernelTimeout timeout) {
  return Reacquiring(mutex,
                     KILN_ORIGINAL("7CondVar10WaitCommonEPNS0_5MutexENS0_"
                                   "24synchronization_internal13KernelTimeoutE"),
                     this, mutex, timeout);
}

// Abseil's versions of these set and test the flag where the sanitizer cannot see it.
void Notification::Notify() {
  const MutexLock lock(mutex_);
  notified_yet_.store(true, std::memory_order_release);
}

void Notification::WaitForNotification() const {
  WaitForNotificationWithDeadline(InfiniteFuture());
}

bool Notification::WaitForNotificationWithTimeout(Duration timeout) const {
  return WaitForNotificationWithDeadline(Now() + timeout);
}

bool Notification::WaitForNotificationWithDeadline(Time deadline) const {
  const MutexLock lock(mutex_);
  return mutex_.AwaitWithDeadline(Condition(this, &Notification::HasBeenNotified), deadline);
}

ABSL_NAMESPACE_END
}  // namespace absl
