#include "server/access/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <ctime>
#include <memory>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/quote.h"

namespace baton::server {
namespace {

template <typename T, auto kFree>
struct Freer {
  void operator()(T* object) const { kFree(object); }
};
template <typename T, auto kFree>
using Owned = std::unique_ptr<T, Freer<T, kFree>>;
using Chain = std::vector<Owned<X509, X509_free>>;

Owned<BIO, BIO_free> ReaderOf(const std::string& pem) {
  ERR_clear_error();
  return Owned<BIO, BIO_free>(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
}

Status Unusable(const Path& file, std::string_view cause) {
  return Error(Code::kInvalidArgument, "could not use {} for TLS: {}", Quote(file.native()), cause);
}

const char* OpenSslReason() {
  const char* const reason = ERR_reason_error_string(ERR_peek_last_error());
  return reason == nullptr ? "OpenSSL refuses it" : reason;
}

// Or OpenSSL would ask for one on the terminal.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

// Leaves the file's text in `pem`.
Result<Chain> ReadChain(const Path& file, std::string& pem) {
  Result<std::string> text = FileSystem::Posix().Read(file);
  BATON_TRY(text);
  pem = *std::move(text);
  Chain chain;
  const auto reader = ReaderOf(pem);
  while (X509* const next = PEM_read_bio_X509(reader.get(), nullptr, NoPassphrase, nullptr)) {
    chain.emplace_back(next);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return Unusable(file, "a certificate in it is damaged or cut short");
  }
  if (chain.empty()) return Unusable(file, "it holds no PEM certificate");
  return chain;
}

}  // namespace

Result<Certificates> Certificates::Load(const TlsFiles& files) {
  Certificates loaded;
  const Result<Chain> chain = ReadChain(files.certificate, loaded.chain);
  BATON_TRY(chain);
  X509* const own = chain->front().get();
  std::tm end{};
  if (X509_cmp_current_time(X509_get0_notAfter(own)) <= 0 ||
      ASN1_TIME_to_tm(X509_get0_notAfter(own), &end) != 1) {
    return Unusable(files.certificate, "the certificate has expired");
  }
  loaded.expires_at = UnixMillis{timegm(&end)} * 1000;

  Result<std::string> key_text = FileSystem::Posix().Read(files.key);
  BATON_TRY(key_text);
  loaded.key = *std::move(key_text);
  const Owned<EVP_PKEY, EVP_PKEY_free> key(
      PEM_read_bio_PrivateKey(ReaderOf(loaded.key).get(), nullptr, NoPassphrase, nullptr));
  if (key == nullptr) return Unusable(files.key, "it holds no PEM key without a passphrase");
  if (X509_check_private_key(own, key.get()) != 1) {
    return Unusable(files.key, "it is not the key of " + Quote(files.certificate.native()));
  }
  // This applies the system's least key sizes.
  const Owned<SSL_CTX, SSL_CTX_free> trial(SSL_CTX_new(TLS_server_method()));
  if (trial == nullptr || SSL_CTX_use_certificate(trial.get(), own) != 1) {
    return Unusable(files.certificate, OpenSslReason());
  }

  if (!files.client_authority.empty()) {
    BATON_TRY(ReadChain(files.client_authority, loaded.client_authority));
  }
  return loaded;
}

}  // namespace baton::server
