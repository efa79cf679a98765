#pragma once

// Looking into a running server. proto/baton/v1/admin.proto explains the fields and their limits.

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "baton/call.h"
#include "baton/status.h"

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
    std::string principal;  // The name of its token. Empty if the server asks for none.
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

struct ClusterListing {
  struct Member {
    std::string name;
    std::string address;
    std::string role;       // "leader", "follower" or "standby".
    Position position = 0;  // It has synced the log up to this version. 0 if that is not known.
    bool answering = false;
  };

  std::string leader;  // A member's name. Empty if there is none.
  std::uint64_t term = 0;
  std::vector<Member> members;  // By name. A server that is alone has none.
};

struct BackupProgress {
  Position version = 0;  // The backup holds the commits up to this.
  std::uint64_t bytes = 0;
  std::uint64_t keys = 0;
  std::uint64_t keys_total = 0;  // An estimate.
};

// Takes the next bytes of a backup, with the progress that they make. A failure ends the backup.
using BackupSink = std::function<Status(std::string_view data, const BackupProgress& progress)>;

class Pool;

// From Client::admin.
//
// In a cluster, the first five calls are about one node. A client with one address asks that node.
// One with a list asks the leader or, while there is none, the first node that answers. Cancel does
// not fall back like that, since a transaction's id means something else on another node.
//
// Threads:  any method, from any thread.
// Lifetime: ends before its Client. Calls in flight do not need it.
class Admin {
 public:
  Result<ServerStatus> GetStatus(const CallOptions& call = {});
  void GetStatusAsync(Callback<ServerStatus> done, const CallOptions& call = {});

  Result<LockListing> Locks(const CallOptions& call = {});
  void LocksAsync(Callback<LockListing> done, const CallOptions& call = {});

  Result<TransactionListing> Transactions(const CallOptions& call = {});
  void TransactionsAsync(Callback<TransactionListing> done, const CallOptions& call = {});

  Result<std::vector<WaitTotals>> Waits(const CallOptions& call = {});
  void WaitsAsync(Callback<std::vector<WaitTotals>> done, const CallOptions& call = {});

  // Rolls back the transaction that the listings know by this id.
  Status Cancel(std::uint64_t transaction, const CallOptions& call = {});
  void CancelAsync(std::uint64_t transaction, StatusCallback done, const CallOptions& call = {});

  // Streams all data as of one version to `sink`, on the calling thread and at its pace, while
  // writers go on. The bytes are a whole backup only if the result is OK.
  Result<BackupProgress> Backup(const BackupSink& sink, const CallOptions& call = {});

  // Drops the history before `version`, and gives the floor: the oldest version that can still be
  // read. It ends once no file of the server holds what was dropped, which can take long.
  Result<Position> Compact(Position version, const CallOptions& call = {});
  void CompactAsync(Position version, Callback<Position> done, const CallOptions& call = {});

  // The members as the leader sees them or, while there is none, as some node does.
  Result<ClusterListing> Cluster(const CallOptions& call = {});
  void ClusterAsync(Callback<ClusterListing> done, const CallOptions& call = {});

  // Each gives the members once its change is made. After OUTCOME_UNKNOWN, look at Cluster.

  // Makes a place for a node that starts with --join.
  Result<ClusterListing> AddMember(const std::string& name, const std::string& address,
                                   const CallOptions& call = {});
  void AddMemberAsync(const std::string& name, const std::string& address,
                      Callback<ClusterListing> done, const CallOptions& call = {});
  Result<ClusterListing> RemoveMember(const std::string& name, const CallOptions& call = {});
  void RemoveMemberAsync(const std::string& name, Callback<ClusterListing> done,
                         const CallOptions& call = {});
  Result<ClusterListing> TransferLeadership(const std::string& name, const CallOptions& call = {});
  void TransferLeadershipAsync(const std::string& name, Callback<ClusterListing> done,
                               const CallOptions& call = {});

 private:
  friend class Client;
  explicit Admin(Pool& pool) : pool_(&pool) {}

  Pool* pool_;
};

}  // namespace baton::client
