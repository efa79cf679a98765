#pragma once

// The wire's limits, and the messages that go through the generated classes: errors and events.

#include <chrono>
#include <cstddef>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "baton/status.h"
#include "baton/types.h"
#include "baton/v1/baton.pb.h"

namespace baton::wire {

// The largest message that a server accepts. One beyond it would end its whole stream.
inline constexpr std::size_t kRequestMessageBytesMax = 8 * kMiB;

// Both ends start a new batch rather than grow one past this. A larger entry travels alone.
inline constexpr std::size_t kBatchBytesTarget = kMiB;

// A client pings this often, and either end gives up on a peer that stays silent for as long again.
inline constexpr int kKeepaliveMs = 10'000;

// The failure for bytes that are no message of this type.
Status NotA(std::string_view type);
Status Parse(std::string_view bytes, google::protobuf::MessageLite& message);

Result<std::chrono::milliseconds> DurationFromWire(std::uint64_t milliseconds);
std::uint64_t MillisecondsLeft(UnixMillis expires_at);

v1::Error ToWire(const Status& failure);
Status FromWire(const v1::Error& error);

v1::Range ToWire(const KeyRange& range);
KeyRange FromWire(const v1::Range& range);

v1::WatchResponse ToWire(Changes changes);
Changes FromWire(v1::WatchResponse&& response);

v1::HistoryResponse ToWire(std::vector<KeyEvent> events);
std::vector<KeyEvent> FromWire(v1::HistoryResponse&& response);

}  // namespace baton::wire
