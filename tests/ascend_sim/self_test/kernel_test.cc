// Kernels that went through the vendor's compiler give known answers, and faulty ones are caught.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/ascend_sim/environment.h"
#include "tests/ascend_sim/self_test/fixture.h"

namespace kiln::ascend_sim {
namespace {

constexpr int kInvalid = ACL_ERROR_RT_PARAM_INVALID;
constexpr int kFault = ACL_ERROR_RT_VECTOR_CORE_EXCEPTION;
constexpr int kSide = 16;
constexpr int kTile = kSide * kSide;

// Block b makes tile b of the output, %y, from that of the input, %x.
std::string TileKernel(const std::string& body) {
  return R"(
!t = tensor<16x16xf32>
!i = tensor<16x16xi32>
!row = tensor<16xf32>
!gm = memref<16x16xf32, strided<[16, 1], offset: ?>>
func.func @k(%lock: memref<?xi8>, %workspace: memref<?xi8>, %in: memref<?xf32>, %out: memref<?xf32>,
    %gx: i32, %gy: i32, %gz: i32, %px: i32, %py: i32, %pz: i32)
    attributes {SyncBlockLockArgIdx = 0 : i64, WorkspaceArgIdx = 1 : i64, global_kernel = "local",
                mix_mode = "aiv", parallel_mode = "simd"} {
  %size = arith.constant 256 : index
  %block = arith.index_cast %px : i32 to index
  %at = arith.muli %block, %size : index
  %from = memref.reinterpret_cast %in to offset: [%at], sizes: [16, 16], strides: [16, 1] : memref<?xf32> to !gm
  %to = memref.reinterpret_cast %out to offset: [%at], sizes: [16, 16], strides: [16, 1] : memref<?xf32> to !gm
  %buffer = memref.alloc() : memref<16x16xf32>
  memref.copy %from, %buffer : !gm to memref<16x16xf32>
  %x = bufferization.to_tensor %buffer restrict writable : memref<16x16xf32>
  %empty = tensor.empty() : !t
  %zero = arith.constant 0.0 : f32
  %line = tensor.empty() : !row
  %zeros = linalg.fill ins(%zero : f32) outs(%line : !row) -> !row
)" + body +
         R"(
  bufferization.materialize_in_destination %y in writable %to : (!t, !gm) -> ()
  return
})";
}

std::string Compile(const std::string& mlir, const std::string& target = "Ascend910B2") {
  const std::string source = harness::WriteFile("k.mlir", mlir);
  const harness::Outcome outcome =
      harness::Process({"/bin/sh", "-c",
                        "cd \"${0%/*}\" && bishengir-compile k.mlir -o k.mlir.o "
                        "--enable-hfusion-compile=true --enable-triton-kernel-compile=true "
                        "--enable-hivm-compile=true --target=" +
                            target,
                        source},
                       Environment())
          .Wait();
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  return harness::ReadFile(source + ".o");
}

// A binary written by hand, for what the vendor's compiler would not make.
std::string Assemble(const std::string& body) {
  return R"(; architecture: dav-c220-vec
declare i64 @llvm.hivm.GET.BLOCK.IDX()
declare void @llvm.hivm.WAIT.FLAG.IMM(i64, i64, i64)
declare i64 @llvm.hivm.LD.DEV.u16.GM(ptr addrspace(1), i64)
declare void @llvm.hivm.ST.DEV.u32(i64, ptr addrspace(1), i64)
declare void @llvm.hivm.NEW()
declare void @_mlir_ciface_vnew_1d_float()
define void @k(i64 %sync, ptr %lock, ptr %workspace, ptr addrspace(1) %in, ptr addrspace(1) %out,
               i32 %gx, i32 %gy, i32 %gz) {
)" + body +
         "\nret void }";
}

class KernelTest : public SimTest {
 protected:
  int Load(const std::string& binary, uint32_t magic = ACL_RT_BINARY_MAGIC_ELF_VECTOR_CORE) {
    aclrtBinaryLoadOption option = {ACL_RT_BINARY_LOAD_OPT_MAGIC, {.magic = magic}};
    const aclrtBinaryLoadOptions options = {&option, 1};
    const int result = aclrtBinaryLoadFromData(binary.data(), binary.size(), &options, &binary_);
    return result ? result : aclrtBinaryGetFunction(binary_, "k", &function_);
  }

