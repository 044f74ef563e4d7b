#ifndef KILN_SERVER_BUILD_DIGEST_H_
#define KILN_SERVER_BUILD_DIGEST_H_

#include <string_view>

namespace kiln {

// SHA-256, in hexadecimal, of the worker's sources and the pinned toolchain. The build defines it.
std::string_view BuildDigest();

}  // namespace kiln

#endif  // KILN_SERVER_BUILD_DIGEST_H_
