"""External repositories, all made from local environments."""

def _files_impl(ctx):
    for path, text in ctx.attr.files.items():
        ctx.file(path, text, executable = False)

_files = repository_rule(_files_impl, attrs = {"files": attr.string_dict()})

def _link_flags(directory, prefix, suffix):
    names = [file.basename for file in directory.readdir()]
    return sorted([
        "-l" + name.removeprefix("lib").removesuffix(suffix)
        for name in names
        if name.startswith(prefix) and name.endswith(suffix)
    ])

def _conda_impl(ctx):
    toolchain = ctx.getenv("KILN_TOOLCHAIN")
    if not toolchain:
        fail("Run Bazel through ./bazelw, which installs the toolchain.")
    prefix = ctx.path(toolchain)
    for tool in ["protoc", "grpc_cpp_plugin", "patchelf"]:
        ctx.symlink(prefix.get_child("bin", tool), tool)
    ctx.file("prefix.bzl", "PREFIX = %r\n" % toolchain, executable = False)
    llvm_config = [prefix.get_child("bin", "llvm-config"), "--link-static", "--libs"]
    llvm = ctx.execute(llvm_config + ctx.attr.llvm_components)
    if llvm.return_code:
        fail(llvm.stderr)
    ctx.template("BUILD", Label("//bazel:conda.BUILD"), {
        '["%{absl}"]': repr(_link_flags(prefix.get_child("lib"), "libabsl_", ".so")),
        '["%{llvm}"]': repr(llvm.stdout.strip().split(" ")),
    }, executable = False)

_conda = repository_rule(_conda_impl, attrs = {"llvm_components": attr.string_list()})

def _install(ctx, environment):
    ctx.watch(Label("//bazel:env/%s.txt" % environment))
    install = ctx.execute([ctx.path(Label("//bazel:environment")), environment], timeout = 3600)
    if install.return_code:
        fail(install.stderr)
    return install.stdout.strip()

def _tools_impl(ctx):
    prefix = _install(ctx, ctx.attr.environment)
    for tool in ctx.attr.tools:
        ctx.symlink("%s/bin/%s" % (prefix, tool), tool)
    ctx.file("BUILD", "exports_files(%r)\n" % ctx.attr.tools)

_tools = repository_rule(_tools_impl, attrs = {"environment": attr.string(), "tools": attr.string_list()})

def _ascend_impl(ctx):
    prefix = _install(ctx, "ascend")
    ctx.symlink(prefix + "/include", "include")
    ctx.template("BUILD", Label("//bazel:ascend.BUILD"), {"%{prefix}": prefix}, executable = False)

_ascend = repository_rule(_ascend_impl)

def _python_headers_impl(ctx):
    include = _install(ctx, "python") + "/include"
    ctx.symlink(include + "/python3.10", "python")
    ctx.symlink(include + "/numpy", "include/numpy")
    ctx.symlink(Label("//bazel:python_headers.BUILD"), "BUILD")

_python_headers = repository_rule(_python_headers_impl)

def _rules(names, body):
    return "".join(["def {0}(**kwargs):\n    {1}\n".format(name, body.format(name)) for name in names])

# buildifier: disable=unnamed-macro
def kiln_repositories():
    """Declares the environments' repositories, and stand-ins for the rule sets that Bazel would download."""
    _conda(name = "conda", llvm_components = [
        "aarch64codegen",
        "aarch64desc",
        "object",
        "x86codegen",
        "x86desc",
    ])
    _tools(name = "package_tools", environment = "package", tools = ["python"])
    _tools(name = "test_tools", environment = "test", tools = ["grpcurl", "python", "qemu-execve-aarch64", "valkey-server"])
    _tools(name = "frameworks", environment = "frameworks", tools = ["python"])
    _python_headers(name = "python_headers")
    _ascend(name = "ascend")
    _files(name = "rules_cc", files = {
        "cc/BUILD": "",
        "cc/defs.bzl": _rules(
            ["cc_binary", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite"],
            "native.{}(**kwargs)",
        ),
    })
    _files(name = "rules_python", files = {
        "python/BUILD": "",
        "python/defs.bzl": _rules(["py_binary", "py_library", "py_test"], "pass"),
    })
    _files(name = "bazel_skylib", files = {
        "BUILD": "",
        "bzl_library.bzl": _rules(["bzl_library"], "pass"),
    })
