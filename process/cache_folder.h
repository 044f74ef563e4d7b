#ifndef KILN_PROCESS_CACHE_FOLDER_H_
#define KILN_PROCESS_CACHE_FOLDER_H_

#include <string>

namespace kiln {

// Where a server keeps its cache unless it is told: $KILN_CACHE_DIR, or else among the user's
// caches.
std::string UserCacheDir();

}  // namespace kiln

#endif  // KILN_PROCESS_CACHE_FOLDER_H_
