filegroup(
    name = "tools",
    srcs = glob(["*.py"]),
    visibility = ["//visibility:public"],
)
