#pragma once

#include <string_view>

#include "baton/status.h"
#include "baton/types.h"

namespace baton {

// Takes commit records that have been decided already, and makes their writes part of the data.
// Whoever reads such records, from the log, a backup or an archive, needs nothing else.
//
// Threads: one at a time.
class Applier {
 public:
  // The records that write a key come oldest first. The bytes are not trusted, and need last only
  // for the call. Fails at once if they are malformed, so that the caller can say where they are.
  virtual Status Apply(std::string_view record, Position commit) = 0;

 protected:
  ~Applier() = default;
};

}  // namespace baton
