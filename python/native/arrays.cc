#include "python/native/arrays.h"

#include <array>
#include <utility>

#include "absl/container/inlined_vector.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include "numpy/arrayobject.h"

namespace kiln::python {

absl::Status ImportNumpy() {
  return PyArray_ImportNumPyAPI() < 0 ? PythonError() : absl::OkStatus();
}

PyObject* NumpyDType(DType dtype) {
  static std::array<PyArray_Descr*, static_cast<int>(DType::kComplex64) + 1> known;
  PyArray_Descr*& descriptor = known[static_cast<int>(dtype)];
  if (descriptor == nullptr) {
    // Importing it teaches NumPy the name.
    if (dtype == DType::kBfloat16 && !Ref(PyImport_ImportModule("ml_dtypes"))) return nullptr;
    const Ref name(NewText(Name(dtype)));
    if (!name || !PyArray_DescrConverter(name.get(), &descriptor)) return nullptr;
  }
  return reinterpret_cast<PyObject*>(descriptor);
}

std::optional<ArrayView> ViewDense(PyObject* object, DType dtype) {
  if (!PyArray_Check(object)) return std::nullopt;
  auto* wanted = reinterpret_cast<PyArray_Descr*>(NumpyDType(dtype));
  auto* array = reinterpret_cast<PyArrayObject*>(object);
  PyArray_Descr* actual = PyArray_DESCR(array);
  if (wanted == nullptr || (actual != wanted && !PyArray_EquivTypes(actual, wanted))) {
    return std::nullopt;
  }
  void* data = PyArray_DATA(array);
  const bool aligned = (reinterpret_cast<uintptr_t>(data) & (ByteSize(dtype) - 1)) == 0;
  if (!aligned || !PyArray_IS_C_CONTIGUOUS(array)) return std::nullopt;
  return ArrayView{data,
                   {PyArray_DIMS(array), static_cast<size_t>(PyArray_NDIM(array))},
                   PyArray_ISWRITEABLE(array) != 0};
}

absl::StatusOr<Ref> NewArray(DType dtype, const ArrayView& view, Ref owner,
                             std::span<const int64_t> strides) {
  PyObject* descriptor = NumpyDType(dtype);
  if (descriptor == nullptr) return PythonError();
  Ref array(PyArray_NewFromDescr(
      &PyArray_Type, reinterpret_cast<PyArray_Descr*>(Py_NewRef(descriptor)), view.shape.size(),
      view.shape.data(), strides.empty() ? nullptr : strides.data(), view.data,
      view.writable ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  if (!array ||
      PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.get()), owner.release()) < 0) {
    return PythonError();
  }
  return array;
}

absl::StatusOr<Ref> NewArray(const TensorType& type, void* data, Ref owner) {
  absl::InlinedVector<int64_t, kMaxRank> shape;
  for (const Dim& size : type.shape) shape.push_back(size.constant());
  return NewArray(type.dtype, {data, shape, /*writable=*/true}, std::move(owner));
}

}  // namespace kiln::python
