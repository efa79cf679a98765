#include "server/etcd/gateway.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <list>
#include <thread>
#include <utility>

#include "base/background_thread.h"
#include "base/error.h"
#include "server/access/pem.h"
#include "server/etcd/errors.h"
#include "server/etcd/handlers.h"
#include "server/etcd/http_socket.h"
#include "server/etcd/json_call.h"
#include "server/etcd/service.h"
#include "server/etcd/sniff.h"
#include "server/session/scoped_count.h"

namespace baton::server::etcd {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using std::chrono::milliseconds;

using HttpRequest = http::request<http::string_body>;

constexpr milliseconds kGatewayTick{100};
constexpr milliseconds kSniffPause{5};
constexpr std::size_t kSniffedBytesMax = 17 * kKiB;  // A record of TLS.
// For a client to send what it has begun, or to take a response.
constexpr milliseconds kTransferTimeMax{10'000};
constexpr milliseconds kLingerTimeMax{1000};
constexpr milliseconds kIdleTimeMax{300'000};
// The largest request in base64, and room to lay it out.
constexpr std::uint64_t kBodyBytesMax = 2 * kRequestBytesMax;
// More are converted on another thread, or they would hold up new connections and health checks.
constexpr std::size_t kConvertedInlineBytesMax = 32 * kKiB;
// While a response is converted and written: itself, parsed, and as text twice.
constexpr std::uint64_t kBytesEachByteOfResponse = 4;

std::string_view FieldOf(const HttpRequest& request, const char* name) {
  const auto value = request[name];
  return {value.data(), value.size()};
}

// Without a length, the body comes in chunks.
std::string HeadOf(unsigned status, std::optional<std::size_t> body_bytes, bool keeps_alive) {
  return fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: application/json\r\n{}\r\n{}\r\n", status,
      std::string(http::obsolete_reason(http::int_to_status(status))),
      body_bytes ? fmt::format("Content-Length: {}", *body_bytes) : "Transfer-Encoding: chunked",
      keeps_alive ? "" : "Connection: close\r\n");
}

std::string ChunkOf(std::string_view line) {
  return fmt::format("{:x}\r\n{}\n\r\n", line.size() + 1, line);
}

}  // namespace

class Gateway::Loop final : public Executor {
 public:
  explicit Loop(Env given) : env(std::move(given)), thread_([this] { Run(); }) {}
  ~Loop() override {
    asio::post(events, [this] { is_closing = true; });
    thread_.join();
  }

  Detached Use(std::shared_ptr<asio::ssl::context> context) {
    co_await Enter();
    tls = std::move(context);
  }
  Detached Serve(int socket, std::string peer);

  const Env env;
  BackgroundThread converter{"baton-json"};
  asio::io_context events{1};
  // The rest on its thread.
  std::shared_ptr<asio::ssl::context> tls;  // Null for none.
  std::uint64_t body_bytes = 0;             // That all connections are reading or writing.
  bool is_closing = false;

 private:
  void Run();
  void Wake() override {
    asio::post(events, [this] { RunPosted(); });
  }

  std::list<Connection> connections_;
  std::thread thread_;
};

class Gateway::Connection {
 public:
  Connection(Loop& loop, int socket, const std::string& peer)
      : loop_(loop), socket_(loop.events, socket), peer_("http:" + peer), tls_(loop.tls) {}

  Task<> Run() {
    const Protocol protocol = co_await AwaitProtocol();
    if (protocol == Protocol::kGrpc) loop_.env.pass_to_grpc(socket_.Release());
    if (protocol != Protocol::kHttp) co_return;
    if (tls_ != nullptr && !is_tls_) {
      const grpc::Status in_the_clear(grpc::INVALID_ARGUMENT, "this port needs TLS; use https://");
      co_await Refuse(in_the_clear);
      co_return co_await Linger();
    }
    if (tls_ != nullptr) {
      const HttpSocket::Failure failure = co_await socket_.StartTls(*tls_);
      if (failure) co_return;
    }
    do {
      co_await ServeRequest();
      Release();
      Allow(kIdleTimeMax);
    } while (keeps_alive_);
    co_await Linger();
  }

  void Tick(Instant now) {
    if (now >= deadline_ || loop_.is_closing) socket_.Close();
    if (call_ != nullptr && socket_.HasHungUp()) call_->Cancel();
  }

 private:
  void Allow(milliseconds time) { deadline_ = Clock::System().Now() + time; }
  void Release() { loop_.body_bytes -= std::exchange(reserved_, 0); }

  // However large it is, one can go alone.
  bool Reserve(std::uint64_t bytes) {
    Release();
    const std::uint64_t limit = loop_.env.worker.server_state().limits->buffer_bytes();
    if (bytes > ConnectionQuota::kGuaranteedBytes && loop_.body_bytes > limit) return false;
    loop_.body_bytes += reserved_ = bytes;
    return true;
  }

