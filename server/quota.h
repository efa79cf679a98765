#pragma once

// Shares out what clients can use up.
//
// One rule serves for all of it: a connection may take more only while it holds less than is still
// free. So a greedy connection ends up with half of the limit, and two that grow together with a
// third each. Nobody needs to be told their number, and a lone client is not held to a small fixed
// part. Switches share their buffers this way (Choudhury and Hahne's dynamic thresholds).
//
// Unlike packets, transactions need not drain, so a few greedy connections in turn would leave
// nothing. The last eighth is therefore kept for connections that hold very little.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>

#include "txn/common/caller.h"

namespace baton::server {

enum class Resource : std::uint8_t {
  kCalls,
  kHealthWatches,  // And other calls that stay open without a token.
  kTransactions,
  kTransactionBytes,
  kBufferBytes,
  kReplyBytes,    // The part of the buffers that is replies, or is about to be.
  kWaitingBytes,  // Requests that wait for locks.
  kPlaceBytes,  // Apart from those, the small ones of transactions, and what is left of shed ones.
  kCount,
};

template <typename T>
struct PerResource : std::array<T, static_cast<std::size_t>(Resource::kCount)> {
  T& of(Resource resource) { return (*this)[static_cast<std::size_t>(resource)]; }
  const T& of(Resource resource) const { return (*this)[static_cast<std::size_t>(resource)]; }
};

// What all workers have published. Any thread.
using Usage = PerResource<std::atomic<std::int64_t>>;

class Share;

// One worker's accounts. It publishes them in lumps, so that requests write no shared cache line.
//
// Threads:  its worker's.
// Lifetime: outlives its shares.
class Ledger {
 public:
  explicit Ledger(Usage& usage) : usage_(usage) {}

  // The same for all of a connection's calls. gRPC brings those to one worker, nearly always.
  std::shared_ptr<Share> ShareOf(const std::string& peer);

  // Exact for this worker, and behind by at most a lump for each other.
  std::int64_t total(Resource resource) const {
    return usage_.of(resource).load(std::memory_order_relaxed) + unpublished_.of(resource);
  }

  void Publish();

 private:
  friend Share;
  static constexpr std::int64_t kLumpBytes = 256 * kKiB;
  static constexpr PerResource<std::int64_t> kLumps{
      {16, 16, 16, kLumpBytes, kLumpBytes, kLumpBytes, kLumpBytes, kLumpBytes}};

  Usage& usage_;
  PerResource<std::int64_t> unpublished_{};
  std::unordered_map<std::string, std::weak_ptr<Share>> shares_;
};

// What one connection holds.
//
// Threads: its ledger's.
class Share {
 public:
  static constexpr std::int64_t kModestCount = 4;
  static constexpr std::int64_t kModestBytes = ReplyMemory::kModestBytes;

  Share(Ledger& ledger, std::string peer) : ledger_(ledger), peer_(std::move(peer)) {
    replies.of_all = &ledger.usage_.of(Resource::kReplyBytes);
  }
  ~Share() { ledger_.shares_.erase(peer_); }
  Share(const Share&) = delete;
  Share& operator=(const Share&) = delete;

  const std::string& peer() const { return peer_; }
  std::int64_t held(Resource resource) const { return held_.of(resource); }

  bool Allows(Resource resource, std::uint64_t limit, std::int64_t more = 1) const {
    const std::int64_t free = static_cast<std::int64_t>(limit) - ledger_.total(resource);
    const std::int64_t wanted = held(resource) + more;
    // A reply's size is not known until it is made, so bytes can be overdrawn. Modest wants are met
    // even then, and the limit on connections bounds them.
    const bool in_bytes = resource >= Resource::kTransactionBytes;
    if (wanted <= (in_bytes ? kModestBytes : kModestCount)) return in_bytes || more <= free;
    return wanted <= free && more <= free - static_cast<std::int64_t>(limit / 8);
  }

  // Negative to give back.
  void Add(Resource resource, std::int64_t amount) {
    held_.of(resource) += amount;
    if (resource == Resource::kReplyBytes) {
      replies.unsent.store(held(resource), std::memory_order_relaxed);
    }
    const std::int64_t unpublished = ledger_.unpublished_.of(resource) += amount;
    if (std::abs(unpublished) >= Ledger::kLumps.of(resource)) ledger_.Publish();
  }

  ReplyMemory replies;
  // The latest tick at which one of its calls waited for room that the others hold.
  std::uint64_t crowded_at = 0;

 private:
  Ledger& ledger_;
  const std::string peer_;
  PerResource<std::int64_t> held_{};
};

// An amount that counts against a share for as long as this lives.
class Holding {
 public:
  Holding(Share& share, Resource resource, std::uint64_t amount = 0)
      : share_(share), resource_(resource) {
    Set(amount);
  }
  ~Holding() { Set(0); }
  Holding(const Holding&) = delete;
  Holding& operator=(const Holding&) = delete;

  std::uint64_t amount() const { return amount_; }

  void Set(std::uint64_t amount) {
    share_.Add(resource_, static_cast<std::int64_t>(amount - amount_));
    amount_ = amount;
  }

 private:
  Share& share_;
  const Resource resource_;
  std::uint64_t amount_ = 0;
};

}  // namespace baton::server
