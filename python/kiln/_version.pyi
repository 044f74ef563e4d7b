# The build writes this module from bazel/version.bzl.
__version__: str
