#pragma once

// From a client's Security to what a new connection presents. Every call reads the files anew.
// Failures are INVALID_ARGUMENT, and never show a token or a key.

#include <optional>
#include <string>
#include <string_view>

#include "baton/client.h"
#include "baton/status.h"

namespace baton::client {

// In PEM, and checked: gRPC would only log what is wrong with them.
struct Certificates {
  std::string authorities;  // Empty for the system's.
  std::string chain;
  std::string key;

  bool operator==(const Certificates&) const = default;
};

bool UsesTls(const Security& security);

// Nothing without TLS.
Result<std::optional<Certificates>> LoadCertificates(const Security& security);

// The value of the `authorization` header for calls to `address`. Empty without a token.
// With or without one, it fails for an address that must not be dialled.
Result<std::string> LoadAuthorization(const Security& security, std::string_view address);

// gRPC's `reason` for not reaching a server, with the mismatch of TLS that it points to, if any.
std::string ExplainUnreached(const Security& security, const std::string& reason);

// Whether a connection that has failed so could succeed later, with no setting changed.
bool MayComeBack(const Status& failure);

}  // namespace baton::client
