#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/frontend/format.h"
#include "compiler/frontend/load.h"
#include "google/protobuf/util/json_util.h"
#include "proto/compiler.pb.h"
#include "python/native/arrays.h"
#include "python/native/functions.h"

namespace kiln::python {
namespace {

constexpr std::pair<const char*, std::string Connection::Options::*> kSettings[] = {
    {"server", &Connection::Options::address},
    {"cache_dir", &Connection::Options::cache_dir},
    {"server_program", &Connection::Options::server_program},
    {"token", &Connection::Options::token},
    {"token_file", &Connection::Options::token_file},
    {"tls_ca_file", &Connection::Options::tls_ca_file},
    {"tls_cert_file", &Connection::Options::tls_cert_file},
    {"tls_key_file", &Connection::Options::tls_key_file},
    {"tls_server_name", &Connection::Options::tls_server_name},
    {"fallback", &Connection::Options::fallback},
    {"job", &Connection::Options::job},
    {"rank", &Connection::Options::rank},
};

absl::StatusOr<Model> DecodeText(std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const GraphFormat format, DetectFormat("", text));
  ABSL_ASSIGN_OR_RETURN(Graph graph, DecodeGraph(text, format));
  return LiftConstants(std::move(graph));
}

absl::StatusOr<CompiledProgram> CompileSource(Client& client, std::string_view kind,
                                              std::string_view source,
                                              const CompileOptions& options) {
  if (kind == "path") return client.CompileFile(std::string(source), options);
  ABSL_ASSIGN_OR_RETURN(
      Model model,
      kind == "model"
          ? DecodeModel(source, DetectModelFormat("", source).value_or(ModelFormat::kOnnx))
          : DecodeText(source));
  return client.Compile(std::move(model), options);
}

struct Argument {
  std::string_view name;
  const TensorType* type;
  bool updated = false;
};

PyObject* Describe(std::span<const Argument> arguments) {
  return NewTuple(arguments, [](const Argument& argument) -> PyObject* {
    PyObject* dtype = NumpyDType(argument.type->dtype);
    if (dtype == nullptr) return nullptr;
    return Py_BuildValue("NONN", NewText(argument.name), dtype, NewShape(*argument.type),
                         PyBool_FromLong(argument.updated));
  });
}

PyObject* Describe(const CompiledKernel& kernel) {
  return Py_BuildValue("NNNN", NewText(kernel.name), NewText(kernel.key),
                       NewText(Name(kernel.cache)), NewText(kernel.info));
}

absl::StatusOr<Ref> Describe(PyObject* handle) {
  const CompiledProgram& program = FromHandle<Compiled>(handle)->program;
  const Graph& graph = program.model.graph;
  std::vector<Argument> inputs, outputs;
  for (NodeId i = 0; i < graph.input_count; ++i) {
    inputs.push_back({graph[i].name, &graph[i].type.tensor});
  }
  for (const Graph::Update& update : graph.updates) inputs[update.input].updated = true;
  for (const auto& [value, name] : graph.outputs) {
    outputs.push_back({name, &graph[value].type.tensor});
  }
  ABSL_ASSIGN_OR_RETURN(const Ref all_inputs, Own(Describe(inputs)));
  ABSL_ASSIGN_OR_RETURN(const Ref all_outputs, Own(Describe(outputs)));
  return Own(Py_BuildValue(
      "{sO sN sN sN sO si sO sN sN}", "handle", handle, "name", NewText(graph.name), "key",
      NewText(program.key), "target", NewText(program.program->target()), "inputs",
      all_inputs.get(), "user_input_count", program.model.user_input_count(), "outputs",
      all_outputs.get(), "kernels",
      NewTuple(program.kernels, [](const CompiledKernel& kernel) { return Describe(kernel); }),
      "warnings", NewTuple(program.warnings, NewText)));
}

}  // namespace

PyObject* NewShape(const TensorType& type) {
  return NewTuple(type.shape, [](const Dim& size) {
    return size.is_constant() ? PyLong_FromLongLong(size.constant()) : NewText(size.ToString());
  });
}

absl::StatusOr<Ref> Connect(PyObject* arguments) {
  PyObject* settings;
  int insecure;
  double connect_timeout;
  if (!PyArg_ParseTuple(arguments, "O!pd", &PyDict_Type, &settings, &insecure, &connect_timeout)) {
    return PythonError();
  }
  Connection::Options options{.insecure = insecure != 0,
                              .connect_timeout = absl::Seconds(connect_timeout)};
  for (const auto& [name, field] : kSettings) {
    PyObject* value = PyDict_GetItemString(settings, name);
    char* text;
    if (value == nullptr) continue;
    if (PyBytes_AsStringAndSize(value, &text, nullptr) < 0) return PythonError();
    options.*field = text;
  }
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<Client> client,
                        WithoutGil([&] { return Client::Connect(options); }));
  return NewHandle(std::move(client));
}

absl::StatusOr<Ref> Compile(PyObject* arguments) {
  PyObject* handle;
  const char *kind, *source, *target, *flags;
  Py_ssize_t size;
  int binaries;
  double timeout;
  if (!PyArg_ParseTuple(arguments, "Osy#sspd", &handle, &kind, &source, &size, &target, &flags,
                        &binaries, &timeout)) {
    return PythonError();
  }
  const auto* client = FromHandle<std::shared_ptr<Client>>(handle);
  if (client == nullptr) return PythonError();
  const CompileOptions options{.target = target,
                               .flags = flags,
                               .parts = {.code = binaries != 0, .info = true},
                               .with_binaries = binaries != 0,
                               .timeout = absl::Seconds(timeout),
                               .cancelled = Interrupted};
  ABSL_ASSIGN_OR_RETURN(CompiledProgram program, WithoutGil([&] {
                          return CompileSource(**client, kind, {source, static_cast<size_t>(size)},
                                               options);
                        }));
  ABSL_ASSIGN_OR_RETURN(const Ref compiled, NewHandle(Compiled{std::move(program), options}));
  return Describe(compiled.get());
}

absl::StatusOr<Ref> Stats(PyObject* arguments) {
  PyObject* handle;
  if (!PyArg_ParseTuple(arguments, "O", &handle)) return PythonError();
  const auto* client = FromHandle<std::shared_ptr<Client>>(handle);
  if (client == nullptr) return PythonError();
  ABSL_ASSIGN_OR_RETURN(const v1::Stats stats,
                        WithoutGil([&] { return (*client)->GetStats(Interrupted); }));
  google::protobuf::util::JsonPrintOptions format;
  format.always_print_fields_with_no_presence = true;
  format.preserve_proto_field_names = true;
  format.unquote_int64_if_possible = true;
  std::string json;
  ABSL_RETURN_IF_ERROR(google::protobuf::util::MessageToJsonString(stats, &json, format));
  return Own(NewText(json));
}

}  // namespace kiln::python
