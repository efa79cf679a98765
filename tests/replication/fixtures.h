#pragma once

#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "replication/membership.h"
#include "replication/storage.h"
#include "tests/support/assertions.h"

namespace baton::replication {

using Ids = std::vector<MemberId>;
using Millis = std::int64_t;  // Of simulated time.

// The standard's distributions differ between libraries, and a seed should replay anywhere.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::int64_t Below(std::int64_t bound) { return static_cast<std::int64_t>(engine_() % bound); }
  bool OneIn(std::int64_t cases) { return Below(cases) == 0; }
  bool Percent(int chance) { return chance > 0 && Below(100) < chance; }

 private:
  std::mt19937_64 engine_;
};

inline Member MemberNumber(MemberId id, bool is_voter = false) {
  return {id, "n" + std::to_string(id), "127.0.0.1:" + std::to_string(7000 + id), is_voter};
}

inline Membership MembershipOf(const Ids& voters, const Ids& standbys = {}) {
  std::vector<Member> members;
  for (const MemberId id : voters) members.push_back(MemberNumber(id, true));
  for (const MemberId id : standbys) members.push_back(MemberNumber(id));
  return Must(Membership::Of(std::move(members)));
}

inline std::shared_ptr<const std::string> Payload(std::string text) {
  return std::make_shared<const std::string>(std::move(text));
}

inline LogEntry DataEntry(Term term, std::string text = "data") {
  return {term, LogEntry::Kind::kData, Payload(std::move(text))};
}

}  // namespace baton::replication
