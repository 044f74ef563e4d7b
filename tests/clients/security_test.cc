// Who gets in, and what they can reach.

#include <signal.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "process/secret_file.h"
#include "proto/compiler.grpc.pb.h"
#include "server/auth/gate.h"
#include "server/auth/policy.h"
#include "tests/clients/fixtures.h"
#include "tests/harness/certificates.h"

namespace kiln::harness {
namespace {

namespace fs = std::filesystem;
using ::absl::StatusCode;
using ::absl_testing::IsOk;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// Whatever holds "SECRET" has leaked one of them.
constexpr char kCompileToken[] = "SECRET-for-compiling";
constexpr char kRunToken[] = "SECRET-for-running#1";
constexpr char kAdminToken[] = "SECRET-for-the-admin";
constexpr char kNewToken[] = "SECRET-that-is-rotated-in";
constexpr char kTokens[] =
    "\xEF\xBB\xBF# As an editor on Windows saves it.\r\n\r\n"
    "SECRET-for-compiling compile ci\r\n"
    "  SECRET-for-running#1\tCompile , execute  vision team # since May\r\n"
    "SECRET-for-the-admin admin";

auto Refused(StatusCode code, const char* why) {
  return FailsWith(code, AllOf(HasSubstr(why), Not(HasSubstr("SECRET"))));
}

int64_t PeakKibibytes(pid_t pid) {
  const std::string status = ReadFile(absl::StrCat("/proc/", pid, "/status"));
  return std::stoll(status.substr(status.find("VmHWM:") + 6));
}

// The server's files are mounted as Kubernetes does it: behind a link that is swapped.
class SecurityTest : public testing::Test {
 protected:
  void Mount(const Identity& identity, std::string_view tokens) {
    const fs::path version = NewFolder();
    fs::copy_file(identity.cert_file, version / "tls.crt");
    fs::copy_file(identity.key_file, version / "tls.key");
    std::ofstream(version / "tokens") << tokens;
    fs::create_directory_symlink(version, mount_ + ".new");
    fs::rename(mount_ + ".new", mount_);
  }

  TestServer& StartWithTokens() {
    Mount(authority_.Issue(), kTokens);
    const Identity mounted = {mount_ + "/tls.crt", mount_ + "/tls.key"};
    return server_.emplace(mounted.Flags({"--tokens-file=" + mount_ + "/tokens"}));
  }

  std::unique_ptr<Client> As(Connection::Options options) {
    options.address = server_->address();
    if (options.tls_ca_file.empty()) options.tls_ca_file = authority_.ca_file();
    return Connect(options);
  }

