// kiln.v1.Compiler, through the generated stub, the C++ client and grpcurl.

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/ir/graph_proto.h"
#include "gmock/gmock.h"
#include "proto/compiler.grpc.pb.h"
#include "tests/harness/test_server.h"
#include "tests/service/fails_with.h"

namespace kiln::harness {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;

constexpr char kGraph[] = R"(graph g(x: float32[4,23], y: float32[4,23]) {
  a = Exp(x)
  b = Mul(y, 0.0)
  d = Sub(a, b)
  s = ReduceSum(d, axis=[1])
  return s, d
})";

class ApiTest : public testing::Test {
 protected:
  void Restart(std::vector<std::string> flags) { server_.emplace(std::move(flags)); }

  static v1::CompileRequest Request(std::vector<std::string> texts) {
    v1::CompileRequest request;
    request.set_target("cpu-avx2");
    for (std::string& text : texts) request.add_sources()->set_text(std::move(text));
    return request;
  }
  absl::StatusOr<v1::CompileResponse> Send(const v1::CompileRequest& request) {
    Connection& connection = client().connection();
    grpc::ClientContext context;
    v1::CompileResponse response;
    const absl::Status status = connection.Explain(
        v1::Compiler::Stub(connection.channel().value()).Compile(&context, request, &response));
    if (!status.ok()) return status;
    return response;
  }
  v1::CompileResult Compile(std::string text) { return Send(Request({text})).value().results(0); }
  Client& client() { return server_->client(); }
  v1::Stats stats() { return client().GetStats().value(); }

  std::optional<TestServer> server_{std::in_place};
};

TEST_F(ApiTest, ABatchHasAResultOrAnErrorForEachGraph) {
  v1::CompileRequest request =
      Request({kGraph, "graph g(x: float32[2]) { bad = Exq(x) return bad }"});
  ToProto(ModelOf(kGraph).graph, request.add_sources()->mutable_graph());
  request.add_sources()->set_kernel_info("{");
  request.add_sources()->set_digest(std::string(64, '0'));
  request.add_sources()->set_digest("short");
  request.add_sources();
  const v1::CompileResponse response = Send(request).value();

  std::vector<int> codes;
  for (const auto& result : response.results()) codes.push_back(result.error().code());
  ASSERT_THAT(codes, ElementsAre(0, 3, 0, 3, 5, 3, 3));
  EXPECT_THAT(response.results(1).error().message(), AllOf(HasSubstr("bad"), HasSubstr("Exq")));
  EXPECT_EQ(response.results(0).key(), response.results(2).key());
  EXPECT_GT(response.results(0).program().graph().nodes_size(), 0);
  EXPECT_EQ(stats().compiles(), response.results(0).program().kernels_size());
}

TEST_F(ApiTest, ADigestFindsTheProgramButCannotPoisonIt) {
  const v1::CompileResult first = Compile(kGraph);
  v1::CompileRequest request = Request({});
  request.add_sources()->set_digest(first.digest());
  const v1::CompileResult hit = Send(request).value().results(0);
  EXPECT_EQ(hit.key(), first.key());
  EXPECT_THAT(hit.cache(), testing::Each(v1::HIT));

  v1::CompileRequest lie = Request({ChainOfKernels(1)});
  lie.set_target("cpu-x86-64");
  lie.mutable_sources(0)->set_digest(first.digest());
  EXPECT_NE(Send(lie).value().results(0).digest(), first.digest());
  request.set_target("cpu-x86-64");
  EXPECT_EQ(Send(request).value().results(0).error().code(), grpc::NOT_FOUND);
}

