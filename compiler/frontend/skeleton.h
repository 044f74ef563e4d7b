#ifndef KILN_COMPILER_FRONTEND_SKELETON_H_
#define KILN_COMPILER_FRONTEND_SKELETON_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/frontend/byte_source.h"
#include "compiler/frontend/model_file.h"

namespace kiln {

// Does the work of ModelFile::Parse.
absl::StatusOr<std::vector<std::optional<Extent>>> ParseSkeleton(const ByteSource& source,
                                                                 const WeightFields& fields,
                                                                 google::protobuf::Message& model);

}  // namespace kiln

#endif  // KILN_COMPILER_FRONTEND_SKELETON_H_
