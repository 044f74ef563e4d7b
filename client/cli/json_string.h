#ifndef KILN_CLIENT_CLI_JSON_STRING_H_
#define KILN_CLIENT_CLI_JSON_STRING_H_

#include <string>
#include <string_view>

namespace kiln {

// `text` as a JSON string, quotes included. Bytes that are not UTF-8 become U+FFFD.
std::string JsonString(std::string_view text);

}  // namespace kiln

#endif  // KILN_CLIENT_CLI_JSON_STRING_H_
