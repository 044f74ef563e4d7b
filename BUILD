exports_files([".clang-tidy"])

# Kiln's programs find each other by being in one folder, so they are all linked in this package.
cc_binary(
    name = "kiln",
    visibility = ["//visibility:public"],
    deps = ["//client/cli:main"],
)
