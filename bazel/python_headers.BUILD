cc_library(
    name = "python_headers",
    hdrs = glob(["**/*.h"]),
    # The stable ABI of Python 3.10, so that one build serves every later release too.
    defines = [
        "Py_LIMITED_API=0x030A0000",
        "PY_SSIZE_T_CLEAN",
    ],
    includes = [
        "include",
        "python",
    ],
    visibility = ["//visibility:public"],
)
