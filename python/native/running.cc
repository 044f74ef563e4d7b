#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "python/native/arrays.h"
#include "python/native/functions.h"
#include "python/native/outputs.h"
#include "python/native/placement.h"
#include "runtime/cpu/threads.h"

namespace kiln::python {
namespace {

// Most programs have few enough inputs and outputs that a run allocates no list of them.
template <typename T>
using List = absl::InlinedVector<T, 16>;

// What the handle of a loaded program holds. The GIL guards it.
struct Loaded {
  struct Input {
    DType dtype;
    bool updated = false;
  };

  std::shared_ptr<Placement> placement;
  std::vector<Input> inputs;
  int weight_count;
  // Zero follows OpenMP's setting in the calling thread.
  int threads;

  std::shared_ptr<const Call> last_call;
  int last_threads = 0;

  int Threads() const { return threads > 0 ? threads : TeamSize(); }
};

bool HasShape(const TensorType& type, std::span<const int64_t> shape) {
  return std::ranges::equal(type.shape, shape, {}, &Dim::constant);
}

absl::StatusOr<std::shared_ptr<const Call>> CallFor(Loaded& loaded,
                                                    std::span<const ArrayView> arrays) {
  const int threads = loaded.Threads();
  if (loaded.last_call && loaded.last_threads == threads &&
      std::ranges::equal(loaded.last_call->inputs, arrays, HasShape, {}, &ArrayView::shape)) {
    return loaded.last_call;
  }
  std::vector<TensorType> types;
  for (const ArrayView& array : arrays) {
    types.push_back({loaded.inputs[types.size()].dtype, {array.shape.begin(), array.shape.end()}});
  }
  ABSL_ASSIGN_OR_RETURN(
      Call call, WithoutGil([&] { return loaded.placement->Prepare(std::move(types), threads); }));
  loaded.last_threads = threads;
  return loaded.last_call = std::make_shared<const Call>(std::move(call));
}

// One run: its arrays, which it keeps alive while other threads may change the dicts.
class Arguments {
 public:
  // False if the arrays cannot be used as they are.
  bool ReadInputs(const Loaded& loaded, PyObject* names, PyObject* feeds) {
    if (!PyDict_CheckExact(feeds) || PyDict_Size(feeds) != loaded.inputs.size()) return false;
    for (const auto [dtype, updated] : loaded.inputs) {
      PyObject* name = PyTuple_GetItem(names, inputs_.size());
      PyObject* value = name != nullptr ? PyDict_GetItemWithError(feeds, name) : nullptr;
      const std::optional<ArrayView> view = value ? ViewDense(value, dtype) : std::nullopt;
      if (!view || (updated && !view->writable)) return false;
      inputs_.push_back(*view);
      Add(Share(value), view->data);
    }
    return true;
  }

  // Takes those that `out` has, and allocates the rest. False as above.
  absl::StatusOr<bool> ReadOutputs(const Call& call, PyObject* names, PyObject* out) {
    const bool any_given = out != Py_None;
    if (any_given && !PyDict_CheckExact(out)) return false;
    Py_ssize_t unused = any_given ? PyDict_Size(out) : 0;
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      const TensorType& type = call.outputs[i];
      PyObject* name = PyTuple_GetItem(names, i);
      if (name == nullptr) return PythonError();
      PyObject* given = any_given ? PyDict_GetItemWithError(out, name) : nullptr;
      if (given == nullptr) {
        ABSL_ASSIGN_OR_RETURN(Output output, NewOutput(type));
        Add(std::move(output.array), output.data);
        continue;
      }
      const std::optional<ArrayView> view = ViewDense(given, type.dtype);
      if (!view || !view->writable) return false;
      if (!HasShape(type, view->shape)) return WrongOutputShape(name, type, view->shape);
      Add(Share(given), view->data);
      --unused;
    }
    return unused == 0;
  }

