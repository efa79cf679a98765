#pragma once

#include <optional>
#include <string>

#include "base/clock.h"
#include "base/file_system.h"
#include "baton/status.h"
#include "server/access/client_authorities.h"

namespace baton::server {

struct TlsFiles {
  Path certificate;  // Empty for no TLS.
  Path key;
  Path client_authority;  // Empty unless clients must show a certificate.
  Path peer_authority;    // Of the other members' certificates. Empty for the system's.
};

// What those files hold, as PEM: the server's certificate chain and key, and whom it trusts.
struct Certificates {
  // gRPC would take a key that does not match, or a file that is half written, and then fail every
  // handshake. So this refuses whatever could not serve.
  static Result<Certificates> Load(const TlsFiles& files);

  // When the next certificate expires. An intermediate or a clients' authority counts too, since
  // its end shuts clients out as surely as that of the server's own.
  UnixMillis NextExpiry() const;

  std::string chain;
  std::string key;
  UnixMillis chain_expiry = 0;  // Of the one in `chain` that ends first.
  std::optional<ClientAuthorities> client_authorities;
  std::string peer_authorities;
};

}  // namespace baton::server