  Task<grpc::Status> Convert(std::size_t bytes, std::function<grpc::Status()> convert) {
    if (bytes > kConvertedInlineBytesMax) co_await loop_.converter.Enter();
    const grpc::Status status = convert();
    co_await loop_.Enter();
    co_return status;
  }

  // To close with bytes unread would reset the connection, and the client could lose the refusal.
  Task<> Linger() {
    Allow(kLingerTimeMax);
    socket_.EndWriting();
    for (bool is_open = true; is_open;) {
      const HttpSocket::Failure failure = co_await socket_.AwaitBytes();
      is_open = !failure && socket_.Discard();
    }
  }

  Task<Protocol> AwaitProtocol() {
    Allow(kTransferTimeMax);
    for (std::size_t seen = 0;; co_await socket_.Sleep(kSniffPause)) {
      const HttpSocket::Failure failure = co_await socket_.AwaitBytes();
      const std::string bytes = failure ? "" : socket_.Peek(kSniffedBytesMax);
      if (bytes.empty()) co_return Protocol::kUndecided;
      is_tls_ = !absl::ascii_isalpha(bytes.front());
      if (std::exchange(seen, bytes.size()) == bytes.size()) continue;
      if (const Protocol protocol = Sniff(bytes); protocol != Protocol::kUndecided) {
        co_return protocol;
      }
    }
  }

  Task<> ServeRequest() {
    keeps_alive_ = is_head_ = false;
    HttpSocket::Parser parser;
    parser.body_limit(kBodyBytesMax);
    HttpSocket::Failure failure = co_await socket_.ReadHeader(parser);
    if (!failure) {
      const ServerState& state = loop_.env.worker.server_state();
      if (state.connections.IsSurplus(peer_) ||
          !Reserve(parser.content_length().value_or(parser.chunked() ? kBodyBytesMax : 0))) {
        co_return co_await Refuse(ToEtcd(ErrorOf(Fault::kTooManyRequests)));
      }
      if (!FieldOf(parser.get(), "Expect").empty()) co_await Write("HTTP/1.1 100 Continue\r\n\r\n");
      Allow(kTransferTimeMax);
      if (!parser.is_done()) failure = co_await socket_.ReadRest(parser);
    }
    if (failure == http::error::body_limit) {
      co_return co_await Refuse(ToEtcd(ErrorOf(Fault::kRequestTooLarge)));
    }
    if (failure == http::error::end_of_stream) co_return;
    if (failure) {
      const grpc::Status malformed(grpc::INVALID_ARGUMENT,
                                   "this is no HTTP/1.1 request: " + failure.message());
      co_return co_await Refuse(malformed);
    }
    keeps_alive_ = parser.get().keep_alive() && parser.get().version() == 11;
    is_head_ = parser.get().method() == http::verb::head;
    co_await Route(parser.get());
  }

  Task<> Route(HttpRequest& request) {
    const std::string target(request.target());
    const std::string path = target.substr(0, target.find('?'));
    if (path == "/version") {
      return Reply(200, fmt::format(R"({{"etcdserver":"{}","etcdcluster":"{}"}})", kServerVersion,
                                    kClusterVersion));
    }
    if (path == "/health") {
      const std::string_view why_not = loop_.env.why_not_ready();
      return Reply(why_not.empty() ? 200 : 503,
                   fmt::format(R"({{"health":"{}","reason":"{}"}})", why_not.empty(), why_not));
    }
    const auto* const method = MethodAt(path);
    if (method == nullptr) {
      return Refuse({path.starts_with("/v3/") ? grpc::UNIMPLEMENTED : grpc::NOT_FOUND,
                     WhyUnimplemented(path)});
    }
    if (request.method() != http::verb::post) {
      return Reply(405, Describe({grpc::UNIMPLEMENTED, "this path takes only POST"}));
    }
    // Or any web page could write to a server on its visitor's loopback.
    if (!FieldOf(request, "Origin").empty()) {
      return Refuse({grpc::PERMISSION_DENIED, "requests from web pages are refused"});
    }
    return Relay(*method, request);
  }

  Task<> Relay(const MethodDescriptor& method, HttpRequest& request) {
    const ScopedCount served(loop_.env.worker.calls_served);
    deadline_ = Instant::max();
    grpc::ByteBuffer message;
    const auto parse = [&] { return RequestFromJson(method, request.body(), message); };
    grpc::Status status = co_await Convert(request.body().size(), parse);
    std::string().swap(request.body());
    if (!status.ok()) co_return co_await Refuse(status);

    JsonCall call(loop_.env.worker, loop_);
    const std::string_view token = FieldOf(request, "Authorization");
    call.AddHeader(
        absl::StartsWithIgnoreCase(std::string(token), "Bearer ") ? "authorization" : "token",
        token);
    call.AddHeader("hasleader", FieldOf(request, "Grpc-Metadata-hasleader"));
    call.AddHeader("baton-peer", peer_);
    call_ = &call;
    co_await call.Start(loop_.env.channel, method, message);
    message.Clear();
    Release();
    co_await PassResponses(method, call);
    call_ = nullptr;
  }

