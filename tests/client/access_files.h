#pragma once

#include <fstream>
#include <string>

#include "tests/system/certificates.h"
#include "tests/system/system_test.h"

namespace baton {

// What a server with mutual TLS and tokens needs, and what its clients do.
class AccessFiles {
 public:
  std::string PathOf(const std::string& name) const { return directory_.path() / name; }

  std::string Write(const std::string& name, const std::string& bytes) const {
    std::ofstream(PathOf(name)) << bytes;
    return PathOf(name);
  }

  // Adds to the server's file, and gives the token.
  std::string Grant(const std::string& name,
                    const Strings& rights = {"--write", "", "--admin", ""}) const {
    return AddToken(PathOf("tokens"), name, rights);
  }

  Strings ServerFlags() const {
    return {"--tls-cert",      server.cert,      "--tls-key", server.key,
            "--tls-client-ca", authority.cert(), "--tokens",  PathOf("tokens")};
  }

  client::Security security() const {
    return {.ca_file = authority.cert(),
            .cert_file = user.cert,
            .key_file = user.key,
            .token_file = token_file};
  }

 private:
  TempDir directory_;

 public:
  const CertificateAuthority authority;
  const KeyPair server = authority.Issue("server");
  const KeyPair user = authority.Issue("client");
  const std::string token = Grant("root");
  const std::string token_file = Write("token", token + '\n');
};

}  // namespace baton
