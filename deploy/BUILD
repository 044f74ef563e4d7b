load("@conda//:prefix.bzl", "PREFIX")
load("//bazel:version.bzl", "VERSION")
load("//deploy/packaging:rules.bzl", "bundle", "package_file")

bundle(
    name = "bundle",
    files = {
        "//:kiln": "bin/",
        "//:kiln-executor": "bin/",
        "//:kiln-server": "bin/",
        "//:kiln-worker": "bin/",
        "//client/mindspore/shim:libkiln_steps.so": "bin/kiln-steps/",
        "//examples:attention_scores.kiln": "share/kiln/",
    },
    libraries = "lib/kiln",
    license_folder = "share/licenses/kiln",
    tags = ["manual"],
)

package_file(
    name = "archive",
    srcs = [":bundle"],
    out = "kiln.tar.gz",
    tags = ["manual"],
    tool = "archive",
)

package_file(
    name = "base_layer",
    out = "base.tar.gz",
    arguments = [PREFIX],
    tags = ["manual"],
    tool = "base_layer",
)

package_file(
    name = "image",
    srcs = [
        # do not sort
        ":base_layer",
        ":archive",  # The last layer is the archive, byte for byte.
    ],
    out = "kiln-image.tar",
    arguments = [VERSION],
    tags = ["manual"],
    tool = "image",
)
