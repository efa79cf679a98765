#pragma once

// What the files that decode requests share.
//
// Each message is read whole and only then checked, because a field may come twice, and protobuf
// keeps the last.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "proto/convert.h"
#include "proto/request.h"

namespace baton::wire {

// ForEachField, for a message of type M.
template <typename M, typename Visit>
Status ReadAs(std::string_view body, Visit visit) {
  return ForEachField(body, visit) ? Status() : NotA(M::descriptor()->full_name());
}

inline Status SetDuration(std::chrono::milliseconds& duration, std::uint64_t count) {
  if (count == 0) return {};
  const Result<std::chrono::milliseconds> checked = DurationFromWire(count);
  if (checked.ok()) duration = *checked;
  return checked.status();
}

// Protobuf cuts an enum's number to 32 bits.
template <typename Enum>
Status SetEnum(Enum& target, std::uint64_t number, int highest, std::string_view name) {
  const auto value = static_cast<std::int32_t>(number);
  if (value < 0 || value > highest) {
    return Error(Code::kInvalidArgument, "unknown {} {}", name, value);
  }
  target = static_cast<Enum>(value);
  return {};
}

// A Range as it was sent, in which a bound may be set and yet empty.
struct SentRange {
  KeyRange keys() const {
    const KeyRange bounds{std::string(start), std::string(end.value_or(""))};
    return prefix ? bounds.Intersect(KeyRange::Prefix(*prefix)) : bounds;
  }

  std::string_view start;
  std::optional<std::string_view> end;
  std::optional<std::string_view> prefix;
};

// A request's idempotency id and its options, as they were sent.
struct SentId {
  template <typename M>
  void Note(const Field& field) {
    if (field.tag == BytesTag(M::kIdempotencyIdFieldNumber)) id = field.bytes;
    if (field.tag == BytesTag(M::kIdempotencyFieldNumber)) options.Add(field);
  }

  template <typename Request>
  Status GiveTo(Request& request) const;

  std::string_view id;
  Submessage options;
};

// In decode_operation.cc.
Status ReadWhen(const Submessage& body, std::optional<When>& when);
Status ReadRange(std::string_view body, SentRange& range);
Status ReadIdempotency(std::string_view body, IdempotencyOptions& options);
Status ReadGet(std::string_view body, Get& get);
Status ReadPut(std::string_view body, Operation& put, SentId& id);
Status ReadDelete(std::string_view body, Operation& deletion, SentId& id);
Status ReadAdd(std::string_view body, Operation& add, SentId& id);
Status ReadExpire(std::string_view body, Operation& expiry, SentId& id);
Status ReadRangeRequest(Verb verb, std::string_view body, Range& request);
Status ReadScan(std::string_view body, ScanOptions& options);

// In decode_one_shot.cc.
Status ReadApply(std::string_view body, OneShot& one_shot);

template <typename Request>
Status SentId::GiveTo(Request& request) const {
  if (!id.empty()) request.idempotency_id = id;
  return options.field() == 0 ? Status() : ReadIdempotency(options.bytes(), request.idempotency);
}

}  // namespace baton::wire
