#include "compiler/info/kernel_name.h"

#include <bit>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace kiln::info {
namespace {

static_assert(std::endian::native == std::endian::little);

uint64_t LoadWord(std::string_view bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes.data(), bytes.size());
  return word;
}

uint64_t ShiftMix(uint64_t word) { return word ^ (word >> 47); }

}  // namespace

uint64_t NameHash(std::string_view text) {
  constexpr uint64_t kSeed = 0xc70f6907;
  constexpr uint64_t kMultiplier = 0xc6a4a7935bd1e995;
  uint64_t hash = kSeed ^ (text.size() * kMultiplier);
  for (; text.size() >= 8; text.remove_prefix(8)) {
    const uint64_t word = LoadWord({text.data(), 8});
    hash = (hash ^ (ShiftMix(word * kMultiplier) * kMultiplier)) * kMultiplier;
  }
  if (!text.empty()) hash = (hash ^ LoadWord(text)) * kMultiplier;
  return ShiftMix(ShiftMix(hash) * kMultiplier);
}

std::string ShortenOpNames(std::string_view names) {
  constexpr size_t kLimit = 80;
  if (names.size() <= kLimit) return std::string(names);
  const size_t last_word = names.rfind('_');
  const bool keeps_tail = last_word != names.npos && names.size() - last_word < kLimit;
  const std::string_view tail = keeps_tail ? names.substr(last_word) : "";
  return absl::StrCat(names.substr(0, kLimit - tail.size()), "_more", tail);
}

}  // namespace kiln::info
