# The toolchain's own configuration finds the headers, so a library here is only its link flags.

package(default_visibility = ["//visibility:public"])

exports_files([
    "grpc_cpp_plugin",
    "patchelf",
    "protoc",
])

cc_library(
    name = "absl",
    linkopts = ["%{absl}"],
)

cc_library(
    name = "protobuf",
    linkopts = ["-lprotobuf"],
    deps = [":absl"],
)

cc_library(
    name = "grpc",
    linkopts = [
        "-lgrpc++",
        "-lgrpc",
        "-lgpr",
    ],
    visibility = [
        "@kiln//bench:__subpackages__",
        "@kiln//client:__subpackages__",
        "@kiln//proto:__pkg__",
        "@kiln//server:__subpackages__",
        "@kiln//tests:__subpackages__",
    ],
    deps = [":protobuf"],
)

cc_library(
    name = "grpc_reflection",
    linkopts = ["-lgrpc++_reflection"],
    visibility = ["@kiln//server:__subpackages__"],
    deps = [":grpc"],
)

# Static, so that a worker starts without relocating all of libLLVM.
cc_library(
    name = "llvm",
    linkopts = ["%{llvm}"] + [
        "-ldl",
        "-lrt",
        "-lz",
        "-lzstd",
    ],
    visibility = ["@kiln//compiler/cpu:__subpackages__"],
)

cc_library(
    name = "llvm_parser",
    testonly = True,
    linkopts = ["-lLLVMAsmParser"],
    visibility = ["@kiln//tests/ascend_sim:__subpackages__"],
    deps = [":llvm"],
)

cc_library(name = "json")

cc_library(name = "cli11")

cc_library(name = "dlpack")

cc_library(name = "httplib")

cc_library(
    name = "hiredis",
    linkopts = ["-lhiredis"],
)

cc_library(
    name = "prometheus",
    linkopts = ["-lprometheus-cpp-core"],
)

cc_library(
    name = "onnx_proto",
    defines = [
        "ONNX_ML=1",
        "ONNX_NAMESPACE=onnx",
    ],
    linkopts = ["-lonnx_proto"],
    deps = [":protobuf"],
)

# The operators' schemas and function bodies.
cc_library(
    name = "onnx",
    linkopts = ["-lonnx"],
    deps = [":onnx_proto"],
)

cc_library(
    name = "onednn",
    linkopts = ["-ldnnl"],
)

# GNU's runtime, which oneDNN and PyTorch use too: two thread pools would fight over the cores.
cc_library(
    name = "openmp",
    linkopts = ["-lgomp"],
)

cc_library(
    name = "sqlite",
    linkopts = ["-lsqlite3"],
)

cc_library(
    name = "crypto",
    linkopts = ["-lcrypto"],
)

cc_library(
    name = "ssl",
    linkopts = ["-lssl"],
    deps = [":crypto"],
)

cc_library(
    name = "zstd",
    linkopts = ["-lzstd"],
)

cc_library(
    name = "benchmark",
    linkopts = ["-lbenchmark"],
)

cc_library(
    name = "gtest",
    testonly = True,
    linkopts = [
        "-lgmock",
        "-lgtest",
    ],
    deps = [":absl"],
)

cc_library(
    name = "gtest_main",
    testonly = True,
    linkopts = ["-lgmock_main"],
    deps = [":gtest"],
)
