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

template <typename M>
void ReadResult(const Field& field, std::optional<std::string>& result) {
  if (field.tag == BytesTag(M::kResultFieldNumber)) result = field.bytes;
}

bool DecodeRow(std::string_view bytes, PrefixUsage& row) {
  using M = v1::PrefixUsage;
  return ForEachField(bytes, [&](const Field& field) {
    if (field.tag == BytesTag(M::kPrefixFieldNumber)) row.prefix = field.bytes;
    if (field.tag == NumberTag(M::kKeysFieldNumber)) row.keys = field.number;
    if (field.tag == NumberTag(M::kBytesFieldNumber)) row.bytes = field.number;
    if (field.tag == NumberTag(M::kMemoryBytesFieldNumber)) row.memory_bytes = field.number;
  });
}

bool DecodeMetadata(std::string_view bytes, Metadata& metadata) {
  using M = v1::Metadata;
  return ForEachField(bytes, [&](const Field& field) {
    if (field.tag == NumberTag(M::kCreatedFieldNumber)) metadata.created = field.number;
    if (field.tag == NumberTag(M::kWritesFieldNumber)) metadata.writes = field.number;
    if (field.tag == NumberTag(M::kLeaseFieldNumber)) metadata.lease = field.number;
    if (field.tag == NumberTag(M::kDelayedUntilMsFieldNumber)) {
      metadata.delayed_until = field.int64();
    }
  });
}

// For the messages that tell what a key holds. `visit` reads the key and the value.
template <typename M, typename Holding, typename Visit>
bool DecodeHolding(std::string_view bytes, Holding& holding, Visit visit) {
  const auto read = [&](std::string_view inner) { return DecodeMetadata(inner, holding.metadata); };
  return ForEachSubmessage(bytes, M::kMetadataFieldNumber, read, [&](const Field& field) {
    visit(field);
    if (field.tag == NumberTag(M::kVersionFieldNumber)) holding.version = field.number;
    ReadLifetime<M>(field, holding.lifetime);
  });
}

// An Item that still points into the message. Constructing a string is far cheaper than assigning.
struct ItemView {
  operator Item() const {
    return {std::string(key), std::string(value), version, lifetime, metadata};
  }

  std::string_view key;
  std::string_view value;
  Position version = 0;
  Lifetime lifetime;
  Metadata metadata;
};

bool AppendItem(std::string_view bytes, std::vector<Item>& items) {
  using M = v1::Item;
  ItemView item;
  const bool whole = DecodeHolding<M>(bytes, item, [&](const Field& field) {
    if (field.tag == BytesTag(M::kKeyFieldNumber)) item.key = field.bytes;
    if (field.tag == BytesTag(M::kValueFieldNumber)) item.value = field.bytes;
  });
  items.emplace_back(item);
  return whole;
}

bool DecodeResult(std::string_view bytes, OperationResult& result, int depth) {
  using M = v1::OperationResult;
  bool parts_whole = depth <= OneShot::kDepthMax;
  const bool whole = DecodeHolding<M>(bytes, result, [&](const Field& field) {
    if (field.tag == BytesTag(M::kKeyFieldNumber)) result.key = field.bytes;
    if (field.tag == BytesTag(M::kValueFieldNumber)) result.value = field.bytes;
    if (field.tag == NumberTag(M::kCountFieldNumber)) result.count = field.number;
    if (field.tag == NumberTag(M::kSucceededFieldNumber)) result.succeeded = field.number != 0;
    if (field.tag == BytesTag(M::kItemsFieldNumber)) {
      parts_whole &= AppendItem(field.bytes, result.items);
    }
    if (field.tag == BytesTag(M::kResultsFieldNumber) && parts_whole) {
      parts_whole = DecodeResult(field.bytes, result.results.emplace_back(), depth + 1);
    }
  });
  return whole && parts_whole;
}

}  // namespace

