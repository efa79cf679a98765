#pragma once

#include <memory>

#include "storage/versions/record.h"

namespace baton {

// A key whose lock a committer holds, and the version that it will install there.
struct LockedKey {
  // What the key holds for the committer itself.
  const Version& current() const { return written ? *written : record->newest(); }

  Record* record = nullptr;
  std::unique_ptr<Version> written;  // Null if it only reads the key.
  Overwrite* intent = nullptr;       // While the commit pipeline has one set.
};

}  // namespace baton
