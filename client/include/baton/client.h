#pragma once

// Baton's C++ client. docs/client.md is its manual.

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "baton/admin.h"
#include "baton/call.h"
#include "baton/cursor.h"
#include "baton/kept_lease.h"
#include "baton/keys.h"
#include "baton/lock.h"
#include "baton/one_shot.h"
#include "baton/run.h"
#include "baton/status.h"
#include "baton/transaction.h"
#include "baton/types.h"
#include "baton/watcher.h"

namespace baton::client {

// The files are read again for each new connection, so they can be replaced under a running client.
// What is wrong with any of this fails the calls, with INVALID_ARGUMENT.
struct Security {
  bool tls = false;       // Any of the next four implies it.
  std::string ca_file;    // PEM: the authorities to trust, in place of the system's.
  std::string cert_file;  // PEM, with its key: for a server that asks for a certificate.
  std::string key_file;
  std::string server_name;  // What the server's certificate must name, if not the address's host.
  // Without TLS, a token is sent only to loopback. The file wins if both are set.
  std::string token;
  std::string token_file;
};

struct ClientOptions {
  // HOST:PORT, or HOST for port 7420. For a cluster, any of its members, with commas between them.
  std::string address = "127.0.0.1:7420";
  int connections = 2;  // Each opens at its first call, and again at the next call once lost.
  int threads = 0;      // For I/O and callbacks. 0 for half the cores; never above `connections`.
  std::string label;    // Names this client in the server's listings.
  std::chrono::milliseconds timeout{0};  // For calls that set none of their own. 0 for none.
  // For benchmarks: send standalone gets, puts, deletes, adds and one-shots as unary calls, unless
  // they have a timeout or a stop token. Those are never sent again.
  bool unary = false;
  Security security;
  bool fail_fast = false;  // Do not spend a call's timeout on waiting for a server that is away.
  // How long an I/O thread under heavy load polls for the next answer before it sleeps: from 0 for
  // not at all, up to 1 ms. The default outlasts the sync of a fast disk.
  std::chrono::microseconds busy_poll{400};
};

// gRPC writes to standard error about such things as a failed handshake, which calls report anyway.
// This stops that for the whole process, unless GRPC_VERBOSITY is set. Call it before any threads.
void SilenceGrpcLog();

// Calls from all threads share a few connections, and travel in batches that form by themselves.
// Each call has a blocking form and an asynchronous one; call.h has the rules for callbacks.
//
// When a connection is lost or a call times out, a write or commit that was sent fails with
// OUTCOME_UNKNOWN. All else fails with UNAVAILABLE and wrote nothing. A server that ends the
// connection on purpose has run nothing that it did not answer, and gives those calls its reason.
//
// But a call with a timeout waits that long for the server to be back, and is then sent again if
// that is safe: a read, a request that has not run, or a write with an idempotency id. In a cluster
// it goes to the next leader, for which even a call without a timeout waits 5 seconds. A
// transaction that has had an answer ends with its connection.
//
// Threads:  any method, from any thread. The destructor must not run in a callback.
// Lifetime: outlives all that it returns. The destructor fails the calls in flight as a lost
//           connection would, and returns once their callbacks, and any that those cause, have run.
class Client {
 public:
  explicit Client(ClientOptions options = {});
  ~Client();
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  // Each of these is a serializable transaction of its own, and never fails for a conflict. Calls
  // in flight together have no order among themselves.

  Result<std::optional<Entry>> Get(std::string key, const CallOptions& call = {});
  void GetAsync(std::string key, Callback<std::optional<Entry>> done, const CallOptions& call = {});

  // Any node of a cluster may answer, even without a quorum, so the latest commits may be missing.
  // Scans and read-only transactions have a `stale` in their options.
  Result<std::optional<Entry>> GetStale(std::string key, const CallOptions& call = {});
  void GetStaleAsync(std::string key, Callback<std::optional<Entry>> done,
                     const CallOptions& call = {});

