#include "server/cluster/options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "base/error.h"
#include "base/quote.h"

namespace baton::server {
namespace {

constexpr std::size_t kMemberNameBytesMax = 64;

bool IsMadeOf(std::string_view text, std::string_view others) {
  return !text.empty() && std::ranges::all_of(text, [others](char c) {
    return absl::ascii_isalnum(c) || others.find(c) != std::string_view::npos;
  });
}

}  // namespace

Status CheckMemberName(std::string_view name) {
  if (IsMadeOf(name, "._-") && name.size() <= kMemberNameBytesMax) return {};
  return Error(Code::kInvalidArgument,
               "a member's name is 1 to {} letters, digits or any of . _ -, and not {}",
               kMemberNameBytesMax, QuoteBriefly(name));
}

Status CheckMemberAddress(std::string_view address) {
  const std::size_t colon = address.rfind(':');
  const std::string_view host = address.substr(0, colon);
  const Result<std::int64_t> port = ParseInteger(address.substr(colon + 1));
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  const bool has_host =
      is_bracketed ? IsMadeOf(host.substr(1, host.size() - 2), ":.") : IsMadeOf(host, "._-");
  if (colon == std::string_view::npos || !has_host || !port.ok() || *port < 1 ||
      *port > UINT16_MAX) {
    return Error(Code::kInvalidArgument, "{} is not HOST:PORT, with a port from 1 to 65535",
                 QuoteBriefly(address));
  }
  if (host != "0.0.0.0" && host != "[::]") return {};
  return Error(Code::kInvalidArgument, "{} is no address at which others can reach a member",
               Quote(address));
}

Result<std::map<std::string, std::string>> ParseFounders(std::string_view text) {
  std::map<std::string, std::string> founders;
  const std::string list(text);
  for (const absl::string_view item : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(item, absl::MaxSplits('=', 1));
    const std::string name(absl::StripAsciiWhitespace(parts.first));
    const std::string address(absl::StripAsciiWhitespace(parts.second));
    if (address.empty()) {
      return Error(Code::kInvalidArgument, "{} is not NAME=HOST:PORT", QuoteBriefly(name));
    }
    BATON_TRY(CheckMemberName(name));
    BATON_TRY(CheckMemberAddress(address));
    for (const auto& [other_name, other_address] : founders) {
      if (other_name != name && other_address != address) continue;
      return Error(Code::kInvalidArgument, "{} is given twice",
                   Quote(other_name == name ? name : address));
    }
    founders.emplace(name, address);
  }
  if (founders.size() <= replication::Membership::kMembersMax) return founders;
  return Error(Code::kInvalidArgument, "a cluster may have at most {} members",
               replication::Membership::kMembersMax);
}

}  // namespace baton::server
