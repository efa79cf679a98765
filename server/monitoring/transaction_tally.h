#pragma once

#include <string>

#include "base/clock.h"
#include "txn/transaction.h"

namespace baton::server {

class Admission;
struct Incoming;

// What monitoring is told of one transaction: how it ended, and whether it was slow.
//
// Threads: its worker's.
class TransactionTally {
 public:
  TransactionTally(Admission& call, const Transaction& transaction, Instant began)
      : call_(call), transaction_(transaction), began_(began) {}

  // Waiting for work is not being slow.
  void Restart(Instant now) { began_ = now; }
  // Around each request. A failure, a cancellation or the idle timeout can take away its locks and
  // writes at any time, so the key for the log is noted as soon as there is one.
  void BeforeRequest(const Incoming& request);
  void AfterRequest();
  void SetCommitted(bool committed) { committed_ = committed; }

  void Report(Instant now);

 private:
  bool IsSlow(Instant now) const;

  Admission& call_;
  const Transaction& transaction_;
  Instant began_;
  bool committed_ = false;
  std::string key_;  // The first that it locked, or else the first that it meant to lock or write.
  bool key_is_locked_ = false;
};

}  // namespace baton::server