  struct Arguments {
    void *sync, *lock, *workspace, *in, *out;
    uint32_t grid[3];
  };
  static Arguments ArgumentsFor(void* in, void* out, uint32_t blocks) {
    Arguments arguments = {.in = in, .out = out, .grid = {blocks, 1, 1}};
    aclrtGetHardwareSyncAddr(&arguments.sync);
    return arguments;
  }
  int Launch(Arguments arguments, uint32_t blocks, size_t size = sizeof(Arguments)) {
    return aclrtLaunchKernelWithHostArgs(function_, blocks, nullptr, nullptr, &arguments, size,
                                         nullptr, 0);
  }
  int Run(const std::string& binary, void* in, void* out, uint32_t blocks = 1) {
    EXPECT_TRUE(Succeeds(Load(binary)));
    EXPECT_TRUE(Succeeds(Launch(ArgumentsFor(in, out, blocks), blocks)));
    return Wait();
  }

  // `expected` gives a result from the input's tile, the row and the column.
  void ExpectResults(const std::string& body, double (*expected)(const float*, int, int)) {
    SCOPED_TRACE(body);
    Floats x(3 * kTile);
    for (size_t i = 0; i < x.size(); ++i) x[i] = i * 37 % 101 / 8.0 - 6;
    void* out = Allocate(x.size() * 4);
    ASSERT_TRUE(Succeeds(Run(Compile(TileKernel(body)), Upload(x), out, 3)));
    const Floats y = Download(out, x.size());
    for (size_t i = 0; i < x.size(); ++i) {
      const double wanted = expected(&x[i / kTile * kTile], i % kTile / kSide, i % kSide);
      ASSERT_NEAR(y[i], wanted, 1e-6 * std::abs(wanted)) << "element " << i;
    }
  }

  aclrtBinHandle binary_ = nullptr;
  aclrtFuncHandle function_ = nullptr;
};

TEST_F(KernelTest, Softmax) {
  ExpectResults(R"(
  %e = math.exp %x : !t
  %sums = linalg.reduce { arith.addf } ins(%e : !t) outs(%zeros : !row) dimensions = [1]
  %wide = linalg.broadcast ins(%sums : !row) outs(%empty : !t) dimensions = [1]
  %y = arith.divf %e, %wide : !t)",
                [](const float* x, int i, int j) {
                  double sum = 0;
                  for (int k = 0; k < kSide; ++k) sum += std::exp(x[i * kSide + k]);
                  return std::exp(x[i * kSide + j]) / sum;
                });
  EXPECT_TRUE(Contains(Report(), R"("blocks":3,"read_bytes":3072,"written_bytes":3072,)"));
  EXPECT_TRUE(Contains(Report(), R"("scalar_elements":0,)"));
}

TEST_F(KernelTest, TransposeCompareAndColumnSums) {
  ExpectResults(R"(
  %turned = linalg.transpose ins(%x : !t) outs(%empty : !t) permutation = [1, 0]
  %less = arith.cmpf olt, %x, %turned : !t
  %sums = linalg.reduce { arith.addf } ins(%x : !t) outs(%zeros : !row) dimensions = [0]
  %wide = linalg.broadcast ins(%sums : !row) outs(%empty : !t) dimensions = [0]
  %y = arith.select %less, %turned, %wide : tensor<16x16xi1>, !t)",
                [](const float* x, int i, int j) {
                  double sum = 0;
                  for (int k = 0; k < kSide; ++k) sum += x[k * kSide + j];
                  return x[i * kSide + j] < x[j * kSide + i] ? x[j * kSide + i] : sum;
                });
}

TEST_F(KernelTest, CastsAndScalarLoops) {
  ExpectResults(
      R"(
  %narrow = arith.truncf %x : !t to tensor<16x16xbf16>
  %back = arith.extf %narrow : tensor<16x16xbf16> to !t
  %whole = arith.fptosi %back : !t to !i
  %long = arith.extsi %whole : !i to tensor<16x16xi64>
  %square = arith.muli %long, %long : tensor<16x16xi64>
  %y = arith.sitofp %square : tensor<16x16xi64> to !t)",
      [](const float* x, int i, int j) { return std::pow(std::trunc(x[i * kSide + j]), 2); });
  EXPECT_FALSE(Contains(Report(), R"("scalar_elements":0,)"));
}

TEST_F(KernelTest, ATransferStaysInItsAllocation) {
  const std::string binary = Compile(TileKernel("%y = math.absf %x : !t"));
  EXPECT_TRUE(Fails(Run(binary, Allocate(kTile * 4), Allocate(kTile * 4 - 1)), kFault,
                    "k, block 0: store_ubuf_to_gm"));
}

TEST_F(KernelTest, ABinaryBelongsToItsChip) {
  const std::string for_950 =
      Compile(TileKernel("%y = math.absf %x : !t"), "Ascend950PR_9579 --disable-ffts");
  EXPECT_TRUE(Fails(Load(for_950), kInvalid, "cannot run on an Ascend910B2"));
  Start("Ascend950PR_9579");
  EXPECT_TRUE(Fails(Load(Assemble("")), kInvalid, "cannot run on an Ascend950"));
  EXPECT_TRUE(Fails(Load(for_950), ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "cannot execute a 950"));
}

