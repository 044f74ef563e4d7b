package(default_visibility = [":__subpackages__"])

cc_library(
    name = "vector_builder",
    hdrs = ["vector_builder.h"],
    deps = [
        "//tensor",
        "@conda//:llvm",
    ],
)

cc_library(
    name = "elementwise",
    srcs = ["elementwise.cc"],
    hdrs = ["elementwise.h"],
    deps = [
        ":vector_builder",
        "//compiler:comparison",
        "//compiler/cpu/math",
        "//compiler/ir",
        "@conda//:absl",
    ],
)

cc_library(
    name = "machine_code",
    srcs = [
        "machine_code.cc",
        "object_linker.cc",
        "object_linker.h",
    ],
    hdrs = ["machine_code.h"],
    deps = [
        "//tensor",
        "@conda//:absl",
        "@conda//:llvm",
    ],
)

cc_test(
    name = "instruction_test",
    srcs = [
        "elementwise_test.cc",
        "machine_code_test.cc",
    ],
    deps = [
        ":machine_code",
        ":vector_builder",
        "//compiler/cpu/testing",
        "@conda//:gtest",
        "@conda//:llvm",
    ],
)

cc_library(
    name = "compile",
    srcs = [
        "block_emitter.cc",
        "block_emitter.h",
        "compile.cc",
        "control_flow.cc",
        "control_flow.h",
        "fold.cc",
        "fold.h",
        "nest_emitter.cc",
        "nest_emitter.h",
        "step_frame.cc",
        "step_frame.h",
        "vector_memory.cc",
        "vector_memory.h",
    ],
    hdrs = ["compile.h"],
    visibility = [
        "//bench:__subpackages__",
        "//server:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":elementwise",
        ":machine_code",
        ":vector_builder",
        "//compiler/ir",
        "//compiler/schedule",
        "//proto:kernel",
    ],
)
