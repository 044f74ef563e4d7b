#include "compiler/tbe/job.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/info/kernel_name.h"
#include "compiler/info/writer.h"
#include "compiler/ir/ops/device_format.h"
#include "compiler/tbe/binding.h"
#include "nlohmann/json.hpp"

namespace kiln::tbe {
namespace {

using nlohmann::json;

constexpr std::string_view k3dFormats[] = {"NCDHW", "NDC1HWC0", "FRACTAL_Z_3D",
                                           "NDHWC", "DHWCN",    "DHWNC"};

std::string Dump(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

json Sizes(const Shape& shape) {
  json sizes = json::array();
  for (const Dim& dim : shape) sizes.push_back(dim.is_constant() ? dim.constant() : -1);
  return sizes;
}

json Ranges(const Shape& shape) {
  json ranges = json::array();
  for (const json& size : Sizes(shape))
    ranges.push_back(json::array({size == -1 ? json(1) : size, size}));
  return ranges;
}

std::string_view FormatName(const OpTensor& tensor, bool is_3d) {
  if (is_3d && std::ranges::count(k3dFormats, tensor.format) == 0) return "NCDHW";
  if (tensor.format == "DefaultFormat") return tensor.type.rank() == 4 ? "NCHW" : "ND";
  return tensor.format == "FracZ" ? "FRACTAL_Z" : std::string_view(tensor.format);
}

std::string_view Lookup(std::initializer_list<std::pair<std::string_view, std::string_view>> table,
                        std::string_view key, std::string_view otherwise) {
  for (const auto& [from, to] : table) {
    if (from == key) return to;
  }
  return otherwise;
}

class JobWriter {
 public:
  JobWriter(const SingleOp& op, const RegisteredOp& entry) : op_(op), entry_(entry) {
    const auto* format = std::get_if<std::string>(op.attributes.Find("format"));
    is_3d_ = format != nullptr && *format == "NCDHW";
    const auto* groups = std::get_if<int64_t>(op.attributes.Find("groups"));
    groups_ = groups != nullptr ? *groups : 1;
  }

  // A "Data" entry for each input, and then the op, still without its own names.
  absl::StatusOr<json> OpList() {
    ABSL_ASSIGN_OR_RETURN(const std::vector<BoundParameter> bound, BindTensors(op_, entry_));
    json list = json::array();
    json op = Header();
    for (size_t i = 0; i < bound.size(); ++i) {
      const bool is_input = i < entry_.inputs.size();
      ABSL_ASSIGN_OR_RETURN(json tensors, Describe(bound[i], is_input));
      const bool is_dynamic = bound[i].parameter->type == ParamType::kDynamic;
      op[is_input ? "input_desc" : "output_desc"].push_back(is_dynamic ? tensors : tensors[0]);
      if (is_input) {
        const json name = tensors.empty() ? json(bound[i].parameter->name) : tensors[0]["name"];
        list.push_back({{"name", name}, {"output_desc", tensors}, {"type", "Data"}});
        continue;
      }
      for (json& tensor : tensors) {
        if (tensor["valid"] == false) continue;
        tensor.erase("name");
        tensor.erase("valid");
        op["output_data_desc"].push_back(tensor);
      }
    }
    ABSL_RETURN_IF_ERROR(AddAttributes(op));
    op["unknown_shape"] = has_unknown_shape_;
    list.push_back(std::move(op));
    return list;
  }

 private:
  json Header() const {
    const std::string_view pattern = Lookup({{"ELEMWISE", "ElemWise"},
                                             {"COMMREDUCE", "CommReduce"},
                                             {"CONVOLUTION", "Convolution"},
                                             {"SEGMENT", "Segment"}},
                                            entry_.fusion_type, "Opaque");
    return {
        {"type", entry_.name},
        {"func_name", entry_.kernel_name},
        {"module_name", (entry_.dynamic_shape ? "impl.dynamic." : "impl.") + entry_.kernel_name},
        {"py_module_path", "/usr/local/Ascend/opp/op_impl/built-in/ai_core/tbe"},
        {"pattern", pattern},
        {"build_type", "accurately_build"},
        {"dynamic_compile_static", false},
        {"int64mode", false},
        {"max_kernel_id", 10},
        {"miss_support_info", ""}};
  }

  absl::StatusOr<json> Describe(const BoundParameter& bound, bool is_input) {
    const Parameter& parameter = *bound.parameter;
    const auto name = [&](size_t index) {
      if (!is_input) return parameter.name;
      if (parameter.type == ParamType::kOptional) return parameter.name + "_optional_";
      return absl::StrCat(parameter.name, parameter.type == ParamType::kDynamic ? "_dynamic_" : "_",
                          index);
    };
    json tensors = json::array();
    for (const OpTensor& tensor : bound.tensors) {
      ABSL_ASSIGN_OR_RETURN(json description, Describe(tensor, parameter));
      description["name"] = name(tensors.size());
      tensors.push_back(std::move(description));
    }
    if (tensors.empty() && parameter.type == ParamType::kOptional) {
      tensors.push_back(
          {{"name", name(0)}, {"param_type", "optional"}, {"shape", "NULL"}, {"valid", false}});
      if (is_input) tensors[0]["data_type"] = 0;
    }
    return tensors;
  }

  absl::StatusOr<json> Describe(const OpTensor& tensor, const Parameter& parameter) {
    ABSL_ASSIGN_OR_RETURN(const Shape device,
                          DeviceShape(tensor.type, tensor.format, groups_, parameter.reshape_type));
    has_unknown_shape_ |= !tensor.type.is_static();
    const std::string_view dtype =
        tensor.type.dtype == DType::kBool ? "int8" : Name(tensor.type.dtype);
    json description = {
        {"L1_addr_offset", 0},
        {"L1_fusion_type", -1},
        {"L1_workspace_size", -1},
        {"addr_type", 0},
        {"data_type", dtype},
        {"dtype", dtype},
        {"format", FormatName(tensor, is_3d_)},
        {"ori_format", is_3d_ ? "NCDHW" : "NCHW"},
        {"ori_shape", Sizes(tensor.type.shape.empty() ? Shape{1} : tensor.type.shape)},
        {"param_type", Name(parameter.type)},
        {"range", Ranges(device)},
        {"shape", Sizes(device.empty() ? Shape{1} : device)},
        {"slice_offset", json::array()},
        {"split_index", 0},
        {"total_shape", json::array()},
        {"valid", true},
        {"valid_shape", json::array()}};
    if (tensor.value) {
      description["const_value"] = *tensor.value;
      description["const_value_dtype"] = dtype;
    }
    return description;
  }

  absl::Status AddAttributes(json& op) const {
    for (const RegisteredAttribute& attribute : entry_.attributes) {
      ABSL_ASSIGN_OR_RETURN(const std::optional<Attribute> value, BindAttribute(op_, attribute));
      json& entry =
          op["attrs"].emplace_back(json{{"name", attribute.name}, {"valid", value.has_value()}});
      if (!value) continue;
      entry["dtype"] = Lookup({{"int", "int32"}, {"listInt", "list_int32"}, {"type", "str"}},
                              attribute.type, attribute.type);
      entry["value"] = std::visit([](const auto& held) { return ToJson(held); }, *value);
      op["attr_desc"].push_back(entry["value"]);
    }
    return absl::OkStatus();
  }

  static json ToJson(const std::vector<Dim>& dims) { return Sizes(dims); }
  static json ToJson(const auto& value) { return value; }

  const SingleOp& op_;
  const RegisteredOp& entry_;
  bool is_3d_ = false;
  int64_t groups_ = 1;
  bool has_unknown_shape_ = false;
};

json SocInfo(Target target) {
  json info = json::parse(R"({
    "autoTilingMode": "NO_TUNE", "coreNum": "", "coreType": "AiCore", "deviceId": "0",
    "l1Fusion": "false", "l2Fusion": "false", "l2Mode": "2", "mdl_bank_path": "",
    "offlineTune": false, "op_bank_path": "", "op_bank_update": false, "op_debug_dir": "./",
    "op_debug_level": "0", "op_impl_mode": "", "op_impl_mode_list": [], "vector_fp_ceiling": ""})");
  info["socVersion"] = SocVersion(target);
  return info;
}

}  // namespace

absl::StatusOr<Job> WriteJob(const SingleOp& op, const RegisteredOp& entry, Target target) {
  ABSL_ASSIGN_OR_RETURN(json list, JobWriter(op, entry).OpList());
  json soc = SocInfo(target);
  const uint64_t hash = info::NameHash(Dump(list) + Dump(soc));
  Job job{.name = absl::StrCat(entry.kernel_name, "_", hash, "_0")};
  list.back()["name"] = op.full_name;
  list.back()["ori_name"] = json::array({op.full_name});
  list.back()["op_name"] = job.name;
  job.json = Dump({{"job_type", "Compile"},
                   {"job_id", 0},
                   {"source_id", 0},
                   {"job_content",
                    {{"SocInfo", std::move(soc)},
                     {"op_list", std::move(list)},
                     {"fusion_op_name", job.name},
                     {"full_name", op.full_name},
                     {"graph_name", ""},
                     {"scope_id", -1},
                     {"l1_size", -1}}}});
  return job;
}

}  // namespace kiln::tbe
