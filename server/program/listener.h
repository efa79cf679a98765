#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <functional>
#include <list>
#include <memory>
#include <string>

#include "baton/status.h"

namespace baton::server {

// Accepts connections on every address of a HOST:PORT.
//
// Threads:  its context's one.
// Lifetime: the context no longer runs when it is destroyed.
class Listener {
 public:
  using Socket = boost::asio::ip::tcp::socket;

  // An address beyond loopback is refused unless `exposed`.
  static Result<std::unique_ptr<Listener>> Open(boost::asio::io_context& context,
                                                const std::string& address, bool exposed);

  // With the port that was picked for 0.
  const std::string& address() const { return address_; }

  bool is_loopback() const { return is_loopback_; }

  void Start(std::function<void(Socket)> take);
  void Close();

 private:
  struct BoundSocket {
    boost::asio::ip::tcp::acceptor acceptor;
    boost::asio::steady_timer backoff;
    bool failing = false;
  };

  void Accept(BoundSocket& bound);

  std::string address_;
  bool is_loopback_ = true;
  std::list<BoundSocket> bound_sockets_;
  std::function<void(Socket)> take_;
};

}  // namespace baton::server
