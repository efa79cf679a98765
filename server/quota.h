#pragma once

// Shares out what clients can use up.
//
// One rule serves for all of it: a connection may take more only while it holds less than is still
// free. So a greedy connection ends up with half of the limit, two with a third each, and however
// many there are, something is left for a modest one. Nobody needs to be told their number, and a
// lone client is not held to a small fixed part. Switches share their buffers this way (Choudhury
// and Hahne's dynamic thresholds).

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>

namespace baton::server {

enum class Resource : std::uint8_t {
  kCalls,
  kTransactions,
  kTransactionBytes,
  kBufferBytes,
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
  static constexpr PerResource<std::int64_t> kLumps{{16, 16, 256 << 10, 256 << 10}};

  Usage& usage_;
  PerResource<std::int64_t> unpublished_{};
  std::unordered_map<std::string, std::weak_ptr<Share>> shares_;
};

// What one connection holds.
//
// Threads: its ledger's.
class Share {
 public:
  Share(Ledger& ledger, std::string peer) : ledger_(ledger), peer_(std::move(peer)) {}
  ~Share() { ledger_.shares_.erase(peer_); }
  Share(const Share&) = delete;
  Share& operator=(const Share&) = delete;

  const std::string& peer() const { return peer_; }
  std::int64_t held(Resource resource) const { return held_.of(resource); }

  bool Allows(Resource resource, std::uint64_t limit, std::int64_t more = 1) const {
    return held(resource) + more <= static_cast<std::int64_t>(limit) - ledger_.total(resource);
  }

  // Negative to give back.
  void Add(Resource resource, std::int64_t amount) {
    held_.of(resource) += amount;
    const std::int64_t unpublished = ledger_.unpublished_.of(resource) += amount;
    if (std::abs(unpublished) >= Ledger::kLumps.of(resource)) ledger_.Publish();
  }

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
