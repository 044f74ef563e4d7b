#ifndef KILN_PROCESS_BYTE_SIZE_H_
#define KILN_PROCESS_BYTE_SIZE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kiln {

// Reads "4096", "1.5MiB" or "10 gb". K, M, G and T alone or with B are powers of 1000, and with i
// or iB powers of 1024.
std::optional<int64_t> ParseByteSize(std::string_view text);

// "10GiB", to four digits.
std::string FormatByteSize(int64_t bytes);

}  // namespace kiln

#endif  // KILN_PROCESS_BYTE_SIZE_H_