TEST_F(ApiTest, EveryDifferenceThatMattersChangesTheKey) {
  std::set<std::string> keys = {Compile(kGraph).key()};
  for (const auto& change :
       std::vector<std::pair<std::string_view, std::string_view>>{{"0.0", "-0.0"},
                                                                  {"0.0", "1.0"},
                                                                  {"0.0", "1.0000001"},
                                                                  {"float32", "float16"},
                                                                  {"4,23", "42,3"},
                                                                  {"[1]", "[0]"},
                                                                  {"a, b", "b, a"},
                                                                  {"s, d", "d, s"}}) {
    const v1::CompileResult result = Compile(absl::StrReplaceAll(kGraph, {change}));
    EXPECT_FALSE(result.has_error()) << result.error().message();
    EXPECT_TRUE(keys.insert(result.key()).second) << change.second;
  }
  v1::CompileRequest request = Request({kGraph});
  request.set_flags("--opt_level=0");
  EXPECT_TRUE(keys.insert(Send(request).value().results(0).key()).second);
  request.set_target("CPU-AArch64");
  EXPECT_TRUE(keys.insert(Send(request).value().results(0).key()).second);
}

TEST_F(ApiTest, NamesOrderAndIgnoredFlagsDoNot) {
  const std::string key = Compile(kGraph).key();
  v1::CompileRequest request = Request({R"(graph other(p: float32[4,23], q: float32[4,23]) {
    m = Mul(q, 0.0)
    n = Sub(Exp(p), m)
    return ReduceSum(n, axis=[-1]), n
  })"});
  request.set_flags("--no_such_flag=1");
  const v1::CompileResponse response = Send(request).value();
  EXPECT_EQ(response.results(0).key(), key);
  EXPECT_THAT(response.results(0).cache(), testing::Each(v1::HIT));
  EXPECT_THAT(response.warnings(), ElementsAre(HasSubstr("no_such_flag")));
}

TEST_F(ApiTest, OnlyTheClientResolvesPlainCpu) {
  v1::CompileRequest request = Request({kGraph});
  request.set_target("cpu");
  EXPECT_THAT(Send(request), FailsWith(absl::StatusCode::kInvalidArgument, HasSubstr("cpu-avx2")));
  EXPECT_EQ(client().Compile(ModelOf(kGraph)).value().program->target(), Name(HostTarget()));
}

TEST_F(ApiTest, KernelsComeWithThePartsAskedFor) {
  const CompiledProgram compiled =
      client().Compile(ModelOf(ChainOfKernels(2)), {.parts = {.code = true}}).value();
  ASSERT_THAT(compiled.kernels, SizeIs(2));
  const std::vector<std::string> keys = {compiled.kernels[1].key, compiled.kernels[0].key};
  const auto code = client().GetKernels(keys, {.code = true}).value();
  EXPECT_EQ(code[0].code->code(), compiled.kernels[1].code->code());
  EXPECT_EQ(code[0].info, "");
  const auto texts = client().GetKernels(keys, {.info = true, .listing = true}).value();
  EXPECT_EQ(texts[1].code, nullptr);
  EXPECT_THAT(texts[1].info, HasSubstr(compiled.kernels[0].name));
  EXPECT_THAT(texts[1].listing, HasSubstr("ret"));
  EXPECT_THAT(client().GetKernels({compiled.key}, {}),
              FailsWith(absl::StatusCode::kNotFound, testing::_));

  v1::CompileRequest again = Request({});
  again.set_target(Name(HostTarget()));
  again.add_sources()->set_kernel_info(texts[1].info);
  EXPECT_EQ(Send(again).value().results(0).program().kernels(0).key(), keys[1]);
}

TEST_F(ApiTest, AscendKernelsWithoutBinariesHaveInfo) {
  const CompiledProgram compiled =
      client()
          .Compile(ModelOf(ChainOfKernels(1)), {.target = "Ascend910B2",
                                                .parts = {.code = true, .info = true},
                                                .with_binaries = false})
          .value();
  EXPECT_EQ(compiled.kernels[0].code, nullptr);
  EXPECT_THAT(compiled.kernels[0].info, HasSubstr("aicore"));
}

