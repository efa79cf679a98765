#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/file_system.h"
#include "baton/status.h"

namespace baton::server {

// Vouches for a message of a handshake, as the answer to the message before it.
class ClusterSecret {
 public:
  // Keeps one end's proof from being played back to it as the other's.
  enum class Role : char { kCaller = 'c', kCalled = 'd' };

  explicit ClusterSecret(std::string text = {}) : text_(std::move(text)) {}

  std::string Prove(Role role, std::string_view question, std::string_view answer) const;
  bool Accepts(std::string_view proof, Role role, std::string_view question,
               std::string_view answer) const;

  bool operator==(const ClusterSecret&) const = default;

 private:
  std::string text_;
};

// What the members of a cluster prove to each other that they know. A node calls with the first,
// and accepts any, so a secret can be replaced one node at a time. Immutable.
class ClusterSecrets {
 public:
  // For a cluster on loopback, where anybody may be a member.
  ClusterSecrets() : secrets_(1) {}

  // One on each line. Failures never show a secret.
  static Result<ClusterSecrets> Load(const Path& file);

  static std::string NewNonce();

  // The first is for calls.
  const std::vector<ClusterSecret>& all() const { return secrets_; }

 private:
  std::vector<ClusterSecret> secrets_;
};

}  // namespace baton::server
