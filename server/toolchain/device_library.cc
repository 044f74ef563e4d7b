// LLVM refuses the vendor's bitcode, which has types of its own. But bitcode ends with a symbol
// table for linkers (llvm/Object/IRSymtab.h), which can be read without the rest.

#include "server/toolchain/device_library.h"

#include <array>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace kiln {
namespace {

constexpr uint32_t kStringTableBlock = 23;
constexpr uint32_t kSymbolTableBlock = 25;
constexpr uint32_t kMaxTableWords = 16 << 20;

struct Range {
  uint32_t offset;
  uint32_t size;
};

struct TableHeader {
  uint32_t version;
  Range producer, modules, comdats, symbols;
};

struct Symbol {
  static constexpr uint32_t kUndefined = 1 << 3;

  Range name, ir_name;
  uint32_t comdat;
  uint32_t flags;
};

// The content of a top-level block that holds one blob, or nothing.
std::string ReadBlob(std::ifstream& file, uint32_t block) {
  // After the magic number, a block is a word with its id, a word with its length, and its words.
  // Two of those come before the blob.
  file.seekg(4);
  std::array<uint32_t, 2> header;
  while (file.read(reinterpret_cast<char*>(header.data()), sizeof header)) {
    const auto [opening, words] = header;
    if ((opening >> 2 & 0xFF) == block && words > 2 && words < kMaxTableWords) {
      std::string blob(size_t{4} * (words - 2), '\0');
      return file.ignore(8).read(blob.data(), std::ssize(blob)) ? blob : "";
    }
    file.seekg(std::streamoff{4} * words, std::ios::cur);
  }
  return "";
}

template <typename T>
std::optional<T> At(std::string_view bytes, size_t offset) {
  if (offset + sizeof(T) > bytes.size()) return std::nullopt;
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

std::set<std::string_view> DeclaredFunctions(std::string_view ir) {
  std::set<std::string_view> names;
  for (std::string_view line : absl::StrSplit(ir, '\n')) {
    if (!line.starts_with("declare ")) continue;
    line.remove_prefix(line.find('@') + 1);
    if (line.starts_with('"')) line.remove_prefix(1);
    if (!line.starts_with("llvm.")) names.insert(line.substr(0, line.find_first_of("\"(")));
  }
  return names;
}

}  // namespace

absl::StatusOr<std::set<std::string_view>> MissingRoutines(std::string_view device_ir,
                                                           const std::filesystem::path& library) {
  const auto unreadable = [&] {
    return absl::UnavailableError(absl::StrCat("cannot read the symbols of ", library.string()));
  };
  std::ifstream file(library, std::ios::binary);
  const std::string table = ReadBlob(file, kSymbolTableBlock);
  const std::string strings = ReadBlob(file, kStringTableBlock);
  const std::optional<TableHeader> header = At<TableHeader>(table, 0);
  if (!header) return unreadable();

  std::set<std::string_view> missing = DeclaredFunctions(device_ir);
  for (size_t i = 0; i < header->symbols.size; ++i) {
    const auto symbol = At<Symbol>(table, header->symbols.offset + i * sizeof(Symbol));
    if (!symbol || symbol->name.offset > strings.size()) return unreadable();
    if (symbol->flags & Symbol::kUndefined) continue;
    missing.erase(std::string_view(strings).substr(symbol->name.offset, symbol->name.size));
  }
  return missing;
}

}  // namespace kiln
