#pragma once

// Includes Asio and Beast.

#include <poll.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <chrono>
#include <coroutine>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "server/quota/http_buffer.h"

namespace baton::server::etcd {

// A socket, with or without TLS, whose operations a coroutine can await. Each gives an error code.
//
// Threads: its context's one. One operation at a time.
class HttpSocket {
 public:
  using Failure = boost::system::error_code;
  using Parser = boost::beast::http::request_parser<boost::beast::http::string_body>;
  using Done = std::function<void(const Failure&, std::size_t)>;

  struct Step : std::suspend_always {
    explicit Step(std::function<void(Done)> how) : start(std::move(how)) {}

    void await_suspend(std::coroutine_handle<> waiter) {
      start([this, waiter](const Failure& outcome, std::size_t /*bytes*/) {
        failure = outcome;
        waiter.resume();
      });
    }
    Failure await_resume() const { return failure; }

    std::function<void(Done)> start;
    Failure failure;
  };

  // The address family matters only for asking a socket's addresses, which nobody here does.
  HttpSocket(boost::asio::io_context& context, int descriptor)
      : socket_(context, boost::asio::ip::tcp::v4(), descriptor), timer_(context) {}

  Step AwaitBytes() {
    return Step([this](Done done) {
      socket_.async_wait(Socket::wait_read,
                         [done = std::move(done)](const Failure& failure) { done(failure, 0); });
    });
  }
  Step Sleep(std::chrono::milliseconds time) {
    timer_.expires_after(time);
    return Step([this](Done done) {
      timer_.async_wait([done = std::move(done)](const Failure& failure) { done(failure, 0); });
    });
  }
  // What has arrived, which stays there to be read. Empty if the client has gone.
  std::string Peek(std::size_t bytes_max) {
    std::string bytes(bytes_max, '\0');
    bytes.resize(
        std::max<ssize_t>(0, recv(socket_.native_handle(), bytes.data(), bytes_max, MSG_PEEK)));
    return bytes;
  }
  // Drops what has arrived. Gives false if the client has gone.
  bool Discard() {
    constexpr std::size_t kBytesMax = 1 << 20;
    return recv(socket_.native_handle(), nullptr, kBytesMax, MSG_TRUNC) > 0;
  }
  void EndWriting() {
    Failure ignored;
    socket_.shutdown(Socket::shutdown_send, ignored);
  }
  int Release() { return socket_.release(); }

  Step StartTls(boost::asio::ssl::context& context) {
    tls_.emplace(socket_, context);
    return Step([this](Done done) {
      tls_->async_handshake(boost::asio::ssl::stream_base::server,
                            [done = std::move(done)](const Failure& failure) { done(failure, 0); });
    });
  }

  Step ReadHeader(Parser& parser) {
    unread_.BeginHeader();
    return OnStream([this, &parser](auto& stream, Done done) {
      boost::beast::http::async_read_header(stream, unread_, parser, std::move(done));
    });
  }
  Step ReadRest(Parser& parser) {
    unread_.BeginBody();
    return OnStream([this, &parser](auto& stream, Done done) {
      boost::beast::http::async_read(stream, unread_, parser, std::move(done));
    });
  }
  Step Write(std::string_view bytes) {
    return OnStream([bytes](auto& stream, Done done) {
      boost::asio::async_write(stream, boost::asio::buffer(bytes.data(), bytes.size()),
                               std::move(done));
    });
  }

  // These two at any time.
  bool HasHungUp() {
    pollfd asked{socket_.native_handle(), POLLRDHUP, 0};
    return !socket_.is_open() || poll(&asked, 1, 0) > 0;
  }
  void Close() {
    Failure ignored;
    socket_.close(ignored);
  }

 private:
  using Socket = boost::asio::ip::tcp::socket;

  template <typename Start>
  Step OnStream(Start start) {
    return Step([this, start](Done done) {
      tls_ ? start(*tls_, std::move(done)) : start(socket_, std::move(done));
    });
  }

  Socket socket_;
  boost::asio::steady_timer timer_;
  std::optional<boost::asio::ssl::stream<Socket&>> tls_;
  HttpBuffer unread_;
};

}  // namespace baton::server::etcd
