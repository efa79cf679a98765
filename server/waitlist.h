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
#include "server/ticket.h"

namespace baton::server {

// The standalone requests of one stream that had no room to wait in, and that their client will
// send again. Each key has a line of its own, of which only a window is called back at a time. So a
// crowd at one lock leaves room for those who want another.
//
// Threads: its worker's.
class Waitlist {
  using Hook =
      boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
  template <typename T>
  using List = boost::intrusive::list<T, boost::intrusive::constant_time_size<false>>;
  struct Line;

 public:
  static constexpr std::size_t kWindowBytes = kMiB;

  // It lasts until its request is answered.
  struct Place : Hook {
    enum class State : std::uint8_t { kInLine, kCalled, kBack };

    Ticket ticket;
    std::size_t body_bytes = 0;
    std::size_t waiting_weight = 0;
    State state = State::kInLine;
    std::chrono::milliseconds patience{0};
    Instant until;
    Line* line = nullptr;
  };

  static std::size_t WeightOfPlace(std::string_view key) { return 2 * sizeof(Place) + key.size(); }
  static std::string_view KeyOf(const Place& place) { return place.line->key; }

  bool empty() const { return places_.empty(); }
  Place* Find(std::uint64_t id);

  // For an id that is not listed. `key` is the one whose lock it wants. It may wait until its
  // ticket's deadline, but only for `patience` while its line stands still.
  Place& Add(const Ticket& ticket, std::string_view key, std::size_t body_bytes,
             std::size_t waiting_weight, Instant now, std::chrono::milliseconds patience);
  // With `had_its_turn`, its line has moved.
  void Remove(std::uint64_t id, bool had_its_turn, Instant now);

  // Whose turn it is to be called back, if anyone's. The lines take turns.
  Place* Next() { return ready_.empty() ? nullptr : &ready_.front().uncalled.front(); }
  void PassOver() { ready_.splice(ready_.end(), ready_, ready_.begin()); }  // That one's line.
  void MarkCalled(Place& place);
  void MarkBack(Place& place);

  // One that is not back, and whose time is up by `now`.
  Place* Overdue(Instant now);

 private:
  struct Line : Hook {
    std::string_view key;
    List<Place> uncalled;
    std::size_t called_weight = 0;
    std::size_t places = 0;
    Instant moved_at;
  };

  void Review(Line& line);
  void Schedule(Place& place, Instant from);

  std::unordered_map<std::string, Line> lines_;
  std::unordered_map<std::uint64_t, Place> places_;
  List<Line> ready_;  // Those with someone to call, and room in their window.
  std::set<std::pair<Instant, std::uint64_t>> deadlines_;
};

}  // namespace baton::server
