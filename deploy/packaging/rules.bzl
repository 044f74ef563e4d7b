"""Rules that package Kiln for machines without its build environment. Tag their targets manual."""

load("@conda//:prefix.bzl", "PREFIX")

_TOOL_ATTRIBUTES = {
    "_python": attr.label(default = "@package_tools//:python", allow_single_file = True),
    "_tools": attr.label(default = "//deploy/packaging:tools"),
}

def _run_tool(ctx, tool, arguments, inputs, output):
    ctx.actions.run(
        executable = ctx.file._python,
        arguments = ["-BEs", "-m", "deploy.packaging." + tool] + arguments,
        inputs = inputs + ctx.files._tools,
        outputs = [output],
        mnemonic = "Package",
        progress_message = "Packaging %{output}",
        # Large, and quick to make again: they would push compiled code out of the disk cache.
        execution_requirements = {"no-cache": ""},
    )
    return [DefaultInfo(files = depset([output]), runfiles = ctx.runfiles([output]))]

def _bundle_impl(ctx):
    out = ctx.actions.declare_directory(ctx.label.name)
    arguments = ["--prefix", PREFIX, "--out", out.path]
    arguments += ["--libraries", ctx.attr.libraries, "--licenses", ctx.attr.license_folder]
    for target, path in ctx.attr.files.items():
        for file in target.files.to_list():
            arguments += ["--file", file.path, path + file.basename if path.endswith("/") else path]
    return _run_tool(ctx, "bundle", arguments, ctx.files.files, out)

bundle = rule(
    _bundle_impl,
    doc = "A folder, named as the target, of files that run from anywhere given glibc 2.28.",
    attrs = _TOOL_ATTRIBUTES | {
        "files": attr.label_keyed_string_dict(
            allow_files = True,
            doc = "Programs, shared objects and data, each with its path, or a folder ending in /.",
        ),
        "libraries": attr.string(mandatory = True, doc = "The folder for the libraries they need."),
        "license_folder": attr.string(mandatory = True, doc = "The folder for third parties' licences."),
    },
)

def _package_impl(ctx):
    arguments = ctx.attr.arguments + [file.path for file in ctx.files.srcs + [ctx.outputs.out]]
    return _run_tool(ctx, ctx.attr.tool, arguments, ctx.files.srcs, ctx.outputs.out)

package_file = rule(
    _package_impl,
    doc = "Runs a module of this folder on `arguments`, `srcs` and `out`, in that order.",
    attrs = _TOOL_ATTRIBUTES | {
        "tool": attr.string(mandatory = True),
        "arguments": attr.string_list(),
        "srcs": attr.label_list(allow_files = True),
        "out": attr.output(mandatory = True),
    },
)

def _package_folder_impl(ctx):
    out = ctx.actions.declare_directory(ctx.label.name)
    arguments = ctx.attr.arguments + [file.path for file in ctx.files.srcs + [out]]
    return _run_tool(ctx, ctx.attr.tool, arguments, ctx.files.srcs, out)

package_folder = rule(
    _package_folder_impl,
    doc = "As package_file, but it makes a folder that is named as the target.",
    attrs = _TOOL_ATTRIBUTES | {
        "tool": attr.string(mandatory = True),
        "arguments": attr.string_list(),
        "srcs": attr.label_list(allow_files = True),
    },
)
