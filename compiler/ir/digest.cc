// Every list and string is preceded by its length, so different graphs have different encodings.

#include <openssl/sha.h>

#include <bit>
#include <string>
#include <string_view>
#include <variant>

#include "compiler/ir/canonical.h"

namespace kiln {
namespace {

class Encoder {
 public:
  const std::string& bytes() const { return bytes_; }

  void Put(const Graph& graph) {
    PutAll(graph.nodes);
    PutNumber(graph.outputs.size());
    for (const Graph::Output& output : graph.outputs) PutNumber(output.value);
    PutNumber(graph.updates.size());
    for (const auto& [input, value] : graph.updates) {
      PutNumber(input);
      PutNumber(value);
    }
    PutNumber(graph.constraints.size());
    for (const auto& [left, right] : graph.constraints) {
      Put(left);
      Put(right);
    }
  }

 private:
  void Put(const Node& node) {
    Put(node.op_name());
    PutNumber(node.operands.size());
    for (const NodeId operand : node.operands) PutNumber(operand);
    PutNumber(node.attributes.end() - node.attributes.begin());
    for (const auto& [name, value] : node.attributes) {
      Put(name);
      PutNumber(value.index());
      std::visit([this](const auto& alternative) { Put(alternative); }, value);
    }
    Put(node.type);
    if (node.literal) Put(node.literal->bytes());
    Put(node.body != nullptr);
    if (node.body) Put(*node.body);
  }

  void Put(const Type& type) {
    PutNumber(static_cast<int>(type.kind));
    if (type.is_tuple()) return PutAll(*type.elements);
    PutNumber(static_cast<int>(type.tensor.dtype));
    PutAll(type.tensor.shape);
  }

  void Put(const Dim& dim) {
    Put(dim.is_constant());
    dim.is_constant() ? Put(dim.constant()) : Put(dim.ToString());
  }

  void Put(std::string_view text) {
    PutNumber(text.size());
    bytes_ += text;
  }

  void Put(bool flag) { PutNumber(flag); }
  void Put(int64_t integer) { PutNumber(integer); }
  void Put(double real) { PutNumber(std::bit_cast<uint64_t>(real)); }
  void Put(const std::vector<Dim>& dims) { PutAll(dims); }
  void Put(const std::vector<std::string>& texts) { PutAll(texts); }

  template <typename T>
  void PutAll(const std::vector<T>& items) {
    PutNumber(items.size());
    for (const T& item : items) Put(item);
  }

  // Seven bits to a byte, since most numbers are small.
  void PutNumber(uint64_t number) {
    for (; number >= 0x80; number >>= 7) bytes_ += static_cast<char>(number | 0x80);
    bytes_ += static_cast<char>(number);
  }

  std::string bytes_;
};

}  // namespace

std::string Digest(const Graph& canonical) {
  Encoder encoder;
  encoder.Put(canonical);
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const uint8_t*>(encoder.bytes().data()), encoder.bytes().size(),
         reinterpret_cast<uint8_t*>(digest.data()));
  return digest;
}

}  // namespace kiln