  absl::StatusOr<Ref> Results(PyObject* names) const {
    ABSL_ASSIGN_OR_RETURN(Ref results, Own(PyDict_New()));
    for (size_t i = inputs_.size(); i < arrays_.size(); ++i) {
      PyObject* name = PyTuple_GetItem(names, i - inputs_.size());
      if (PyDict_SetItem(results.get(), name, arrays_[i].get()) < 0) return PythonError();
    }
    return results;
  }

  std::span<const ArrayView> inputs() const { return inputs_; }
  std::span<void* const> buffers() const { return buffers_; }

 private:
  static absl::Status WrongOutputShape(PyObject* name, const TensorType& type,
                                       std::span<const int64_t> shape) {
    return absl::InvalidArgumentError(
        absl::StrCat("output '", absl::NullSafeStringView(PyUnicode_AsUTF8AndSize(name, nullptr)),
                     "' is ", type.ToString(), ", but its array in `out` has the shape [",
                     absl::StrJoin(shape, ","), "]"));
  }

  void Add(Ref array, void* data) {
    arrays_.push_back(std::move(array));
    buffers_.push_back(data);
  }

  List<ArrayView> inputs_;
  List<Ref> arrays_;
  List<void*> buffers_;
};

absl::StatusOr<Ref> LaunchOnAddresses(PyObject* handle, std::span<PyObject* const> addresses) {
  const Call& call = *FromHandle<Call>(handle);
  if (addresses.size() != call.inputs.size() + call.outputs.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("a launch takes the addresses of ", call.inputs.size(), " inputs and ",
                     call.outputs.size(), " outputs, not ", addresses.size(), " in all"));
  }
  List<void*> buffers(addresses.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    buffers[i] = PyLong_AsVoidPtr(addresses[i]);
    if (buffers[i] == nullptr && PyErr_Occurred()) return PythonError();
  }
  ABSL_RETURN_IF_ERROR(WithoutGil([&] { return call.launch(buffers); }));
  return Share(Py_None);
}

absl::StatusOr<Shape> ReadShape(PyObject* sequence) {
  ABSL_ASSIGN_OR_RETURN(const Ref sizes, Own(PySequence_Tuple(sequence)));
  Shape shape;
  for (Py_ssize_t axis = 0; axis < PyTuple_Size(sizes.get()); ++axis) {
    shape.push_back(PyLong_AsLongLong(PyTuple_GetItem(sizes.get(), axis)));
    if (PyErr_Occurred()) return PythonError();
  }
  return shape;
}

}  // namespace

absl::StatusOr<Ref> Load(PyObject* arguments) {
  PyObject *program_handle, *client_handle;
  int card, threads;
  if (!PyArg_ParseTuple(arguments, "OOii", &program_handle, &client_handle, &card, &threads)) {
    return PythonError();
  }
  const Compiled* compiled = FromHandle<Compiled>(program_handle);
  const auto* client =
      client_handle != Py_None ? FromHandle<std::shared_ptr<Client>>(client_handle) : nullptr;
  if (PyErr_Occurred()) return PythonError();

  const Model& model = compiled->program.model;
  Loaded loaded{.weight_count = static_cast<int>(model.weights.size()), .threads = threads};
  ABSL_ASSIGN_OR_RETURN(loaded.placement, WithoutGil([&] {
                          return client ? PlaceOnExecutor(*client, compiled->program,
                                                          compiled->options)
                                        : PlaceHere(compiled->program, card);
                        }));
  for (int i = 0; i < model.user_input_count(); ++i) {
    loaded.inputs.push_back({model.graph[i].dtype()});
  }
  for (const Graph::Update& update : model.graph.updates) {
    if (update.input < loaded.inputs.size()) loaded.inputs[update.input].updated = true;
  }
  return NewHandle(std::move(loaded));
}

