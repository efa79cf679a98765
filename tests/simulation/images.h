#pragma once

#include <memory>
#include <vector>

#include "replication/membership.h"
#include "tests/support/fake_clock.h"
#include "tests/support/fake_disk.h"
#include "txn/options.h"

namespace baton::simulation {

DatabaseOptions OptionsOn(FakeDisk& disk, FakeClock& clock);

// A member's disk before its first start. Run a copy.
struct Image {
  replication::Member member;
  std::unique_ptr<FakeDisk> disk;
};

// Those of a cluster's founders, and then of a few that may join it. A directory's id is random,
// but consensus depends only on the order of the ids, and these ascend.
const std::vector<Image>& ImagesFor(int founders);

}  // namespace baton::simulation
