#ifndef KILN_COMPILER_IR_NEAREST_NAME_H_
#define KILN_COMPILER_IR_NEAREST_NAME_H_

#include <string>
#include <string_view>

#include "absl/types/span.h"

namespace kiln {

// The candidate that `name` most likely misspells, ignoring letter case. Empty if none is close.
std::string_view NearestName(std::string_view name, absl::Span<const std::string_view> candidates);

// The end of a message about an unknown name: `; did you mean "Add"?`, or nothing.
std::string DidYouMean(std::string_view name, absl::Span<const std::string_view> candidates);

}  // namespace kiln

#endif  // KILN_COMPILER_IR_NEAREST_NAME_H_
