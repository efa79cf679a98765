#include "server/access/tls_credentials.h"

#include <grpc/grpc.h>

#include <utility>

namespace baton::server {

TlsCredentials::TlsCredentials(Certificates first)
    : unfetched_(std::move(first)),
      credentials_(grpc_ssl_server_credentials_create_with_options(
          grpc_ssl_server_credentials_create_options_using_config_fetcher(
              unfetched_->client_authorities
                  ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                  : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE,
              Fetch, this))) {}

TlsCredentials::~TlsCredentials() { grpc_server_credentials_release(credentials_); }

void TlsCredentials::Replace(Certificates certificates) {
  const std::scoped_lock lock(mutex_);
  unfetched_ = std::move(certificates);
}

grpc_ssl_certificate_config_reload_status TlsCredentials::Fetch(
    void* self, grpc_ssl_server_certificate_config** config) {
  auto& credentials = *static_cast<TlsCredentials*>(self);
  const std::scoped_lock lock(credentials.mutex_);
  const std::optional<Certificates> next = std::exchange(credentials.unfetched_, {});
  if (!next) return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
  const grpc_ssl_pem_key_cert_pair pair{next->key.c_str(), next->chain.c_str()};
  // gRPC aborts without authorities, even where it asks for no certificate.
  const bool has_roots = next->client_authorities && !next->client_authorities->empty();
  const std::string& roots = has_roots ? next->client_authorities->pem() : next->chain;
  *config = grpc_ssl_server_certificate_config_create(roots.c_str(), &pair, 1);
  return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
}

int TlsCredentials::AddPortToServer(const std::string& address, grpc_server* server) {
  return grpc_server_add_http2_port(server, address.c_str(), credentials_);
}

}  // namespace baton::server
