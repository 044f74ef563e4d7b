// The code of every library that Kiln gives MindSpore: it runs the image that was appended to it.
// It lives in another framework's process, so it needs nothing but the C library.

#include <alloca.h>
#include <dlfcn.h>
#include <elf.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

#include "client/mindspore/shim/convention.h"
#include "client/mindspore/shim/image.h"
#include "client/mindspore/shim/shared_state.h"
#include "client/mindspore/shim/step_library.h"
#include "tensor/kernel_abi.h"

namespace kiln::mindspore {

// The linker defines it.
[[gnu::visibility("hidden")]] extern const Elf64_Ehdr kElfHeader asm("__ehdr_start");

namespace {

// The callback's threads share their cores with those of MindSpore's other kernels, so waking them
// costs far more than in Kiln's own runtime.
constexpr int64_t kMinWorkerCycles = 150'000;
// A thread that wakes late then leaves its share to the others.
constexpr int64_t kChunksPerWorker = 4;

// Set when the library is loaded.
const Image* image;

[[gnu::constructor]] void FindImage() {
  const auto start = reinterpret_cast<uintptr_t>(&kElfHeader);
  const auto* segments = reinterpret_cast<const Elf64_Phdr*>(start + kElfHeader.e_phoff);
  for (const Elf64_Phdr& segment : std::span(segments, kElfHeader.e_phnum)) {
    if (segment.p_type == PT_LOAD) image = reinterpret_cast<const Image*>(start + segment.p_vaddr);
  }
}

uintptr_t InImage(int64_t offset) { return reinterpret_cast<uintptr_t>(image) + offset; }

template <typename T>
std::span<const T> Read(Table<T> table) {
  return {reinterpret_cast<const T*>(InImage(table.offset)), static_cast<size_t>(table.size)};
}

// MindSpore would go on with wrong values, so the only way to report an error is to end the job.
[[noreturn]] void Fail(const char* cause) {
  dprintf(STDERR_FILENO, "kiln: kernel %.*s: %s\n", static_cast<int>(image->name.size),
          Read(image->name).data(), cause);
  _exit(EXIT_FAILURE);
}

// Set by the first launch, if any step needs them. There is a call for each step.
const StepLibrary* library;
StepLibrary::Call* calls;

const StepLibrary* OpenLibrary() {
  const char* path = std::getenv(kStepLibraryVariable);
  if (!path) Fail("it needs Kiln's runtime, so the job must be started by 'kiln mindspore'");
  // It prefers its own libraries to any oneDNN or Protobuf that the job has made global.
  void* handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  const void* found = handle ? dlsym(handle, kStepLibrarySymbol) : nullptr;
  if (!found) Fail(dlerror());
  return static_cast<const StepLibrary*>(found);
}

void PrepareLibraryCalls() {
  const std::span<const Step> steps = Read(image->steps);
  for (size_t i = 0; i < steps.size(); ++i) {
    const std::span<const char> kernel = Read(steps[i].library_call);
    if (kernel.empty()) continue;
    if (!library) {
      library = OpenLibrary();
      calls = static_cast<StepLibrary::Call*>(std::calloc(steps.size(), sizeof(*calls)));
      if (!calls) Fail("out of memory");
    }
    calls[i] = library->prepare(kernel.data(), kernel.size(), Fail);
  }
}

int Workers(const Step& step, const Callbacks& callbacks) {
  const int64_t useful = std::min(step.items, step.cycles / kMinWorkerCycles);
  return useful < 2 ? 1 : std::clamp<int64_t>(TeamSize(callbacks), 1, useful);
}

class LoopNest {
 public:
  LoopNest(const Step& step, void* const* buffers, std::byte* scratch, int workers)
      : step_(step), buffers_(buffers), scratch_(scratch), workers_(workers) {}

  void Run(const Callbacks& callbacks) {
    if (workers_ > 1) {
      callbacks.parallel(Task, this, workers_);
    } else if (step_.items > 0) {
      RunItems(0, 0, step_.items);
    }
    if (out_of_range_) Fail("an index is out of range");
  }

 private:
  static int Task(int worker, int /*count*/, void* data) {
    auto& nest = *static_cast<LoopNest*>(data);
    if (worker >= nest.workers_) return 0;
    const int64_t items = nest.step_.items;
    const int64_t chunk = (items - 1) / (nest.workers_ * kChunksPerWorker) + 1;
    for (int64_t begin; (begin = nest.next_.fetch_add(chunk, std::memory_order_relaxed)) < items;) {
      nest.RunItems(worker, begin, std::min(begin + chunk, items));
    }
    return 0;
  }

