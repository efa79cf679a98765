#pragma once

#include <string>

#include "base/clock.h"
#include "base/file_system.h"
#include "base/status.h"

namespace baton::server {

struct TlsFiles {
  Path certificate;  // Empty for no TLS.
  Path key;
  Path client_authority;  // Empty unless clients must show a certificate.
};

// What those files hold, as PEM.
struct Certificates {
  // gRPC would take a key that does not match, or a file that is half written, and then fail every
  // handshake. So this refuses whatever could not serve.
  static Result<Certificates> Load(const TlsFiles& files);

  std::string chain;
  std::string key;
  std::string client_authority;
  UnixMillis expires_at = 0;  // Of the server's own certificate.
};

}  // namespace baton::server
