#pragma once

#include <chrono>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>

#include "baton/call.h"
#include "baton/input_iterator.h"
#include "baton/status.h"
#include "baton/types.h"

namespace baton::client {

struct WatchOptions {
  // Give the changes after this version, such as a scan's. If unset, those from now on.
  std::optional<Position> after;
  // The `history` that came with `after` from an earlier watch. The watch then fails with
  // HISTORY_GONE if the server's data has been wiped or replaced since. 0 for no such check.
  std::uint64_t history = 0;
  // The longest silence before a progress mark, from 100ms up. 0 for the server's 5s.
  std::chrono::milliseconds progress{0};
  // How long to keep looking for a lost server before failing with UNAVAILABLE. 0 for ever.
  std::chrono::milliseconds resume_timeout{0};
  // `timeout` is for the start alone. `stop` is as Watcher::Stop.
  CallOptions call;
  bool with_previous = false;  // Fill in KeyEvent::previous.
};

class WatchState;

// The durable changes to a range, in commit order, with no gap and no repeat. From Client::Watch.
// After a lost connection or a restart of the server it resumes by itself. It reads only when
// asked, so a slow consumer costs no memory. One that falls so far behind that the server's
// history no longer reaches it gets HISTORY_GONE, as does one whose server has other data now.
//
//   for (Result<Changes>& changes : watcher) {  // Until it is stopped, or has given a failure.
//     if (!changes.ok()) return changes.status();
//   }
//
// Threads:  Stop, version and history, from any thread at any time. One Next or loop at a time.
// Lifetime: ends before its Client. Dropping it stops it, and a call in flight does not need it.
class Watcher {
 public:
  using Iterator = InputIterator<Watcher, Changes>;

  Watcher(Watcher&&) noexcept = default;
  Watcher& operator=(Watcher&& other) noexcept;
  ~Watcher();

  // Waits for the events of one or more whole transactions, or for a progress mark, which has none.
  // A failure ends the watch, and every later call repeats it.
  Result<Changes> Next();
  void NextAsync(Callback<Changes> done);

  Iterator begin() { return Iterator(*this); }
  std::default_sentinel_t end() const { return {}; }

  // Ends the watch: Next fails with ABORTED, and a loop just ends.
  void Stop();

  // All changes up to here have been given. A new watch `after` it carries on.
  Position version() const;
  // To be stored with version(), for WatchOptions. Both change only during a Next.
  std::uint64_t history() const;

 private:
  friend class Client;
  friend Iterator;

  explicit Watcher(std::shared_ptr<WatchState> state) : state_(std::move(state)) {}
  std::optional<Result<Changes>> Pull();

  std::shared_ptr<WatchState> state_;  // Shared with the call in flight.
};

}  // namespace baton::client
