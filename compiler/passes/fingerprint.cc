#include "compiler/passes/fingerprint.h"

#include <algorithm>
#include <string_view>

namespace kiln {
namespace {

uint64_t Mix(uint64_t hash, uint64_t value) {
  hash = (hash + value + 1) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 32);
}

uint64_t MixBytes(uint64_t hash, std::string_view bytes) {
  for (char byte : bytes.substr(0, 16)) hash = Mix(hash, static_cast<uint8_t>(byte));
  return hash;
}

}  // namespace

Fingerprint Fingerprint::OfInput(const TensorType& type) {
  uint64_t hash = static_cast<uint64_t>(type.dtype);
  for (const Dim& dim : type.shape) hash = Mix(hash, dim.is_constant() ? dim.constant() : -1);
  return {.hash = hash};
}

Fingerprint Fingerprint::OfOp(const Node& node) {
  const uint64_t hash = Mix(OfInput(node.type.tensor).hash, static_cast<uint64_t>(node.op));
  return {.hash = node.literal ? MixBytes(hash, node.literal->bytes()) : hash};
}

Fingerprint Fingerprint::OfBody(const Graph& body) {
  uint64_t hash = 0;
  for (const Node& node : body.nodes) hash += OfOp(node).hash;
  return {.hash = Mix(hash, body.outputs.size())};
}

void Fingerprint::AddOperand(const Fingerprint& operand) {
  depth = std::max(depth, operand.depth + 1);
  hash = Mix(hash, operand.hash);
}

}  // namespace kiln
