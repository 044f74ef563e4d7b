// Loading binaries and launching their functions. A binary is what doubles/bisheng writes.

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "tests/ascend_sim/acl/memory.h"
#include "tests/ascend_sim/acl/stream.h"
#include "tests/ascend_sim/core/function.h"

namespace kiln::ascend_sim {
namespace {

constexpr int kInvalid = ACL_ERROR_RT_PARAM_INVALID;
// What the vendor's compiler tells its back end.
constexpr size_t kMaxArgumentBytes = 1536;
constexpr uint32_t kMaxBlocks = 65535;

struct Binary {
  static constexpr char kKind[] = "binary";
  static constexpr int kInvalid = ACL_ERROR_RT_PARAM_INVALID;

  int device;
  std::map<std::string, Function> functions;
  std::vector<aclrtFuncHandle> handles;
};

struct Kernel {
  static constexpr char kKind[] = "function";
  static constexpr int kInvalid = ACL_ERROR_RT_PARAM_INVALID;

  aclrtBinHandle binary;
  std::string name;
};

void CheckOptions(const aclrtBinaryLoadOptions* options) {
  bool vector_core = false;
  for (size_t i = 0; options != nullptr && i < options->numOpt; ++i) {
    const aclrtBinaryLoadOption& option = options->options[i];
    if (option.type == ACL_RT_BINARY_LOAD_OPT_MAGIC) {
      vector_core = option.value.magic == ACL_RT_BINARY_MAGIC_ELF_VECTOR_CORE;
    } else {
      Require(option.type == ACL_RT_BINARY_LOAD_OPT_LAZY_LOAD, kInvalid, "unknown option");
    }
  }
  Require(vector_core, kInvalid, "the options lack the magic number of the vector cores");
}

void CheckArchitecture(std::string_view binary) {
  const Chip& chip = settings().chip;
  constexpr std::string_view kMark = "; architecture: ";
  Require(binary.starts_with(kMark), kInvalid, "not a binary from the stand-in's bisheng");
  const std::string_view built = binary.substr(kMark.size(), binary.find('\n') - kMark.size());
  Require(built.starts_with(chip.is_950() ? "dav-c310" : "dav-c220"), kInvalid, "a binary for ",
          built, " cannot run on an ", chip.name);
  Require(!chip.is_950(), ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
          "the stand-in cannot execute a 950's device code");
}

// Values of 8 bytes are aligned to 8, and smaller ones to 4.
std::vector<uint64_t> Unpack(const Function& function, const void* block, size_t size) {
  Require(block != nullptr && size <= kMaxArgumentBytes, kInvalid, "the argument block has ", size,
          " bytes, and may have ", kMaxArgumentBytes);
  std::vector<uint64_t> arguments;
  size_t offset = 0;
  for (const Function::Parameter& parameter : function.parameters) {
    const size_t bytes = (Bits(parameter.type) + 7) / 8, slot = std::max<size_t>(bytes, 4);
    offset = (offset + slot - 1) / slot * slot;
    Require(offset + bytes <= size, kInvalid, "the argument block of ", size,
            " bytes is too short");
    std::memcpy(&arguments.emplace_back(), static_cast<const char*>(block) + offset, bytes);
    offset += slot;
  }
  return arguments;
}

// The first argument is the hardware's, and the last three are the grid.
void CheckArguments(const std::vector<uint64_t>& arguments, int device, uint32_t blocks) {
  Require(arguments.size() >= 6 && arguments[0] == SyncAddress(device), kInvalid,
          "the argument block must start with the address from aclrtGetHardwareSyncAddr");
  const uint64_t grid = arguments.end()[-3] * arguments.end()[-2] * arguments.end()[-1];
  Require(grid == blocks, kInvalid, "the arguments' grid has ", grid, " blocks, not ", blocks);
}

void Run(const Kernel& kernel, const std::vector<uint64_t>& arguments, uint32_t blocks) {
  if (!Lookup(Binary::kKind, kernel.binary)) Trap(kernel.name, " was unloaded before it ran");
  const std::shared_ptr<Binary> binary = Find<Binary>(kernel.binary);
  const Function& function = binary->functions.at(kernel.name);
  Core core(settings().chip.on_chip_bytes(), [&](uint64_t address, uint64_t bytes) {
    return DeviceBytes(binary->device, address, bytes, kVectorCoreException);
  });

  static uint32_t launches = 0;
  std::vector<uint32_t> order(blocks);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937(settings().seed * 1000003 + launches++));

