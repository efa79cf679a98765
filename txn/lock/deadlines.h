#pragma once

#include <boost/intrusive/set.hpp>

#include "base/clock.h"

namespace baton {

// A base for a wait that ends at some time.
struct Timed : boost::intrusive::set_base_hook<> {
  bool is_pending() const { return is_linked(); }  // In a Deadlines.
  bool operator<(const Timed& other) const { return deadline < other.deadline; }

  Instant deadline;
};

// Waits in the order in which they run out, so that a timer visits only those that have.
//
// Threads: one at a time.
template <typename Wait>
class Deadlines {
 public:
  // A new wait usually ends last, and is then added in constant time.
  void Add(Wait& wait) { waits_.insert(waits_.end(), wait); }
  void Remove(Wait& wait) { waits_.erase(waits_.iterator_to(wait)); }

  Wait* FirstDue(Instant now) {
    if (waits_.empty() || waits_.begin()->deadline > now) return nullptr;
    return static_cast<Wait*>(&*waits_.begin());
  }

 private:
  boost::intrusive::multiset<Timed> waits_;
};

}  // namespace baton
