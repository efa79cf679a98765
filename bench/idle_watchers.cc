#include "bench/idle_watchers.h"

#include <chrono>
#include <utility>

#include "base/error.h"
#include "baton/client.h"
#include "bench/aside.h"
#include "bench/table.h"

namespace baton::bench {
namespace {

constexpr char kWatchedTable = 'w';

Result<std::vector<KeyEvent>> NextEvents(client::Watcher& watcher) {
  while (true) {
    Result<Changes> changes = watcher.Next();
    BATON_TRY(changes);
    if (!changes->events.empty()) return std::move(changes->events);
  }
}

}  // namespace

Status IdleWatchers::Open(Store& store, std::uint32_t count) {
  const Table table(kWatchedTable, count);
  for (std::uint32_t row = 0; row < count; ++row) {
    Result<client::Watcher> watcher = store.library()->Watch(
        KeyRange::Only(table.At(row).view()), {.resume_timeout = std::chrono::seconds(1)});
    BATON_TRY(watcher);
    watchers_.push_back(*std::move(watcher));
  }
  return {};
}

Result<Check> IdleWatchers::Wake(Store& store) {
  const Table table(kWatchedTable, watchers_.size());
  const auto fill = [&table](Session& session) { return table.Fill(session, "wake"); };
  BATON_TRY(RunAside<Status>(store, fill).get());
  Check woken{"watchers", table.rows()};
  for (std::uint32_t row = 0; row < table.rows(); ++row) {
    const Result<std::vector<KeyEvent>> events = NextEvents(watchers_[row]);
    BATON_TRY(events);
    if (events->size() == 1 && events->front().key == table.At(row).view()) ++woken.found;
  }
  return woken;
}

}  // namespace baton::bench
