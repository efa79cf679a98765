#pragma once

#include <optional>
#include <string_view>

#include "baton/key_range.h"
#include "baton/types.h"

namespace baton {

// The keys that a transaction's last scan passed before its first key. One that takes the first
// key and deletes it, again and again, would otherwise wade through all its deletes each time.
//
// Threads: one at a time.
class KnownGap {
 public:
  // The part of a scan's range that is still worth a look, unless that is all of it.
  std::optional<KeyRange> Narrow(const ScanOptions& scan, Position snapshot) const {
    if (snapshot != snapshot_) return std::nullopt;
    KeyRange range = scan.range;
    if (!scan.reverse && !gap_.end.empty() && gap_.Contains(range.start)) range.start = gap_.end;
    if (scan.reverse && !gap_.start.empty() && range.EndsAfter(gap_.start) &&
        range.Intersect(gap_).end == range.end) {
      range.end = gap_.start;
    }
    return range;
  }

  void NoteScan(const ScanOptions& scan, std::string_view first_key, Position snapshot) {
    gap_ = scan.range;
    gap_.ResumeAfter(first_key, !scan.reverse);
    snapshot_ = snapshot;
  }

  // For a write that can make a key appear.
  void NoteWrite(std::string_view key) {
    if (snapshot_ != 0 && gap_.Contains(key)) Clear();
  }
  void Clear() {
    if (snapshot_ != 0) *this = {};
  }

 private:
  KeyRange gap_;
  Position snapshot_ = 0;  // At which it holds. No snapshot is at 0.
};

}  // namespace baton
