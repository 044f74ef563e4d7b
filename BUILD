load("//deploy/packaging:rules.bzl", "bundle")

exports_files([
    ".bazelrc",
    ".clang-tidy",
    "docs/onnx.md",
    "pyproject.toml",
])

# Kiln's programs find each other by being in one folder, so they are all linked in this package.
cc_binary(
    name = "kiln",
    data = [
        ":kiln-server",
        ":kiln-steps",
    ],
    visibility = ["//visibility:public"],
    deps = ["//client/cli:main"],
)

cc_binary(
    name = "kiln-server",
    data = [
        ":kiln-executor",
        ":kiln-worker",
    ],
    visibility = ["//visibility:public"],
    deps = ["//server:main"],
)

cc_binary(
    name = "kiln-executor",
    visibility = ["//visibility:public"],
    deps = ["//server/executor:main"],
)

# All of its code must come through this one library, which the build digest covers.
cc_binary(
    name = "kiln-worker",
    visibility = ["//visibility:public"],
    deps = ["//server/worker:main"],
)

# MindSpore's process loads it, and has its own oneDNN and C++ library under the usual names.
bundle(
    name = "kiln-steps",
    files = {"//client/mindspore/shim:libkiln_steps.so": "./"},
    libraries = "lib",
    license_folder = "licenses",
)
