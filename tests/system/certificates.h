#pragma once

#include <chrono>
#include <string>

#include "tests/support/temp_dir.h"

namespace baton {

// The paths of two PEM files.
struct KeyPair {
  std::string cert;
  std::string key;
};

struct CertificateOptions {
  std::string names = "DNS:localhost,IP:127.0.0.1,IP:::1";  // As OpenSSL spells alternative names.
  std::chrono::hours valid_for{24};                         // Negative for one that has expired.
};

// A new certificate authority, in a directory of its own.
//
// Threads:  one at a time.
// Lifetime: its files, and those that it issued, go with it.
class CertificateAuthority {
 public:
  CertificateAuthority();

  const std::string& cert() const { return own_.cert; }

  // A new key, and a certificate that suits both a server and a client. Issuing a name again
  // overwrites its files.
  KeyPair Issue(const std::string& name, const CertificateOptions& options = {}) const;

 private:
  TempDir dir_;
  KeyPair own_;
};

}  // namespace baton