  // One entry for each key, from one snapshot, in one trip and with no locks.
  Result<Entries> MGet(const std::vector<std::string>& keys, const MGetOptions& options = {});
  void MGetAsync(const std::vector<std::string>& keys, Callback<Entries> done,
                 const MGetOptions& options = {});

  Result<Commit> Put(std::string key, std::string value, PutOptions options = {});
  void PutAsync(std::string key, std::string value, Callback<Commit> done, PutOptions options = {});

  Result<Commit> Delete(std::string key, DeleteOptions options = {});
  void DeleteAsync(std::string key, Callback<Commit> done, DeleteOptions options = {});

  Result<Sum> Add(std::string key, std::int64_t delta, AddOptions options = {});
  void AddAsync(std::string key, std::int64_t delta, Callback<Sum> done, AddOptions options = {});

  // Gives a key a new lifetime or, with kNever, none. CONDITION_FAILED if the key is absent.
  Result<Commit> Expire(std::string key, std::optional<std::chrono::milliseconds> ttl,
                        ExpireOptions options = {});
  void ExpireAsync(std::string key, std::optional<std::chrono::milliseconds> ttl,
                   Callback<Commit> done, ExpireOptions options = {});

  Result<OneShotResult> Apply(OneShot one_shot, const CallOptions& call = {});
  void ApplyAsync(OneShot one_shot, Callback<OneShotResult> done, const CallOptions& call = {});

  // What is stored under an idempotency id, once any request that is using it has ended.
  Result<std::optional<StoredId>> LookUpId(const std::string& id, const CallOptions& call = {});
  void LookUpIdAsync(const std::string& id, Callback<std::optional<StoredId>> done,
                     const CallOptions& call = {});

  // All that `options` selects, from one snapshot.
  Result<std::vector<Item>> Scan(ScanOptions options, const CallOptions& call = {});
  void ScanAsync(ScanOptions options, Callback<std::vector<Item>> done,
                 const CallOptions& call = {});
  // The same for a range of any size, in the memory of a few pages.
  [[nodiscard]] Cursor Iterate(const ScanOptions& options, const CallOptions& call = {});

  Result<Tally> Count(const KeyRange& range, const CallOptions& call = {});
  void CountAsync(const KeyRange& range, Callback<Tally> done, const CallOptions& call = {});

  // Keys and bytes by prefix. No value leaves the server.
  Result<Usage> GetUsage(const UsageOptions& options = {}, const CallOptions& call = {});
  void GetUsageAsync(const UsageOptions& options, Callback<Usage> done,
                     const CallOptions& call = {});

  // An empty end or prefix is INVALID_ARGUMENT, so that an unset variable deletes nothing. To go on
  // to the last key use ClearFrom, and for every key, kAllKeys.
  Result<Tally> Clear(const KeyRange& range, const CallOptions& call = {});
  void ClearAsync(const KeyRange& range, Callback<Tally> done, const CallOptions& call = {});
  Result<Tally> ClearFrom(const std::string& start, const CallOptions& call = {});
  void ClearFromAsync(const std::string& start, Callback<Tally> done, const CallOptions& call = {});
  Result<Tally> Clear(AllKeys all, const CallOptions& call = {});
  void ClearAsync(AllKeys all, Callback<Tally> done, const CallOptions& call = {});

  // Reads of the past, which take no locks. HISTORY_GONE if `at` is no longer kept, and
  // OUT_OF_RANGE if it is yet to come. Scans and read-only transactions have an `at` in their
  // options.
  Result<std::optional<Entry>> GetAt(std::string key, const When& at, const CallOptions& call = {});
  void GetAtAsync(std::string key, const When& at, Callback<std::optional<Entry>> done,
                  const CallOptions& call = {});
  Result<Tally> CountAt(const KeyRange& range, const When& at, const CallOptions& call = {});
  void CountAtAsync(const KeyRange& range, const When& at, Callback<Tally> done,
                    const CallOptions& call = {});

  // Past changes, each with its time, its writer and the previous value.
  [[nodiscard]] HistoryCursor History(const HistoryOptions& options, const CallOptions& call = {});

