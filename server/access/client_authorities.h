#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/file_system.h"
#include "baton/status.h"

namespace baton::server {

// The authorities whose certificates let a client connect. Immutable.
class ClientAuthorities {
 public:
  // A file with nothing but blank lines and comments has none, and lets nobody in.
  static Result<ClientAuthorities> Load(const Path& file);
  // Loads the certificates that can be read, and skips whatever is wrong with the file.
  static ClientAuthorities LoadValidEntries(const Path& file);

  const std::string& pem() const;
  bool empty() const;
  // When the next of them expires, or the last did if all have. Nothing if there are none.
  std::optional<UnixMillis> NextExpiry() const;

  bool Includes(const ClientAuthorities& others) const;
  // `chain` is a client's certificate and then its intermediates, as PEM.
  bool Accepts(std::string_view chain) const;

 private:
  struct Contents;  // Keeps OpenSSL out of this header.

  std::shared_ptr<const Contents> contents_;
};

}  // namespace baton::server
