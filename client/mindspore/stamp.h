#ifndef KILN_CLIENT_MINDSPORE_STAMP_H_
#define KILN_CLIENT_MINDSPORE_STAMP_H_

#include <string>
#include <string_view>

namespace kiln::mindspore {

// A shared library that is the shim, with its function renamed to `symbol` and with `image` as its
// last segment. The symbol has at most 256 bytes.
std::string Stamp(std::string_view symbol, std::string_view image);

}  // namespace kiln::mindspore

#endif  // KILN_CLIENT_MINDSPORE_STAMP_H_
