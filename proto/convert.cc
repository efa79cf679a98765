#include "proto/convert.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "proto/response.h"

namespace baton::wire {

static_assert(static_cast<int>(Code::kTooManyIds) == v1::ErrorCode_MAX);
static_assert(static_cast<int>(Isolation::kReadCommitted) == v1::Isolation_MAX);
static_assert(static_cast<int>(KeyEvent::Kind::kExpire) == v1::EventKind_MAX);
static_assert(static_cast<int>(Locking::kSkipLocked) == v1::Locking_MAX);

namespace {

using Events = google::protobuf::RepeatedPtrField<v1::Event>;

// Events come from the log or the history, so their times are wall times already.
void FillMetadata(const Metadata& metadata, v1::Metadata& message) {
  message.set_created(metadata.created);
  message.set_writes(metadata.writes);
  message.set_lease(metadata.lease);
  message.set_delayed_until_ms(metadata.delayed_until);
}

Metadata MetadataOf(const v1::Metadata& message) {
  return {message.created(), message.writes(), message.lease(), message.delayed_until_ms()};
}

void FillEvents(std::vector<KeyEvent>& events, Events& messages) {
  for (KeyEvent& event : events) {
    v1::Event& message = *messages.Add();
    message.set_kind(static_cast<v1::EventKind>(event.kind));
    message.set_key(std::move(event.key));
    message.set_value(std::move(event.value));
    message.set_version(event.version);
    message.set_expires_at_ms(event.expires_at);
    if (event.kind == KeyEvent::Kind::kPut) {
      FillMetadata(event.metadata, *message.mutable_metadata());
    }
    message.set_time_ms(event.time);
    message.set_writer(std::move(event.writer));
    if (!event.previous) continue;
    v1::GetResponse& previous = *message.mutable_previous();
    previous.set_value(std::move(event.previous->value));
    previous.set_version(event.previous->version);
    previous.set_expires_at_ms(event.previous->lifetime.expires_at);
    FillMetadata(event.previous->metadata, *previous.mutable_metadata());
  }
}

std::vector<KeyEvent> TakeEvents(Events& messages) {
  std::vector<KeyEvent> events;
  events.reserve(messages.size());
  for (v1::Event& message : messages) {
    events.push_back({static_cast<KeyEvent::Kind>(message.kind()),
                      std::move(*message.mutable_key()), std::move(*message.mutable_value()),
                      message.version(), message.expires_at_ms(), MetadataOf(message.metadata()),
                      message.time_ms(), std::move(*message.mutable_writer())});
    if (!message.has_previous()) continue;
    v1::GetResponse& previous = *message.mutable_previous();
    events.back().previous = Entry{std::move(*previous.mutable_value()),
                                   previous.version(),
                                   {previous.expires_at_ms()},
                                   MetadataOf(previous.metadata())};
  }
  return events;
}

}  // namespace

Status NotA(std::string_view type) {
  return Error(Code::kInvalidArgument, "the message is not a valid {}", type);
}

Status Parse(std::string_view bytes, google::protobuf::MessageLite& message) {
  if (message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return {};
  return NotA(message.GetTypeName());
}

Result<std::chrono::milliseconds> DurationFromWire(std::uint64_t milliseconds) {
  if (milliseconds > static_cast<std::uint64_t>(kDurationMax.count())) {
    return Error(Code::kOutOfRange, "a duration of {}ms exceeds the limit of {}", milliseconds,
                 FormatDuration(kDurationMax));
  }
  return std::chrono::milliseconds(milliseconds);
}

std::uint64_t MillisecondsLeft(UnixMillis expires_at) {
  return std::max<UnixMillis>(expires_at - Clock::System().SteadyTime(), 0);
}

v1::Error ToWire(const Status& failure) {
  v1::Error error;
  error.set_code(static_cast<v1::ErrorCode>(failure.code()));
  error.set_message(failure.message());
  const FailureDetails& details = failure.details();
  for (const std::string& key : details.keys) error.add_keys(key);
  error.set_retry_token(details.retry_token);
  if (details.leader) error.set_leader(*details.leader);
  if (failure.code() == Code::kConditionFailed) {
    BATON_CHECK(error.mutable_current()->ParseFromString(EncodeAnswer(details.current)));
  }
  return error;
}

Status FromWire(const v1::Error& error) {
  // A code from a newer server promises nothing that we know of.
  const bool known = error.code() != v1::ERROR_CODE_UNSPECIFIED && ErrorCode_IsValid(error.code());
  FailureDetails details{{error.keys().begin(), error.keys().end()}, error.retry_token()};
  if (error.has_leader()) details.leader = error.leader();
  // Protobuf has read it, so it can be broken only by a kind of field that we do not use.
  (void)Decode(error.current().SerializeAsString(), details.current);
  return {known ? static_cast<Code>(error.code()) : Code::kOutcomeUnknown, error.message(),
          std::move(details)};
}

v1::Range ToWire(const KeyRange& range) {
  v1::Range message;
  message.set_start(range.start);
  if (!range.end.empty()) message.set_end(range.end);
  return message;
}

KeyRange FromWire(const v1::Range& range) {
  KeyRange bounds{range.start(), range.end()};
  if (range.prefix().empty()) return bounds;
  return bounds.Intersect(KeyRange::Prefix(range.prefix()));
}

v1::WatchResponse ToWire(Changes changes) {
  v1::WatchResponse response;
  response.set_version(changes.version);
  response.set_history(changes.history);
  FillEvents(changes.events, *response.mutable_events());
  return response;
}

Changes FromWire(v1::WatchResponse&& response) {
  return {TakeEvents(*response.mutable_events()), response.version(), response.history()};
}

v1::HistoryResponse ToWire(std::vector<KeyEvent> events) {
  v1::HistoryResponse response;
  FillEvents(events, *response.mutable_events());
  return response;
}

std::vector<KeyEvent> FromWire(v1::HistoryResponse&& response) {
  return TakeEvents(*response.mutable_events());
}

}  // namespace baton::wire
