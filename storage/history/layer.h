#pragma once

#include <functional>
#include <optional>
#include <span>

#include "baton/key_range.h"
#include "baton/status.h"
#include "storage/versions/row.h"

namespace baton {

// One of the places that a read of the past looks in. Each knows some of the users' keys.
//
// Threads: one at a time.
class Layer {
 public:
  // The first key of `range` that it knows, or the last, with what that held at `at`. The row has
  // no value if the key was absent then. It is valid until the next call.
  virtual Result<std::optional<Row>> First(const KeyRange& range, bool reverse, Position at) = 0;

 protected:
  ~Layer() = default;
};

// Visits the keys that were present at `at`, until `visit` returns false or some thousands have
// been passed. For each key, the first layer that knows it decides. Gives whether there may be
// more, and narrows `rest` to those.
Result<bool> WalkLayers(std::span<Layer* const> layers, KeyRange& rest, bool reverse, Position at,
                        const std::function<bool(const Row&)>& visit);

}  // namespace baton
