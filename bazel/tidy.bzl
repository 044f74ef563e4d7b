"""clang-tidy as an aspect, so that Bazel caches the verdict on each source file."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def _tidy_impl(target, ctx):
    if CcInfo not in target:
        return []
    context = target[CcInfo].compilation_context
    tools = find_cpp_toolchain(ctx).compiler_executable.rpartition("/")[0]

    flags = ctx.actions.args()
    flags.add("--config=%s/x86_64-conda-linux-gnu-clang++.cfg" % tools)
    flags.add_all(ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts)
    flags.add_all([option.replace("$(BINDIR)", ctx.bin_dir.path) for option in getattr(ctx.rule.attr, "copts", [])])
    flags.add_all(context.quote_includes, before_each = "-iquote")
    flags.add_all(context.system_includes, before_each = "-isystem")
    flags.add_all(depset(transitive = [context.defines, context.local_defines]), format_each = "-D%s")

    embedded = getattr(ctx.rule.files, "additional_compiler_inputs", [])
    verdicts = []
    for source in getattr(ctx.rule.files, "srcs", []):
        if not source.is_source or source.extension != "cc":
            continue
        verdict = ctx.actions.declare_file("%s.tidy/%s" % (target.label.name, source.short_path))
        ctx.actions.run_shell(
            inputs = depset([source, ctx.file._checks] + embedded, transitive = [context.headers]),
            outputs = [verdict],
            command = '"${@:2}" && touch "$1"',
            arguments = [verdict.path, tools + "/clang-tidy", "--quiet", source.path, "--", flags],
            mnemonic = "ClangTidy",
            progress_message = "Linting " + source.short_path,
        )
        verdicts.append(verdict)
    return [OutputGroupInfo(tidy = depset(verdicts))]

tidy = aspect(
    _tidy_impl,
    attrs = {
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_checks": attr.label(default = "//:.clang-tidy", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
