cc_binary(
    name = "planning",
    srcs = ["planning.cc"],
    # As the server sets it for its workers.
    env = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"},
    deps = [
        "//compiler:plan",
        "//compiler/frontend",
        "//compiler/ir",
        "//compiler/ir:graph_proto",
        "//examples:transformer",
        "//proto:graph",
        "//server/worker:allocator",
        "@conda//:absl",
        "@conda//:benchmark",
    ],
)
