#pragma once

#include <functional>
#include <memory>
#include <string>

#include "storage/versions/record.h"

namespace baton {

// A key whose lock a committer holds, and the version that it will install there.
struct LockedKey {
  // What the key holds for the committer itself.
  const Version& current() const { return written ? *written : record->newest(); }

  Record* record = nullptr;
  std::unique_ptr<Version> written;  // Null if it only reads the key.
  bool is_put = false;  // So any lease that it has was named, and not merely kept by an add.
  Overwrite* intent = nullptr;  // The commit pipeline's, until it frees its log slot.
};

// Locks a key that is known only now, or returns null if that would mean waiting.
using LateLock = std::function<Record*(const std::string& key)>;

}  // namespace baton
