#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/one_shot.h"
#include "base/status.h"
#include "base/types.h"
#include "client/call.h"

namespace baton::client {

class TransactionState;

// An interactive transaction, from Client::Begin. Dropping an open one rolls it back.
//
// Calls run in the order made, and need not wait for each other. `begin` travels with the first
// request and plain writes with the next, so a read, some writes and the commit take two trips.
//
// A failure dooms the transaction: later calls fail with ABORTED, and Commit writes nothing. Where
// the failed request had no result of its own, the next call reports that failure instead.
//
// Threads:  any method, from any thread, except moving and destroying.
// Lifetime: ends before its Client. It may be moved or dropped while calls are in flight.
class Transaction {
 public:
  Transaction(Transaction&&) noexcept = default;
  Transaction& operator=(Transaction&& other) noexcept;
  ~Transaction();

  // Optional: sends `begin` now, and waits for the keys that it locks. If the idempotency id has
  // been used, the result is `replayed` and has the first commit's version.
  Result<baton::Commit> Start(const CallOptions& call = {});
  void StartAsync(Callback<baton::Commit> done, const CallOptions& call = {});

  Result<std::optional<Entry>> Get(std::string key, Locking locking = Locking::kNone,
                                   const CallOptions& call = {});
  void GetAsync(std::string key, Callback<std::optional<Entry>> done,
                Locking locking = Locking::kNone, const CallOptions& call = {});

  // All that `options` selects. It may take several requests, so let it finish before other calls.
  Result<std::vector<Item>> Scan(ScanOptions options, const CallOptions& call = {});
  void ScanAsync(ScanOptions options, Callback<std::vector<Item>> done,
                 const CallOptions& call = {});

  // One page, for ranges too large to hold. NextPage leads to the rest.
  Result<Page> ScanPage(const ScanOptions& options, const CallOptions& call = {});
  void ScanPageAsync(const ScanOptions& options, Callback<Page> done, const CallOptions& call = {});

  Result<Tally> Count(const KeyRange& range);
  void CountAsync(const KeyRange& range, Callback<Tally> done);

  // Plain writes. They return at once, and a failure shows in the next call that has a result.
  void Put(std::string key, std::string value);
  void Delete(std::string key);
  void Add(std::string key, std::int64_t delta, Bounds bounds = {});  // Checked at commit.

  // A put, delete or add with a result of its own, which suits one that has a condition.
  Status Write(Operation write);
  void WriteAsync(Operation write, StatusCallback done);

  Result<Tally> Clear(const KeyRange& range);
  void ClearAsync(const KeyRange& range, Callback<Tally> done);

  Status Savepoint(std::string name);
  void SavepointAsync(std::string name, StatusCallback done);

  // Drops the writes and locks since the savepoint. Revives a doomed transaction, except after a
  // failure that IsRetryable or a lost connection.
  Status RollbackTo(std::string name);
  void RollbackToAsync(std::string name, StatusCallback done);

  // Each ends the transaction, whatever the result.
  Result<baton::Commit> Commit(const CallOptions& call = {});
  void CommitAsync(Callback<baton::Commit> done, const CallOptions& call = {});
  Status Rollback();
  void RollbackAsync(StatusCallback done);

  // Dooms the transaction for a reason of the caller's own, as a failed call would.
  void Doom(Status cause);

  // What doomed the transaction, as far as answers have arrived. OK while nothing has.
  Status failure() const;

 private:
  friend class Client;
  explicit Transaction(std::shared_ptr<TransactionState> state) : state_(std::move(state)) {}

  std::shared_ptr<TransactionState> state_;  // Shared with the calls in flight.
};

// Moves `options` on to the page after `page`. False if there is none.
bool NextPage(const Page& page, ScanOptions& options);

}  // namespace baton::client