  Task<> PassResponses(const MethodDescriptor& method, JsonCall& call) {
    const bool is_stream = method.server_streaming();
    bool has_begun = false;
    std::string json;
    grpc::Status status;
    for (grpc::ByteBuffer response; status.ok();) {
      const bool has_more = co_await call.Next(response);
      if (!has_more) break;
      status = co_await Spell(method, response, json);
      if (!status.ok()) call.Cancel();
      if (!status.ok() || !is_stream) continue;
      const std::string head = std::exchange(has_begun, true) ? "" : HeadOf(200, {}, keeps_alive_);
      co_await Write(head + ChunkOf(std::exchange(json, {})));
      Release();
    }
    const grpc::Status ended = co_await call.Finish();
    if (status.ok()) status = ended;
    if (!status.ok()) json = is_stream ? DescribeInStream(status) : Describe(status);
    if (has_begun) {
      const std::string error = status.ok() ? "" : ChunkOf(json);
      co_await Write(error + "0\r\n\r\n");
    } else {
      co_await Reply(HttpStatusOf(status.error_code()), json);
    }
  }

  Task<grpc::Status> Spell(const MethodDescriptor& method, grpc::ByteBuffer& response,
                           std::string& json) {
    const std::size_t bytes = response.Length();
    if (Reserve(kBytesEachByteOfResponse * bytes)) {
      return Convert(bytes, [&] { return ResponseToJson(method, response, json); });
    }
    response.Clear();
    // A request that may have written must not look as if it had been refused.
    const bool only_reads = method.server_streaming() || method.name() == "Range";
    return ToEtcd(ErrorOf(only_reads ? Fault::kTooManyRequests : Fault::kTimedOut));
  }

  Task<> Refuse(const grpc::Status& failure) {
    return Reply(HttpStatusOf(failure.error_code()), Describe(failure));
  }

  Task<> Reply(unsigned status, const std::string& body) {
    return Write(HeadOf(status, body.size(), keeps_alive_) + (is_head_ ? "" : body));
  }

  // A slow link gets a second for each megabyte.
  Task<> Write(std::string bytes) {
    Allow(kTransferTimeMax + milliseconds(bytes.size() / kKiB));
    const HttpSocket::Failure failure = co_await socket_.Write(bytes);
    deadline_ = Instant::max();
    if (!failure) co_return;
    keeps_alive_ = false;
    socket_.Close();
  }

  Loop& loop_;
  HttpSocket socket_;
  const std::string peer_;
  const std::shared_ptr<asio::ssl::context> tls_;
  Instant deadline_ = Instant::max();
  JsonCall* call_ = nullptr;
  std::uint64_t reserved_ = 0;
  bool is_tls_ = false;
  bool keeps_alive_ = false;
  bool is_head_ = false;
};

Detached Gateway::Loop::Serve(int socket, std::string peer) {
  co_await Enter();
  const auto connection = connections_.emplace(connections_.end(), *this, socket, peer);
  co_await connection->Run();
  connections_.erase(connection);
}

void Gateway::Loop::Run() {
  NameThisThread("baton-gateway");
  const Binding binding(*this);
  const auto running = asio::make_work_guard(events);
  for (Instant next_tick; !is_closing || !connections_.empty();) {
    events.run_one_until(next_tick);
    const Instant now = Clock::System().Now();
    if (now < next_tick && !is_closing) continue;
    for (Connection& connection : connections_) connection.Tick(now);
    next_tick = now + kGatewayTick;
    if (is_closing) events.poll();  // With a socket open, that might never return.
  }
}

Gateway::Gateway(Env env) : loop_(std::make_unique<Loop>(std::move(env))) {}

Gateway::~Gateway() = default;

// They have been checked as they were loaded. Whatever fails all the same fails the handshakes.
void Gateway::UseCertificates(const Certificates& certificates) {
  using Tls = asio::ssl::context;
  auto context = std::make_shared<Tls>(Tls::tls_server);
  SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  // A session that is resumed would not show its certificate again.
  SSL_CTX_set_session_cache_mode(context->native_handle(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(context->native_handle(), SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(context->native_handle(), 0);
  HttpSocket::Failure ignored;
  context->use_certificate_chain(asio::buffer(certificates.chain), ignored);
  context->use_private_key(asio::buffer(certificates.key), Tls::pem, ignored);
  if (const auto& authorities = certificates.client_authorities) {
    context->set_verify_mode(asio::ssl::verify_peer | asio::ssl::verify_fail_if_no_peer_cert);
    // Asio's own call cannot read them, since they come with their settings of trust.
    for (const Certificate& one : ValidCertificates(authorities->pem())) {
      X509_STORE_add_cert(SSL_CTX_get_cert_store(context->native_handle()), one.get());
    }
  }
  loop_->Use(std::move(context));
}

void Gateway::Adopt(int socket, std::string peer) { loop_->Serve(socket, std::move(peer)); }

}  // namespace baton::server::etcd
