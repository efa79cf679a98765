#include "baton/lock.h"

#include <memory>
#include <optional>
#include <vector>

#include "baton/client.h"
#include "client/src/blocking.h"
#include "client/src/contender.h"
#include "client/src/lease_keeper.h"
#include "client/src/lock_keys.h"
#include "client/src/pool.h"

namespace baton::client {
namespace {

// What makes a transaction depend on a lock. The server commits a serializable transaction that has
// read a leased key only if that key is unchanged, so one plain read is enough. A locking read
// would let a paused holder keep the server from deleting the key.
class Fence {
 public:
  Fence(const HeldLock& lock, std::shared_ptr<LeaseKeeper> keeper, TransactionOptions& options)
      : key_(lock.key()),
        created_(lock.fencing_version()),
        lease_(lock.lease()),
        has_id_(!options.idempotency_id.empty()),
        keeper_(std::move(keeper)) {
    if (options.isolation != Isolation::kSerializable || options.at) {
      refusal_ = {Code::kInvalidArgument,
                  "a transaction under a lock must be serializable, and cannot read the past"};
    }
    if (options.idle_timeout.count() == 0 || options.idle_timeout > keeper_->ttl()) {
      options.idle_timeout = keeper_->ttl();
    }
  }

  const Status& refusal() const { return refusal_; }

  // Calls `done` once the transaction depends on the lock, or cannot. The fence must live till
  // then.
  void Raise(Transaction& transaction, StatusCallback done) const {
    if (!has_id_) return Read(transaction, std::move(done));
    // The server compares a repeat up to its first read, which differs from holder to holder. So
    // stop before that, and the retry loop reports the id's commit, whoever made it.
    transaction.StartAsync(
        [this, &transaction, done = std::move(done)](const Result<Commit>& begun) {
          if (!begun.ok()) return done(begun.status());
          if (begun->replayed) {
            return done({Code::kAborted, "the idempotency id has already committed"});
          }
          Read(transaction, done);
        });
  }

 private:
  void Read(Transaction& transaction, StatusCallback done) const {
    transaction.GetAsync(
        key_, [this, done = std::move(done)](const Result<std::optional<Entry>>& read) {
          if (!read.ok()) return done(read.status());
          if (*read && (*read)->metadata.created == created_ && (*read)->metadata.lease == lease_) {
            return done({});
          }
          const Status gone = LockKeyGone(key_);
          keeper_->Lose(gone);
          done(gone);
        });
  }

  const std::string key_;
  const Position created_;
  const LeaseId lease_;
  const bool has_id_;
  const std::shared_ptr<LeaseKeeper> keeper_;
  Status refusal_;
};

std::optional<Leader> FirstInLine(const std::string& name, std::vector<Item> items) {
  Item* first = nullptr;
  for (Item& item : items) {
    if (IsContender(name, item) && (first == nullptr || StandsBefore(item, *first))) first = &item;
  }
  if (first == nullptr) return std::nullopt;
  return Leader{std::move(first->value), first->metadata.created};
}

}  // namespace

void Client::LockAsync(std::string name, Callback<HeldLock> done, LockOptions options) {
  CampaignAsync(std::move(name), "", std::move(done), std::move(options));
}

void Client::CampaignAsync(std::string name, std::string value, Callback<HeldLock> done,
                           LockOptions options) {
  std::make_shared<Contender>(*this, pool_->Pick(), std::move(name), std::move(value),
                              std::move(options), std::move(done))
      ->Start();
}

void Client::GetLeaderAsync(const std::string& name, Callback<std::optional<Leader>> done,
                            const CallOptions& call) {
  if (const Status refusal = CheckLockName(name); !refusal.ok()) {
    return pool_->Pick().loop().Post([done = std::move(done), refusal] { done(refusal); });
  }
  ScanAsync(
      {.range = ContenderRange(name)},
      [name, done = std::move(done)](Result<std::vector<Item>> items) {
        if (!items.ok()) return done(items.status());
        done(FirstInLine(name, *std::move(items)));
      },
      call);
}

Result<HeldLock> Client::Lock(std::string name, LockOptions options) {
  return Campaign(std::move(name), "", std::move(options));
}

Result<HeldLock> Client::Campaign(std::string name, std::string value, LockOptions options) {
  return Await<Result<HeldLock>>([&](auto done) {
    CampaignAsync(std::move(name), std::move(value), done, std::move(options));
  });
}

Result<std::optional<Leader>> Client::GetLeader(const std::string& name, const CallOptions& call) {
  return Await<Result<std::optional<Leader>>>([&](auto done) { GetLeaderAsync(name, done, call); });
}

RunResult HeldLock::Run(const Body& body, RunOptions options) {
  const Fence fence(*this, lease_.keeper_, options.transaction);
  if (!fence.refusal().ok()) return {fence.refusal()};
  const auto fenced = [&](Transaction& transaction) {
    const auto held = Await<Status>([&](auto done) { fence.Raise(transaction, done); });
    return held.ok() ? body(transaction) : held;
  };
  return client_->Run(fenced, std::move(options));
}

void HeldLock::RunAsync(AsyncBody body, std::function<void(RunResult)> done, RunOptions options) {
  const auto fence = std::make_shared<const Fence>(*this, lease_.keeper_, options.transaction);
  if (!fence->refusal().ok()) {
    return client_->pool_->Pick().loop().Post(
        [done = std::move(done), fence] { done({fence->refusal()}); });
  }
  // Shared, so that a body with state of its own keeps it from one try to the next.
  AsyncBody fenced = [fence, body = std::make_shared<AsyncBody>(std::move(body))](
                         Transaction& transaction, StatusCallback finish) {
    fence->Raise(transaction,
                 [fence, body, &transaction, finish = std::move(finish)](const Status& held) {
                   if (!held.ok()) return finish(held);
                   (*body)(transaction, finish);
                 });
  };
  client_->RunAsync(std::move(fenced), std::move(done), std::move(options));
}

}  // namespace baton::client
