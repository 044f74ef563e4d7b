#ifndef KILN_COMPILER_CPU_OBJECT_LINKER_H_
#define KILN_COMPILER_CPU_OBJECT_LINKER_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/cpu/machine_code.h"

namespace kiln::cpu {

// Lays the code and constants of an ELF object from LLVM end to end, and resolves its relocations.
// An undefined symbol, writable data or a relocation that needs the load address is an Internal
// error. The object's structure is trusted.
absl::StatusOr<MachineCode> LinkObject(std::string_view object,
                                       absl::Span<const std::string> entry_names);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_OBJECT_LINKER_H_
