#include "tests/simulation/world.h"

#include <algorithm>

#include "tests/simulation/images.h"

namespace baton::simulation {

World::World(std::uint64_t seed, int founders) : Surroundings(seed), founders_(founders) {
  for (int i = 0; i < founders; ++i) {
    const Image& image = ImagesFor(founders)[i];
    machines_.emplace_back(*this, image.member.id, image.disk->AfterKill());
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
  if (!leader.Join(image.member).ok()) return false;
  machines_.emplace_back(*this, image.member.id, image.disk->AfterKill());
  return true;
}

}  // namespace baton::simulation
