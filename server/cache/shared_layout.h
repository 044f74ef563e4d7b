#ifndef KILN_SERVER_CACHE_SHARED_LAYOUT_H_
#define KILN_SERVER_CACHE_SHARED_LAYOUT_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "absl/types/span.h"
#include "server/cache/key.h"
#include "server/cache/signing_key.h"
#include "server/cache/tier.h"
#include "server/cache/valkey/connection.h"

namespace kiln {

// What Kiln keeps in the shared store, and under which names: see docs/formats.md. The names hold
// the signing key's id, so replicas with different keys never meet. Everything expires.
class SharedLayout {
 public:
  struct Fetched {
    // Null if the entry is absent, or is `rejected` for its signature.
    RecordPtr record;
    bool rejected = false;
    int64_t bytes = 0;
  };

  SharedLayout(SigningKey signer, absl::Duration time_to_live);

  // Of all entries, and followed by their keys in hexadecimal.
  std::string EntryPrefix() const { return prefix_ + "entry:"; }
  std::string Entry(const Key& key) const { return EntryPrefix() + key.ToHex(); }
  std::string Lease(const Key& key) const { return prefix_ + "lease:" + key.ToHex(); }
  // The keys of the latest programs with this outline.
  std::string Relatives(std::string_view outline) const;
  // The channel that tells which leases have ended.
  std::string News() const { return prefix_ + "news"; }
  // The ids of the signing keys in use.
  static std::string Signers() { return "kiln:signers"; }

  const std::string& signer_id() const { return signer_id_; }
  absl::Duration time_to_live() const { return time_to_live_; }

  // These add commands to a pipeline, which this object must outlive.
  void Fetch(valkey::Pipeline& pipeline, absl::Span<const Key> keys,
             std::function<void(size_t index, const Fetched&)> use) const;
  void Store(valkey::Pipeline& pipeline, const KeyedRecord& entry) const;
  // Puts off the entry's expiry, or calls `lost` if it is not there.
  void Refresh(valkey::Pipeline& pipeline, const KeyedRecord& entry,
               std::function<void()> lost) const;

 private:
  const SigningKey signer_;
  const std::string signer_id_;
  const std::string prefix_;
  const absl::Duration time_to_live_;
};

// A time as the store's commands take it.
std::string InMilliseconds(absl::Duration time);

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_SHARED_LAYOUT_H_
