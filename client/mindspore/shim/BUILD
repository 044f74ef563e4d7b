# The code that runs inside MindSpore's process.

package(default_visibility = ["//client/mindspore:__pkg__"])

EXPORTS = ["-Wl,--version-script=$(location exports.lds)"]

cc_library(
    name = "interfaces",
    hdrs = [
        "convention.h",
        "image.h",
        "step_library.h",
    ],
    visibility = [
        "//client/mindspore:__pkg__",
        "//tests/mindspore:__pkg__",
    ],
)

cc_binary(
    name = "linked_shim.so",
    srcs = [
        "shared_state.cc",
        "shared_state.h",
        "shim.cc",
    ],
    additional_linker_inputs = ["exports.lds"],
    copts = [
        "-fno-exceptions",
        "-fno-sanitize=all",
    ],
    # Stamping rewrites the hash table, and turns the note's segment into the image's.
    linkopts = EXPORTS + [
        "-Wl,--hash-style=sysv,--build-id,--strip-all,-z,defs",
        "-fno-sanitize=all",
        "-ldl",
    ],
    linkshared = True,
    deps = [
        ":interfaces",
        "//tensor",
    ],
)

# The toolchain gives everything a search path into the build's environment. Setting another one
# erases its text.
genrule(
    name = "shim",
    srcs = [":linked_shim.so"],
    outs = ["shim.so"],
    cmd = "$(location @conda//:patchelf) --set-rpath / --output $@ $< && " +
          "$(location @conda//:patchelf) --remove-rpath $@",
    tools = ["@conda//:patchelf"],
)

cc_binary(
    name = "libkiln_steps.so",
    srcs = ["step_library.cc"],
    additional_linker_inputs = ["exports.lds"],
    linkopts = EXPORTS,
    linkshared = True,
    visibility = [
        "//:__pkg__",
        "//deploy:__pkg__",
        "//python:__pkg__",
    ],
    deps = [
        ":interfaces",
        "//proto:program",
        "//runtime/cpu",
    ],
)
