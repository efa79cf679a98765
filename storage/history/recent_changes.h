#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "storage/history/layer.h"

namespace baton {

// An index in memory of the changes that follow the tier's position, which no history file has yet.
// It is built from the log only while somebody reads that part of the past.
//
// Threads: one at a time.
class RecentChanges final : public Layer {
 public:
  explicit RecentChanges(Position start);
  virtual ~RecentChanges();

  // Changes come in commit order, and each commit's are followed by this or a later ExtendTo.
  void Add(const Row& change);
  void ExtendTo(Position end) { end_ = end; }

  Position end() const { return end_; }
  std::uint64_t footprint_bytes() const { return bytes_; }

  // It knows only the keys that have changed by `at`.
  Result<std::optional<Row>> First(const KeyRange& range, bool reverse, Position at) override;

  // As in HistoryFile.
  std::optional<Position> LastBefore(UnixMillis time) const;

 private:
  struct Contents;  // Keeps Abseil out of this header.

  const std::unique_ptr<Contents> contents_;
  Position end_;
  Position last_commit_;
  std::uint64_t bytes_ = 0;
};

}  // namespace baton
