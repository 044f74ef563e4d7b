// The tensors that `kiln run` reads and writes.

#ifndef KILN_CLIENT_CLI_RUN_FILES_H_
#define KILN_CLIENT_CLI_RUN_FILES_H_

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/frontend/load.h"
#include "compiler/reference/symbol_sizes.h"
#include "tensor/tensor.h"

namespace kiln {

// Reads the files of --input=NAME=FILE.npy options. The result is by input.
absl::StatusOr<std::map<int, Tensor>> ReadInputs(const Model& model,
                                                 std::span<const std::string> options);

// The sizes that --dim=SYMBOL=N options and the shapes of the given inputs fix.
absl::StatusOr<SymbolSizes> ReadSymbolSizes(const Model& model,
                                            std::span<const std::string> options,
                                            const std::map<int, Tensor>& given);

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// Writes each tensor to a file of its own directly in `folder`, whatever its name, and gives the
// paths. The file is NAME.npy unless that cannot be a file's name or is taken.
absl::StatusOr<std::vector<std::filesystem::path>> WriteTensors(
    const std::filesystem::path& folder, std::span<const NamedTensor> tensors);

}  // namespace kiln

#endif  // KILN_CLIENT_CLI_RUN_FILES_H_
