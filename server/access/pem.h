#pragma once

// Reading certificates with OpenSSL.

#include <openssl/x509.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "baton/status.h"

namespace baton::server {

template <typename T, auto kFree>
struct Freer {
  void operator()(T* object) const { kFree(object); }
};
template <typename T, auto kFree>
using Owned = std::unique_ptr<T, Freer<T, kFree>>;

using Certificate = Owned<X509, X509_free>;

// All that `pem` holds, which may be none. Fails if one is damaged.
Result<std::vector<Certificate>> ParseCertificates(std::string_view pem);
// Passes over those that are damaged.
std::vector<Certificate> ValidCertificates(std::string_view pem);
std::string ToPem(const Certificate& certificate);
// Null if there is none, or it has a passphrase.
Owned<EVP_PKEY, EVP_PKEY_free> ParseKey(std::string_view pem);

// 0 if the date is malformed.
UnixMillis ExpiryOf(const Certificate& certificate);

}  // namespace baton::server
