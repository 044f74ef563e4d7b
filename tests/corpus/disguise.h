#ifndef KILN_TESTS_CORPUS_DISGUISE_H_
#define KILN_TESTS_CORPUS_DISGUISE_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace kiln {

// The same kernel under another name, with its tensors renamed and its ops in a random order in
// which each still follows those whose results it uses. `kernel_info` must be a valid dump.
std::string Disguise(std::string_view kernel_info, uint64_t seed);

}  // namespace kiln

#endif  // KILN_TESTS_CORPUS_DISGUISE_H_
