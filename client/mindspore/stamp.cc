#include "client/mindspore/stamp.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "absl/log/check.h"
#include "client/mindspore/embedded_files.h"
#include "runtime/arena.h"

namespace kiln::mindspore {
namespace {

template <typename T>
std::span<T> At(std::string& file, size_t offset, size_t count) {
  return {reinterpret_cast<T*>(file.data() + offset), count};
}

const Elf64_Ehdr& Header(std::string& file) { return At<Elf64_Ehdr>(file, 0, 1).front(); }

std::span<Elf64_Shdr> Sections(std::string& file) {
  return At<Elf64_Shdr>(file, Header(file).e_shoff, Header(file).e_shnum);
}

const Elf64_Shdr& Section(std::string& file, Elf64_Word type) {
  const std::span<Elf64_Shdr> sections = Sections(file);
  const auto found = std::ranges::find(sections, type, &Elf64_Shdr::sh_type);
  CHECK(found != sections.end());
  return *found;
}

void RenameFunction(std::string& file, std::string_view symbol) {
  const Elf64_Shdr& table = Section(file, SHT_DYNSYM);
  const auto symbols = At<Elf64_Sym>(file, table.sh_offset, table.sh_size / sizeof(Elf64_Sym));
  const auto function = std::ranges::find_if(symbols, [](const Elf64_Sym& entry) {
    return entry.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(entry.st_info) == STT_FUNC;
  });
  CHECK(function != symbols.end());
  char* name = file.data() + Sections(file)[table.sh_link].sh_offset + function->st_name;
  const size_t room = std::strlen(name);
  CHECK_LE(symbol.size(), room);
  std::fill(std::ranges::copy(symbol, name).out, name + room, '\0');
}

// With every bucket leading through all of the few symbols, the table holds for any names.
void ChainAllSymbols(std::string& file) {
  const Elf64_Shdr& table = Section(file, SHT_HASH);
  const auto words = At<Elf64_Word>(file, table.sh_offset, table.sh_size / sizeof(Elf64_Word));
  const std::span buckets = words.subspan(2, words[0]), chain = words.last(words[1]);
  std::ranges::fill(buckets, chain.size() - 1);
  for (size_t i = 1; i < chain.size(); ++i) chain[i] = i - 1;
}

// The new segment takes the entry of a note, which the loader does not need.
void AppendSegment(std::string& file, std::string_view content) {
  const auto segments = At<Elf64_Phdr>(file, Header(file).e_phoff, Header(file).e_phnum);
  const Elf64_Phdr* last = nullptr;
  Elf64_Phdr* note = nullptr;
  for (Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_LOAD) last = &segment;
    if (segment.p_type == PT_NOTE) note = &segment;
  }
  CHECK(last && note && note > last);
  const size_t offset = AlignUp(file.size(), last->p_align);
  const size_t address = AlignUp(last->p_vaddr + last->p_memsz, last->p_align);
  *note = {.p_type = PT_LOAD,
           .p_flags = PF_R | PF_X,
           .p_offset = offset,
           .p_vaddr = address,
           .p_paddr = address,
           .p_filesz = content.size(),
           .p_memsz = content.size(),
           .p_align = last->p_align};
  file.resize(offset);
  file.append(content);
}

}  // namespace

std::string Stamp(std::string_view symbol, std::string_view image) {
  std::string file(ShimLibrary());
  RenameFunction(file, symbol);
  ChainAllSymbols(file);
  AppendSegment(file, image);
  return file;
}

}  // namespace kiln::mindspore
