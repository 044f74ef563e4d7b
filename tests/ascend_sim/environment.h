#ifndef KILN_TESTS_ASCEND_SIM_ENVIRONMENT_H_
#define KILN_TESTS_ASCEND_SIM_ENVIRONMENT_H_

#include <string>
#include <vector>

namespace kiln::ascend_sim {

// The variables, as "NAME=value", under which a process finds Huawei's compiler and the stand-in
// CANN where it would find the real ones.
std::vector<std::string> Environment();

// Sets them in this process, and so in all that it starts from now on. Not thread-safe.
void EnterEnvironment();

}  // namespace kiln::ascend_sim

#endif  // KILN_TESTS_ASCEND_SIM_ENVIRONMENT_H_
