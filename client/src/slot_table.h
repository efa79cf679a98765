#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace baton::client {

// Stores values under ids that it chooses. An id has a serial number in its high 32 bits and a
// slot's index in the low 32. So a look-up is one comparison, and an old id finds nothing even when
// its slot is in use again. No id is 0.
//
// Threads: one at a time.
template <typename T>
class SlotTable {
 public:
  std::uint64_t Insert(T&& value) {
    if (free_.empty()) {
      free_.push_back(static_cast<std::uint32_t>(slots_.size()));
      slots_.emplace_back();
    }
    const std::uint32_t index = free_.back();
    free_.pop_back();
    if (++serial_ == 0) serial_ = 1;
    slots_[index].id = std::uint64_t{serial_} << 32 | index;
    slots_[index].value = std::move(value);
    return slots_[index].id;
  }

  // Below the most values that it has ever held at once.
  static std::uint32_t IndexOf(std::uint64_t id) { return static_cast<std::uint32_t>(id); }

  std::size_t size() const { return slots_.size() - free_.size(); }

  bool Contains(std::uint64_t id) const {
    return id != 0 && IndexOf(id) < slots_.size() && slots_[IndexOf(id)].id == id;
  }

  T* Find(std::uint64_t id) { return Contains(id) ? &slots_[IndexOf(id)].value : nullptr; }

  // Calls `visit(id, value)` for each.
  template <typename Visit>
  void ForEach(Visit visit) const {
    for (const Slot& slot : slots_) {
      if (slot.id != 0) visit(slot.id, slot.value);
    }
  }

  std::optional<T> Take(std::uint64_t id) {
    if (!Contains(id)) return std::nullopt;
    free_.push_back(IndexOf(id));
    slots_[IndexOf(id)].id = 0;
    return std::move(slots_[IndexOf(id)].value);
  }

  // Oldest first.
  std::vector<std::uint64_t> Ids() const {
    std::vector<std::uint64_t> ids;
    ForEach([&ids](std::uint64_t id, const T& /*value*/) { ids.push_back(id); });
    const auto age = [this](std::uint64_t id) -> std::uint32_t {
      return serial_ - static_cast<std::uint32_t>(id >> 32);  // Right across a wrap.
    };
    std::ranges::sort(ids, std::greater(), age);
    return ids;
  }

 private:
  struct Slot {
    std::uint64_t id = 0;
    T value;
  };

  std::vector<Slot> slots_;
  std::vector<std::uint32_t> free_;
  std::uint32_t serial_ = 0;
};

}  // namespace baton::client
