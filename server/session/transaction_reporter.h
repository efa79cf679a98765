#pragma once

#include "base/clock.h"
#include "base/recycler.h"
#include "txn/transaction.h"

namespace baton::server {

class CallContext;
struct DecodedRequest;

// Tells monitoring of one transaction when it ends: counts its outcome, and logs it if it was slow.
//
// Threads:  its worker's.
// Lifetime: its call and its transaction outlive it.
class TransactionReporter {
 public:
  TransactionReporter(CallContext& call, const Transaction& transaction, Instant began)
      : call_(call), transaction_(transaction), began_(began) {}

  // Starts the clock again, after a wait for a job from a work queue. That does not count as slow.
  void Restart(Instant now) { began_ = now; }
  // Around each request. A failure, a cancellation or the idle timeout can take away its locks and
  // writes at any time, so the key for the log is noted as soon as there is one.
  void BeforeRequest(const DecodedRequest& request);
  void AfterRequest();
  void SetCommitted(bool committed) { committed_ = committed; }

  void Report(Instant now);

 private:
  bool IsSlow(Instant now) const;

  CallContext& call_;
  const Transaction& transaction_;
  Instant began_;
  bool committed_ = false;
  // The first that it locked, or else the first that it meant to lock or write.
  RecycledString key_;
  bool key_is_locked_ = false;
};

}  // namespace baton::server
