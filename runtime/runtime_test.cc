#include <atomic>
#include <filesystem>
#include <fstream>
#include <random>

#include "absl/status/status_matchers.h"
#include "absl/strings/match.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "proto/program.pb.h"
#include "runtime/arena.h"
#include "runtime/cgroup.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/cpu/threads.h"
#include "runtime/loaded_program.h"
#include "tensor/kernel_abi.h"
#include "tensor/target.h"

namespace kiln {
namespace {

using ::testing::ElementsAre;

MATCHER_P(Fails, message, "") {
  absl::Status status;
  if constexpr (requires { arg.status(); })
    status = arg.status();
  else
    status = arg;
  *result_listener << status;
  return !status.ok() && absl::StrContains(status.message(), message);
}

TensorType Type(const std::vector<std::string>& shape) {
  TensorType type;
  for (const std::string& dim : shape) type.shape.push_back(Dim::Parse(dim).value());
  return type;
}

TEST(PackingTest, LiveBuffersNeverOverlap) {
  std::mt19937 random(1);
  std::vector<LiveBuffer> buffers;
  for (int i = 0; i < 500; ++i) {
    const int first = random() % 200;
    buffers.push_back(
        {static_cast<int64_t>(random() % 1000), first, first + static_cast<int>(random() % 20)});
  }
  const Packing packing = PackByLiveness(buffers).value();
  int64_t peak = 0;
  for (int time = 0; time < 220; ++time) {
    std::map<int64_t, int64_t> ends;
    int64_t end = 0, alive = 0;
    for (size_t i = 0; i < buffers.size(); ++i) {
      if (buffers[i].bytes == 0 || time < buffers[i].first_use || time > buffers[i].last_use)
        continue;
      ASSERT_TRUE(ends.emplace(packing.offsets[i], packing.offsets[i] + buffers[i].bytes).second);
      alive += AlignUp(buffers[i].bytes);
    }
    for (const auto& [begin, next_end] : ends) {
      ASSERT_TRUE(begin >= end && begin % 64 == 0 && next_end <= packing.bytes);
      end = next_end;
    }
    peak = std::max(peak, alive);
  }
  EXPECT_LT(packing.bytes, peak * 3 / 2);
  EXPECT_THAT(PackByLiveness(std::vector<LiveBuffer>(999, {kMaxBufferBytes, 0, 0})),
              Fails("limit"));
}

TEST(SignatureTest, BindsAndExplains) {
  const Signature signature{.inputs = {Type({"s0", "2*s1+s0"}), Type({"s0", "s2", "4"})},
                            .constraints = {{Dim::Symbol("s1"), Dim::Symbol("s2")}},
                            .names = {{"x", "y"}, {"batch", "n", "m"}}};
  const auto bind = [&](const std::vector<std::string>& x, const std::vector<std::string>& y) {
    return signature.Bind(std::vector{Type(x), Type(y)});
  };
  EXPECT_THAT(bind({"3", "13"}, {"3", "5", "4"}).value(), ElementsAre(3, 5, 5));
  EXPECT_THAT(bind({"0", "0"}, {"0", "0", "4"}).value(), ElementsAre(0, 0, 0));
  EXPECT_THAT(
      bind({"3", "13"}, {"2", "5", "4"}),
      Fails("input 'y' is float32[2,5,4], but the graph takes float32[batch,m,4]; batch is 3 "
            "by dimension 0 of input 'x'"));
  EXPECT_THAT(bind({"3", "13"}, {"3", "5", "5"}), Fails("but the graph takes"));
  EXPECT_THAT(bind({"3"}, {"3", "5", "4"}), Fails("input 'x' is float32[3], but"));
  EXPECT_THAT(bind({"3", "12"}, {"3", "5", "4"}), Fails("no n makes batch+2*n equal to 12"));
  EXPECT_THAT(bind({"3", "1"}, {"3", "5", "4"}), Fails("no n makes"));
  EXPECT_THAT(bind({"3", "13"}, {"3", "6", "4"}),
              Fails("needs n to equal m, but they are 5 and 6"));
  EXPECT_THAT(bind({"k", "13"}, {"3", "5", "4"}), Fails("numbers only"));
  EXPECT_THAT(bind({"-3", "13"}, {"3", "5", "4"}), Fails("negative"));
  EXPECT_THAT(bind({"9999999999", "9999999999"}, {"3", "5", "4"}), Fails("overflows"));
  EXPECT_THAT(signature.Bind({}), Fails("takes 2 inputs, not 0"));
  const Signature square{.inputs = {Type({"s0*s0"})}, .names = {.symbols = {"side"}}};
  EXPECT_THAT(square.Bind(std::vector{Type({"4"})}), Fails("symbol side cannot be derived"));
}

TEST(WorkSharesTest, CoverEachItemOnce) {
  for (const int64_t items : {0, 1, 2, 1001}) {
    for (const int64_t cycles : {100, 100'000, 1'000'000'000}) {
      const WorkShares shares(items, cycles);
      EXPECT_EQ(shares.workers(), cycles == 100 ? 1 : std::clamp<int>(items, 1, 3));
      std::vector<std::atomic<int>> visits(items);
      shares.Run([&](int worker, int64_t begin, int64_t end) {
        EXPECT_TRUE(begin < end && worker < shares.workers());
        while (begin < end) ++visits[begin++];
      });
      for (const std::atomic<int>& count : visits) ASSERT_EQ(count, 1);
    }
  }
}

TEST(CgroupTest, TakesTheTightestAncestor) {
  const std::filesystem::path root = testing::TempDir() + "/cgroup";
  const auto write = [&](const std::string& name, std::string_view text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  write("v2", "0::/pod/box\n");
  write("pod/cpu.max", "250000 100000\n");
  write("pod/memory.max", "max\n");
  write("pod/box/cpu.max", "max 100000\n");
  write("pod/box/memory.max", "4096\n");
  EXPECT_EQ(ReadCgroupLimits(root / "v2", root).cpus, 2);
  EXPECT_EQ(ReadCgroupLimits(root / "v2", root).memory_bytes, 4096);
  write("v1", "3:cpu,cpuacct:/hidden\n");
  write("cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(ReadCgroupLimits(root / "v1", root).cpus, 1);
  EXPECT_EQ(ReadCgroupLimits(root / "none", root).cpus, CgroupLimits().cpus);
}

// Machine code that jumps to a function of this test.
std::string JumpTo(StepFunction function) {
  const std::string address(reinterpret_cast<const char*>(&function), sizeof function);
  if (HostTarget() == Target::kAarch64) {
    return std::string("\x50\x00\x00\x58\x00\x02\x1f\xd6", 8) + address;  // ldr x16, .+8; br x16
  }
  return "\x48\xb8" + address + "\xff\xe0";  // movabs rax, address; jmp rax
}

// buffers[to] = buffers[from] + 1, by way of scratch memory. A negative element is an error.
StepStatus Increment(void* const* buffers, const int64_t* arguments, int64_t begin, int64_t end,
                     void* scratch) {
  volatile float* held = static_cast<float*>(scratch);
  for (int64_t i = begin; i < end; ++i) {
    *held = static_cast<float*>(buffers[arguments[0]])[i];
    if (*held < 0) return StepStatus::kIndexOutOfRange;
    static_cast<float*>(buffers[arguments[1]])[i] = *held + 1;
  }
  return StepStatus::kOk;
}

// Output 0 is x + 4, by two launches of a kernel of two steps. Output 1 is a placeholder.
class ProgramTest : public testing::Test {
 protected:
  ProgramTest() {
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(R"(
        symbol_count: 1
        inputs { dtype: FLOAT32 shape: "s0" }
        outputs { dtype: FLOAT32 shape: "s0" }
        temporaries { bytes: "4*s0" last_use: 1 }
        steps { loop_nest { items: "s0" cycles: "9*s0" scratch_bytes: "4" arguments: ["0", "2"] } }
        steps { loop_nest { items: "s0" cycles: "9*s0" scratch_bytes: "4" arguments: ["2", "1"] } }
    )",
                                                              &kernel_));
    kernel_.set_target(Name(HostTarget()));
    kernel_.set_abi_version(kKernelAbiVersion);
    kernel_.set_code(JumpTo(Increment));
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(R"(
        inputs { dtype: FLOAT32 shape: "s0" }
        outputs { dtype: FLOAT32 shape: "s0" }
        outputs { dtype: FLOAT32 shape: "s0-1" }
        kernels { name: "AddTwo" }
        launches { buffers: [0, 3] symbols: "s0" }
        launches { buffers: [3, 1] symbols: "s0" }
        temporaries { bytes: "4*s0" last_use: 1 }
    )",
                                                              &program_));
  }

