#pragma once

// Looking into a running server. proto/baton/v1/admin.proto explains the fields and their limits.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "client/call.h"

namespace baton::client {

struct ServerStatus {
  struct Figure {
    std::string name;
    std::uint64_t value = 0;
  };

  std::string version;
  std::vector<Figure> figures;

  std::optional<std::uint64_t> Find(std::string_view name) const;
};

struct LockListing {
  struct Waiter {
    std::uint64_t transaction = 0;  // 0 for a one-shot.
    std::chrono::milliseconds waited{0};
  };
  struct Lock {
    std::string key;
    bool is_idempotency_id = false;
    std::uint64_t holder = 0;  // 0 for a one-shot.
    std::chrono::milliseconds holder_age{0};
    std::uint64_t queue_length = 0;
    std::vector<Waiter> waiters;
  };
  struct HotKey {
    std::string key;
    std::uint64_t waits = 0;
    std::chrono::microseconds waited{0};
  };

  std::vector<Lock> locks;
  std::vector<HotKey> hottest;
};

struct TransactionListing {
  struct Open {
    std::uint64_t id = 0;
    std::string peer;
    std::string client;  // ClientOptions::label.
    std::string mode;
    std::string state;
    std::chrono::milliseconds age{0};
    std::chrono::milliseconds idle{0};
    std::uint64_t locks = 0;
  };

  std::vector<Open> transactions;  // The oldest, if there are many.
  std::uint64_t total = 0;
};

struct WaitTotals {
  std::string kind;
  std::uint64_t calls = 0;
  std::uint64_t waits = 0;
  std::chrono::microseconds waited{0};
};

class Pool;

// From Client::admin.
//
// Threads:  any method, from any thread.
// Lifetime: ends before its Client. Calls in flight do not need it.
class Admin {
 public:
  Result<ServerStatus> GetStatus();
  void GetStatusAsync(Callback<ServerStatus> done);

  Result<LockListing> Locks();
  void LocksAsync(Callback<LockListing> done);

  Result<TransactionListing> Transactions();
  void TransactionsAsync(Callback<TransactionListing> done);

  Result<std::vector<WaitTotals>> Waits();
  void WaitsAsync(Callback<std::vector<WaitTotals>> done);

  // Rolls back the transaction that the listings know by this id.
  Status Cancel(std::uint64_t transaction);
  void CancelAsync(std::uint64_t transaction, StatusCallback done);

 private:
  friend class Client;
  explicit Admin(Pool& pool) : pool_(&pool) {}

  Pool* pool_;
};

}  // namespace baton::client
