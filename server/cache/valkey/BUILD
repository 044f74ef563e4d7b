# A client of Valkey or Redis: hiredis for the protocol, over a socket that may have TLS.

cc_library(
    name = "valkey",
    srcs = [
        "address.cc",
        "connection.cc",
        "socket.cc",
    ],
    hdrs = [
        "address.h",
        "connection.h",
        "socket.h",
    ],
    visibility = ["//server/cache:__pkg__"],
    deps = [
        "//process",
        "//process:secret_file",
        "@conda//:absl",
        "@conda//:hiredis",
        "@conda//:ssl",
    ],
)
