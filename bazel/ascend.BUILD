# Huawei's files, which only tests may use.

package(
    default_testonly = True,
    default_visibility = ["//visibility:public"],
)

# CANN's runtime headers, as "acl/acl.h".
cc_library(
    name = "acl_headers",
    hdrs = glob(["include/**/*.h"]),
    includes = ["include"],
)

# The folder that holds the compiler's bin/ and lib/. It is too large to pass around as data.
cc_library(
    name = "compiler",
    defines = ['KILN_BISHENGIR=\\"%{prefix}/bishengir\\"'],
)
