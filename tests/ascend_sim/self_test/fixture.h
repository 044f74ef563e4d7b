#ifndef KILN_TESTS_ASCEND_SIM_SELF_TEST_FIXTURE_H_
#define KILN_TESTS_ASCEND_SIM_SELF_TEST_FIXTURE_H_

#include <cstdlib>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "acl/error_codes/rt_error_codes.h"
#include "gtest/gtest.h"
#include "tests/harness/process.h"

namespace kiln::ascend_sim {

inline testing::AssertionResult Contains(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no \"" << part << "\" in " << text;
}

// Whether a call returned `expected`, and left an error text with `part` in it.
inline testing::AssertionResult Fails(int result, int expected, const std::string& part = "") {
  const char* read = aclGetRecentErrMsg();
  const std::string text = read ? read : "";
  if (result == expected) return Contains(text, part);
  return testing::AssertionFailure() << "returned " << result << ": " << text;
}

inline testing::AssertionResult Succeeds(int result) { return Fails(result, ACL_SUCCESS); }

// A fresh runtime with two cards, on the first of which the thread is. Work goes to its default
// stream.
class SimTest : public testing::Test {
 protected:
  SimTest() { Start("Ascend910B2"); }
  ~SimTest() override { aclFinalize(); }

  void Start(const char* chip) {
    setenv("ASCEND_SIM_CHIP", chip, 1);
    setenv("ASCEND_SIM_CARDS", "2", 1);
    setenv("ASCEND_SIM_FAULT", (folder_ + "/fault").c_str(), 1);
    setenv("ASCEND_SIM_REPORT", (folder_ + "/report").c_str(), 1);
    aclFinalize();
    EXPECT_TRUE(Succeeds(aclInit(nullptr)));
    EXPECT_TRUE(Succeeds(aclrtSetDevice(0)));
  }

  // Leaves a fault behind.
  static void NewContext() {
    aclrtContext context;
    EXPECT_TRUE(Succeeds(aclrtCreateContext(&context, 0)));
  }

  void Inject(const std::string& fault) const {
    std::rename(harness::WriteFile("fault", fault).c_str(), (folder_ + "/fault").c_str());
  }
  std::string Report() const { return harness::ReadFile(folder_ + "/report"); }

  static void* Allocate(size_t bytes) {
    void* pointer = nullptr;
    EXPECT_TRUE(Succeeds(aclrtMalloc(&pointer, bytes, ACL_MEM_MALLOC_HUGE_FIRST)));
    return pointer;
  }

  template <typename T = float>
  static void* Upload(const std::vector<T>& values) {
    const size_t bytes = values.size() * sizeof(T);
    void* pointer = Allocate(bytes);
    EXPECT_TRUE(
        Succeeds(aclrtMemcpy(pointer, bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE)));
    return pointer;
  }

  // Waits for no stream.
  template <typename T = float>
  static std::vector<T> Download(const void* pointer, size_t count) {
    std::vector<T> values(count);
    const size_t bytes = count * sizeof(T);
    EXPECT_TRUE(
        Succeeds(aclrtMemcpy(values.data(), bytes, pointer, bytes, ACL_MEMCPY_DEVICE_TO_HOST)));
    return values;
  }

  static int Wait() { return aclrtSynchronizeStream(nullptr); }

 private:
  const std::string folder_ = harness::NewFolder();
};

using Floats = std::vector<float>;
using Ints = std::vector<int32_t>;

}  // namespace kiln::ascend_sim

#endif  // KILN_TESTS_ASCEND_SIM_SELF_TEST_FIXTURE_H_
