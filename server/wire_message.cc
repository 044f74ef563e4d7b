#include "server/wire_message.h"

#include <cstdint>

#include "google/protobuf/io/coded_stream.h"
#include "grpcpp/support/byte_buffer.h"

namespace kiln {
namespace {

// Below this, a copy is cheaper than a slice.
constexpr size_t kMinSharedBytes = 1024;
constexpr uint32_t kLengthDelimited = 2;

grpc::Slice Borrow(std::string_view bytes, const RecordPtr& owner) {
  const auto release = [](void* held) { delete static_cast<RecordPtr*>(held); };
  return grpc::Slice(const_cast<char*>(bytes.data()), bytes.size(), release, new RecordPtr(owner));
}

}  // namespace

void WireMessage::Add(int field, std::string_view bytes, const RecordPtr& owner) {
  AddHeader(field, bytes.size());
  if (owner && bytes.size() >= kMinSharedBytes) {
    shared_.push_back({copied_.size(), bytes, owner});
  } else {
    copied_ += bytes;
  }
}

void WireMessage::Add(int field, const WireMessage& message) {
  AddHeader(field, message.size_);
  for (const auto& [position, bytes, owner] : message.shared_) {
    shared_.push_back({copied_.size() + position, bytes, owner});
  }
  copied_ += message.copied_;
}

grpc::ByteBuffer WireMessage::ToByteBuffer() const {
  const grpc::Slice copied(copied_);
  std::vector<grpc::Slice> slices;
  slices.reserve(2 * shared_.size() + 1);
  size_t done = 0;
  for (const auto& [position, bytes, owner] : shared_) {
    slices.push_back(copied.sub(done, position));
    slices.push_back(Borrow(bytes, owner));
    done = position;
  }
  if (done < copied_.size() || slices.empty()) slices.push_back(copied.sub(done, copied_.size()));
  return grpc::ByteBuffer(slices.data(), slices.size());
}

void WireMessage::AddHeader(int field, size_t length) {
  using google::protobuf::io::CodedOutputStream;
  uint8_t header[16];
  uint8_t* end = CodedOutputStream::WriteTagToArray(field << 3 | kLengthDelimited, header);
  end = CodedOutputStream::WriteVarint64ToArray(length, end);
  copied_.append(header, end);
  size_ += end - header + length;
}

}  // namespace kiln
