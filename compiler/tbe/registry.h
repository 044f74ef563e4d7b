// MindSpore's op registry: what each of Ascend's single-op TBE kernels takes.

#ifndef KILN_COMPILER_TBE_REGISTRY_H_
#define KILN_COMPILER_TBE_REGISTRY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"

namespace kiln::tbe {

enum class ParamType : uint8_t { kRequired, kOptional, kDynamic };

// "required", "optional" or "dynamic".
std::string_view Name(ParamType type);

// An input or an output.
struct Parameter {
  std::string name;
  ParamType type = ParamType::kRequired;
  // The dimensions that a short shape has, such as "NC".
  std::string reshape_type;
};

struct RegisteredAttribute {
  std::string name;
  // "bool", "int", "float", "str", "listInt", ...
  std::string type;
  bool required = true;
  std::optional<std::string> default_value;
};

// An empty string allows anything.
struct DTypeAndFormat {
  std::string dtype;
  std::string format;
};

struct RegisteredOp {
  std::string name;
  // Letters, digits and underscores.
  std::string kernel_name;
  std::string fusion_type;
  bool dynamic_shape = false;
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  std::vector<RegisteredAttribute> attributes;
  // Each supported combination: an entry for each input, then for each output.
  std::vector<std::vector<DTypeAndFormat>> signatures;
};

class Registry {
 public:
  // Reads one JSON object a line, or one JSON list of them. Entries that are not TBE's are skipped.
  static absl::StatusOr<Registry> Parse(std::string_view text);

  // Prefers the entry made for that kind of shape. Null if there is none.
  const RegisteredOp* Find(std::string_view name, bool dynamic_shape) const;

 private:
  absl::Status AddEntries(std::string_view json);

  absl::flat_hash_map<std::string, std::vector<RegisteredOp>> ops_;
};

}  // namespace kiln::tbe

#endif  // KILN_COMPILER_TBE_REGISTRY_H_
