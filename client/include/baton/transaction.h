#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "baton/call.h"
#include "baton/cursor.h"
#include "baton/one_shot.h"
#include "baton/status.h"
#include "baton/types.h"

namespace baton::client {

class TransactionState;

// An interactive transaction, from Client::Begin. Dropping an open one rolls it back.
//
// Calls run in the order made, and need not wait for each other. `begin` travels with the first
// request, and plain writes with the next that is not one. So a read, some writes and the commit
// take two trips.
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
  // been used, the result is `replayed` and has the first commit's version and result.
  Result<baton::Commit> Start(const CallOptions& call = {});
  void StartAsync(Callback<baton::Commit> done, const CallOptions& call = {});

  Result<std::optional<Entry>> Get(std::string key, Locking locking = Locking::kNone,
                                   const CallOptions& call = {});
  void GetAsync(std::string key, Callback<std::optional<Entry>> done,
                Locking locking = Locking::kNone, const CallOptions& call = {});

  // One entry for each key, in one trip. Even at kReadCommitted they are from one snapshot.
  Result<Entries> MGet(const std::vector<std::string>& keys, const CallOptions& call = {});
  void MGetAsync(const std::vector<std::string>& keys, Callback<Entries> done,
                 const CallOptions& call = {});

  // All that `options` selects. It may take several requests, so let it finish before other calls.
  Result<std::vector<Item>> Scan(ScanOptions options, const CallOptions& call = {});
  void ScanAsync(ScanOptions options, Callback<std::vector<Item>> done,
                 const CallOptions& call = {});

  // The same for a range of any size, a page at a time. The loop may write; that shows in the pages
  // not yet fetched. At kReadCommitted, another read in the loop moves their snapshot too.
  [[nodiscard]] Cursor Iterate(ScanOptions options, const CallOptions& call = {});

  // One page. NextPage leads to the rest.
  Result<Page> ScanPage(const ScanOptions& options, const CallOptions& call = {});
  void ScanPageAsync(const ScanOptions& options, Callback<Page> done, const CallOptions& call = {});

  Result<Tally> Count(const KeyRange& range, const CallOptions& call = {});
  void CountAsync(const KeyRange& range, Callback<Tally> done, const CallOptions& call = {});

  // Plain writes. They return at once, and a failure shows in the next call that has a result.
  void Put(std::string key, std::string value, std::chrono::milliseconds ttl = {});
  void Delete(std::string key);
  // `bounds` are checked at commit. `ttl` applies if the add creates the counter.
  void Add(std::string key, std::int64_t delta, Bounds bounds = {},
           std::chrono::milliseconds ttl = {});
  // Also reads the key.
  void Expire(std::string key, std::optional<std::chrono::milliseconds> ttl);
  void Queue(const Operation& write);  // Any write, such as a put with `expires_at`.

  // A write with a result of its own, which suits one that has a condition.
  Status Write(Operation write, const CallOptions& call = {});
  void WriteAsync(Operation write, StatusCallback done, const CallOptions& call = {});

  // As in Client.
  Result<Tally> Clear(const KeyRange& range, const CallOptions& call = {});
  void ClearAsync(const KeyRange& range, Callback<Tally> done, const CallOptions& call = {});
  Result<Tally> ClearFrom(const std::string& start, const CallOptions& call = {});
  void ClearFromAsync(const std::string& start, Callback<Tally> done, const CallOptions& call = {});
  Result<Tally> Clear(AllKeys all, const CallOptions& call = {});
  void ClearAsync(AllKeys all, Callback<Tally> done, const CallOptions& call = {});

  Status Savepoint(std::string name, const CallOptions& call = {});
  void SavepointAsync(std::string name, StatusCallback done, const CallOptions& call = {});

  // Drops the writes and locks since the savepoint. Revives a doomed transaction, except after a
  // failure that IsRetryable or a lost connection.
  Status RollbackTo(std::string name, const CallOptions& call = {});
  void RollbackToAsync(std::string name, StatusCallback done, const CallOptions& call = {});

  // For the commit to store with the idempotency id: up to 64 KiB, such as an order's number. It
  // comes back as Commit::result, from this commit and from every repeat.
  void SetResult(std::string result);

  // Each ends the transaction, whatever the result.
  Result<baton::Commit> Commit(const CallOptions& call = {});
  void CommitAsync(Callback<baton::Commit> done, const CallOptions& call = {});
  Status Rollback(const CallOptions& call = {});
  void RollbackAsync(StatusCallback done, const CallOptions& call = {});

  // Dooms the transaction for a reason of the caller's own, as a failed call would.
  void Doom(Status cause);

  // What doomed the transaction, as far as answers have arrived. OK while nothing has.
  Status failure() const;

 private:
  friend class Client;
  friend class RetryLoop;
  explicit Transaction(std::shared_ptr<TransactionState> state) : state_(std::move(state)) {}

  std::shared_ptr<TransactionState> state_;  // Shared with the calls in flight.
};

// Moves `options` on to the page after `page`. False if there is none.
bool NextPage(const Page& page, ScanOptions& options);

}  // namespace baton::client
