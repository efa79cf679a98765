#include "server/access/client_authorities.h"

#include <openssl/x509_vfy.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "server/access/pem.h"

namespace baton::server {
namespace {

bool HasOnlyComments(const std::string& text) {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines >> std::ws, line);) {
    if (!line.starts_with('#')) return false;
  }
  return true;
}

void FreeList(STACK_OF(X509) * list) { sk_X509_free(list); }

}  // namespace

struct ClientAuthorities::Contents {
  explicit Contents(std::vector<Certificate> trusted) : certificates(std::move(trusted)) {
    for (const Certificate& one : certificates) {
      pem += ToPem(one);
      X509_STORE_add_cert(store.get(), one.get());
    }
  }

  std::vector<Certificate> certificates;
  std::string pem;
  Owned<X509_STORE, X509_STORE_free> store{X509_STORE_new()};
};

Result<ClientAuthorities> ClientAuthorities::Load(const Path& file) {
  const Result<std::string> pem = FileSystem::Posix().Read(file);
  BATON_TRY(pem);
  Result<std::vector<Certificate>> certificates = ParseCertificates(*pem);
  if (certificates.ok() && certificates->empty() && !HasOnlyComments(*pem)) {
    certificates = Status(Code::kInvalidArgument, "it holds no PEM certificate");
  }
  if (!certificates.ok()) {
    return Error(Code::kInvalidArgument, "could not use {} for TLS: {}", Quote(file.native()),
                 certificates.status().message());
  }
  ClientAuthorities authorities;
  authorities.contents_ = std::make_shared<Contents>(*std::move(certificates));
  return authorities;
}

ClientAuthorities ClientAuthorities::LoadValidEntries(const Path& file) {
  const Result<std::string> pem = FileSystem::Posix().Read(file);
  ClientAuthorities authorities;
  authorities.contents_ = std::make_shared<Contents>(ValidCertificates(pem.ok() ? *pem : ""));
  return authorities;
}

const std::string& ClientAuthorities::pem() const { return contents_->pem; }

bool ClientAuthorities::empty() const { return contents_->certificates.empty(); }

std::optional<UnixMillis> ClientAuthorities::NextExpiry() const {
  const UnixMillis now = Clock::System().WallTime();
  // If all have ended, the last of them is what an operator must hear of.
  const auto order = [now](const Certificate& one) {
    const UnixMillis end = ExpiryOf(one);
    return end > now ? std::pair(false, end - now) : std::pair(true, now - end);
  };
  if (empty()) return std::nullopt;
  return ExpiryOf(*std::ranges::min_element(contents_->certificates, {}, order));
}

bool ClientAuthorities::Includes(const ClientAuthorities& others) const {
  return std::ranges::all_of(others.contents_->certificates, [this](const Certificate& theirs) {
    return std::ranges::any_of(contents_->certificates, [&theirs](const Certificate& ours) {
      return X509_cmp(ours.get(), theirs.get()) == 0;
    });
  });
}

bool ClientAuthorities::Accepts(std::string_view chain) const {
  const Result<std::vector<Certificate>> shown = ParseCertificates(chain);
  if (!shown.ok() || shown->empty()) return false;
  const Owned<STACK_OF(X509), FreeList> untrusted(sk_X509_new_null());
  for (const Certificate& one : *shown) sk_X509_push(untrusted.get(), one.get());
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> check(X509_STORE_CTX_new());
  return X509_STORE_CTX_init(check.get(), contents_->store.get(), shown->front().get(),
                             untrusted.get()) == 1 &&
         X509_STORE_CTX_set_purpose(check.get(), X509_PURPOSE_SSL_CLIENT) == 1 &&
         X509_verify_cert(check.get()) == 1;
}

}  // namespace baton::server
