#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/clock.h"

namespace baton::server {

// Enforces max-connections. gRPC neither limits its connections nor tells when one ends, so this
// notes each socket that is handed to gRPC, and takes it to have ended once its descriptor no
// longer refers to the same socket.
//
// A few beyond the limit are let in as surplus, for some seconds. That is how a client gets an
// error that names the limit, and how an operator still gets through.
//
// Threads: the one that accepts, except where noted.
class ConnectionLimiter {
 public:
  // Descriptors that this may use beyond the limit.
  static constexpr std::size_t kSurplusMax = 32;

  // `peer` is HOST:PORT. Returns false if there is no room even as surplus.
  bool Add(int descriptor, std::string peer, std::uint64_t limit, Instant now);

  // Call often. Makes surplus connections regular as others end, and closes those whose time is up.
  void Tick(std::uint64_t limit, Instant now);

  // Closes every connection but those of `spared`, which are peers as gRPC spells them.
  void EndAllBut(const std::vector<std::string>& spared);

  // Any thread. `peer` is as gRPC spells it.
  bool IsSurplus(std::string_view peer) const;
  int DescriptorOf(std::string_view peer) const;  // Of its latest connection, or -1.
  std::uint64_t count() const { return count_.load(); }
  std::uint64_t surplus_total() const { return surplus_total_.load(); }

 private:
  struct Surplus {
    int descriptor;
    ino_t socket;
    std::string peer;
    Instant since;
    bool evicted = false;
  };

  void Sweep(std::uint64_t limit, Instant now);
  void EvictUnwanted();
  void Review(std::uint64_t limit, Instant now);  // Under the mutex.
  static void Evict(Surplus& connection);

  std::unordered_map<int, ino_t> regular_;
  std::unordered_map<int, std::string> peers_;  // Of the latest socket that had each descriptor.
  Instant swept_;
  // To be closed. That takes a descriptor, so it may have to be tried again.
  std::vector<Surplus> unwanted_;

  mutable std::mutex mutex_;                          // A leaf.
  std::deque<Surplus> surplus_;                       // Oldest first.
  std::unordered_map<std::string, int> descriptors_;  // The reverse of `peers_`.
  std::atomic<bool> has_surplus_ = false;

  std::atomic<std::uint64_t> count_ = 0;
  std::atomic<std::uint64_t> surplus_total_ = 0;
};

}  // namespace baton::server