  const TestAuthority authority_;
  const std::string mount_ = NewFolder() + "/data";
  std::optional<TestServer> server_;
};

TEST_F(SecurityTest, ATokenHasItsRolesAndNoOthers) {
  TestServer& server = StartWithTokens();
  EXPECT_THAT(As({})->GetStats(), Refused(StatusCode::kUnauthenticated, "a token is required"));
  EXPECT_THAT(CompileFamily(*As({.token = "SECRET-for-compilinG", .fallback = "local"})),
              Refused(StatusCode::kUnauthenticated, "not in the server's --tokens-file"));
  EXPECT_EQ(CheckHealth(*As({})), Health::SERVING);

  const auto ci = As({.token_file = WriteFile("token", absl::StrCat(kCompileToken, "\r\n"))});
  EXPECT_THAT(CompileFamily(*ci), IsOk());
  EXPECT_THAT(ci->GetStats(), IsOk());
  EXPECT_THAT(OpenCounter(*ci),
              Refused(StatusCode::kPermissionDenied, "'execute', which the caller (ci)"));
  EXPECT_THAT(ListExecutorTargets(ci->connection()),
              Refused(StatusCode::kPermissionDenied, "execute"));
  EXPECT_EQ(LaunchCounter(*OpenCounter(*As({.token = kRunToken})).value()), 1);
  const auto admin = As({.token = kAdminToken});
  EXPECT_THAT(CompileFamily(*admin), Refused(StatusCode::kPermissionDenied, "'compile'"));
  EXPECT_THAT(admin->GetKernels({"00"}, {}), Refused(StatusCode::kPermissionDenied, "'compile'"));

  const Outcome end = server.process().Stop(SIGTERM);
  EXPECT_THAT(end.out + end.err, Not(HasSubstr("SECRET")));
}

TEST_F(SecurityTest, EveryMethodThatTheServerOffersHasARuleAndOnlyHealthIsOpen) {
  StartWithTokens();
  const auto list = [&](const std::string& service, std::string_view token = kAdminToken) {
    std::vector<std::string> argv = {getenv("GRPCURL"),
                                     "-cacert",
                                     authority_.ca_file(),
                                     "-H",
                                     absl::StrCat("authorization: bearer ", token),
                                     server_->address(),
                                     "list"};
    if (!service.empty()) argv.push_back(service);
    return std::vector<std::string>(
        absl::StrSplit(Process(argv).Wait().out, '\n', absl::SkipEmpty()));
  };
  EXPECT_THAT(list("", "unknown"), testing::IsEmpty());
  const Caller superuser = {.roles = ~0ULL};
  int methods = 0;
  for (const std::string& service : list("")) {
    for (const std::string& name : list(service)) {
      const std::string method = absl::StrCat("/", service, "/", name.substr(service.size() + 1));
      EXPECT_EQ(IsOpen(method), service == "grpc.health.v1.Health") << method;
      EXPECT_TRUE(IsOpen(method) || Authorize(superuser, method).ok()) << method;
      ++methods;
    }
  }
  EXPECT_GE(methods, 8);
  EXPECT_FALSE(Authorize(superuser, "/kiln.v1.Compiler/CompileAndMore").ok());
}

TEST_F(SecurityTest, AStrangersLargeMessagesAreNotTakenIn) {
  const pid_t pid = StartWithTokens().process().pid();
  const auto stranger = As({});
  EXPECT_EQ(CheckHealth(*stranger), Health::SERVING);
  const int64_t before = PeakKibibytes(pid);
  const std::string large(100 << 20, 'x');
  EXPECT_EQ(CheckHealth(*stranger, large), Health::SERVING);
  grpc::ClientContext context;
  v1::CompileRequest request;
  request.set_flags(large);
  v1::CompileResponse response;
  EXPECT_EQ(v1::Compiler::Stub(stranger->connection().channel().value())
                .Compile(&context, request, &response)
                .error_code(),
            grpc::UNAUTHENTICATED);
  EXPECT_LT(PeakKibibytes(pid) - before, 40 << 10);
}

TEST_F(SecurityTest, FilesAreFollowedButNotWhileTheyAreBroken) {
  TestServer& server = StartWithTokens();
  const std::string token_file = WriteFile("token", kCompileToken);
  const auto veteran = As({.token_file = token_file});
  EXPECT_THAT(CompileFamily(*veteran), IsOk());

  const auto breaks_nothing = [&](const char* complaint) {
    EXPECT_TRUE(Eventually([&] { return absl::StrContains(server.process().err(), complaint); }))
        << complaint;
    EXPECT_THAT(As({.token = kCompileToken})->GetStats(), IsOk());
    EXPECT_FALSE(As({})->GetStats().ok());
  };
  fs::resize_file(mount_ + "/tls.crt", 300);
  fs::resize_file(mount_ + "/tokens", 0);
  breaks_nothing("no whole certificate");
  breaks_nothing("the file is empty");
  const TestAuthority successor;
  Mount({successor.Issue().cert_file, successor.Issue().key_file},
        absl::StrCat(kNewToken, " comp"));
  breaks_nothing("not the key of the certificate");
  breaks_nothing("line 1: expected TOKEN ROLE");

  Mount(successor.Issue(), absl::StrCat(kNewToken, " compile\n"));
  EXPECT_TRUE(Eventually([&] { return absl::IsUnauthenticated(veteran->GetStats().status()); }));
  EXPECT_THAT(As({.token = kNewToken, .tls_ca_file = successor.ca_file()})->GetStats(), IsOk());
  // A client follows its own files too.
  std::ofstream(token_file) << kNewToken;
  std::ofstream(authority_.ca_file()) << ReadFile(successor.ca_file());
  EXPECT_THAT(CompileFamily(*veteran), IsOk());
  EXPECT_THAT(server.process().err(), Not(HasSubstr("SECRET")));
}

TEST_F(SecurityTest, ClientCertificatesStandInForTokensOrAddToThem) {
  const std::string client_ca = "--tls-client-ca-file=" + authority_.ca_file();
  const auto holding = [&](const Identity& identity, std::string token = "") {
    return As(
        {.token = token, .tls_cert_file = identity.cert_file, .tls_key_file = identity.key_file});
  };
  server_.emplace(authority_.Issue().Flags({client_ca}));
  EXPECT_EQ(LaunchCounter(*OpenCounter(*holding(authority_.Issue())).value()), 1);
  EXPECT_THAT(As({})->GetStats(), Refused(StatusCode::kUnauthenticated, "client certificate"));
  EXPECT_EQ(CheckHealth(*As({})), Health::SERVING);
  EXPECT_FALSE(
      CompileFamily(*holding(TestAuthority().Issue()), 0, {.timeout = absl::Milliseconds(500)})
          .ok());

  server_.emplace(
      authority_.Issue().Flags({client_ca, "--tokens-file=" + WriteFile("t", kTokens)}));
  EXPECT_THAT(holding(authority_.Issue(), kRunToken)->GetStats(), IsOk());
  EXPECT_THAT(holding(authority_.Issue())->GetStats(),
              Refused(StatusCode::kUnauthenticated, "token"));
  EXPECT_THAT(As({.token = kRunToken})->GetStats(),
              Refused(StatusCode::kUnauthenticated, "certificate"));

  EXPECT_TRUE(CertificateHolder("CN=ops,OU=kiln-admin").Has(Role::kAdmin));
  for (const char* subject : {"CN=a\\,OU=kiln-admin", "OU=kiln-admins", "CN=kiln-admin"}) {
    EXPECT_FALSE(CertificateHolder(subject).Has(Role::kAdmin)) << subject;
  }
}

TEST_F(SecurityTest, AClientChecksTheServerAndSaysWhatIsWrong) {
  server_.emplace(authority_.Issue("DNS:kiln.test").Flags());
  const TestServer plain;
  const std::string ca = "--tls-ca-file=" + authority_.ca_file();
  const std::string name = "--tls-server-name=kiln.test";
  const auto complaint = [&](std::vector<std::string> flags) {
    flags.insert(flags.begin(), {"stats", "--connect-timeout=500ms"});
    return RunKiln(flags, {"KILN_SERVER=" + server_->address()}).err;
  };
  const auto one_line = [](const std::string& pattern) {
    return testing::MatchesRegex("kiln: [^\n]*" + pattern + "[^\n]*\n");
  };
  EXPECT_EQ(complaint({ca, name, "--connect-timeout=1m"}), "");
  EXPECT_THAT(complaint({ca}), one_line("--tls-server-name"));
  EXPECT_THAT(complaint({"--tls-ca-file=" + TestAuthority().ca_file(), name}),
              one_line("certificate"));
  EXPECT_THAT(complaint({}), one_line("--tls-ca-file"));
  EXPECT_THAT(complaint({ca, "--server=" + plain.address()}), one_line("does not use TLS"));
  EXPECT_THAT(complaint({"--tls-ca-file=" + authority_.Issue().key_file}),
              one_line("no whole certificate"));
}

TEST_F(SecurityTest, AServerWithBadFilesDoesNotStart) {
  const Identity identity = authority_.Issue();
  const auto tokens = [](std::string_view text) { return "--tokens-file=" + WriteFile("t", text); };
  for (const auto& [flag, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"--tls-cert-file=" + identity.cert_file, "must be given together"},
           {"--tls-client-ca-file=" + authority_.ca_file(), "needs --tls-cert-file"},
           {"--tokens-file=" + mount_, "No such file"},
           {tokens("\n"), "empty"},
           {tokens("SECRET compile"), "at least 16"},
           {absl::StrCat("--tokens-file=", kRunToken), "not its content"},
           {absl::StrCat("--signing-key-file=", kRunToken), "not its content"},
           {tokens(absl::StrCat("\n\n", kRunToken)), "line 3: expected"},
           {tokens(absl::StrCat(kRunToken, " compile execute")), "put a comma"},
           {tokens(absl::StrCat(kRunToken, " compile ci\r", kRunToken, " admin")), "line 2"},
           {tokens(absl::StrCat("compile ", kRunToken)), "line 1: expected"},
           {tokens(absl::StrCat(kTokens, "\n", kRunToken, " admin")), "line 6: an earlier line"}}) {
    const Outcome run = RunKiln({"serve", "--listen=127.0.0.1:0", flag});
    EXPECT_EQ(run.exit_code, 1);
    EXPECT_THAT(run.err, AllOf(HasSubstr(complaint), Not(HasSubstr("SECRET"))));
  }
}

TEST_F(SecurityTest, AMistakeInTheOptionsOpensNothingAndShowsNoSecret) {
  const auto complaint = [](std::vector<std::string> flags) {
    flags.insert(flags.begin(), {"serve", "--listen=127.0.0.1:0"});
    return RunKiln(flags).err;
  };
  EXPECT_THAT(complaint({"--tokens-file="}), HasSubstr("--tokens-file: the file's name is empty"));
  EXPECT_THAT(complaint({"--token", kRunToken, absl::StrCat("--password=", kRunToken)}),
              AllOf(HasSubstr("no option --token"), Not(HasSubstr("SECRET"))));
  EXPECT_THAT(complaint(authority_.Issue("DNS:localhost", "test", /*days=*/-1).Flags()),
              HasSubstr("has expired"));
}

TEST(SecretFileTest, APipeGivesItsSecretEveryTime) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  ASSERT_EQ(write(ends[1], "word\n", 5), 5);
  close(ends[1]);
  const std::string path = absl::StrCat("/dev/fd/", ends[0]);
  EXPECT_EQ(ReadSecretFile("--file", path).value(), "word");
  EXPECT_EQ(ReadSecretFile("--file", path).value(), "word");
  close(ends[0]);
}

