package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "mindir",
    srcs = [
        "call.cc",
        "call.h",
        "decode.cc",
        "decode.h",
        "graph_reader.cc",
        "graph_reader.h",
        "import.cc",
        "item.cc",
        "item.h",
        "math_rules.cc",
        "rules.cc",
        "scalar_rules.cc",
        "shape_rules.cc",
        "storage.cc",
        "storage.h",
        "window_rules.cc",
    ],
    hdrs = [
        "import.h",
        "rules.h",
    ],
    deps = [
        "//compiler/frontend:importing",
        "//compiler/info",
        "//compiler/ir",
        "//proto:mind_ir",
        "//tensor",
        "@conda//:absl",
    ],
)
