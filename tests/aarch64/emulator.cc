// There is no AArch64 linker among the tools, so this writes a static executable by hand: a few
// instructions that make the call and print the buffers, and one segment for each thing passed.

#include "tests/aarch64/emulator.h"

#include <elf.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace kiln {
namespace {

constexpr uint64_t kPage = 4096;
// The program exits with this plus the step's status, which sets it apart from qemu's failures.
constexpr int kExitBase = 64;

// The program's table follows: five arguments, the function, then address and size of each buffer,
// and two zeros.
constexpr uint32_t kStart[] = {
    0x10000213,  //       adr  x19, table
    0xa8c10660,  //       ldp  x0, x1, [x19], #16
    0xa8c10e62,  //       ldp  x2, x3, [x19], #16
    0xa8c11664,  //       ldp  x4, x5, [x19], #16
    0xd63f00a0,  //       blr  x5
    0x11010014,  //       add  w20, w0, #kExitBase
    0xa8c10a61,  // next: ldp  x1, x2, [x19], #16
    0xb40000a1,  //       cbz  x1, done
    0xd2800020,  //       mov  x0, #1 (stdout)
    0xd2800808,  //       mov  x8, #64 (write)
    0xd4000001,  //       svc  #0
    0x17fffffb,  //       b    next
    0x2a1403e0,  // done: mov  w0, w20
    0xd2800ba8,  //       mov  x8, #93 (exit)
    0xd4000001,  //       svc  #0
    0xd503201f,  //       nop
};

template <typename T>
std::string_view BytesOf(const T* data, size_t count) {
  return {reinterpret_cast<const char*>(data), count * sizeof(T)};
}

uint64_t WholePages(uint64_t bytes) { return (bytes + kPage - 1) / kPage * kPage; }

class Executable {
 public:
  // Each returns the address of its copy of `bytes`.
  uint64_t AddCode(std::string_view bytes) { return AddSegment(bytes, 0, PF_R | PF_X); }
  uint64_t AddData(std::string_view bytes) {
    return AddSegment(bytes, WholePages(bytes.size() + 1) - bytes.size(), PF_R | PF_W);
  }

  // The segment table comes last, so that the segments' offsets do not depend on its size.
  std::string Finish(uint64_t entry) && {
    const Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = EM_AARCH64,
        .e_version = EV_CURRENT,
        .e_entry = entry,
        .e_phoff = file_.size(),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = static_cast<Elf64_Half>(segments_.size())};
    file_.replace(0, sizeof header, BytesOf(&header, 1));
    file_ += BytesOf(segments_.data(), segments_.size());
    return std::move(file_);
  }

 private:
  uint64_t AddSegment(std::string_view bytes, uint64_t padding, uint32_t permissions) {
    const uint64_t size = WholePages(padding + bytes.size());
    const uint64_t address = next_address_;
    segments_.push_back({PT_LOAD, permissions, file_.size(), address, address, size, size, kPage});
    file_.append(padding, '\0').append(bytes).resize(WholePages(file_.size()));
    next_address_ += size + kPage;
    return address + padding;
  }

  std::string file_ = std::string(kPage, '\0');
  std::vector<Elf64_Phdr> segments_;
  uint64_t next_address_ = 0x10000000;
};

std::string BuildProgram(const StepCall& call) {
  Executable program;
  std::map<std::pair<const char*, size_t>, uint64_t> copies;
  std::vector<uint64_t> addresses;
  for (const absl::Span<char> buffer : call.buffers) {
    uint64_t& copy = copies[{buffer.data(), buffer.size()}];
    if (copy == 0) copy = program.AddData({buffer.data(), buffer.size()});
    addresses.push_back(copy);
  }
  std::vector<uint64_t> table = {
      program.AddData(BytesOf(addresses.data(), addresses.size())),
      program.AddData(BytesOf(call.arguments.data(), call.arguments.size())),
      static_cast<uint64_t>(call.begin),
      static_cast<uint64_t>(call.end),
      program.AddData(std::string(call.scratch_bytes, '\xff')),
      program.AddCode(call.code) + call.entry};
  for (size_t i = 0; i < addresses.size(); ++i) {
    table.insert(table.end(), {addresses[i], call.buffers[i].size()});
  }
  table.insert(table.end(), {0, 0});
  const uint64_t start = program.AddCode(
      absl::StrCat(BytesOf(kStart, std::size(kStart)), BytesOf(table.data(), table.size())));
  return std::move(program).Finish(start);
}

// Runs `program` with its output going to a file, and returns its wait status.
absl::StatusOr<int> Emulate(const std::string& program, const std::string& output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT,
                                   0600);
  const char* const command[] = {KILN_QEMU, program.c_str(), nullptr};
  pid_t child;
  const int error =
      posix_spawn(&child, KILN_QEMU, &actions, nullptr, const_cast<char* const*>(command), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return absl::ErrnoToStatus(error, KILN_QEMU);
  int status;
  if (waitpid(child, &status, 0) < 0) return absl::ErrnoToStatus(errno, "waitpid");
  return status;
}

}  // namespace

absl::StatusOr<StepStatus> RunOnAarch64(const StepCall& call) {
  std::string folder = std::filesystem::temp_directory_path() / "kiln-aarch64-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return absl::ErrnoToStatus(errno, folder);
  const absl::Cleanup remove = [&] { std::filesystem::remove_all(folder); };
  const std::string program = folder + "/program";
  const std::string output = folder + "/buffers";
  std::ofstream(program, std::ios::binary) << BuildProgram(call);
  std::filesystem::permissions(program, std::filesystem::perms::owner_all);

  ABSL_ASSIGN_OR_RETURN(const int status, Emulate(program, output));
  if (!WIFEXITED(status) || WEXITSTATUS(status) < kExitBase ||
      WEXITSTATUS(status) >= kExitBase + 32) {
    return absl::InternalError(
        absl::StrCat("the emulated step crashed, with wait status ", status));
  }
  std::ifstream printed(output, std::ios::binary);
  for (const absl::Span<char> buffer : call.buffers) {
    std::string contents(buffer.size(), '\0');
    if (!printed.read(contents.data(), std::ssize(contents))) {
      return absl::InternalError("the emulated step's buffers were cut short");
    }
    // An input may be in read-only memory.
    if (!std::ranges::equal(contents, buffer)) std::ranges::copy(contents, buffer.begin());
  }
  return static_cast<StepStatus>(WEXITSTATUS(status) - kExitBase);
}

}  // namespace kiln
