#ifndef KILN_SERVER_CACHE_SERVICE_H_
#define KILN_SERVER_CACHE_SERVICE_H_

#include <memory>

#include "server/cache/cache.h"
#include "server/compiler.h"
#include "server/observe/monitor.h"

namespace grpc {
class Service;
}

namespace kiln {

// kiln.v1.Cache. Its calls are rare and long, so each blocks a thread of gRPC's synchronous pool.
std::unique_ptr<grpc::Service> NewCacheService(Cache* cache, Compiler* compiler, Monitor* monitor);

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_SERVICE_H_
