#include "client/src/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <utility>

#include "base/error.h"
#include "base/quote.h"

namespace baton::client {
namespace {

constexpr std::string_view kDefaultPort = "7420";

Status NotAnAddress(std::string cause) { return {Code::kInvalidArgument, std::move(cause)}; }

bool IsPort(std::string_view text) {
  const char* const end = text.data() + text.size();
  std::uint16_t port = 0;
  const auto [rest, error] = std::from_chars(text.data(), end, port);
  return error == std::errc() && rest == end && port != 0;
}

bool FitsAName(std::string_view text) {
  return std::ranges::all_of(text, [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
           c == '-' || c == '_';
  });
}

// Says whether the host is loopback.
Result<bool> CheckHost(const std::string& host) {
  if (host.empty()) return NotAnAddress("it has no host");
  if (host.starts_with('[') && host.ends_with(']')) {
    const std::string inside = host.substr(1, host.size() - 2);
    const std::size_t zone = inside.find('%');
    in6_addr six{};
    if (inet_pton(AF_INET6, inside.substr(0, zone).c_str(), &six) != 1 ||
        (zone != std::string::npos && !FitsAName(inside.substr(zone + 1)))) {
      return NotAnAddress("its host is not an IPv6 address");
    }
    return IN6_IS_ADDR_LOOPBACK(&six) != 0;
  }
  if (!FitsAName(host)) return NotAnAddress("its host has a character that no name has");
  if (host.find_first_not_of("0123456789.") != std::string::npos) return host == "localhost";
  in_addr four{};
  if (inet_pton(AF_INET, host.c_str(), &four) != 1) {
    return NotAnAddress("its host is neither a name nor an IPv4 address");
  }
  return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

Result<Address> ParseHostAndPort(std::string_view text) {
  std::string host(text);
  std::string_view port = kDefaultPort;
  if (!text.starts_with('[') && std::ranges::count(text, ':') > 1) {
    host = '[' + host + ']';
  } else if (const std::size_t colon = text.rfind(':');
             colon != std::string_view::npos && !text.ends_with(']')) {
    host.erase(colon);
    port = text.substr(colon + 1);
  }
  const Result<bool> loopback = CheckHost(host);
  BATON_TRY(loopback);
  if (!IsPort(port)) return NotAnAddress("its port is not a number from 1 to 65535");
  return Address{fmt::format("{}:{}", host, port), *loopback};
}

Result<Address> ParseList(std::string_view text) {
  std::string targets;
  while (true) {
    const std::size_t comma = text.find(',');
    Result<Address> one = ParseHostAndPort(text.substr(0, comma));
    BATON_TRY(one);
    if (comma == std::string_view::npos) {
      return Address{targets + one->target, one->loopback && targets.empty()};
    }
    targets += one->target + ',';
    text.remove_prefix(comma + 1);
  }
}

Result<Address> ParseAnyForm(std::string_view text) {
  if (text.empty()) return NotAnAddress("it is empty");
  if (text.find('\0') != std::string_view::npos) return NotAnAddress("it has a zero byte");
  if (text.starts_with("unix:") || text.starts_with("unix-abstract:")) {
    return Address{std::string(text), true};
  }
  std::string_view scheme;
  const bool list = text.starts_with("ipv4:") || text.starts_with("ipv6:");
  if (text.starts_with("dns://")) {
    scheme = text.substr(0, text.rfind('/') + 1);
  } else if (list || text.starts_with("dns:")) {
    scheme = text.substr(0, text.find(':') + 1);
  } else if (text.find("://") != std::string_view::npos) {
    return NotAnAddress("it is a URL");
  } else if (text.find(',') != std::string_view::npos) {
    return NotAnAddress("it is a list");
  }
  text.remove_prefix(scheme.size());
  Result<Address> address = list ? ParseList(text) : ParseHostAndPort(text);
  BATON_TRY(address);
  // A name server of the address's own choice may say anything of localhost.
  if (scheme.starts_with("dns://") && scheme != "dns:///") address->loopback = false;
  address->target.insert(0, scheme);
  return address;
}

std::string_view Trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::vector<std::string_view> SplitItems(std::string_view text) {
  text = Trimmed(text);
  for (const std::string_view scheme : {"ipv4:", "ipv6:", "unix:", "unix-abstract:"}) {
    if (text.starts_with(scheme)) return {text};
  }
  std::vector<std::string_view> items;
  while (true) {
    const std::size_t comma = text.find(',');
    items.push_back(Trimmed(text.substr(0, comma)));
    if (comma == std::string_view::npos) return items;
    text.remove_prefix(comma + 1);
  }
}

}  // namespace

Result<Address> ParseAddress(std::string_view text) {
  Result<Address> address = ParseAnyForm(text);
  if (address.ok()) return address;
  return Error(Code::kInvalidArgument,
               "could not use the address {}: {}; write HOST:PORT, as in 127.0.0.1:7420",
               QuoteBriefly(text), address.status().message());
}

Result<std::vector<Address>> ParseAddresses(std::string_view text) {
  const std::vector<std::string_view> items = SplitItems(text);
  std::vector<Address> addresses;
  for (const std::string_view item : items) {
    if (item.empty() && items.size() > 1) {
      return Error(Code::kInvalidArgument, "could not use the addresses {}: one of them is empty",
                   QuoteBriefly(text));
    }
    Result<Address> address = ParseAddress(item);
    BATON_TRY(address);
    if (std::ranges::count(addresses, address->target, &Address::target) != 0) continue;
    addresses.push_back(*std::move(address));
  }
  return addresses;
}

}  // namespace baton::client
