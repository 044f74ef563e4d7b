#ifndef KILN_SERVER_CACHE_SEAL_H_
#define KILN_SERVER_CACHE_SEAL_H_

#include <string>
#include <string_view>

#include "server/cache/key.h"
#include "server/cache/signing_key.h"
#include "server/cache/tier.h"

namespace kiln {

// Names the layout of the database, of the shared store and of their records. Each version has a
// folder, and names in the store, of its own.
inline constexpr std::string_view kFormatVersion = "v1";

// Whether the record means the same on another machine, and so may be shared and exported.
bool IsPortable(const stored::Record& record);

// Null unless the bytes are a record that is safe to use.
RecordPtr ParseRecord(std::string_view bytes);

// A record as it leaves memory: a tag that binds its bytes to its key and the format, then the
// bytes. The tag is a hash, which finds damage, or with a `signer` a signature.
std::string Seal(const Key& key, const stored::Record& record, const SigningKey* signer = nullptr);

// Null unless `sealed` is what Seal gave for this very key and signer.
RecordPtr Unseal(const Key& key, std::string_view sealed, const SigningKey* signer = nullptr);

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_SEAL_H_
