#include "tests/replication/simulated_network.h"

namespace baton::replication {

void SimulatedNetwork::Send(const Message& message, std::optional<std::uint64_t> checkpoint,
                            Millis extra_time) {
  if (cut_.contains({message.from, message.to}) || dice_.Percent(loss_percent)) return;
  const Millis due = now_ + latency + extra_time + (jitter > 0 ? dice_.Below(jitter) : 0);
  Packet packet{message.from, message.Encode(), checkpoint};
  auto& inbox = inboxes_[message.to];
  if (dice_.Percent(duplicate_percent)) inbox.emplace(due + dice_.Below(3000), packet);
  inbox.emplace(due, std::move(packet));
}

std::optional<SimulatedNetwork::Delivery> SimulatedNetwork::Take(MemberId to) {
  auto& inbox = inboxes_[to];
  while (!inbox.empty() && inbox.begin()->first <= now_) {
    const Packet packet = std::move(inbox.extract(inbox.begin()).mapped());
    if (cut_.contains({packet.from, to})) continue;
    return Delivery{Must(Message::Decode(packet.bytes)), packet.checkpoint};
  }
  return std::nullopt;
}

void SimulatedNetwork::Heal() {
  cut_.clear();
  latency = 1;
  jitter = 0;
  loss_percent = 0;
  duplicate_percent = 0;
}

}  // namespace baton::replication
