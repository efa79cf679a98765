#pragma once

#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#include "baton/one_shot.h"
#include "baton/status.h"

namespace baton::faults {

using Random = std::mt19937_64;

// Every commit that was ever tried on a data directory, and so what a recovery may find there.
//
// Each commit leaves a key of its own, so the data says which commits survived and at what
// versions. Running those again on a map must give exactly the data. Each also adds 1 to the same
// counter, and the log holds the sums, so any gap in the survivors shows as a counter that is too
// high.
//
// Threads: one at a time.
class Ledger {
 public:
  enum class Fate : std::uint8_t { kInDoubt, kCommitted, kGone };

  struct Attempt {
    std::shared_ptr<const OneShot> request;
    Fate fate = Fate::kInDoubt;
    Position version = 0;  // If committed.
  };

  // Makes up puts, deletes and adds, some larger than a segment and some with an idempotency id.
  // Returns their index in attempts().
  std::size_t Invent(Random& random);

  void Record(std::size_t index, const Result<Commit>& outcome);

  // Fails unless `found` is the state after a prefix of the commits, and the prefix holds all those
  // up to the version `acknowledged`. From then on, the commits beyond it are gone for good.
  Status Reconcile(const std::vector<Item>& found, Position acknowledged);

  const std::vector<Attempt>& attempts() const { return attempts_; }
  Position newest_committed() const;
  Position highest_given() const { return highest_given_; }  // To a commit that is gone, too.

 private:
  std::vector<Item> Replay() const;

  std::vector<Attempt> attempts_;
  Position highest_given_ = 0;
};

}  // namespace baton::faults
