#include "storage/history/layer.h"

#include <string>
#include <vector>

#include "base/error.h"

namespace baton {

Result<bool> WalkLayers(std::span<Layer* const> layers, KeyRange& rest, bool reverse, Position at,
                        const std::function<bool(const Row&)>& visit) {
  constexpr int kKeysEachWalk = 4096;
  std::vector<std::optional<Row>> heads(layers.size());
  std::string passed;
  for (int keys = 0; keys < kKeysEachWalk && !rest.empty(); ++keys) {
    const Row* next = nullptr;
    for (std::size_t i = 0; i < layers.size(); ++i) {
      std::optional<Row>& head = heads[i];
      if (keys == 0 || (head && head->key == passed)) {
        const Result<std::optional<Row>> first = layers[i]->First(rest, reverse, at);
        BATON_TRY(first);
        head = *first;
      }
      if (head && (next == nullptr || (reverse ? head->key > next->key : head->key < next->key))) {
        next = &*head;
      }
    }
    if (next == nullptr) return false;
    passed = next->key;
    rest.ResumeAfter(passed, reverse);
    if (next->value && !visit(*next)) break;
  }
  return !rest.empty();
}

}  // namespace baton
