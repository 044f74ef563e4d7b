#ifndef KILN_CLIENT_CLI_SERVER_OPTIONS_H_
#define KILN_CLIENT_CLI_SERVER_OPTIONS_H_

#include "client/client.h"
#include "process/command_line.h"

// The options that several subcommands share.
namespace kiln {

inline void AddServerOptions(CommandLine& line, Connection::Options* options) {
  line.Option(
      "--server", &options->address,
      "HOST:PORT, or several with commas; by default $KILN_SERVER, or else an embedded server",
      "ADDR");
  line.Option("--cache-dir", &options->cache_dir, "The embedded server's cache folder", "DIR");
  line.Option("--token-file", &options->token_file, "The token for the server", "FILE");
  line.Option("--tls-ca-file", &options->tls_ca_file,
              "Use TLS, and trust servers that these authorities signed", "FILE");
  line.Option("--tls-cert-file", &options->tls_cert_file, "The client's certificate", "FILE");
  line.Option("--tls-key-file", &options->tls_key_file, "Its private key", "FILE");
  line.Option("--tls-server-name", &options->tls_server_name,
              "The name in the server's certificate, if it is not the address's", "NAME");
  line.Flag("--insecure", &options->insecure, "Send the token beyond loopback without TLS");
  line.Option("--fallback", &options->fallback,
              "With 'local', use an embedded server while no other answers", "local|none");
  line.Option("--connect-timeout", &options->connect_timeout,
              "How long to keep trying while no server answers; 0 is 10s, or 3s with a fallback");
}

inline void AddPlanningOptions(CommandLine& line, CompileOptions* options) {
  line.Option("--target", &options->target,
              "cpu, cpu-avx512, cpu-avx2, cpu-x86-64, cpu-aarch64, or a chip such as ascend910b2",
              "TARGET");
  line.Option("--flags", &options->flags, "Fusion flags, such as '--opt_level=2'", "FLAGS");
}

inline void AddCompileOptions(CommandLine& line, CompileOptions* options) {
  AddPlanningOptions(line, options);
  line.Option("--timeout", &options->timeout, "How long to wait for the server, for each graph");
}

}  // namespace kiln

#endif  // KILN_CLIENT_CLI_SERVER_OPTIONS_H_
