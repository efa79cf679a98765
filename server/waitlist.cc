#include "server/waitlist.h"

#include <algorithm>

namespace baton::server {

Waitlist::Place* Waitlist::Find(std::uint64_t id) {
  const auto found = places_.find(id);
  return found == places_.end() ? nullptr : &found->second;
}

Waitlist::Place& Waitlist::Add(const Ticket& ticket, std::string_view key, std::size_t body_bytes,
                               std::size_t waiting_weight, Instant now,
                               std::chrono::milliseconds patience) {
  auto& [name, line] = *lines_.try_emplace(std::string(key)).first;
  line.key = name;
  Place& place = places_[ticket.id];
  place.ticket = ticket;
  place.ticket.listed = true;
  place.body_bytes = body_bytes;
  place.waiting_weight = waiting_weight;
  place.patience = patience;
  place.line = &line;
  line.uncalled.push_back(place);
  ++line.places;
  Schedule(place, now);
  Review(line);
  return place;
}

void Waitlist::Remove(std::uint64_t id, bool had_its_turn, Instant now) {
  const Place& place = places_.at(id);
  Line& line = *place.line;
  if (place.state != Place::State::kInLine) line.called_weight -= place.waiting_weight;
  if (had_its_turn && place.state == Place::State::kBack) line.moved_at = now;
  deadlines_.erase({place.until, id});
  places_.erase(id);
  if (--line.places == 0) return void(lines_.erase(std::string(line.key)));
  Review(line);
}

void Waitlist::MarkCalled(Place& place) {
  place.state = Place::State::kCalled;
  place.unlink();
  Line& line = *place.line;
  line.called_weight += place.waiting_weight;
  line.unlink();
  Review(line);
}

void Waitlist::MarkBack(Place& place) {
  place.state = Place::State::kBack;
  deadlines_.erase({place.until, place.ticket.id});
}

Waitlist::Place* Waitlist::Overdue(Instant now) {
  while (!deadlines_.empty() && deadlines_.begin()->first <= now) {
    Place& place = places_.at(deadlines_.begin()->second);
    const Instant moved_at = place.line->moved_at;
    if (place.ticket.deadline <= now || moved_at + place.patience <= now) return &place;
    deadlines_.erase(deadlines_.begin());
    Schedule(place, moved_at);
  }
  return nullptr;
}

void Waitlist::Schedule(Place& place, Instant from) {
  place.until = std::min(place.ticket.deadline, from + place.patience);
  deadlines_.emplace(place.until, place.ticket.id);
}

void Waitlist::Review(Line& line) {
  if (line.uncalled.empty() || line.called_weight >= kWindowBytes) {
    line.unlink();
  } else if (!line.is_linked()) {
    ready_.push_back(line);
  }
}

}  // namespace baton::server
