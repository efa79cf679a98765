#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "base/work_group.h"
#include "storage/store.h"
#include "storage/tier.h"
#include "txn/options.h"
#include "txn/progress.h"

namespace baton {

// Fills a store that nobody reads yet, on several threads.
//
// A record holds results rather than operations, and a key keeps its newest version. So records can
// be applied in any order, and need no sorting by key or waiting for each other.
//
// Threads: one caller.
class Loader {
 public:
  Loader(Store& store, const DatabaseOptions& options);

  // Before any Add.
  Status LoadTier(const Tier& tier);

  // Fails at once if the record is malformed, so that the caller can say where it is.
  Status Add(std::string_view record, Position commit);

  // Returns once all that was added is in the store.
  void Finish();

  // Finishes, and frees the keys that have been deleted. Only for Database::Rebuild, and only if
  // all records still to come are newer.
  void DropDeleted();

 private:
  void Dispatch();
  Status LoadPart(const Tier& tier, const KeyRange& part);
  Status Apply(std::string_view batch);
  // Frees the nodes that splits have left behind.
  void Tidy();

  Store& store_;
  const int threads_;
  Progress progress_;
  std::string batch_;
  std::uint64_t added_ = 0;
  std::mutex tidy_mutex_;
  WorkGroup work_;  // Last, so that it stops first.
};

}  // namespace baton