TEST(ExposureTest, BeyondLoopbackAServerNeedsTlsAndAuthentication) {
  const auto allows = [](const Gate::Options& options, const char* address = "[::]:1") {
    return options.CheckExposure("--listen", HostPort::Parse(address).value()).ok();
  };
  EXPECT_TRUE(allows({}, "127.0.0.2:1") && allows({}, "[::1]:1"));
  EXPECT_FALSE(allows({}) || allows({}, "0.0.0.0:1"));
  EXPECT_FALSE(allows({.tls_cert_file = "c"}) || allows({.tokens_file = "t"}));
  EXPECT_TRUE(allows({.tls_cert_file = "c", .tokens_file = "t"}));
  EXPECT_TRUE(allows({.tls_cert_file = "c", .tls_client_ca_file = "a"}));
  EXPECT_TRUE(allows({.insecure = true}));
}

TEST(ExposureTest, ATokenTravelsInTheClearOnlyOnLoopbackOrWhenToldTo) {
  TestServer server({"--tokens-file=" + WriteFile("tokens", kTokens)});
  EXPECT_THAT(server.client().GetStats(), Refused(StatusCode::kUnauthenticated, "required"));
  EXPECT_THAT(Connect({.address = server.address(), .token = kRunToken})->GetStats(), IsOk());
  // Opening a connection contacts nobody.
  Connection::Options far = {.address = server.address() + ",kiln.invalid:1", .token = kRunToken};
  EXPECT_THAT(Connection::Open(far), Refused(StatusCode::kFailedPrecondition, "in the clear"));
  far.insecure = true;
  EXPECT_THAT(Connection::Open(far), IsOk());
  EXPECT_THAT(Connection::Open({.address = server.address(), .token = "SECRET\r\nx: y"}),
              Refused(StatusCode::kInvalidArgument, "one word"));
}

