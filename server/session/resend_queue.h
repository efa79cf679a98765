#pragma once

#include <boost/intrusive/list.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/units.h"
#include "server/session/pending_request.h"

namespace baton::server {

// The standalone requests of one stream that were shed: they had no room to wait for a lock, so the
// server kept only a placeholder and will ask the client to resend them. Each key has its own
// queue, of which only kWindowBytes are asked for at a time. So many requests for one hot key leave
// room for those that want another.
//
// Threads: its worker's.
class ResendQueue {
  using Hook =
      boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
  template <typename T>
  using List = boost::intrusive::list<T, boost::intrusive::constant_time_size<false>>;
  struct KeyQueue;

 public:
  static constexpr std::size_t kWindowBytes = kMiB;

  enum class State : std::uint8_t {
    kQueued,
    kRequested,  // The client has been asked to resend it.
    kResent,     // It has come back, and is running.
  };

  // It lasts until its request is answered.
  struct Placeholder : Hook {
    PendingRequest pending;
    std::size_t body_bytes = 0;
    std::size_t waiting_bytes = 0;
    State state = State::kQueued;
    std::chrono::milliseconds stall_timeout{0};
    Instant until;
    KeyQueue* queue = nullptr;
  };

  static std::size_t PlaceholderBytes(std::string_view key) {
    return 2 * sizeof(Placeholder) + key.size();
  }
  static std::string_view KeyOf(const Placeholder& placeholder) { return placeholder.queue->key; }

  bool empty() const { return placeholders_.empty(); }
  Placeholder* Find(std::uint64_t id);

  // For an id that is not in the queue. `key` is the one whose lock it wants. The request times out
  // at its deadline, or once its key's queue has not moved for `stall_timeout`.
  Placeholder& Add(const PendingRequest& pending, std::string_view key, std::size_t body_bytes,
                   std::size_t waiting_bytes, Instant now, std::chrono::milliseconds stall_timeout);
  // `had_its_turn` says that the request did not time out. If it had been resent, that counts as
  // its key's queue moving.
  void Remove(std::uint64_t id, bool had_its_turn, Instant now);

  // The request to ask for next, or null. The keys take turns.
  Placeholder* Next() { return ready_.empty() ? nullptr : &ready_.front().unrequested.front(); }
  // Gives the turn to the next key.
  void SkipNext() { ready_.splice(ready_.end(), ready_, ready_.begin()); }
  void MarkRequested(Placeholder& placeholder);
  void MarkResent(Placeholder& placeholder);

  // A request that has not been resent and whose time is up by `now`, or null.
  Placeholder* Overdue(Instant now);

 private:
  struct KeyQueue : Hook {
    std::string_view key;
    List<Placeholder> unrequested;
    std::size_t requested_bytes = 0;
    std::size_t size = 0;
    Instant moved_at;
  };

  void UpdateReadiness(KeyQueue& queue);
  void Schedule(Placeholder& placeholder, Instant from);

  std::unordered_map<std::string, KeyQueue> queues_;
  std::unordered_map<std::uint64_t, Placeholder> placeholders_;
  List<KeyQueue> ready_;  // Those with a request to ask for, and room in their window.
  std::set<std::pair<Instant, std::uint64_t>> deadlines_;
};

}  // namespace baton::server
