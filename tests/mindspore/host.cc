#include "tests/mindspore/host.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <thread>
#include <utility>

#include "absl/log/check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "client/mindspore/shim/convention.h"
#include "client/mindspore/shim/step_library.h"
#include "compiler/frontend/load.h"
#include "compiler/reference/compare.h"
#include "compiler/reference/evaluate.h"
#include "compiler/reference/random_inputs.h"

namespace kiln::mindspore {
namespace {

constexpr int kThreads = 3;
constexpr int kGuardBytes = 80;
constexpr std::byte kGuard{0x7f};

int parallel_calls = 0;

int Parallel(Callbacks::Task task, void* data, int /*hint*/) {
  ++parallel_calls;
  std::vector<std::jthread> threads;
  for (int i = 1; i < kThreads; ++i) threads.emplace_back(task, i, kThreads, data);
  return task(0, kThreads, data);
}

std::string PathOf(const std::string& folder, std::string_view name, std::string_view extension) {
  return absl::StrCat(folder, "/", name, extension);
}

// A tensor's bytes between two guards. An output starts as guard bytes too.
class GuardedBuffer {
 public:
  explicit GuardedBuffer(const TensorType& type)
      : type_(type),
        bytes_(type.bytes().constant()),
        memory_(*Tensor::Allocate({DType::kUint8, {bytes_ + kGuardBytes + kGuardBytes}})) {
    std::fill_n(memory_.data(), memory_.byte_size(), kGuard);
  }

  std::byte* data() const { return memory_.data() + kGuardBytes; }
  bool Untouched(int64_t begin, int64_t end) const {
    return std::count(data() + begin, data() + end, kGuard) == end - begin;
  }
  bool Untouched() const { return Untouched(0, bytes_); }
  bool GuardsHold() const {
    return Untouched(-kGuardBytes, 0) && Untouched(bytes_, bytes_ + kGuardBytes);
  }
  Tensor Read() const {
    Tensor tensor = *Tensor::Allocate(type_);
    std::copy_n(data(), bytes_, tensor.data());
    return tensor;
  }

 private:
  TensorType type_;
  int64_t bytes_;
  Tensor memory_;
};

}  // namespace

void Request(const std::string& folder, std::string_view name, std::string_view kernel_info) {
  CHECK(std::ofstream(PathOf(folder, name, ".info")) << kernel_info);
}

harness::Outcome Build(const std::string& folder, std::string_view name,
                       std::vector<std::string> environment) {
  constexpr char kScript[] = R"(exec "$0" mindspore --verbose --build="$1" <"$1")";
  return harness::Process({"/bin/sh", "-c", kScript, harness::kKiln, PathOf(folder, name, ".info")},
                          std::move(environment))
      .Wait();
}

int Launch(const std::string& folder, std::string_view name, std::vector<void*> buffers) {
  setenv(kStepLibraryVariable, "./kiln-steps/libkiln_steps.so", /*replace=*/1);
  void* library = dlopen(PathOf(folder, name, ".so").c_str(), RTLD_LAZY | RTLD_LOCAL);
  CHECK(library) << dlerror();
  void* function = dlsym(library, absl::StrCat(name, "_kernel").c_str());
  CHECK(function) << dlerror();
  Callbacks callbacks = {.parallel = Parallel};
  buffers.insert(buffers.begin(), &callbacks);
  parallel_calls = 0;
  reinterpret_cast<KernelFunction>(function)(buffers.data());
  return parallel_calls;
}

absl::Status Check(const std::string& folder, std::string_view name) {
  ABSL_ASSIGN_OR_RETURN(
      const Graph graph,
      DecodeGraph(harness::ReadFile(PathOf(folder, name, ".info")), GraphFormat::kKernelInfo));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> inputs, RandomInputs(graph, /*seed=*/1));
  ABSL_ASSIGN_OR_RETURN(const Reference reference, Evaluate(graph, inputs));

  std::vector<GuardedBuffer> buffers;
  for (const Tensor& input : inputs) {
    std::copy_n(input.data(), input.byte_size(), buffers.emplace_back(input.type()).data());
  }
  for (const Reference::Result& output : reference.outputs)
    buffers.emplace_back(output.value.type());
  std::vector<void*> addresses(buffers.size());
  std::ranges::transform(buffers, addresses.begin(), &GuardedBuffer::data);
  Launch(folder, name, addresses);

  std::vector<Tensor> inputs_after, outputs;
  for (const GuardedBuffer& buffer : buffers) {
    if (!buffer.GuardsHold()) return absl::InternalError("it wrote outside a buffer");
    const bool is_input = inputs_after.size() < inputs.size();
    Tensor& tensor = (is_input ? inputs_after : outputs).emplace_back(buffer.Read());
    // The evaluator gives zeros for a placeholder.
    if (!is_input && buffer.Untouched()) std::memset(tensor.data(), 0, tensor.byte_size());
  }
  ABSL_ASSIGN_OR_RETURN(const Comparison comparison, Compare(reference, outputs, inputs_after));
  return comparison.ToStatus();
}

}  // namespace kiln::mindspore
