package(default_testonly = True)

# Not a test, since the models that it checks come from MindSpore. `run` exports some for it.
cc_binary(
    name = "check_models",
    srcs = ["check_models.cc"],
    data = ["//:kiln-server"],
    deps = [
        "//client",
        "//client:npy",
        "//client:session",
        "//process",
        "//process:command_line",
        "//tests/harness:process",
        "@conda//:absl",
    ],
)

cc_library(
    name = "model_writer",
    srcs = ["model_writer.cc"],
    hdrs = ["model_writer.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//proto:mind_ir",
        "@conda//:absl",
    ],
)

cc_test(
    name = "import_test",
    srcs = ["import_test.cc"],
    deps = [
        ":model_writer",
        "//compiler/frontend",
        "//compiler/ir",
        "//compiler/mindir",
        "//compiler/reference",
        "@conda//:gtest_main",
    ],
)
