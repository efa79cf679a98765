#include "tests/simulation/world.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "replication/newcomer.h"

namespace baton::simulation {
namespace {

using replication::Member;
using replication::Newcomer;

constexpr int kJoiners = 3;

struct Image {
  MemberId id;
  std::unique_ptr<FakeDisk> disk;
};

Member MemberAt(std::size_t place, MemberId id, bool is_voter) {
  Member member = replication::MemberNumber(place + 1, is_voter);
  member.id = id;
  return member;
}

// A directory's id is random, but consensus depends only on the order of the ids.
std::vector<Image> MakeImages(int founders) {
  FakeClock clock;
  std::vector<Image> images(founders + kJoiners);
  for (Image& image : images) {
    image.disk = std::make_unique<FakeDisk>();
    image.id = Must(Newcomer::Open(OptionsOn(*image.disk, clock))).id();
  }
  std::ranges::sort(images, {}, &Image::id);

  std::vector<Member> members;
  members.reserve(founders);
  for (int i = 0; i < founders; ++i) members.push_back(MemberAt(i, images[i].id, true));
  const auto membership = Must(replication::Membership::Of(std::move(members)));
  for (Image& image : images) {
    Newcomer newcomer = Must(Newcomer::Open(OptionsOn(*image.disk, clock)));
    EXPECT_OK(membership.Find(image.id) != nullptr
                  ? std::move(newcomer).Found(membership)
                  : std::move(newcomer).Join(replication::ClusterIdOf(membership)));
  }
  return images;
}

const std::vector<Image>& ImagesFor(int founders) {
  static std::map<int, std::vector<Image>> made;
  if (!made.contains(founders)) made[founders] = MakeImages(founders);
  return made[founders];
}

}  // namespace

World::World(std::uint64_t seed, int founders) : Surroundings(seed), founders_(founders) {
  for (int i = 0; i < founders; ++i) {
    const Image& image = ImagesFor(founders)[i];
    machines_.emplace_back(*this, image.id, image.disk->AfterKill());
  }
}

World::~World() {
  for (Machine& machine : machines_) {
    machine.Restore();
    machine.down_until = INT64_MAX;
    machine.Stop();
    machine.Step();
  }
}

void World::Step() {
  ++now;
  for (Machine& machine : machines_) machine.Step();
}

Machine& World::Find(MemberId id) { return *std::ranges::find(machines_, id, &Machine::id); }

std::vector<Machine*> World::Leaders() {
  std::vector<Machine*> leaders;
  for (Machine& machine : machines_) {
    if (machine.leads()) leaders.push_back(&machine);
  }
  return leaders;
}

bool World::Join(replication::Node& leader) {
  const std::vector<Image>& images = ImagesFor(founders_);
  if (machines_.size() == images.size()) return false;
  const Image& image = images[machines_.size()];
  if (!leader.Join(MemberAt(machines_.size(), image.id, false)).ok()) return false;
  machines_.emplace_back(*this, image.id, image.disk->AfterKill());
  return true;
}

}  // namespace baton::simulation