bool Decode(std::string_view bytes, Response& response) {
  using M = v1::Response;
  const bool whole = ForEachField(bytes, [&](const Field& field) {
    if (field.tag == NumberTag(M::kIdFieldNumber)) response.id = field.number;
    if (field.has_bytes() && field.field() >= M::kError && field.field() <= M::kLookUpId) {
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
  bool present = false;
  const bool whole = DecodeHolding<M>(bytes, entry.emplace(), [&](const Field& field) {
    if (field.tag != BytesTag(M::kValueFieldNumber)) return;
    entry->value = field.bytes;
    present = true;
  });
  if (!present) entry.reset();
  return whole;
}

bool Decode(std::string_view bytes, Commit& commit) {
  return ForEachField(bytes, [&](const Field& field) {
    ReadCommit<v1::WriteResponse>(field, commit);
    ReadResult<v1::WriteResponse>(field, commit.result);
  });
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
  const auto read = [&](std::string_view item) { return AppendItem(item, page.items); };
  return ForEachSubmessage(bytes, M::kItemsFieldNumber, read, [&](const Field& field) {
    if (field.tag == NumberTag(M::kMoreFieldNumber)) page.more = field.number != 0;
    if (field.tag == NumberTag(M::kVersionFieldNumber)) page.version = field.number;
  });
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
  const auto read = [&](std::string_view one) {
    return DecodeResult(one, result.results.emplace_back(), 0);
  };
  return ForEachSubmessage(bytes, M::kResultsFieldNumber, read, [&](const Field& field) {
    if (field.tag == NumberTag(M::kSucceededFieldNumber)) result.succeeded = field.number != 0;
    ReadCommit<M>(field, result.commit);
    ReadResult<M>(field, result.commit.result);
  });
}

bool Decode(std::string_view bytes, LeaseInfo& lease) {
  using M = v1::LeaseResponse;
  using std::chrono::milliseconds;
  return ForEachField(bytes, [&](const Field& field) {
    if (field.tag == NumberTag(M::kLeaseFieldNumber)) lease.id = field.number;
    if (field.tag == NumberTag(M::kTtlMsFieldNumber)) lease.ttl = milliseconds(field.int64());
    if (field.tag == NumberTag(M::kLeftMsFieldNumber)) lease.left = milliseconds(field.int64());
    if (field.tag == NumberTag(M::kKeyCountFieldNumber)) lease.key_count = field.number;
    if (field.tag == BytesTag(M::kKeysFieldNumber)) lease.keys.emplace_back(field.bytes);
  });
}

bool Decode(std::string_view bytes, LeasePage& page) {
  using M = v1::LeasesResponse;
  const auto read = [&](std::string_view lease) {
    return Decode(lease, page.leases.emplace_back());
  };
  return ForEachSubmessage(bytes, M::kLeasesFieldNumber, read, [&](const Field& field) {
    if (field.tag == NumberTag(M::kResumeAfterFieldNumber)) page.resume_after = field.number;
  });
}

bool Decode(std::string_view bytes, Entries& entries) {
  using M = v1::MGetResponse;
  entries.reserve(CountFields(bytes, M::kEntriesFieldNumber));
  const auto read = [&](std::string_view entry) { return Decode(entry, entries.emplace_back()); };
  return ForEachSubmessage(bytes, M::kEntriesFieldNumber, read, [](const Field& /*unknown*/) {});
}

bool Decode(std::string_view bytes, Usage& usage) {
  using M = v1::UsageResponse;
  bool rows_whole = true;
  const bool whole = ForEachField(bytes, [&](const Field& field) {
    if (field.tag == BytesTag(M::kPrefixesFieldNumber)) {
      rows_whole &= DecodeRow(field.bytes, usage.prefixes.emplace_back());
    }
    if (field.tag == BytesTag(M::kUnlistedFieldNumber)) {
      rows_whole &= DecodeRow(field.bytes, usage.unlisted);
    }
  });
  return whole && rows_whole;
}

bool Decode(std::string_view bytes, std::optional<StoredId>& id) {
  using M = v1::LookUpIdResponse;
  bool stored = false;
  StoredId found;
  const bool whole = ForEachField(bytes, [&](const Field& field) {
    if (field.tag == NumberTag(M::kStoredFieldNumber)) stored = field.number != 0;
    if (field.tag == NumberTag(M::kVersionFieldNumber)) found.version = field.number;
    if (field.tag == NumberTag(M::kSucceededFieldNumber)) found.succeeded = field.number != 0;
    ReadResult<M>(field, found.result);
    ReadLifetime<M>(field, found.lifetime);
  });
  if (stored) id = std::move(found);
  return whole;
}

}  // namespace baton::wire
