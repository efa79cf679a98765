#include "tests/checker/watcher.h"

#include <fmt/core.h>

#include <map>

namespace baton::history {

History ViewsOfWatcher(const std::string& name, const KeyRange& range,
                       std::span<const KeyEvent> events) {
  History views;
  std::map<std::string, Item> copy;
  for (std::size_t i = 0; i < events.size(); ++i) {
    const KeyEvent& event = events[i];
    copy.erase(event.key);
    if (event.kind == KeyEvent::Kind::kPut) {
      copy[event.key] = {event.key, event.value, event.version};
    }
    if (i + 1 < events.size() && events[i + 1].version == event.version) continue;

    Scan view{.options = {range}};
    for (const auto& [key, item] : copy) view.items.push_back(item);
    // Events may come any time later, so real time says nothing of it.
    views.push_back({fmt::format("{}@{}", name, event.version), {view}, true, 0, 0, INT64_MAX});
  }
  return views;
}

}  // namespace baton::history
