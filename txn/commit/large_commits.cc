#include "txn/commit/large_commits.h"

#include "txn/ssi/validator.h"

namespace baton {
namespace {

// Each is some hundreds of microseconds of work.
constexpr std::size_t kLargeKeys = 1024;
constexpr std::uint64_t kLargeBytes = kMiB;

}  // namespace

LargeCommits::Placement::Placement(LargeCommits& large_commits, const Caller& caller,
                                   std::size_t keys, std::uint64_t bytes, const ReadSet* reads)
    : large_commits_(large_commits),
      caller_(caller),
      large_(keys > kLargeKeys || bytes > kLargeBytes ||
             (reads != nullptr && Validator::IsLarge(*reads))) {
  if (large_) ++large_commits.under_way_;
  // Validation blocks its thread behind earlier commits. Behind a large one that would stop all of
  // a request thread's reads, so small commits with reads move too while there is one.
  if (large_ || (reads != nullptr && large_commits.under_way_.load() > 0)) Move();
}

void LargeCommits::Placement::Grow(std::size_t keys) {
  if (large_ || keys <= kLargeKeys) return;
  large_ = true;
  ++large_commits_.under_way_;
  Move();
}

void LargeCommits::Placement::Move() {
  if (!moved_) moved_.emplace(caller_).executor = &large_commits_.thread_;
}

LargeCommits::Placement::~Placement() {
  if (large_) --large_commits_.under_way_;
}

}  // namespace baton
