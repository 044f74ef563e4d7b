workspace(name = "kiln")

load("//bazel:repositories.bzl", "kiln_repositories")

kiln_repositories()
