#include "tests/simulation/images.h"

#include <algorithm>
#include <map>
#include <utility>

#include "replication/newcomer.h"
#include "tests/replication/fixtures.h"
#include "tests/support/temp_dir.h"

namespace baton::simulation {
namespace {

using replication::Newcomer;

constexpr int kJoiners = 3;

std::vector<Image> MakeImages(int founders) {
  FakeClock clock;
  std::map<replication::MemberId, std::unique_ptr<FakeDisk>> disks;
  while (std::ssize(disks) < founders + kJoiners) {
    auto disk = std::make_unique<FakeDisk>();
    const replication::MemberId id = Must(Newcomer::Open(OptionsOn(*disk, clock))).id();
    disks[id] = std::move(disk);
  }

  std::vector<Image> images;
  std::vector<replication::Member> voters;
  for (auto& [id, disk] : disks) {
    auto member = replication::MemberNumber(images.size() + 1, std::ssize(images) < founders);
    member.id = id;
    if (member.is_voter) voters.push_back(member);
    images.push_back({member, std::move(disk)});
  }
  const auto membership = Must(replication::Membership::Of(std::move(voters)));
  for (Image& image : images) {
    Newcomer newcomer = Must(Newcomer::Open(OptionsOn(*image.disk, clock)));
    EXPECT_OK(image.member.is_voter ? std::move(newcomer).Found(membership)
                                    : std::move(newcomer).Join(ClusterIdOf(membership)));
  }
  return images;
}

}  // namespace

DatabaseOptions OptionsOn(FakeDisk& disk, FakeClock& clock) {
  static const TempDir directory;
  DatabaseOptions options{.directory = directory.path()};
  options.background_maintenance = false;
  options.log.ring_bytes = 256 * kKiB;
  options.log.segment_bytes = 128 * kKiB;
  options.recovery_threads = 1;
  options.files = &disk;
  options.clock = &clock;
  return options;
}

const std::vector<Image>& ImagesFor(int founders) {
  static std::map<int, std::vector<Image>> made;
  if (!made.contains(founders)) made[founders] = MakeImages(founders);
  return made[founders];
}

}  // namespace baton::simulation
