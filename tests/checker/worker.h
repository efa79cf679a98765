#pragma once

#include <cstdint>
#include <random>
#include <string>

#include "tests/checker/recorder.h"

namespace baton::history {

struct Mix {
  std::string KeyAt(int index) const;

  std::string prefix;  // Of every key. A history needs keys that nobody has used before.
  int keys = 8;
  Isolation isolation = Isolation::kSerializable;
  // Whether locks may be held from one request to the next. Not if workers share a thread.
  bool locks = true;
  // Only transactions of gets, scans, puts and deletes.
  bool plain = false;
  bool outages = false;  // Whether any request may fail with IsOutage.
};

// Whether the server was away, or a client that is away held a lock. Nothing was written.
inline bool IsOutage(const Status& failure) {
  return failure.code() == Code::kUnavailable || failure.code() == Code::kLockTimeout;
}

// A client that does random things by every path there is, one request at a time.
//
// Threads: the driver's.
class Worker {
 public:
  // `number` is below 100, and keeps this worker's values apart from the others'.
  Worker(int number, Driver& driver, Mix mix, std::uint64_t seed);

  // Fails only if the request did, in a way that its path does not allow for.
  Status Step();

  bool in_transaction() const { return recorder_.in_transaction(); }
  int attempts_ended() const { return attempts_ended_; }
  int conflicts() const { return conflicts_; }
  History TakeHistory() { return recorder_.TakeHistory(); }

 private:
  int Below(int bound) { return static_cast<int>(random_() % bound); }
  bool OneIn(int chances) { return Below(chances) == 0; }

  std::string AnyKey() { return mix_.KeyAt(Below(mix_.keys)); }
  KeyRange AnyRange();
  ScanOptions AnyScan(Locking locking);
  Operation AnyWrite();
  Operation AnyRangeRead();
  OneShot AnyOneShot();

  Status Standalone();
  Status Begin();
  Status Proceed();
  Status Read();
  Status ReadOrWrite();
  Status LockingRead();
  bool IsExcused(const Status& failure) const;
  Status Recover(const Status& outcome);

  const Mix mix_;
  Recorder recorder_;
  std::mt19937_64 random_;
  std::int64_t last_value_;
  int attempts_ended_ = 0;
  int conflicts_ = 0;
  std::string retry_token_;

  // Of the open transaction.
  TransactionOptions options_;
  int requests_left_ = 0;
  int savepoints_ = 0;
};

}  // namespace baton::history
