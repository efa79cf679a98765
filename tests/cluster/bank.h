#pragma once

// Accounts whose total never changes. A transfer also counts itself, so that the loss or the repeat
// of a whole one shows too.

#include <chrono>
#include <cstdint>
#include <stop_token>
#include <string>
#include <utility>

#include "tests/cluster/activity.h"
#include "tests/cluster/link.h"

namespace baton::stress {

inline constexpr int kAccounts = 200;
inline constexpr std::int64_t kOpeningBalance = 1000;
inline constexpr std::int64_t kBankTotal = kAccounts * kOpeningBalance;

std::string AccountKey(int number);
std::string TransfersKey(const std::string& owner);

// Unless it is open already. Waits for a server that is away.
Status OpenBank(client::Client& client);

// Each fails with CORRUPTION if the total is wrong. The first scans once. The second keeps a copy
// through a watch, where a gap, a repeat or half a transaction would upset the total.
Status AuditBank(client::Client& client);
Status FollowBank(client::Client& client, const std::stop_token& stop);

// Moves money between random accounts. A method fails only for what no outage or conflict explains.
//
// Threads: the link's.
class Teller {
 public:
  // Its transfers count under TransfersKey(owner), which tellers may share.
  Teller(const std::string& owner, Link& link, std::uint64_t seed, Isolation isolation)
      : counter_(TransfersKey(owner)), link_(link), dice_(seed), isolation_(isolation) {}

  // As a one-shot, or by reading and then writing, with or without locks.
  Status Transfer();
  // Keeps both accounts locked for `hold`.
  Status TransferSlowly(std::chrono::milliseconds hold);

  std::int64_t transfers() const { return transfers_; }  // That committed.

 private:
  std::pair<std::string, std::string> AnyTwoAccounts();
  Status InOneShot();
  Status InTransaction(bool lock, std::chrono::milliseconds hold);
  Status Book(const Status& outcome);

  const std::string counter_;
  Link& link_;
  Dice dice_;
  const Isolation isolation_;
  std::int64_t transfers_ = 0;
};

}  // namespace baton::stress
