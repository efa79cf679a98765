#pragma once

#include <span>
#include <string>

#include "tests/checker/history.h"

namespace baton::history {

// A watcher as the reader that it is: after each commit that it is told of, it knows all of its
// range. Each such view is an attempt that scans, and the serial order needs a place for every one.
// `events` are all since the range was empty.
History ViewsOfWatcher(const std::string& name, const KeyRange& range,
                       std::span<const KeyEvent> events);

}  // namespace baton::history
