#include "server/program/http_server.h"

#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <chrono>
#include <utility>

#include "server/quota/http_buffer.h"

namespace baton::server {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;

using HttpRequest = http::request<http::empty_body>;
using HttpResponse = http::response<http::string_body>;

constexpr std::chrono::seconds kExchangeTimeMax{10};

HttpResponse PlainText(http::status status, std::string text) {
  HttpResponse response(status, 11, std::move(text));
  response.set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
  response.set(http::field::allow, "GET, HEAD");
  response.keep_alive(false);
  response.prepare_payload();
  return response;
}

HttpResponse Respond(const HttpRequest& request, const HttpServer::Sources& sources) {
  if (request.method() != http::verb::get && request.method() != http::verb::head) {
    return PlainText(http::status::method_not_allowed, "only GET and HEAD are allowed\n");
  }
  const auto path = request.target().substr(0, request.target().find('?'));
  if (path == "/metrics") return PlainText(http::status::ok, sources.metrics());
  if (path == "/livez") return PlainText(http::status::ok, "alive\n");
  if (path != "/readyz") {
    return PlainText(http::status::not_found, "try /metrics, /livez or /readyz\n");
  }
  const std::string_view why_not = sources.why_not_ready();
  if (why_not.empty()) return PlainText(http::status::ok, "ready\n");
  return PlainText(http::status::service_unavailable, std::string(why_not) + "\n");
}

}  // namespace

// Owned by the operation under way.
class HttpServer::Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  explicit Exchange(Listener::Socket socket) : stream_(std::move(socket)) {}

  void Start(const Sources& sources) {
    stream_.expires_after(kExchangeTimeMax);
    http::async_read(
        stream_, buffer_, request_,
        [self = shared_from_this(), &sources](beast::error_code failure, std::size_t) {
          self->Answer(failure ? PlainText(http::status::bad_request, failure.message() + "\n")
                               : Respond(self->request_, sources));
        });
  }

  void Close() { stream_.close(); }

 private:
  void Answer(HttpResponse response) {
    response_ = std::move(response);
    if (request_.method() == http::verb::head) response_.body().clear();
    http::async_write(stream_, response_,
                      [self = shared_from_this()](beast::error_code, std::size_t) {});
  }

  beast::tcp_stream stream_;
  HttpBuffer buffer_;
  HttpRequest request_;
  HttpResponse response_;
};

void HttpServer::Serve(Listener::Socket socket) {
  std::erase_if(exchanges_, [](const std::weak_ptr<Exchange>& one) { return one.expired(); });
  // The oldest makes way, so that silent connections cannot keep a probe out.
  if (exchanges_.size() == kConnectionsMax) {
    exchanges_.front().lock()->Close();
    exchanges_.pop_front();
  }
  const auto exchange = std::make_shared<Exchange>(std::move(socket));
  exchanges_.push_back(exchange);
  exchange->Start(sources_);
}

}  // namespace baton::server