  void RunItems(int worker, int64_t begin, int64_t end) {
    const auto function = reinterpret_cast<StepFunction>(InImage(step_.entry));
    const StepStatus status = function(buffers_, Read(step_.arguments).data(), begin, end,
                                       scratch_ + worker * step_.scratch_bytes);
    if (status != StepStatus::kOk) out_of_range_ = true;
  }

  const Step& step_;
  void* const* const buffers_;
  std::byte* const scratch_;
  const int workers_;
  std::atomic<int64_t> next_ = 0;
  std::atomic<bool> out_of_range_ = false;
};

// Kiln's code assumes that what it writes overlaps nothing else. MindSpore may pass a parameter
// both to be read and to be assigned, so such an argument is replaced by a copy: one that is only
// read or, of two that are written, the later.
bool NeedsCopy(size_t index, void* const* given) {
  const std::span<const Argument> arguments = Read(image->arguments);
  const Argument& own = arguments[index];
  const auto start = reinterpret_cast<uintptr_t>(given[index]);
  for (size_t i = 0; i < (own.written ? index : arguments.size()); ++i) {
    if (!arguments[i].written) continue;
    const auto other = reinterpret_cast<uintptr_t>(given[i]);
    if (start < other + arguments[i].bytes && other < start + own.bytes) return true;
  }
  return false;
}

int64_t CopyBytes(const Argument& argument) { return (argument.bytes + 63) / 64 * 64; }

// The most that any step needs.
int64_t StepScratchBytes(const Callbacks& callbacks) {
  int64_t bytes = 0;
  for (size_t i = 0; const Step& step : Read(image->steps)) {
    bytes = std::max(bytes, step.library_call.size ? calls[i].scratch_bytes
                                                   : step.scratch_bytes * Workers(step, callbacks));
    ++i;
  }
  return (bytes + 63) / 64 * 64;
}

void RunStep(size_t index, void* const* arguments, std::byte* workspace,
             const Callbacks& callbacks) {
  const Step& step = Read(image->steps)[index];
  auto** buffers = static_cast<void**>(alloca(step.buffers.size * sizeof(void*)));
  for (size_t i = 0; const auto& [base, offset] : Read(step.buffers)) {
    buffers[i++] = base == Address::kWorkspace ? workspace + offset
                   : base == Address::kImage   ? reinterpret_cast<void*>(InImage(offset))
                                               : arguments[base];
  }
  std::byte* scratch = workspace + image->workspace_bytes;
  if (step.library_call.size) {
    library->run(calls[index], buffers, step.buffers.size, scratch, Fail);
  } else {
    LoopNest(step, buffers, scratch, Workers(step, callbacks)).Run(callbacks);
  }
}

void Launch(const Callbacks& callbacks, void* const* given) {
  static pthread_once_t prepared = PTHREAD_ONCE_INIT;
  pthread_once(&prepared, PrepareLibraryCalls);

  // Those that need a copy stay null until there is room for it.
  const std::span<const Argument> declared = Read(image->arguments);
  auto** arguments = static_cast<void**>(alloca(declared.size() * sizeof(void*)));
  int64_t copied_bytes = 0;
  for (size_t i = 0; i < declared.size(); ++i) {
    arguments[i] = NeedsCopy(i, given) ? nullptr : given[i];
    if (!arguments[i]) copied_bytes += CopyBytes(declared[i]);
  }

  const Scratch scratch(copied_bytes + image->workspace_bytes + StepScratchBytes(callbacks));
  std::byte* unused = scratch.data();
  if (!unused) Fail("out of memory");
  for (size_t i = 0; i < declared.size(); ++i) {
    if (arguments[i] || declared[i].bytes == 0) continue;
    arguments[i] = std::memcpy(unused, given[i], declared[i].bytes);
    unused += CopyBytes(declared[i]);
  }
  for (size_t i = 0; i < image->steps.size; ++i) RunStep(i, arguments, unused, callbacks);
}

}  // namespace

// The kernel's name replaces this symbol's, so that must be as long as any.
#define KILN_32_LETTERS "kiln_room_for_a_kernels_own_name"
[[gnu::visibility("default")]] void Entry(void** arguments) asm(
    KILN_32_LETTERS KILN_32_LETTERS KILN_32_LETTERS KILN_32_LETTERS KILN_32_LETTERS KILN_32_LETTERS
        KILN_32_LETTERS KILN_32_LETTERS);

void Entry(void** arguments) { Launch(*static_cast<Callbacks*>(arguments[0]), arguments + 1); }

}  // namespace kiln::mindspore
