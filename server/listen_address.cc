#include "server/listen_address.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "base/error.h"
#include "base/quote.h"
#include "base/units.h"

namespace baton::server {
namespace {

using boost::asio::ip::tcp;
using boost::system::error_code;

error_code TryToBind(boost::asio::io_context& context, const tcp::endpoint& endpoint) {
  tcp::acceptor acceptor(context);
  error_code cause;
  if (acceptor.open(endpoint.protocol(), cause)) return cause;
  if (acceptor.set_option(tcp::acceptor::reuse_address(true), cause)) return cause;
  return acceptor.bind(endpoint, cause);
}

}  // namespace

Result<std::string> CheckListenAddress(const std::string& address, bool insecure) {
  const auto refuse = [&address](Code code, std::string_view cause) {
    return Error(code, "could not listen on {}: {}", Quote(address), cause);
  };

  const std::size_t colon = address.rfind(':');
  const Result<std::int64_t> port = ParseInteger(address.substr(colon + 1));
  if (colon == std::string::npos || colon == 0 || !port.ok() || *port < 0 || *port > UINT16_MAX) {
    return refuse(Code::kInvalidArgument, "it is not HOST:PORT, with a port of up to 65535");
  }
  const std::string host = address.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');

  boost::asio::io_context context;
  error_code cause;
  const auto endpoints =
      tcp::resolver(context).resolve(bracketed ? host.substr(1, host.size() - 2) : host,
                                     std::to_string(*port), tcp::resolver::numeric_service, cause);
  if (cause) return refuse(Code::kInvalidArgument, cause.message());

  bool usable = false;
  for (const auto& entry : endpoints) {
    if (!insecure && !entry.endpoint().address().is_loopback()) {
      return refuse(Code::kInvalidArgument,
                    "beyond loopback, anyone who can connect can read and write everything; pass "
                    "--insecure to allow that");
    }
    // A name may also have an address of a family that this machine lacks.
    cause = TryToBind(context, entry.endpoint());
    if (cause == boost::asio::error::address_in_use) {
      return refuse(Code::kUnavailable, "the address is already in use");
    }
    usable = usable || !cause;
  }
  if (!usable) return refuse(Code::kUnavailable, cause.message());
  return host;
}

}  // namespace baton::server
