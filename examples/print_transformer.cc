// Prints the training step of transformer.h as IR text, for the kiln command.

#include <iostream>

#include "compiler/ir/text.h"
#include "examples/transformer.h"

int main() {
  const absl::StatusOr<kiln::Graph> step = kiln::TransformerStep({});
  if (!step.ok()) {
    std::cerr << step.status().message() << '\n';
    return 1;
  }
  std::cout << kiln::ToText(*step);
}
