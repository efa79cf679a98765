#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tests/checker/driver.h"
#include "tests/checker/history.h"

namespace baton::history {

// Passes one client's calls on to a driver, and writes down what their answers reveal.
//
// Threads: the driver's.
class Recorder {
 public:
  // Its attempts are called `name`.1, `name`.2 and so on.
  Recorder(std::string name, Driver& driver) : name_(std::move(name)), driver_(driver) {}

  Status Begin(const TransactionOptions& options = {});
  Status Commit();
  void RollBack();
  bool in_transaction() const { return in_transaction_; }

  Result<std::optional<Entry>> Get(const std::string& key, Locking locking = Locking::kNone);
  Result<std::vector<Item>> Scan(const ScanOptions& options);
  Result<std::uint64_t> Count(const KeyRange& range);

  // A clear does not say which keys it deleted. So one of a single key goes by the count, and one
  // of a range, which needs a transaction, scans first.
  Status ClearKey(const std::string& key);
  Status ClearRange(const KeyRange& range);

  // An `if_version` that holds is not written down as the read that it is.
  Status Write(const Operation& write);
  Status Savepoint(const std::string& name);
  Status RollBackTo(const std::string& name);

  // May have one condition, that a key or a range exists or is absent. Only its first operation may
  // have one of its own, since a failure shows what is stored and not what the request had made.
  // A clear comes before any other write, and right after a scan of its range. Nothing is nested.
  Result<OneShotResult> Apply(const OneShot& request);

  // Outside a transaction.
  History TakeHistory() { return std::exchange(history_, {}); }

 private:
  void Open();
  void Close(bool committed, Position version = 0);
  void Note(Event event) { history_.back().events.push_back(std::move(event)); }
  void NoteWrite(const Operation& write);
  void NoteResult(const Operation& operation, std::span<const OperationResult> so_far);
  void NoteFailedCondition(const Status& failure);

  // Runs a request, in an attempt of its own if none is open.
  template <typename Request>
  auto Attempting(Request request);

  const std::string name_;
  Driver& driver_;
  History history_;
  bool in_transaction_ = false;
};

}  // namespace baton::history
