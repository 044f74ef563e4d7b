#include "compiler/cpu/object_linker.h"

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace kiln::cpu {
namespace {

template <typename Record>
std::vector<Record> ReadRecords(std::string_view bytes) {
  std::vector<Record> records(bytes.size() / sizeof(Record));
  std::memcpy(records.data(), bytes.data(), records.size() * sizeof(Record));
  return records;
}

// Replaces `width` bits, from bit `shift` up, of the 32-bit word at `place`.
void SetField(char* place, int shift, int width, int64_t value) {
  const uint32_t mask = ((uint64_t{1} << width) - 1) << shift;
  uint32_t word;
  std::memcpy(&word, place, sizeof word);
  word = (word & ~mask) | ((static_cast<uint32_t>(value) << shift) & mask);
  std::memcpy(place, &word, sizeof word);
}

// Makes the instruction at offset `from` refer to offset `to`. The two architectures number their
// relocations apart. AArch64 addresses by page, which is why a block is loaded at a page's start.
absl::Status Relocate(uint32_t type, int64_t from, int64_t to, std::string& bytes) {
  char* const place = &bytes[from];
  const auto set_page_offset = [&](int scale) { SetField(place, 10, 12, (to & 0xfff) >> scale); };
  switch (type) {
    case R_X86_64_PC32:
      SetField(place, 0, 32, to - from);
      break;
    case R_AARCH64_ADR_PREL_PG_HI21: {
      const int64_t pages = (to >> 12) - (from >> 12);
      SetField(place, 29, 2, pages);
      SetField(place, 5, 19, pages >> 2);
      break;
    }
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC:
      set_page_offset(0);
      break;
    case R_AARCH64_LDST16_ABS_LO12_NC:
      set_page_offset(1);
      break;
    case R_AARCH64_LDST32_ABS_LO12_NC:
      set_page_offset(2);
      break;
    case R_AARCH64_LDST64_ABS_LO12_NC:
      set_page_offset(3);
      break;
    case R_AARCH64_LDST128_ABS_LO12_NC:
      set_page_offset(4);
      break;
    default:
      return absl::InternalError(absl::StrCat("generated code has a relocation of type ", type));
  }
  return absl::OkStatus();
}

class Linker {
 public:
  explicit Linker(std::string_view object) : object_(object) {
    Elf64_Ehdr header;
    std::memcpy(&header, object.data(), sizeof header);
    sections_ =
        ReadRecords<Elf64_Shdr>(object.substr(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)));
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type != SHT_SYMTAB) continue;
      symbols_ = ReadRecords<Elf64_Sym>(Contents(section));
      names_ = Contents(sections_[section.sh_link]);
    }
  }

  absl::StatusOr<MachineCode> Link(absl::Span<const std::string> entry_names) {
    MachineCode code;
    ABSL_RETURN_IF_ERROR(PlaceSections(code.bytes));
    ABSL_RETURN_IF_ERROR(ApplyRelocations(code.bytes));
    absl::flat_hash_map<std::string_view, int64_t> functions;
    for (const Elf64_Sym& symbol : symbols_) {
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) functions[Name(symbol)] = Offset(symbol);
    }
    for (const std::string& name : entry_names) code.entries.push_back(functions.at(name));
    return code;
  }

 private:
  std::string_view Contents(const Elf64_Shdr& section) const {
    return object_.substr(section.sh_offset, section.sh_size);
  }
  std::string_view Name(const Elf64_Sym& symbol) const { return &names_[symbol.st_name]; }
  int64_t Offset(const Elf64_Sym& symbol) const {
    return sections_[symbol.st_shndx].sh_addr + symbol.st_value;
  }

  // Records each section's offset in the block as its address.
  absl::Status PlaceSections(std::string& bytes) {
    for (Elf64_Shdr& section : sections_) {
      if ((section.sh_flags & SHF_ALLOC) == 0) continue;
      if ((section.sh_flags & SHF_WRITE) != 0) {
        return absl::InternalError("generated code has writable data");
      }
      const uint64_t alignment = std::max<uint64_t>(section.sh_addralign, 1);
      section.sh_addr = (bytes.size() + alignment - 1) / alignment * alignment;
      bytes.resize(section.sh_addr);
      bytes += Contents(section);
    }
    return absl::OkStatus();
  }

  absl::Status ApplyRelocations(std::string& bytes) const {
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type != SHT_RELA) continue;
      const int64_t start = sections_[section.sh_info].sh_addr;
      for (const Elf64_Rela& relocation : ReadRecords<Elf64_Rela>(Contents(section))) {
        const Elf64_Sym& symbol = symbols_[ELF64_R_SYM(relocation.r_info)];
        if (symbol.st_shndx == SHN_UNDEF) {
          return absl::InternalError(absl::StrCat("generated code would call ", Name(symbol)));
        }
        ABSL_RETURN_IF_ERROR(Relocate(ELF64_R_TYPE(relocation.r_info), start + relocation.r_offset,
                                      Offset(symbol) + relocation.r_addend, bytes));
      }
    }
    return absl::OkStatus();
  }

  std::string_view object_;
  std::vector<Elf64_Shdr> sections_;
  std::vector<Elf64_Sym> symbols_;
  std::string_view names_;
};

}  // namespace

absl::StatusOr<MachineCode> LinkObject(std::string_view object,
                                       absl::Span<const std::string> entry_names) {
  return Linker(object).Link(entry_names);
}

}  // namespace kiln::cpu
