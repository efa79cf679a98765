#pragma once

#include <string>

#include "base/clock.h"
#include "txn/transaction.h"

namespace baton::server {

class Admission;

// What monitoring is told of one transaction: how it ended, and whether it was slow.
//
// Threads: its worker's.
class TransactionTally {
 public:
  TransactionTally(Admission& call, const Transaction& transaction, Instant began)
      : call_(call), transaction_(transaction), began_(began) {}

  // Waiting for work is not being slow.
  void Restart(Instant now) { began_ = now; }
  // Before a commit or rollback, which lets go of the keys that the log could name.
  void BeforeEnd(Instant now);
  void SetCommitted(bool committed) { committed_ = committed; }

  void Report(Instant now);

 private:
  bool IsSlow(Instant now) const;

  Admission& call_;
  const Transaction& transaction_;
  Instant began_;
  bool committed_ = false;
  std::string key_;  // One that it wrote or locked, noted only if it is slow.
};

}  // namespace baton::server
