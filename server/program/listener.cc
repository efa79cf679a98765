#include "server/program/listener.h"

#include <array>
#include <chrono>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "base/units.h"
#include "server/monitoring/logging.h"

namespace baton::server {
namespace {

using boost::asio::ip::tcp;
using boost::system::error_code;

constexpr std::chrono::milliseconds kBackoffAfterFailure{50};

error_code Listen(tcp::acceptor& acceptor, const tcp::endpoint& endpoint) {
  error_code cause;
  if (acceptor.open(endpoint.protocol(), cause)) return cause;
  if (acceptor.set_option(tcp::acceptor::reuse_address(true), cause)) return cause;
  if (acceptor.bind(endpoint, cause)) return cause;
  return acceptor.listen(UINT16_MAX, cause);
}

}  // namespace

Result<std::unique_ptr<Listener>> Listener::Open(boost::asio::io_context& context,
                                                 const std::string& address, bool exposed) {
  const auto refuse = [&address](Code code, std::string_view cause) {
    return Error(code, "could not listen on {}: {}", Quote(address), cause);
  };

  const std::size_t colon = address.rfind(':');
  Result<std::int64_t> port = ParseInteger(address.substr(colon + 1));
  if (colon == std::string::npos || colon == 0 || !port.ok() || *port < 0 || *port > UINT16_MAX) {
    return refuse(Code::kInvalidArgument, "it is not HOST:PORT, with a port of up to 65535");
  }
  const std::string host = address.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');

  error_code cause;
  std::set<boost::asio::ip::address> addresses;
  for (const auto& entry :
       tcp::resolver(context).resolve(bracketed ? host.substr(1, host.size() - 2) : host, "0",
                                      tcp::resolver::numeric_service, cause)) {
    if (!exposed && !entry.endpoint().address().is_loopback()) {
      return refuse(Code::kInvalidArgument,
                    "an address beyond loopback needs --tls-cert, --tls-key and --tokens, or else "
                    "--insecure");
    }
    addresses.insert(entry.endpoint().address());
  }
  if (cause) return refuse(Code::kInvalidArgument, cause.message());

  auto listener = std::make_unique<Listener>();
  for (const boost::asio::ip::address& one : addresses) {
    tcp::acceptor acceptor(context);
    cause = Listen(acceptor, {one, static_cast<std::uint16_t>(*port)});
    if (cause == boost::asio::error::address_in_use) {
      return refuse(Code::kUnavailable, "the address is already in use");
    }
    if (cause) continue;  // A name may also have an address of a family that this machine lacks.
    listener->is_loopback_ &= one.is_loopback();
    port = acceptor.local_endpoint().port();
    listener->bound_sockets_.push_back({std::move(acceptor), boost::asio::steady_timer(context)});
  }
  if (listener->bound_sockets_.empty()) return refuse(Code::kUnavailable, cause.message());
  listener->address_ = fmt::format("{}:{}", host, *port);
  return listener;
}

void Listener::Start(std::function<void(Socket)> take) {
  take_ = std::move(take);
  for (BoundSocket& bound : bound_sockets_) Accept(bound);
}

void Listener::Close() {
  for (BoundSocket& bound : bound_sockets_) bound.acceptor.close();
}

void Listener::Accept(BoundSocket& bound) {
  bound.acceptor.async_accept([this, &bound](const error_code& failure, Socket socket) {
    if (!bound.acceptor.is_open()) return;
    if (!failure) {
      bound.failing = false;
      take_(std::move(socket));
      return Accept(bound);
    }
    // Most likely out of descriptors. The connection waits in the kernel until there is one.
    if (!std::exchange(bound.failing, true)) {
      const std::string cause = failure.message();
      const std::array<LogField, 1> fields = {{{"cause", cause}}};
      LogEvent("could not accept a connection; will try again", fields);
    }
    bound.backoff.expires_after(kBackoffAfterFailure);
    bound.backoff.async_wait([this, &bound](const error_code&) { Accept(bound); });
  });
}

}  // namespace baton::server
