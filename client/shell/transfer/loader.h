#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <deque>
#include <future>
#include <stop_token>
#include <vector>

#include "baton/client.h"
#include "baton/status.h"
#include "client/shell/formats/row_reader.h"

namespace baton::shell {

// Writes rows in batches, each one commit, with several in flight so that reading, applying and
// syncing overlap.
//
// Invariant: no two batches in flight share a key. They may commit in any order, and each key still
//            sees its rows in the file's order.
// Threads:   one at a time.
class Loader {
 public:
  struct Totals {
    std::uint64_t written = 0;
    std::uint64_t kept = 0;  // Rows left out because their key existed.
    std::uint64_t batches = 0;
  };

  // `stop` ends waits for locks.
  Loader(client::Client& client, bool keep_existing, std::stop_token stop)
      : client_(client), keep_existing_(keep_existing), stop_(std::move(stop)) {}

  // May wait for earlier batches. After a failure, only Drain may follow.
  Status Add(Row row);
  // Sends the rows that have gathered.
  Status Flush();
  // Waits for all that was sent, and gives the first failure.
  Status Drain();

  const Totals& totals() const { return totals_; }

  // After Drain: the first row not known to be committed, or 0. Later ones may have been, but
  // writing all from here again ends as if there had been no failure.
  std::uint64_t unfinished_line() const;

 private:
  struct Batch {
    std::uint64_t line = 0;
    std::vector<std::size_t> key_hashes;
    std::future<Result<std::size_t>> written;
  };

  void AwaitOldest();

  client::Client& client_;
  const bool keep_existing_;
  const std::stop_token stop_;

  Batch next_;
  std::vector<Operation> next_puts_;
  std::size_t next_bytes_ = 0;

  std::deque<Batch> in_flight_;
  absl::flat_hash_set<std::size_t> hashes_in_flight_;  // A collision costs only a wait.
  Totals totals_;
  Status failure_;
  std::uint64_t failed_line_ = 0;
};

}  // namespace baton::shell
