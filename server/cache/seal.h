#ifndef KILN_SERVER_CACHE_SEAL_H_
#define KILN_SERVER_CACHE_SEAL_H_

#include <string>
#include <string_view>

#include "server/cache/key.h"
#include "server/cache/tier.h"

namespace kiln {

// Names the layout of the database and of its records. Each version has a folder of its own.
inline constexpr std::string_view kFormatVersion = "v1";

// A record as it leaves memory: a tag that binds its bytes to its key and the format, then the
// bytes.
std::string Seal(const Key& key, const stored::Record& record);

// Null unless `sealed` is what Seal gave for this very key.
RecordPtr Unseal(const Key& key, std::string_view sealed);

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_SEAL_H_
