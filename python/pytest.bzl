"""Tests that import the built `kiln` package."""

def pytest(name, srcs, python = "@frameworks//:python", data = [], args = [], tags = [], **kwargs):
    """Runs pytest on `srcs`, with the package importable and the `kiln` command on the path.

    Args:
      name: the test's.
      srcs: the test files, and the modules that they import from their folder.
      python: an interpreter that has pytest and NumPy.
      data: other files, which the tests find by their paths from the repository's root.
      args: more arguments for pytest.
      tags: besides "python", by which the sanitizers' run leaves it out.
      **kwargs: as for sh_test.
    """
    tests = [src for src in srcs if src.endswith("_test.py")]
    native.sh_test(
        name = name,
        srcs = ["//python:run_pytest"],
        args = ["$(rootpath %s)" % file for file in [python] + tests] + args,
        data = srcs + data + [python, "//python:site_packages"],
        tags = tags + ["python"],
        **kwargs
    )
