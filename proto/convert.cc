#include "proto/convert.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace baton::wire {

static_assert(static_cast<int>(Code::kCorruption) == v1::ErrorCode_MAX);
static_assert(static_cast<int>(Isolation::kReadCommitted) == v1::Isolation_MAX);
static_assert(static_cast<int>(KeyEvent::Kind::kExpire) == v1::EventKind_MAX);
static_assert(static_cast<int>(Locking::kSkipLocked) == v1::Locking_MAX);

Result<std::chrono::milliseconds> DurationFromWire(std::uint64_t milliseconds) {
  if (milliseconds > static_cast<std::uint64_t>(kDurationMax.count())) {
    return Error(Code::kOutOfRange, "a duration of {}ms exceeds the limit of {}", milliseconds,
                 FormatDuration(kDurationMax));
  }
  return std::chrono::milliseconds(milliseconds);
}

Result<Locking> FromWire(v1::Locking locking) {
  if (!Locking_IsValid(locking)) {
    return Error(Code::kInvalidArgument, "unknown locking mode {}", static_cast<int>(locking));
  }
  return static_cast<Locking>(locking);
}

std::uint64_t MillisecondsLeft(UnixMillis expires_at) {
  const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  return std::max<UnixMillis>(expires_at - now.time_since_epoch().count(), 0);
}

v1::GetResponse ToWire(std::optional<Entry> entry) {
  v1::GetResponse response;
  if (entry) {
    response.set_value(std::move(entry->value));
    response.set_version(entry->version);
    SetLifetime(entry->lifetime, response);
  }
  return response;
}

std::optional<Entry> FromWire(v1::GetResponse&& response) {
  if (!response.has_value()) return std::nullopt;
  return Entry{std::move(*response.mutable_value()), response.version(), LifetimeOf(response)};
}

v1::Error ToWire(const Status& failure) {
  v1::Error error;
  error.set_code(static_cast<v1::ErrorCode>(failure.code()));
  error.set_message(failure.message());
  const FailureDetails& details = failure.details();
  for (const std::string& key : details.keys) error.add_keys(key);
  error.set_retry_token(details.retry_token);
  if (failure.code() == Code::kConditionFailed) *error.mutable_current() = ToWire(details.current);
  return error;
}

Status FromWire(const v1::Error& error) {
  // A code from a newer server promises nothing that we know of.
  const bool known = error.code() != v1::ERROR_CODE_UNSPECIFIED && ErrorCode_IsValid(error.code());
  return {known ? static_cast<Code>(error.code()) : Code::kOutcomeUnknown,
          error.message(),
          {{error.keys().begin(), error.keys().end()},
           error.retry_token(),
           FromWire(v1::GetResponse(error.current()))}};
}

v1::Range ToWire(const KeyRange& range) {
  v1::Range message;
  message.set_start(range.start);
  message.set_end(range.end);
  return message;
}

KeyRange FromWire(const v1::Range& range) {
  KeyRange bounds{range.start(), range.end()};
  if (range.prefix().empty()) return bounds;
  return bounds.Intersect(KeyRange::Prefix(range.prefix()));
}

v1::ScanRequest ToWire(const ScanOptions& options) {
  v1::ScanRequest request;
  *request.mutable_range() = ToWire(options.range);
  request.set_limit(options.limit);
  request.set_reverse(options.reverse);
  request.set_keys_only(options.keys_only);
  request.set_continues(options.continues);
  request.set_locking(static_cast<v1::Locking>(options.locking));
  request.set_wait_ms(options.wait.count());
  return request;
}

Result<ScanOptions> FromWire(const v1::ScanRequest& request) {
  const auto locking = FromWire(request.locking());
  BATON_TRY(locking);
  const auto wait = DurationFromWire(request.wait_ms());
  BATON_TRY(wait);
  return ScanOptions{.range = FromWire(request.range()),
                     .limit = request.limit(),
                     .reverse = request.reverse(),
                     .keys_only = request.keys_only(),
                     .continues = request.continues(),
                     .locking = *locking,
                     .wait = *wait};
}

v1::ScanResponse ToWire(Page page) {
  v1::ScanResponse response;
  response.set_more(page.more);
  response.set_version(page.version);
  response.mutable_items()->Reserve(static_cast<int>(page.items.size()));
  for (Item& item : page.items) {
    v1::Item& message = *response.add_items();
    message.set_key(std::move(item.key));
    if (!item.value.empty()) message.set_value(std::move(item.value));
    message.set_version(item.version);
    SetLifetime(item.lifetime, message);
  }
  return response;
}

Page FromWire(v1::ScanResponse&& response) {
  Page page{.more = response.more(), .version = response.version()};
  page.items.reserve(response.items_size());
  for (v1::Item& item : *response.mutable_items()) {
    page.items.push_back({std::move(*item.mutable_key()), std::move(*item.mutable_value()),
                          item.version(), LifetimeOf(item)});
  }
  return page;
}

v1::WatchResponse ToWire(Changes changes) {
  v1::WatchResponse response;
  response.set_version(changes.version);
  for (KeyEvent& event : changes.events) {
    v1::Event& message = *response.add_events();
    message.set_kind(static_cast<v1::EventKind>(event.kind));
    message.set_key(std::move(event.key));
    message.set_value(std::move(event.value));
    message.set_version(event.version);
    message.set_expires_at_ms(event.expires_at);
  }
  return response;
}

Changes FromWire(v1::WatchResponse&& response) {
  Changes changes{.version = response.version()};
  changes.events.reserve(response.events_size());
  for (v1::Event& event : *response.mutable_events()) {
    changes.events.push_back({static_cast<KeyEvent::Kind>(event.kind()),
                              std::move(*event.mutable_key()), std::move(*event.mutable_value()),
                              event.version(), event.expires_at_ms()});
  }
  return changes;
}

v1::BeginRequest ToWire(const TransactionOptions& options) {
  v1::BeginRequest request;
  request.set_isolation(static_cast<v1::Isolation>(options.isolation));
  request.set_read_only(options.read_only);
  request.set_deferrable(options.deferrable);
  for (const std::string& key : options.lock_keys) request.add_lock_keys(key);
  if (!options.retry_token.empty()) request.set_retry_token(options.retry_token);
  if (!options.idempotency_id.empty()) request.set_idempotency_id(options.idempotency_id);
  request.set_lock_timeout_ms(options.lock_timeout.count());
  request.set_idle_timeout_ms(options.idle_timeout.count());
  return request;
}

Result<TransactionOptions> FromWire(const v1::BeginRequest& request) {
  if (!Isolation_IsValid(request.isolation())) {
    return Error(Code::kInvalidArgument, "unknown isolation level {}",
                 static_cast<int>(request.isolation()));
  }
  const auto lock_timeout = DurationFromWire(request.lock_timeout_ms());
  BATON_TRY(lock_timeout);
  const auto idle_timeout = DurationFromWire(request.idle_timeout_ms());
  BATON_TRY(idle_timeout);
  return TransactionOptions{.isolation = static_cast<Isolation>(request.isolation()),
                            .read_only = request.read_only(),
                            .deferrable = request.deferrable(),
                            .lock_keys = {request.lock_keys().begin(), request.lock_keys().end()},
                            .retry_token = request.retry_token(),
                            .idempotency_id = request.idempotency_id(),
                            .lock_timeout = *lock_timeout,
                            .idle_timeout = *idle_timeout};
}

}  // namespace baton::wire