  absl::StatusOr<LoadedProgram> Load() {
    return LoadedProgram::Load(CpuDevice(), program_, {&kernel_, 1}, {{"x"}, {"n"}});
  }
  absl::StatusOr<PreparedProgram> Prepare(int64_t size) {
    return Load().value().Prepare(std::vector{TensorType{.shape = {size}}});
  }

  v1::Kernel kernel_;
  v1::Program program_;
};

TEST_F(ProgramTest, RunsAtAnySize) {
  const LoadedProgram program = Load().value();
  for (const int size : {1, 17, 100'001}) {
    const Tensor x = Tensor::Allocate({.shape = {size}}).value();
    for (int i = 0; i < size; ++i) x.SetReal(i, i);
    const std::vector<Tensor> outputs = program.Run({&x, 1}).value();
    for (int i = 0; i < size; ++i) ASSERT_EQ(outputs[0].GetReal(i), i + 4);
    x.SetReal(size - 1, -1);
    EXPECT_THAT(program.Run({&x, 1}), Fails("kernel AddTwo: an index is out of range"));
  }
}

TEST_F(ProgramTest, ChecksTheCallersBuffers) {
  const PreparedProgram prepared = Prepare(3).value();
  ASSERT_EQ(prepared.workspace_bytes(), 3 * 64);
  alignas(64) std::byte memory[4 * 64];
  const std::span workspace(memory, 3 * 64);
  float data[8] = {1, 2, 3, 9, 9, 9, 9, 9};
  const auto launch = [&](void* x, void* y, void* placeholder, std::span<std::byte> space) {
    return prepared.Launch(std::vector{x, y, placeholder}, space);
  };
  EXPECT_THAT(launch(data, data + 3, data + 6, memory),
              Fails("has 256 bytes, but the launch needs exactly 192"));
  EXPECT_THAT(launch(data, data + 2, data + 6, workspace), Fails("input 'x' overlaps output 0"));
  EXPECT_THAT(launch(memory + 188, data + 3, data + 6, workspace),
              Fails("input 'x' overlaps the workspace"));
  EXPECT_THAT(launch(nullptr, data + 3, data + 6, workspace), Fails("not null"));
  EXPECT_THAT(launch(data, data + 3, data + 6, {memory + 4, 192}), Fails("aligned to 64"));
  EXPECT_THAT(prepared.Launch({}, workspace), Fails("3 inputs and outputs, not 0"));
  ABSL_EXPECT_OK(launch(data, data + 3, data + 6, workspace));
  EXPECT_THAT(data, ElementsAre(1, 2, 3, 5, 6, 7, 0, 0));
}

TEST_F(ProgramTest, RefusesBadSizes) {
  EXPECT_THAT(Prepare(0), Fails("a size comes out negative (-1) (with n=0)"));
  program_.mutable_temporaries(0)->set_bytes("s0*s0*s0");
  EXPECT_THAT(Prepare(1 << 30), Fails("overflows"));
  EXPECT_THAT(Prepare(1), Fails("needs 4 bytes, but the program gives it 1"));
}

TEST_F(ProgramTest, RefusesCodeThatCannotRun) {
  kernel_.mutable_steps(0)->mutable_loop_nest()->set_entry(4096);
  EXPECT_THAT(Load(), Fails("outside the code"));
  kernel_.set_abi_version(99);
  EXPECT_THAT(Load(), Fails("ABI version 99"));
  kernel_.set_target(HostTarget() == Target::kAarch64 ? "cpu-avx2" : "cpu-aarch64");
  EXPECT_THAT(Load(), Fails("cannot run code for"));
  program_.mutable_launches(0)->set_buffers(1, 4);
  EXPECT_THAT(Load(), Fails("does not fit its kernel"));
}

}  // namespace
}  // namespace kiln
