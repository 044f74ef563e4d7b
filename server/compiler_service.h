#ifndef KILN_SERVER_COMPILER_SERVICE_H_
#define KILN_SERVER_COMPILER_SERVICE_H_

#include <memory>

#include "server/compile_handler.h"

namespace grpc {
class Service;
}

namespace kiln {

// kiln.v1.Compiler over gRPC's callback API: a call that has to wait holds no thread.
std::unique_ptr<grpc::Service> NewCompilerService(CompileHandler* handler);

}  // namespace kiln

#endif  // KILN_SERVER_COMPILER_SERVICE_H_
