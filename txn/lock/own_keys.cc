#include "txn/lock/own_keys.h"

#include <iterator>
#include <utility>

namespace baton {

void OwnKeys::NoteWrite(std::string_view key) {
  if (started_) keys_.insert(writes_.entries().find(key)->first);
}

void OwnKeys::Clear() {
  started_ = false;
  locks_seen_ = 0;
  keys_.clear();
}

std::optional<std::string_view> OwnKeys::First(const KeyRange& range, bool reverse) {
  if (!std::exchange(started_, true)) {
    for (const auto& [key, write] : writes_.entries()) keys_.insert(keys_.end(), key);
  }
  for (; locks_seen_ < locker_.held().size(); ++locks_seen_) {
    const Record& record = *locker_.held()[locks_seen_];
    if (record.space() == KeySpace::kUser && record.newest().present()) keys_.insert(record.key());
  }

  while (true) {
    const auto first = keys_.lower_bound(range.start);
    const auto last = range.end.empty() ? keys_.end() : keys_.lower_bound(range.end);
    if (first == last) return std::nullopt;
    const auto key = reverse ? std::prev(last) : first;
    const KeyWrite* const own = writes_.Find(*key);
    if (own == nullptr || own->LeavesKey(true)) return *key;
    keys_.erase(key);
  }
}

}  // namespace baton
