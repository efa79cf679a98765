#include "server/access/certificates.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/quote.h"
#include "server/access/pem.h"

namespace baton::server {
namespace {

Status Unusable(const Path& file, std::string_view cause) {
  return Error(Code::kInvalidArgument, "could not use {} for TLS: {}", Quote(file.native()), cause);
}

const char* OpenSslReason() {
  const char* const reason = ERR_reason_error_string(ERR_peek_last_error());
  return reason == nullptr ? "OpenSSL refuses it" : reason;
}

}  // namespace

Result<Certificates> Certificates::Load(const TlsFiles& files) {
  Result<std::string> chain_text = FileSystem::Posix().Read(files.certificate);
  BATON_TRY(chain_text);
  const Result<std::vector<Certificate>> chain = ParseCertificates(*chain_text);
  if (!chain.ok()) return Unusable(files.certificate, chain.status().message());
  if (chain->empty()) return Unusable(files.certificate, "it holds no PEM certificate");
  const auto first_to_end = std::ranges::min_element(*chain, {}, ExpiryOf);
  const UnixMillis chain_expiry = ExpiryOf(*first_to_end);
  if (chain_expiry <= Clock::System().WallTime()) {
    return Unusable(files.certificate,
                    fmt::format("certificate {} of {} in it has expired",
                                first_to_end - chain->begin() + 1, chain->size()));
  }

  Result<std::string> key_text = FileSystem::Posix().Read(files.key);
  BATON_TRY(key_text);
  const auto key = ParseKey(*key_text);
  if (key == nullptr) return Unusable(files.key, "it holds no PEM key without a passphrase");
  X509* const own = chain->front().get();
  if (X509_check_private_key(own, key.get()) != 1) {
    return Unusable(files.key, "it is not the key of " + Quote(files.certificate.native()));
  }
  // This applies the system's least key sizes.
  const Owned<SSL_CTX, SSL_CTX_free> trial(SSL_CTX_new(TLS_server_method()));
  const auto is_added = [&trial](const Certificate& one) {
    return SSL_CTX_add1_chain_cert(trial.get(), one.get()) == 1;
  };
  if (trial == nullptr || SSL_CTX_use_certificate(trial.get(), own) != 1 ||
      !std::all_of(chain->begin() + 1, chain->end(), is_added)) {
    return Unusable(files.certificate, OpenSslReason());
  }

  Certificates loaded{*std::move(chain_text), *std::move(key_text), chain_expiry};
  if (!files.peer_authority.empty()) {
    const Result<std::string> text = FileSystem::Posix().Read(files.peer_authority);
    BATON_TRY(text);
    const Result<std::vector<Certificate>> trusted = ParseCertificates(*text);
    if (!trusted.ok()) return Unusable(files.peer_authority, trusted.status().message());
    if (trusted->empty()) return Unusable(files.peer_authority, "it holds no PEM certificate");
    for (const Certificate& one : *trusted) loaded.peer_authorities += ToPem(one);
  }
  if (files.client_authority.empty()) return loaded;
  Result<ClientAuthorities> authorities = ClientAuthorities::Load(files.client_authority);
  BATON_TRY(authorities);
  loaded.client_authorities = *std::move(authorities);
  return loaded;
}

UnixMillis Certificates::NextExpiry() const {
  if (!client_authorities) return chain_expiry;
  return std::min(chain_expiry, client_authorities->NextExpiry().value_or(chain_expiry));
}

}  // namespace baton::server
