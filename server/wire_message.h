#ifndef KILN_SERVER_WIRE_MESSAGE_H_
#define KILN_SERVER_WIRE_MESSAGE_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "server/cache/tier.h"

namespace grpc {
class ByteBuffer;
}

namespace kiln {

// A serialised protobuf message that is put together from cached bytes without copying the large
// ones, so that a thousand replies hold one program between them.
class WireMessage {
 public:
  // Adds a string, a packed list or a serialised message. `owner` keeps `bytes` alive; without one
  // they are copied. A message field that is added twice is merged by whoever parses it.
  void Add(int field, std::string_view bytes, const RecordPtr& owner = nullptr);
  void Add(int field, const WireMessage& message);

  size_t size() const { return size_; }
  grpc::ByteBuffer ToByteBuffer() const;

 private:
  struct Shared {
    // Where in `copied_` these bytes belong.
    size_t position;
    std::string_view bytes;
    RecordPtr owner;
  };

  void AddHeader(int field, size_t length);

  std::string copied_;
  std::vector<Shared> shared_;
  size_t size_ = 0;
};

}  // namespace kiln

#endif  // KILN_SERVER_WIRE_MESSAGE_H_
