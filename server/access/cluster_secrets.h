#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_system.h"
#include "baton/status.h"

namespace baton::server {

// What the members of a cluster prove to each other that they know. A node calls with the first,
// and accepts any, so a secret can be replaced one node at a time. Immutable.
class ClusterSecrets {
 public:
  // The two numbers that make a proof good for one call alone.
  struct Nonces {
    std::string called;
    std::string caller;
  };

  // For a cluster on loopback, where anybody may be a member.
  ClusterSecrets() : secrets_(1) {}

  // One on each line. Failures never show a secret.
  static Result<ClusterSecrets> Load(const Path& file);

  static std::string NewNonce();

  std::string ProofOfCaller(const Nonces& nonces) const;
  // Gives the called node's own proof, if the caller's holds.
  std::optional<std::string> AnswerCaller(const Nonces& nonces, std::string_view proof) const;
  bool AcceptsCalled(const Nonces& nonces, std::string_view proof) const;

 private:
  std::vector<std::string> secrets_;
};

}  // namespace baton::server
