load("//bazel:version.bzl", "VERSION")
load("//deploy/packaging:rules.bzl", "bundle", "package_file", "package_folder")

package(default_visibility = ["//visibility:public"])

TAG = "cp310-abi3-manylinux_2_28_x86_64"

exports_files(["run_pytest"])

cc_binary(
    name = "launcher",
    srcs = ["packaging/launcher.cc"],
)

# Apart from the sources, so that editing Python does not bundle the libraries again.
bundle(
    name = "bundle",
    files = {
        ":launcher": "kiln-%s.data/scripts/kiln" % VERSION,
        "//:kiln": "kiln/bin/",
        "//:kiln-executor": "kiln/bin/",
        "//:kiln-server": "kiln/bin/",
        "//:kiln-worker": "kiln/bin/",
        "//client/mindspore/shim:libkiln_steps.so": "kiln/bin/kiln-steps/",
        "//python/native:_native.abi3.so": "kiln/",
    },
    libraries = "kiln/lib",
    license_folder = "kiln-%s.dist-info/licenses" % VERSION,
    tags = ["manual"],
)

# The wheel's files, uncompressed: a folder for PYTHONPATH.
package_folder(
    name = "site_packages",
    srcs = [
        # do not sort
        "//:pyproject.toml",
        ":bundle",
    ] + glob(
        ["kiln/**"],
        exclude = ["**/__pycache__/**"],
    ),
    arguments = [
        VERSION,
        TAG,
    ],
    tags = ["manual"],
    tool = "site_packages",
)

package_file(
    name = "wheel",
    srcs = [":site_packages"],
    out = "kiln-%s-%s.whl" % (VERSION, TAG),
    tags = ["manual"],
    tool = "wheel",
)
