#include "proto/convert.h"
#include "proto/response.h"

namespace baton::wire {
namespace {

template <typename M>
void ReadLifetime(const Field& field, Lifetime& lifetime) {
  if (field.tag == NumberTag(M::kExpiresAtMsFieldNumber)) lifetime.expires_at = field.int64();
  if (field.tag == NumberTag(M::kTtlMsFieldNumber)) {
    lifetime.left = std::chrono::milliseconds(field.int64());
  }
}

template <typename M>
void ReadCommit(const Field& field, Commit& commit) {
  if (field.tag == NumberTag(M::kVersionFieldNumber)) commit.version = field.number;
  if (field.tag == NumberTag(M::kReplayedFieldNumber)) commit.replayed = field.number != 0;
}

bool DecodeItem(std::string_view bytes, Item& item) {
  using M = v1::Item;
  return ForEachField(bytes, [&](const Field& field) {
    if (field.tag == BytesTag(M::kKeyFieldNumber)) item.key = field.bytes;
    if (field.tag == BytesTag(M::kValueFieldNumber)) item.value = field.bytes;
    if (field.tag == NumberTag(M::kVersionFieldNumber)) item.version = field.number;
    ReadLifetime<M>(field, item.lifetime);
  });
}

bool DecodeResult(std::string_view bytes, OperationResult& result) {
  using M = v1::OperationResult;
  return ForEachField(bytes, [&](const Field& field) {
    if (field.tag == BytesTag(M::kValueFieldNumber)) result.value = field.bytes;
    if (field.tag == NumberTag(M::kVersionFieldNumber)) result.version = field.number;
    if (field.tag == BytesTag(M::kKeyFieldNumber)) result.key = field.bytes;
    ReadLifetime<M>(field, result.lifetime);
  });
}

}  // namespace

bool Decode(std::string_view bytes, Response& response) {
  using M = v1::Response;
  const bool whole = ForEachField(bytes, [&](const Field& field) {
    if (field.tag == NumberTag(M::kIdFieldNumber)) response.id = field.number;
    if (field.has_bytes() && field.field() >= M::kError && field.field() <= M::kApply) {
      response.answer.Add(field);
    }
  });
  if (!whole || response.answer.field() != M::kError) return whole;
  v1::Error error;
  if (!Parse(response.answer.bytes(), error).ok()) return false;
  response.failure = FromWire(error);
  return true;
}

bool Decode(std::string_view bytes, std::optional<Entry>& entry) {
  using M = v1::GetResponse;
  std::optional<std::string_view> value;
  Position version = 0;
  Lifetime lifetime;
  const bool whole = ForEachField(bytes, [&](const Field& field) {
    if (field.tag == BytesTag(M::kValueFieldNumber)) value = field.bytes;
    if (field.tag == NumberTag(M::kVersionFieldNumber)) version = field.number;
    ReadLifetime<M>(field, lifetime);
  });
  if (value) entry = Entry{std::string(*value), version, lifetime};
  return whole;
}

bool Decode(std::string_view bytes, Commit& commit) {
  return ForEachField(bytes,
                      [&](const Field& field) { ReadCommit<v1::WriteResponse>(field, commit); });
}

bool Decode(std::string_view bytes, Added& added) {
  using M = v1::AddResponse;
  return ForEachField(bytes, [&](const Field& field) {
    if (field.tag == NumberTag(M::kValueFieldNumber)) added.sum = field.sint64();
    ReadCommit<M>(field, added.commit);
    ReadLifetime<M>(field, added.lifetime);
  });
}

bool Decode(std::string_view bytes, Page& page) {
  using M = v1::ScanResponse;
  page.items.reserve(CountFields(bytes, M::kItemsFieldNumber));
  bool items_whole = true;
  const bool whole = ForEachField(bytes, [&](const Field& field) {
    if (field.tag == BytesTag(M::kItemsFieldNumber)) {
      items_whole &= DecodeItem(field.bytes, page.items.emplace_back());
    }
    if (field.tag == NumberTag(M::kMoreFieldNumber)) page.more = field.number != 0;
    if (field.tag == NumberTag(M::kVersionFieldNumber)) page.version = field.number;
  });
  return whole && items_whole;
}

bool Decode(std::string_view bytes, Tally& tally) {
  using M = v1::CountResponse;
  return ForEachField(bytes, [&](const Field& field) {
    if (field.tag == NumberTag(M::kCountFieldNumber)) tally.count = field.number;
    if (field.tag == NumberTag(M::kVersionFieldNumber)) tally.version = field.number;
  });
}

bool Decode(std::string_view bytes, OneShotResult& result) {
  using M = v1::ApplyResponse;
  result.succeeded = false;  // Which the wire leaves out.
  result.results.reserve(CountFields(bytes, M::kResultsFieldNumber));
  bool results_whole = true;
  const bool whole = ForEachField(bytes, [&](const Field& field) {
    if (field.tag == NumberTag(M::kSucceededFieldNumber)) result.succeeded = field.number != 0;
    if (field.tag == BytesTag(M::kResultsFieldNumber)) {
      results_whole &= DecodeResult(field.bytes, result.results.emplace_back());
    }
    ReadCommit<M>(field, result.commit);
  });
  return whole && results_whole;
}

}  // namespace baton::wire
