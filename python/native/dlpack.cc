#include "python/native/dlpack.h"

#include <dlpack/dlpack.h>

#include <algorithm>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "python/native/arrays.h"

namespace kiln::python {
namespace {

absl::StatusOr<DType> ToDType(DLDataType type) {
  static_assert(kDLInt == 0 && kDLUInt == 1 && kDLFloat == 2 && kDLBfloat == 4 && kDLComplex == 5);
  constexpr std::string_view kFamilies[] = {"int", "uint", "float", "opaque", "bfloat", "complex"};
  if (type.lanes == 1 && type.code == kDLBool && type.bits == 8) return DType::kBool;
  if (type.lanes == 1 && type.code < std::size(kFamilies)) {
    return ParseDType(absl::StrCat(kFamilies[type.code], int{type.bits}));
  }
  return absl::InvalidArgumentError(absl::StrCat("Kiln has no element type for DLPack's code ",
                                                 int{type.code}, " of ", int{type.bits}, " bits"));
}

// The capsule is not marked as consumed, so it frees the tensor itself when the array lets it go.
absl::StatusOr<Ref> View(PyObject* capsule, const DLTensor& tensor, bool writable) {
  if (tensor.device.device_type != kDLCPU && tensor.device.device_type != kDLCUDAHost) {
    return absl::InvalidArgumentError("it is not in the CPU's memory");
  }
  ABSL_ASSIGN_OR_RETURN(const DType dtype, ToDType(tensor.dtype));
  std::vector<int64_t> strides;
  for (int axis = 0; tensor.strides != nullptr && axis < tensor.ndim; ++axis) {
    strides.push_back(tensor.strides[axis] * ByteSize(dtype));
  }
  const std::span<const int64_t> shape(tensor.shape, tensor.ndim);
  // Given no address, NumPy would allocate, and leave the elements undefined.
  if (tensor.data == nullptr && std::ranges::count(shape, 0) == 0) {
    return absl::InvalidArgumentError("it has no memory");
  }
  void* data = static_cast<char*>(tensor.data) + tensor.byte_offset;
  return NewArray(dtype, {data, shape, writable}, Share(capsule), strides);
}

}  // namespace

absl::StatusOr<Ref> ArrayFromDlpack(PyObject* capsule) {
  constexpr char kVersioned[] = "dltensor_versioned";
  if (!PyCapsule_IsValid(capsule, kVersioned)) {
    const auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
    if (managed == nullptr) return PythonError();
    return View(capsule, managed->dl_tensor, /*writable=*/true);
  }
  const auto& managed =
      *static_cast<DLManagedTensorVersioned*>(PyCapsule_GetPointer(capsule, kVersioned));
  if (managed.version.major != DLPACK_MAJOR_VERSION) {
    return absl::InvalidArgumentError(absl::StrCat("it speaks DLPack ", managed.version.major));
  }
  // Writes to a copy would be lost.
  constexpr uint64_t kUnwritable = DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED;
  return View(capsule, managed.dl_tensor, (managed.flags & kUnwritable) == 0);
}

}  // namespace kiln::python