absl::StatusOr<Ref> Run(PyObject*, std::span<PyObject* const> arguments) {
  if (arguments.size() != 5) return absl::InvalidArgumentError("run takes five arguments");
  Loaded* loaded = FromHandle<Loaded>(arguments[0]);
  if (loaded == nullptr) return PythonError();
  PyObject *input_names = arguments[1], *output_names = arguments[2];
  PyObject *feeds = arguments[3], *out = arguments[4];
  const auto unusable = [] { return Own(PyErr_Occurred() ? nullptr : Py_NewRef(Py_None)); };

  Arguments run;
  if (!run.ReadInputs(*loaded, input_names, feeds)) return unusable();
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<const Call> call, CallFor(*loaded, run.inputs()));
  ABSL_ASSIGN_OR_RETURN(const bool usable, run.ReadOutputs(*call, output_names, out));
  if (!usable) return unusable();
  ABSL_RETURN_IF_ERROR(WithoutGil([&] { return call->launch(run.buffers()); }));
  return run.Results(output_names);
}

absl::StatusOr<Ref> Prepare(PyObject* arguments) {
  PyObject *handle, *shapes;
  int threads;
  if (!PyArg_ParseTuple(arguments, "OO!i", &handle, &PyTuple_Type, &shapes, &threads)) {
    return PythonError();
  }
  const Loaded* loaded = FromHandle<Loaded>(handle);
  if (loaded == nullptr) return PythonError();
  if (PyTuple_Size(shapes) != loaded->inputs.size()) {
    return absl::InvalidArgumentError(absl::StrCat("the graph takes ", loaded->inputs.size(),
                                                   " inputs, not ", PyTuple_Size(shapes)));
  }
  std::vector<TensorType> types;
  for (const Loaded::Input& input : loaded->inputs) {
    ABSL_ASSIGN_OR_RETURN(Shape shape, ReadShape(PyTuple_GetItem(shapes, types.size())));
    types.push_back({input.dtype, std::move(shape)});
  }
  if (threads == 0) threads = loaded->Threads();
  ABSL_ASSIGN_OR_RETURN(
      Call call, WithoutGil([&] { return loaded->placement->Prepare(std::move(types), threads); }));
  ABSL_ASSIGN_OR_RETURN(const Ref output_shapes, Own(NewTuple(call.outputs, NewShape)));
  ABSL_ASSIGN_OR_RETURN(const Ref call_handle, NewHandle(std::move(call)));
  static PyMethodDef launch = FastFunction<LaunchOnAddresses>("launch");
  return Own(Py_BuildValue("ON", output_shapes.get(), PyCFunction_New(&launch, call_handle.get())));
}

absl::StatusOr<Ref> ReadWeights(PyObject* arguments) {
  PyObject *handle, *given;
  if (!PyArg_ParseTuple(arguments, "OO!", &handle, &PyTuple_Type, &given)) return PythonError();
  const Loaded* loaded = FromHandle<Loaded>(handle);
  if (loaded == nullptr) return PythonError();
  std::vector<int> indices;
  for (Py_ssize_t i = 0; i < PyTuple_Size(given); ++i) {
    const int64_t index = PyLong_AsLongLong(PyTuple_GetItem(given, i));
    if (index < 0 || index >= loaded->weight_count) return absl::OutOfRangeError("no such weight");
    indices.push_back(static_cast<int>(index));
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> weights,
                        WithoutGil([&] { return loaded->placement->ReadWeights(indices); }));
  ABSL_ASSIGN_OR_RETURN(Ref arrays, Own(PyList_New(0)));
  for (const Tensor& weight : weights) {
    ABSL_ASSIGN_OR_RETURN(Ref owner, NewHandle(weight));
    ABSL_ASSIGN_OR_RETURN(const Ref array,
                          NewArray(weight.type(), weight.data(), std::move(owner)));
    if (PyList_Append(arrays.get(), array.get()) < 0) return PythonError();
  }
  return arrays;
}

}  // namespace kiln::python