  const Counters& counters = core.counters;
  std::vector<int64_t> work(settings().chip.vector_cores);
  for (const uint32_t block : order) {
    const int64_t before = counters.vector_elements + counters.scalar_elements;
    try {
      RunBlock(function, arguments, block, blocks, core);
    } catch (const Failure& failure) {
      Fail(failure.code, kernel.name, ", block ", block, ": ", failure.text);
    }
    work[block % work.size()] += counters.vector_elements + counters.scalar_elements - before;
  }

  std::string list;
  for (const int64_t elements : work) absl::StrAppend(&list, list.empty() ? "" : ",", elements);
  Report("launch", absl::StrCat(R"("kernel":)", JsonString(kernel.name), R"(,"blocks":)", blocks,
                                R"(,"read_bytes":)", counters.read_bytes, R"(,"written_bytes":)",
                                counters.written_bytes, R"(,"vector_elements":)",
                                counters.vector_elements, R"(,"scalar_elements":)",
                                counters.scalar_elements, R"(,"core_work":[)", list, "]"));
}

}  // namespace

extern "C" aclError aclrtBinaryLoadFromData(const void* data, size_t size,
                                            const aclrtBinaryLoadOptions* options,
                                            aclrtBinHandle* handle) {
  return Serve(__func__, [&] {
    aclrtBinHandle& result = NotNull(handle);
    const int device = CurrentContext()->device;
    const std::string_view text(&NotNull(static_cast<const char*>(data)), size);
    CheckOptions(options);
    CheckArchitecture(text);
    try {
      result = Add(std::make_shared<Binary>(device, Translate(text)));
    } catch (const Failure& failure) {
      Fail(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, failure.text);
    }
  });
}

extern "C" aclError aclrtBinaryGetFunction(const aclrtBinHandle handle, const char* name,
                                           aclrtFuncHandle* function) {
  return Serve(__func__, [&] {
    aclrtFuncHandle& result = NotNull(function);
    const std::shared_ptr<Binary> binary = Find<Binary>(handle);
    Require(binary->functions.contains(&NotNull(name)), kInvalid, "the binary has no function ",
            name);
    result = binary->handles.emplace_back(Add(std::make_shared<Kernel>(handle, name)));
  });
}

extern "C" aclError aclrtBinaryUnLoad(aclrtBinHandle handle) {
  return Serve(__func__, [&] {
    CurrentContext();
    const std::shared_ptr<Binary> binary = Remove<Binary>(handle);
    for (const aclrtFuncHandle function : binary->handles) UnregisterObject(function);
  });
}

extern "C" aclError aclrtLaunchKernelWithHostArgs(aclrtFuncHandle function, uint32_t blocks,
                                                  aclrtStream stream, aclrtLaunchKernelCfg* options,
                                                  void* block, size_t size, aclrtPlaceHolderInfo*,
                                                  size_t placeholders) {
  return Serve(__func__, [&] {
    Require(options == nullptr && placeholders == 0, ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
            "the stand-in takes no options and no placeholders");
    Require(blocks >= 1 && blocks <= kMaxBlocks, kInvalid, "cannot launch ", blocks, " blocks");
    const std::shared_ptr<Kernel> kernel = Find<Kernel>(function);
    const std::shared_ptr<Binary> binary = Find<Binary>(kernel->binary);
    Require(binary->device == CurrentContext()->device, kInvalid, "the binary is on device ",
            binary->device);
    const std::vector<uint64_t> arguments = Unpack(binary->functions.at(kernel->name), block, size);
    CheckArguments(arguments, binary->device, blocks);
    Launch(stream, [=] { Run(*kernel, arguments, blocks); });
  });
}

}  // namespace kiln::ascend_sim
