#include "server/quota/connection_limiter.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>

namespace baton::server {
namespace {

constexpr std::chrono::seconds kSurplusLife{10};
constexpr std::chrono::milliseconds kSweepPauseMax{500};
// About twenty times what a look at one descriptor takes.
constexpr std::chrono::microseconds kSweepPauseEach{10};

// 0 if it is none.
ino_t SocketBehind(int descriptor) {
  struct stat file {};
  return fstat(descriptor, &file) == 0 && S_ISSOCK(file.st_mode) ? file.st_ino : 0;
}

// gRPC gives "ipv4:127.0.0.1:80" or "ipv6:%5B::1%5D:80", and the brackets as they are before 1.48.
std::string HostAndPort(std::string_view peer) {
  std::string plain(peer.substr(peer.find(':') + 1));
  for (const std::string_view bracket : {"%5B", "%5D", "[", "]"}) {
    if (const auto at = plain.find(bracket); at != std::string::npos) {
      plain.erase(at, bracket.size());
    }
  }
  return plain;
}

}  // namespace

bool ConnectionLimiter::Add(int descriptor, std::string peer, std::uint64_t limit, Instant now) {
  regular_.erase(descriptor);
  const std::string earlier = std::exchange(peers_[descriptor], peer);
  Sweep(limit, now);
  const std::scoped_lock lock(mutex_);
  const auto listed = descriptors_.find(earlier);
  if (listed != descriptors_.end() && listed->second == descriptor) descriptors_.erase(listed);
  descriptors_[peer] = descriptor;
  if (regular_.size() < limit && surplus_.empty()) {
    regular_.emplace(descriptor, SocketBehind(descriptor));
  } else {
    ++surplus_total_;
    // The oldest makes way, or a crowd that keeps reconnecting would leave an operator no place.
    // It takes gRPC a moment to close it.
    if (surplus_.size() >= kSurplusMax / 2) Evict(surplus_[surplus_.size() - kSurplusMax / 2]);
    if (surplus_.size() >= kSurplusMax) Review(limit, now);
    if (surplus_.size() >= kSurplusMax) return false;
    surplus_.push_back({descriptor, SocketBehind(descriptor), std::move(peer), now});
  }
  Review(limit, now);
  return true;
}

void ConnectionLimiter::Tick(std::uint64_t limit, Instant now) {
  Sweep(limit, now);
  EvictUnwanted();
  const std::scoped_lock lock(mutex_);
  Review(limit, now);
}

void ConnectionLimiter::Sweep(std::uint64_t limit, Instant now) {
  const bool urgent = regular_.size() >= limit && now - swept_ >= kSweepPauseEach * regular_.size();
  if (!urgent && now - swept_ < kSweepPauseMax) return;
  std::erase_if(regular_, [](const auto& one) { return SocketBehind(one.first) != one.second; });
  swept_ = now;
}

void ConnectionLimiter::Review(std::uint64_t limit, Instant now) {
  for (Surplus& one : std::exchange(surplus_, {})) {
    if (SocketBehind(one.descriptor) != one.socket) continue;
    if (!one.evicted && regular_.size() < limit) {
      regular_[one.descriptor] = one.socket;
      continue;
    }
    if (now - one.since >= kSurplusLife) Evict(one);
    surplus_.push_back(std::move(one));
  }
  has_surplus_.store(!surplus_.empty());
  count_.store(regular_.size() + surplus_.size());
}

void ConnectionLimiter::Evict(Surplus& connection) {
  if (connection.evicted) return;
  // gRPC may close the descriptor at any moment, and its number be used again. A copy stands still.
  const int copy = fcntl(connection.descriptor, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) return;
  if (SocketBehind(copy) == connection.socket) shutdown(copy, SHUT_RDWR);
  close(copy);
  connection.evicted = true;
}

void ConnectionLimiter::EndAllBut(const std::vector<std::string>& spared) {
  std::set<std::string> kept;
  for (const std::string& peer : spared) kept.insert(HostAndPort(peer));
  for (const auto& [descriptor, socket] : regular_) {
    const std::string& peer = peers_.at(descriptor);
    if (!kept.contains(peer)) unwanted_.push_back({descriptor, socket, peer});
  }
  {
    const std::scoped_lock lock(mutex_);
    for (const Surplus& connection : surplus_) {
      if (!kept.contains(connection.peer)) unwanted_.push_back(connection);
    }
  }
  EvictUnwanted();
}

void ConnectionLimiter::EvictUnwanted() {
  for (Surplus& connection : unwanted_) Evict(connection);
  std::erase_if(unwanted_, [](const Surplus& connection) {
    return connection.evicted || SocketBehind(connection.descriptor) != connection.socket;
  });
}

int ConnectionLimiter::DescriptorOf(std::string_view peer) const {
  const std::string plain = HostAndPort(peer);
  const std::scoped_lock lock(mutex_);
  const auto found = descriptors_.find(plain);
  return found == descriptors_.end() ? -1 : found->second;
}

bool ConnectionLimiter::IsSurplus(std::string_view peer) const {
  if (!has_surplus_.load()) return false;
  const std::string plain = HostAndPort(peer);
  const std::scoped_lock lock(mutex_);
  return std::ranges::find(surplus_, plain, &Surplus::peer) != surplus_.end();
}

}  // namespace baton::server