  // A lease is one lifetime for many keys: see PutOptions::lease. One that has ended gives
  // CONDITION_FAILED. Granting and revoking are writes.
  Result<LeaseInfo> GrantLease(std::chrono::milliseconds ttl, const CallOptions& call = {});
  void GrantLeaseAsync(std::chrono::milliseconds ttl, Callback<LeaseInfo> done,
                       const CallOptions& call = {});
  // Gives it its full time again.
  Result<LeaseInfo> RenewLease(LeaseId lease, const CallOptions& call = {});
  void RenewLeaseAsync(LeaseId lease, Callback<LeaseInfo> done, const CallOptions& call = {});
  // Ends it, and deletes its keys in one commit.
  Result<Commit> RevokeLease(LeaseId lease, const CallOptions& call = {});
  void RevokeLeaseAsync(LeaseId lease, Callback<Commit> done, const CallOptions& call = {});
  Result<LeaseInfo> ShowLease(LeaseId lease, const CallOptions& call = {});
  void ShowLeaseAsync(LeaseId lease, Callback<LeaseInfo> done, const CallOptions& call = {});
  // All that the caller may use, by id and without their keys. A long list is not one snapshot.
  Result<std::vector<LeaseInfo>> Leases(const CallOptions& call = {});
  void LeasesAsync(Callback<std::vector<LeaseInfo>> done, const CallOptions& call = {});

  // Grants a lease, and renews it in the background.
  Result<KeptLease> KeepLease(std::chrono::milliseconds ttl, const CallOptions& call = {});
  void KeepLeaseAsync(std::chrono::milliseconds ttl, Callback<KeptLease> done,
                      const CallOptions& call = {});

  // Waits its turn for the lock `name`, whose keys lie under NAME/. It is not reentrant. Once in
  // line it waits out a server that is away, and fails with CONDITION_FAILED if it loses its place.
  Result<HeldLock> Lock(std::string name, LockOptions options = {});
  void LockAsync(std::string name, Callback<HeldLock> done, LockOptions options = {});
  // An election is a lock whose holder shows a value, such as its address.
  Result<HeldLock> Campaign(std::string name, std::string value, LockOptions options = {});
  void CampaignAsync(std::string name, std::string value, Callback<HeldLock> done,
                     LockOptions options = {});
  // Nothing if there is no candidate.
  Result<std::optional<Leader>> GetLeader(const std::string& name, const CallOptions& call = {});
  void GetLeaderAsync(const std::string& name, Callback<std::optional<Leader>> done,
                      const CallOptions& call = {});

  Status Ping(const CallOptions& call = {});
  void PingAsync(StatusCallback done, const CallOptions& call = {});

  // Returns once the server has taken the watch, so any later write shows in it.
  // For one key, use KeyRange::Only.
  Result<Watcher> Watch(const KeyRange& range, const WatchOptions& options = {});
  void WatchAsync(const KeyRange& range, Callback<Watcher> done, const WatchOptions& options = {});

  // Sends nothing yet, so it cannot fail or block. No call of the transaction lasts beyond
  // `timeout` from now, unless that is 0.
  [[nodiscard]] Transaction Begin(TransactionOptions options = {},
                                  std::chrono::milliseconds timeout = {});

  // Runs `body` in a transaction and commits it. After a conflict or deadlock it runs `body` again,
  // holding the keys and ranges that it lost on, so that it queues instead of starving. With a
  // timeout, or in a cluster, it also does so if the connection was lost or the lead changed before
  // the commit could run.
  //
  // With an idempotency id it also tries again after OUTCOME_UNKNOWN, until the outcome is known.
  // Once the id has committed, the result is that commit, with what its body gave to SetResult,
  // even if `body` now fails. Only a use of the id for other requests is refused, with
  // INVALID_ARGUMENT.
  RunResult Run(const Body& body, RunOptions options = {});
  // The first try starts inside this call, and the later ones on an I/O thread.
  void RunAsync(AsyncBody body, std::function<void(RunResult)> done, RunOptions options = {});

  Admin admin() { return Admin(*pool_); }

 private:
  friend class HeldLock;

  const std::unique_ptr<Pool> pool_;
};

}  // namespace baton::client
