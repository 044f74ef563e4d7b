#include "compiler/ascend/function.h"

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_join.h"

namespace kiln::ascend {
namespace {

constexpr std::string_view kFunctionName = "kiln_step";

Int Apply(std::string_view op, const Int& a, const Int& b) {
  return {a.function, a.function->Let("arith.", op, " ", a.name, ", ", b.name, " : index")};
}

// The position of `value` in `list`, to which it is added if need be.
template <typename T>
int Intern(std::vector<T>& list, const T& value) {
  const int position = std::ranges::find(list, value) - list.begin();
  if (position == list.size()) list.push_back(value);
  return position;
}

}  // namespace

Int operator+(const Int& a, const Int& b) {
  if (a.constant == 0) return b;
  return b.constant == 0 ? a : Apply("addi", a, b);
}

Int operator-(const Int& a, const Int& b) { return Apply("subi", a, b); }

Int operator*(const Int& a, const Int& b) {
  if (a.constant == 0 || b.constant == 1) return a;
  return b.constant == 0 || a.constant == 1 ? b : Apply("muli", a, b);
}

Int operator/(const Int& a, const Int& b) { return Apply("divsi", a, b); }
Int operator%(const Int& a, const Int& b) { return Apply("remsi", a, b); }
Int Min(const Int& a, const Int& b) { return Apply("minsi", a, b); }

std::string_view TypeName(DType dtype) {
  if (dtype == DType::kBool) return "i1";
  if (dtype == DType::kFloat16) return "f16";
  if (dtype == DType::kBfloat16) return "bf16";
  if (dtype == DType::kFloat32) return "f32";
  if (!IsInteger(dtype)) LOG(FATAL) << "the chip has no " << Name(dtype);
  const int bytes = ByteSize(dtype);
  return bytes == 1 ? "i8" : bytes == 2 ? "i16" : bytes == 4 ? "i32" : "i64";
}

std::string Function::LetAtEntry(const std::string& op) {
  std::string& name = entry_names_[op];
  if (name.empty()) {
    name = NewName();
    absl::StrAppend(&entry_, "  ", name, " = ", op, "\n");
  }
  return name;
}

Function::Names Function::For(const Int& begin, const Int& end, const Int& step,
                              const Names& initial, const Names& types,
                              absl::FunctionRef<Names(const Int&, const Names&)> body) {
  const Int counter{this, NewName()};
  const std::string loop = absl::StrCat("scf.for ", counter.name, " = ", begin.name, " to ",
                                        end.name, " step ", step.name);
  Names carried;
  Names bindings;
  Names results;
  for (const std::string& value : initial) {
    carried.push_back(NewName());
    bindings.push_back(absl::StrCat(carried.back(), " = ", value));
    results.push_back(NewName());
  }
  const std::string type_list = absl::StrJoin(types, ", ");
  if (initial.empty()) {
    Line(loop, " {");
  } else {
    Line(absl::StrJoin(results, ", "), " = ", loop, " iter_args(", absl::StrJoin(bindings, ", "),
         ") -> (", type_list, ") {");
  }
  ++depth_;
  const Names next = body(counter, carried);
  if (!initial.empty()) Line("scf.yield ", absl::StrJoin(next, ", "), " : ", type_list);
  --depth_;
  Line("}");
  return results;
}

void Function::For(const Int& begin, const Int& end, const Int& step,
                   absl::FunctionRef<void(const Int&)> body) {
  For(begin, end, step, {}, {}, [&](const Int& counter, const Names&) {
    body(counter);
    return Names{};
  });
}

Int Function::Size(const Dim& size) {
  if (size.is_constant()) {
    return {this, LetAtEntry(absl::StrCat("arith.constant ", size, " : index")), size.constant()};
  }
  return {this, LetAtEntry(absl::StrCat("arith.index_cast %size", Intern(sizes_, size),
                                        " : i64 to index"))};
}

Int Function::Block() { return {this, LetAtEntry("arith.index_cast %block : i32 to index")}; }
Int Function::Blocks() { return {this, LetAtEntry("arith.index_cast %blocks : i32 to index")}; }

std::string Function::Buffer(int buffer, DType dtype) {
  const int position = Intern(buffers_, buffer);
  buffer_types_.resize(buffers_.size(), dtype);
  return absl::StrCat("%buffer", position);
}

std::string Function::Finish(schedule::EmittedNest& emitted) && {
  std::string text =
      absl::StrCat("func.func @", kFunctionName, "(%lock: memref<?xi8>, %workspace: memref<?xi8>");
  for (int i = 0; i < buffers_.size(); ++i) {
    absl::StrAppend(&text, ", %buffer", i, ": memref<?x", TypeName(buffer_types_[i]), ">");
  }
  for (int i = 0; i < sizes_.size(); ++i) absl::StrAppend(&text, ", %size", i, ": i64");
  absl::StrAppend(
      &text,
      ",\n    %blocks: i32, %grid_y: i32, %grid_z: i32, %block: i32, %y: i32, %z: i32)\n"
      "    attributes {SyncBlockLockArgIdx = 0 : i64, WorkspaceArgIdx = 1 : i64,\n"
      "                global_kernel = \"local\", mix_mode = \"aiv\", parallel_mode = \"simd\"} "
      "{\n",
      entry_, body_, "  return\n}\n");
  emitted.function = kFunctionName;
  emitted.buffers = std::move(buffers_);
  emitted.arguments = std::move(sizes_);
  return text;
}

}  // namespace kiln::ascend
