#pragma once

#include <grpc/grpc_security.h>
#include <grpcpp/security/server_credentials.h>

#include <mutex>
#include <optional>
#include <string>

#include "server/access/certificates.h"

namespace baton::server {

// TLS whose certificates can be replaced while it serves. gRPC's own provider for that watches
// files, and would pick up a bad one.
//
// Threads:  Replace from any.
// Lifetime: outlives the server that it is given to.
class TlsCredentials final : public grpc::ServerCredentials {
 public:
  // Whether these have a client authority settles for good whether clients need a certificate.
  // While that list is empty, the server must be given no connections.
  explicit TlsCredentials(Certificates first);
  ~TlsCredentials() override;

  // For the connections from now on.
  void Replace(Certificates certificates);

 private:
  // Called before each handshake.
  static grpc_ssl_certificate_config_reload_status Fetch(
      void* self, grpc_ssl_server_certificate_config** config);

  int AddPortToServer(const std::string& address, grpc_server* server) override;
  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>& /*processor*/) override {}

  std::mutex mutex_;
  std::optional<Certificates> unfetched_;
  grpc_server_credentials* credentials_;
};

}  // namespace baton::server
