#include "server/session/resend_queue.h"

#include <algorithm>

namespace baton::server {

ResendQueue::Placeholder* ResendQueue::Find(std::uint64_t id) {
  const auto found = placeholders_.find(id);
  return found == placeholders_.end() ? nullptr : &found->second;
}

ResendQueue::Placeholder& ResendQueue::Add(const PendingRequest& pending, std::string_view key,
                                           std::size_t body_bytes, std::size_t waiting_bytes,
                                           Instant now, std::chrono::milliseconds stall_timeout) {
  auto& [name, queue] = *queues_.try_emplace(std::string(key)).first;
  queue.key = name;
  Placeholder& placeholder = placeholders_[pending.id];
  placeholder.pending = pending;
  placeholder.pending.shed = true;
  placeholder.body_bytes = body_bytes;
  placeholder.waiting_bytes = waiting_bytes;
  placeholder.stall_timeout = stall_timeout;
  placeholder.queue = &queue;
  queue.unrequested.push_back(placeholder);
  ++queue.size;
  Schedule(placeholder, now);
  UpdateReadiness(queue);
  return placeholder;
}

void ResendQueue::Remove(std::uint64_t id, bool had_its_turn, Instant now) {
  const Placeholder& placeholder = placeholders_.at(id);
  KeyQueue& queue = *placeholder.queue;
  if (placeholder.state != State::kQueued) queue.requested_bytes -= placeholder.waiting_bytes;
  if (had_its_turn && placeholder.state == State::kResent) queue.moved_at = now;
  deadlines_.erase({placeholder.until, id});
  placeholders_.erase(id);
  if (--queue.size == 0) return void(queues_.erase(std::string(queue.key)));
  UpdateReadiness(queue);
}

void ResendQueue::MarkRequested(Placeholder& placeholder) {
  placeholder.state = State::kRequested;
  placeholder.unlink();
  KeyQueue& queue = *placeholder.queue;
  queue.requested_bytes += placeholder.waiting_bytes;
  queue.unlink();
  UpdateReadiness(queue);
}

void ResendQueue::MarkResent(Placeholder& placeholder) {
  placeholder.state = State::kResent;
  deadlines_.erase({placeholder.until, placeholder.pending.id});
}

ResendQueue::Placeholder* ResendQueue::Overdue(Instant now) {
  while (!deadlines_.empty() && deadlines_.begin()->first <= now) {
    Placeholder& placeholder = placeholders_.at(deadlines_.begin()->second);
    const Instant moved_at = placeholder.queue->moved_at;
    if (placeholder.pending.deadline <= now || moved_at + placeholder.stall_timeout <= now) {
      return &placeholder;
    }
    deadlines_.erase(deadlines_.begin());
    Schedule(placeholder, moved_at);
  }
  return nullptr;
}

void ResendQueue::Schedule(Placeholder& placeholder, Instant from) {
  placeholder.until = std::min(placeholder.pending.deadline, from + placeholder.stall_timeout);
  deadlines_.emplace(placeholder.until, placeholder.pending.id);
}

void ResendQueue::UpdateReadiness(KeyQueue& queue) {
  if (queue.unrequested.empty() || queue.requested_bytes >= kWindowBytes) {
    queue.unlink();
  } else if (!queue.is_linked()) {
    ready_.push_back(queue);
  }
}

}  // namespace baton::server
