// httplib accepts connections and speaks HTTP. Its own way to serve them is a fixed pool of
// threads, all of which a few idle clients can hold, and then a liveness probe fails. So the
// connections are kept here.

#include "server/observe/http_server.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <optional>
#include <thread>
#include <utility>

#include "absl/status/status_macros.h"
#include "process/file_descriptor.h"
#include "server/observe/tls_context.h"

#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#define CPPHTTPLIB_NO_EXCEPTIONS
#include "httplib.h"

namespace kiln {
namespace {

constexpr int kMaxConnections = 128;
constexpr int kSilenceSeconds = 10;

// A connection's bytes, through TLS if there is any.
class Stream final : public httplib::Stream {
 public:
  Stream(int socket, SSL_CTX* tls) : socket_(socket), bytes_(BIO_new(BIO_f_buffer())) {
    if (tls != nullptr) BIO_push(bytes_, BIO_new_ssl(tls, /*client=*/0));
    BIO_push(bytes_, BIO_new_socket(socket, BIO_NOCLOSE));
  }
  ~Stream() override { BIO_free_all(bytes_); }

  std::optional<std::string> ClientSubject() const {
    SSL* session = nullptr;
    BIO_get_ssl(bytes_, &session);
    return session == nullptr ? std::nullopt : VerifiedSubject(session);
  }

  ssize_t read(char* data, size_t size) override { return BIO_read(bytes_, data, size); }
  ssize_t write(const char* data, size_t size) override {
    const int written = BIO_write(bytes_, data, size);
    return written > 0 && BIO_flush(bytes_) == 1 ? written : -1;
  }
  socket_t socket() const override { return socket_; }

  // Reads and writes block until the socket's timeout, and nobody asks for addresses.
  bool is_readable() const override { return true; }
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string&, int&) const override {}
  void get_local_ip_and_port(std::string&, int&) const override {}
  time_t duration() const override { return 0; }

 private:
  const int socket_;
  BIO* const bytes_;
};

struct Connection {
  explicit Connection(int accepted) : socket(accepted) {}
  ~Connection() {
    shutdown(socket.get(), SHUT_RDWR);
    thread.join();
  }

  bool HasHungUp() const {
    pollfd event = {.fd = socket.get(), .events = POLLRDHUP};
    return poll(&event, 1, 0) > 0;
  }

  const FileDescriptor socket;
  std::atomic<bool> in_handler, done;
  std::thread thread;
};

// Leaves each new connection, and the tidying up, to the thread that accepts.
class AcceptingThread final : public httplib::TaskQueue {
 public:
  explicit AcceptingThread(std::list<Connection>* connections) : connections_(*connections) {}

  bool enqueue(std::function<void()> start) override {
    on_idle();
    if (connections_.size() == kMaxConnections) {
      const auto slow = std::ranges::find_if(connections_, [](auto& c) { return !c.in_handler; });
      connections_.erase(slow == connections_.end() ? connections_.begin() : slow);
    }
    start();
    return true;
  }
  void on_idle() override {
    connections_.remove_if([](const Connection& connection) { return connection.done.load(); });
  }
  void shutdown() override { connections_.clear(); }

 private:
  std::list<Connection>& connections_;
};

class Listener final : public HttpServer, private httplib::Server {
 public:
  explicit Listener(HttpServer::Options options) : options_(std::move(options)) {
    new_task_queue = [this] { return new AcceptingThread(&connections_); };
    // The default, SO_REUSEPORT, would let a second server take half of the requests.
    set_socket_options([](int s) { httplib::set_socket_opt(s, SOL_SOCKET, SO_REUSEADDR, 1); });
    set_tcp_nodelay(true);
    set_idle_interval(1);
    set_read_timeout(kSilenceSeconds);
    set_write_timeout(kSilenceSeconds);
    set_payload_max_length(0);
    set_default_headers({options_.headers.begin(), options_.headers.end()});
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      Respond(request, response);
      return HandlerResponse::Handled;
    });
  }

  ~Listener() override {
    stop();
    if (accepting_.joinable()) accepting_.join();
  }

  absl::Status Start() {
    ABSL_RETURN_IF_ERROR(RenewTls());
    if (options_.port == 0) {
      options_.port = bind_to_any_port(options_.host);
    } else if (!bind_to_port(options_.host, options_.port)) {
      options_.port = -1;
    }
    if (options_.port < 0) {
      return absl::UnavailableError("the address is already in use, or is not allowed");
    }
    accepting_ = std::thread([this] { listen_after_bind(); });
    wait_until_ready();
    return absl::OkStatus();
  }

  int port() const override { return options_.port; }

 private:
  // What the current thread serves. httplib has no way to hand it to a handler.
  struct Exchange {
    Connection& connection;
    const Stream& stream;
  };
  static inline thread_local const Exchange* exchange_;

  absl::Status RenewTls() {
    if (!options_.tls_keys) return absl::OkStatus();
    TlsKeys current = options_.tls_keys();
    if (tls_keys_ == current) return absl::OkStatus();
    tls_keys_ = std::move(current);
    ABSL_ASSIGN_OR_RETURN(tls_, NewTlsContext(*tls_keys_));
    return absl::OkStatus();
  }

  bool process_and_close_socket(socket_t socket) override {
    // If this fails, the old certificate serves on.
    RenewTls().IgnoreError();
    Connection& connection = connections_.emplace_back(socket);
    connection.thread = std::thread([this, &connection, tls = tls_] {
      Serve(connection, tls.get());
      shutdown(connection.socket.get(), SHUT_WR);
      connection.done = true;
    });
    return true;
  }

  void Serve(Connection& connection, SSL_CTX* tls) {
    Stream stream(connection.socket.get(), tls);
    const Exchange exchange = {connection, stream};
    exchange_ = &exchange;
    bool closed = false;
    process_request(stream, "", 0, "", 0, /*close_connection=*/true, closed,
                    [](httplib::Request& request) { request.ranges.clear(); });
  }

  void Respond(const httplib::Request& request, httplib::Response& response) {
    if (request.method != "GET" && request.method != "HEAD") {
      response.status = httplib::MethodNotAllowed_405;
      response.set_header("Allow", "GET, HEAD");
      return;
    }
    Connection& connection = exchange_->connection;
    connection.in_handler = true;
    HttpResponse answer = options_.handler({
        .path = request.path,
        .query = request.params,
        .host = request.get_header_value("Host"),
        .authorization = request.get_header_value("Authorization"),
        .subject = exchange_->stream.ClientSubject(),
        .abandoned = [&connection] { return connection.HasHungUp(); },
    });
    connection.in_handler = false;
    response.status = answer.status;
    if (answer.status == httplib::Unauthorized_401) {
      response.set_header("WWW-Authenticate", "Bearer");
    }
    response.set_content(std::move(answer.body), std::string(answer.type));
  }

  HttpServer::Options options_;
  // Once the server has started, these belong to the thread that accepts.
  std::optional<TlsKeys> tls_keys_;
  std::shared_ptr<SSL_CTX> tls_;
  std::list<Connection> connections_;
  std::thread accepting_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Listen(Options options) {
  auto listener = std::make_unique<Listener>(std::move(options));
  ABSL_RETURN_IF_ERROR(listener->Start());
  return listener;
}

}  // namespace kiln