TEST(ExposureTest, NoChildInheritsTheToken) {
  Process server({kKiln, "serve", "--listen=127.0.0.1:0", "--workers=1"},
                 {absl::StrCat("KILN_TOKEN=", kRunToken), "BYSTANDER=1"});
  ASSERT_TRUE(Eventually([&] { return !server.out().empty(); }));
  EXPECT_THAT(ReadFile(absl::StrCat("/proc/", ChildrenOf(server.pid()).at(0), "/environ")),
              AllOf(HasSubstr("BYSTANDER"), Not(HasSubstr("SECRET"))));
}

TEST(IsolationTest, SessionsOfOneProgramShareNoTensors) {
  TestServer server;
  auto first = OpenCounter(server.client()).value();
  EXPECT_EQ(LaunchCounter(*first), 1);
  const auto other = Connect({.address = server.address()});
  const CompiledProgram program = other->Compile(ModelOf(kCounter)).value();
  const auto empty = FailsWith(StatusCode::kFailedPrecondition, HasSubstr("was not uploaded"));
  EXPECT_THAT(Session::Open(other->connection(), program).value()->Launch(), empty);
  EXPECT_EQ(LaunchCounter(*OpenCounter(*other).value()), 1);
  EXPECT_EQ(LaunchCounter(*first), 2);
  first.reset();
  EXPECT_THAT(Session::Open(other->connection(), program).value()->Launch(), empty);
}

TEST(IsolationTest, WhatASilentOrKilledClientHeldIsFreed) {
  TestServer server({"--client-timeout=1500ms", "--max-sessions=1"});
  const auto holds_tensors = [&] {
    return absl::StrContains(ReadFile(absl::StrCat("/proc/", server.process().pid(), "/maps")),
                             "kiln-tensors");
  };
  const std::string graph = WriteFile("slow.kiln", "graph(x: float32[1000000]) { return Exp(x) }");
  for (const int signal : {SIGSTOP, SIGKILL}) {
    const Process client({kKiln, "run", graph, "--server=" + server.address(), "--random-inputs",
                          "--repeat=1000000"},
                         {});
    ASSERT_TRUE(Eventually(holds_tensors)) << client.err();
    kill(client.pid(), signal);
    EXPECT_TRUE(Eventually([&] { return !holds_tensors(); }));
    EXPECT_TRUE(Eventually([&] { return OpenCounter(server.client()).ok(); }));
  }
}

}  // namespace
}  // namespace kiln::harness
