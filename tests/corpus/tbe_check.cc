#include "tests/corpus/tbe_check.h"

#include <memory_resource>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/info/json.h"
#include "compiler/ir/ops/device_format.h"
#include "compiler/tbe/job.h"

namespace kiln {
namespace {

Shape ReadShape(const Json& sizes) {
  Shape shape;
  for (const Json& size : sizes.children()) shape.push_back(size.integer());
  return shape;
}

absl::StatusOr<std::vector<tbe::OpTensor>> CheckShapes(const Json& list) {
  std::vector<tbe::OpTensor> tensors;
  for (const Json& group : list.children()) {
    for (const Json& json : group.AsList()) {
      if (!json["shape"].is_array()) continue;
      ABSL_ASSIGN_OR_RETURN(const DType dtype, ParseDType(json["data_type"].text()));
      tensors.push_back(
          {{dtype, ReadShape(json["ori_shape"])}, std::string(json["format"].text())});
      ABSL_ASSIGN_OR_RETURN(const Shape shape,
                            DeviceShape(tensors.back().type, tensors.back().format));
      if (shape == ReadShape(json["shape"])) continue;
      return absl::InternalError(absl::StrCat(json["name"].text(), " has the device shape ",
                                              ToString(ReadShape(json["shape"])), ", not ",
                                              ToString(shape)));
    }
  }
  return tensors;
}

absl::Status CompareTensors(const Json& real, const Json& written) {
  if (real.children().size() != written.children().size()) {
    return absl::InternalError("the job lists another number of tensors");
  }
  for (size_t i = 0; i < real.children().size(); ++i) {
    for (const Json& want : real.children()[i].children()) {
      const Json& got = written.children()[i][want.key()];
      // A real job does not tell a scalar from [1] but by its range.
      const bool is_scalar_range = want.key() == "range" && want.children().empty();
      if (is_scalar_range ||
          (got.kind() == want.kind() && got.text() == want.text() &&
           got.integer() == want.integer() && ReadShape(got) == ReadShape(want))) {
        continue;
      }
      return absl::InternalError(absl::StrCat("tensor ", i, " differs in its ", want.key()));
    }
  }
  return absl::OkStatus();
}

Attributes ReadAttributes(const Json& list) {
  Attributes attributes;
  for (const Json& entry : list.children()) {
    const Json& value = entry["value"];
    attributes.Set(entry["name"].text(), value.is_array()    ? Attribute(ReadShape(value))
                                         : value.is_string() ? Attribute(std::string(value.text()))
                                                             : Attribute(value.integer()));
  }
  return attributes;
}

}  // namespace

absl::Status CheckTbeJob(std::string_view job, const tbe::Registry& registry) {
  std::pmr::monotonic_buffer_resource arena;
  ABSL_ASSIGN_OR_RETURN(const Json root, Json::Parse(job, arena));
  for (const Json& real : root["job_content"]["op_list"].children()) {
    tbe::SingleOp op{.attributes = ReadAttributes(real["attrs"])};
    ABSL_ASSIGN_OR_RETURN(op.inputs, CheckShapes(real["input_desc"]));
    ABSL_ASSIGN_OR_RETURN(op.outputs, CheckShapes(real["output_desc"]));
    const tbe::RegisteredOp* entry = registry.Find(real["type"].text(), false);
    if (entry == nullptr || root["job_type"].text() != "Compile") continue;
    ABSL_ASSIGN_OR_RETURN(const tbe::Job ours, tbe::WriteJob(op, *entry, Target::kAscend910B2));
    ABSL_ASSIGN_OR_RETURN(const Json parsed, Json::Parse(ours.json, arena));
    const Json& written = parsed["job_content"]["op_list"].children().back();
    ABSL_RETURN_IF_ERROR(CompareTensors(real["input_desc"], written["input_desc"]));
    ABSL_RETURN_IF_ERROR(CompareTensors(real["output_desc"], written["output_desc"]));
  }
  return absl::OkStatus();
}

}  // namespace kiln
