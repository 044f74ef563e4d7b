"""C++ code from .proto files."""

def kiln_proto_library(name, service = False, deps = [], imports = [], **kwargs):
    """Compiles NAME.proto, which may import any .proto file of its package.

    Args:
      name: the file's name without its extension.
      service: whether to generate gRPC stubs too.
      deps: the libraries of the files that it imports.
      imports: the .proto files of other packages that it imports.
      **kwargs: passed to cc_library.
    """
    stems = [name + ".pb"] + ([name + ".grpc.pb"] if service else [])
    sources = [stem + ".cc" for stem in stems]
    headers = [stem + ".h" for stem in stems]
    stubs = "--plugin=protoc-gen-grpc=$(execpath @conda//:grpc_cpp_plugin) --grpc_out=$(BINDIR)"
    native.genrule(
        name = name + "_generate",
        srcs = native.glob(["*.proto"]) + imports,
        outs = sources + headers,
        cmd = "$(execpath @conda//:protoc) -I. --cpp_out=$(BINDIR) %s $(execpath %s.proto)" %
              (stubs if service else "", name),
        tools = ["@conda//:grpc_cpp_plugin", "@conda//:protoc"],
    )
    native.cc_library(
        name = name,
        srcs = sources,
        hdrs = headers,
        copts = ["-w"],
        deps = deps + ["@conda//:grpc" if service else "@conda//:protobuf"],
        **kwargs
    )
