#include "bench/service/echo.h"

#include "absl/log/check.h"

namespace kiln::bench {

EchoServer::EchoServer() : process_({"bench/service/echo_server"}) {
  CHECK(harness::Eventually([&] { return (address_ = process_.out()).ends_with('\n'); }))
      << process_.err();
  address_.pop_back();
  connection_ = Connection::Open({.address = address_}).value();
}

}  // namespace kiln::bench
