#ifndef KILN_TESTS_SERVICE_FAILS_WITH_H_
#define KILN_TESTS_SERVICE_FAILS_WITH_H_

#include <string>

#include "gmock/gmock.h"

namespace kiln::harness {

// Matches a StatusOr. Abseil's StatusIs needs a library that the prebuilt package lacks.
MATCHER_P2(FailsWith, code, message, "") {
  *result_listener << arg.status();
  return arg.status().code() == code &&
         testing::Value(std::string(arg.status().message()), message);
}

}  // namespace kiln::harness

#endif  // KILN_TESTS_SERVICE_FAILS_WITH_H_