TEST_F(KernelTest, RefusesWhatItDoesNotKnow) {
  EXPECT_TRUE(Fails(Load("\x7f"
                         "ELF"),
                    kInvalid));
  EXPECT_TRUE(Fails(Load(Assemble(""), ACL_RT_BINARY_MAGIC_ELF_AICORE), kInvalid, "magic"));
  EXPECT_TRUE(Fails(Load(Assemble("call void @_mlir_ciface_vnew_1d_float()")),
                    ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "unknown library routine vnew_1d_float"));
  EXPECT_TRUE(Fails(Load(Assemble("call void @llvm.hivm.NEW()")), ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
                    "hivm.NEW"));
}

TEST_F(KernelTest, ChecksALaunch) {
  Load(Assemble(""));
  const Arguments arguments = ArgumentsFor(nullptr, nullptr, 2);
  EXPECT_TRUE(Fails(Launch(arguments, 3), kInvalid, "grid"));
  EXPECT_TRUE(Fails(Launch(arguments, 2, 48), kInvalid, "too short"));
  EXPECT_TRUE(Fails(Launch({.grid = {2, 1, 1}}, 2), kInvalid, "aclrtGetHardwareSyncAddr"));
  aclrtSetDevice(1);
  EXPECT_TRUE(Fails(Launch(arguments, 2), kInvalid, "is on device 0"));
  aclrtSetDevice(0);
  EXPECT_TRUE(Succeeds(Launch(arguments, 2)));
  aclrtBinaryUnLoad(binary_);
  EXPECT_TRUE(Fails(Wait(), kFault, "unloaded before it ran"));
}

TEST_F(KernelTest, ChecksScalarCode) {
  EXPECT_TRUE(Fails(Run(Assemble("store i64 0, ptr addrspace(1) %out"), nullptr, Allocate(4)),
                    kFault, "past the end"));
  NewContext();
  EXPECT_TRUE(
      Fails(Run(Assemble("load i8, ptr addrspace(6) inttoptr (i64 196608 to ptr addrspace(6))"),
                nullptr, nullptr),
            kFault, "on-chip buffer"));
  NewContext();
  EXPECT_TRUE(Fails(
      Run(Assemble("call void @llvm.hivm.WAIT.FLAG.IMM(i64 4, i64 1, i64 0)"), nullptr, nullptr),
      ACL_ERROR_RT_VECTOR_CORE_TIMEOUT, "nothing sets flag"));
}

TEST_F(KernelTest, ScalarAccessesCanBypassTheCache) {
  const std::string binary = Assemble(R"(
    %half = call i64 @llvm.hivm.LD.DEV.u16.GM(ptr addrspace(1) %in, i64 2)
    call void @llvm.hivm.ST.DEV.u32(i64 %half, ptr addrspace(1) %out, i64 0))");
  void* out = Allocate(8);
  ASSERT_TRUE(Succeeds(Run(binary, Upload<int16_t>({1, -1}), out)));
  EXPECT_EQ(Download<int32_t>(out, 2), Ints({0xffff, -1}));
}

TEST_F(KernelTest, BlocksAreShuffledAndInheritNothing) {
  // Each block takes a turn from a counter, and adds what it finds on the chip: poison, or -1.
  const std::string binary = Assemble(R"(
    %block = call i64 @llvm.hivm.GET.BLOCK.IDX()
    %turn = load i32, ptr addrspace(1) %in
    %next = add i32 %turn, 1
    store i32 %next, ptr addrspace(1) %in
    %found = load i32, ptr addrspace(6) null
    store i32 0, ptr addrspace(6) null
    %sum = add i32 %next, %found
    %slot = getelementptr i32, ptr addrspace(1) %out, i64 %block
    store i32 %sum, ptr addrspace(1) %slot)");
  Ints in_order(48);
  std::iota(in_order.begin(), in_order.end(), 0);
  void* out = Allocate(48 * 4);
  ASSERT_TRUE(Succeeds(Run(binary, Upload<int32_t>({0}), out, 48)));
  const Ints turns = Download<int32_t>(out, 48);
  EXPECT_NE(turns, in_order);
  EXPECT_TRUE(std::is_permutation(turns.begin(), turns.end(), in_order.begin()));
  EXPECT_TRUE(Contains(Report(), R"("scalar_elements":240,"core_work":[5,5,)"));
}

}  // namespace
}  // namespace kiln::ascend_sim
