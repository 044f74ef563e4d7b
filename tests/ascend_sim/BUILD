# A stand-in CANN for tests. See README.md.

package(default_testonly = True)

RUNTIME = "cann/lib64/libacl_rt.so"

OP_BASE = "cann/lib64/libnnopbase.so"

# Each library, its code, and the libraries that it needs.
LIBRARIES = [
    (RUNTIME, "acl", []),
    (
        OP_BASE,
        "aclnn:base",
        [RUNTIME],
    ),
    (
        "cann/lib64/libopapi.so",
        "aclnn:built_in_ops",
        [
            RUNTIME,
            OP_BASE,
        ],
    ),
    (
        "cann/opp/vendors/sample/op_api/lib/libcust_opapi.so",
        "aclnn:sample_ops",
        [
            RUNTIME,
            OP_BASE,
        ],
    ),
]

[cc_binary(
    name = name,
    srcs = needed,
    linkopts = [
        "-Wl,-soname," + name.split("/")[-1],
        "-Wl,--version-script=$(location //tests/ascend_sim/acl:exports.lds)",
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    deps = [
        "//tests/ascend_sim/" + code,
        "//tests/ascend_sim/acl:exports.lds",
    ],
) for name, code, needed in LIBRARIES]

filegroup(
    name = "libraries",
    srcs = [name for name, _, _ in LIBRARIES],
    visibility = [":__subpackages__"],
)

# A test that depends on this gets Huawei's compiler and the stand-in.
cc_library(
    name = "environment",
    srcs = ["environment.cc"],
    hdrs = ["environment.h"],
    data = glob(["doubles/*"]) + [
        "cann/opp/vendors/config.ini",
        ":libraries",
    ],
    visibility = ["//visibility:public"],
    deps = ["@ascend//:compiler"],
)

cc_binary(
    name = "enter",
    srcs = ["enter.cc"],
    visibility = ["//tests:__subpackages__"],
    deps = [":environment"],
)
