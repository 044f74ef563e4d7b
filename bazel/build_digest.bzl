"""A digest of everything that a program is built from."""

_InputsInfo = provider("What a C++ target is built from.", fields = ["files", "options"])

_FILE_ATTRIBUTES = ["srcs", "hdrs", "textual_hdrs", "additional_compiler_inputs"]
_OPTION_ATTRIBUTES = ["copts", "cxxopts", "defines", "local_defines"]
_DEPENDENCY_ATTRIBUTES = ["deps", "implementation_deps"]

def _inputs_impl(target, ctx):
    # Another kind of rule could bring in code that the attributes above do not show.
    if ctx.rule.kind != "cc_library":
        fail("The build digest cannot see into %s, a %s." % (target.label, ctx.rule.kind))
    below = [
        dependency[_InputsInfo]
        for name in _DEPENDENCY_ATTRIBUTES
        for dependency in getattr(ctx.rule.attr, name, [])
    ]
    files = [file for name in _FILE_ATTRIBUTES for file in getattr(ctx.rule.files, name, [])]
    options = [
        "%s %s %s" % (target.label, name, getattr(ctx.rule.attr, name))
        for name in _OPTION_ATTRIBUTES
        if getattr(ctx.rule.attr, name, [])
    ]
    return [_InputsInfo(
        files = depset(files, transitive = [inputs.files for inputs in below]),
        options = depset(options, transitive = [inputs.options for inputs in below]),
    )]

_inputs = aspect(_inputs_impl, attr_aspects = _DEPENDENCY_ATTRIBUTES)

_SCRIPT = """
set -euo pipefail
out=$1 options=$2
shift 2
digest=$({ cat "$options"; sha256sum "$@" | cut -c1-64; } | sha256sum | cut -c1-64)
echo "#include \\"server/build_digest.h\\"
std::string_view kiln::BuildDigest() { return \\"$digest\\"; }" >"$out"
"""

def _build_digest_impl(ctx):
    inputs = ctx.attr.library[_InputsInfo]
    files = sorted(inputs.files.to_list() + ctx.files.toolchain, key = lambda file: file.short_path)
    options = ctx.actions.declare_file(ctx.label.name + ".options")
    ctx.actions.write(options, "\n".join(sorted(inputs.options.to_list())))
    ctx.actions.run_shell(
        inputs = files + [options],
        outputs = [ctx.outputs.out],
        command = _SCRIPT,
        arguments = [ctx.outputs.out.path, options.path] + [file.path for file in files],
        mnemonic = "BuildDigest",
    )

build_digest = rule(
    _build_digest_impl,
    doc = "Writes a C++ source that defines kiln::BuildDigest.",
    attrs = {
        "library": attr.label(
            aspects = [_inputs],
            doc = "All of the program's code. Its dependencies are followed.",
        ),
        "toolchain": attr.label_list(allow_files = True, doc = "Pins and compiler options."),
        "out": attr.output(),
    },
)