TEST_F(ApiTest, LargeMessagesArriveOrNameTheLimit) {
  const auto padded = [](int mebibytes) {
    return Request({absl::StrCat(kGraph, "\n#", std::string(mebibytes << 20, '.'))});
  };
  EXPECT_FALSE(Send(padded(5)).value().results(0).has_error());
  v1::CompileRequest many = Request(std::vector<std::string>(400, ChainOfKernels(10)));
  many.mutable_parts()->set_code(true);
  many.mutable_parts()->set_info(true);
  EXPECT_GT(Send(many).value().ByteSizeLong(), 4 << 20);

  Restart({"--max-graph-size=1MiB", "--max-nodes=5"});
  EXPECT_THAT(Send(padded(2)).value().results(0).error().message(),
              HasSubstr("--max-graph-size=1MiB"));
  EXPECT_THAT(Send(padded(10)),
              FailsWith(absl::StatusCode::kResourceExhausted, HasSubstr("--max-graph-size")));
  EXPECT_THAT(Compile(kGraph).error().message(), HasSubstr("--max-nodes=5"));
}

// The server's replies share the cached bytes, so this one costs no memory.
TEST_F(ApiTest, AReplyPastTwoGibibytesNamesTheLimit) {
  std::string text = "graph g(v0: float32[8]) {\n";
  for (int i = 0; i < 4000; ++i)
    absl::StrAppend(&text, "v", i + 1, " = Fused(v", i,
                    ") graph(x: float32[8]) { return Exp(x) }\n");
  v1::CompileRequest request = Request({text + "return v4000 }"});
  const v1::CompileResult one = Send(request).value().results(0);
  request.clear_sources();
  for (int64_t bytes = 0; bytes < 9 * (int64_t{1} << 28); bytes += one.ByteSizeLong()) {
    request.add_sources()->set_digest(one.digest());
  }
  EXPECT_THAT(Send(request),
              FailsWith(absl::StatusCode::kResourceExhausted, HasSubstr("limit of 2 GiB")));
  EXPECT_FALSE(Compile(kGraph).has_error());
}

TEST_F(ApiTest, ErrorsFromTheServerNameTheUsersNode) {
  // The back end rejects the kernel, and then the piece of it that holds the convolution.
  constexpr char kUnsupported[] = R"(graph g(x: float64[1,2,5,5], w: float64[3,2,3,3]) {
    culprit = Conv2D(Neg(x), w)
    return Exp(culprit)
  })";
  const std::string file = WriteFile("model.kiln", kUnsupported);
  EXPECT_THAT(client().CompileFile(file),
              FailsWith(absl::StatusCode::kUnimplemented,
                        AllOf(testing::StartsWith(file), HasSubstr("node \"culprit\""))));
  EXPECT_THAT(Compile(kUnsupported).error().message(), HasSubstr("node \"culprit\""));

  // It is deterministic, so it is remembered.
  server_->SignalChildren(SIGSTOP);
  EXPECT_THAT(client().CompileFile(file, {.timeout = absl::Seconds(20)}),
              FailsWith(absl::StatusCode::kUnimplemented, testing::_));
}

TEST_F(ApiTest, GrpcurlNeedsOnlyReflection) {
  const auto grpcurl = [&](std::string data, std::string method) {
    const Outcome outcome =
        Process({getenv("GRPCURL"), "-plaintext", "-d", data, server_->address(), method}).Wait();
    return outcome.out + outcome.err;
  };
  EXPECT_THAT(grpcurl("{}", "list"),
              AllOf(HasSubstr("kiln.v1.Compiler"), HasSubstr("grpc.health.v1.Health")));
  EXPECT_THAT(grpcurl(R"({"service": "kiln.v1.Compiler"})", "grpc.health.v1.Health/Check"),
              HasSubstr("\"SERVING\""));
  EXPECT_THAT(grpcurl(R"({"target": "cpu-avx2", "sources": [{"graph": {
                "inputs": [{"name": "x", "type": {"dtype": "FLOAT32", "shape": ["n"]}}],
                "nodes": [{"name": "y", "op": "Exp", "operands": ["x"]}],
                "outputs": [{"value": "y"}]}}]})",
                      "kiln.v1.Compiler/Compile"),
              HasSubstr("\"MISS\""));
  EXPECT_THAT(grpcurl("{}", "kiln.v1.Compiler/GetStats"), HasSubstr(R"("compiles": "1")"));
}

}  // namespace
}  // namespace kiln::harness
