#include "tests/simulation/observer.h"

#include <algorithm>
#include <iterator>

#include "tests/checker/watcher.h"
#include "txn/autocommit.h"

namespace baton::simulation {

std::vector<Item> Observer::ScanStale(Process& process) {
  const ScanOptions options{.range = range_, .stale = true};
  Task<Result<Page>> scan = ScanOnce(*process.database, options, loop_);
  while (loop_.Poll()) {
  }
  BATON_CHECK(scan.done());  // It waits for nobody.
  std::vector<Item> items = Must(scan.await_resume()).items;
  const std::string name = "stale." + std::to_string(scans_.size());
  scans_.push_back({name, {history::Scan{{range_}, items}}, true, 0, 0, INT64_MAX});
  return items;
}

void Observer::Watch(Process& process) {
  const Position end = process.database->durable();
  if (end <= mark_.version) return;
  if (process.watch == nullptr || process.watch.get() != latest_) {
    const baton::Watch::Options options{range_, mark_.version, {}, mark_.history};
    process.watch = process.database->OpenWatch(options, loop_);
    latest_ = process.watch.get();
  }
  while (mark_.version < end) {
    Result<Changes> changes = loop_.Wait(process.watch->Next());
    ASSERT_OK(changes);
    std::ranges::move(changes->events, std::back_inserter(events_));
    mark_ = {{}, changes->version, changes->history};
  }
}

history::History Observer::Views() const {
  history::History views = history::ViewsOfWatcher("watcher", range_, events_);
  views.insert(views.end(), scans_.begin(), scans_.end());
  return views;
}

std::vector<Item> Observer::WatchedItems() const {
  const history::History views = history::ViewsOfWatcher("watcher", range_, events_);
  return views.empty() ? std::vector<Item>()
                       : std::get<history::Scan>(views.back().events.front()).items;
}

}  // namespace baton::simulation
