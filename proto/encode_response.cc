#include <utility>

#include "base/clock.h"
#include "proto/convert.h"
#include "proto/response.h"

namespace baton::wire {
namespace {

constexpr std::size_t kItemOverheadBytes = 20;  // Its tags, lengths and numbers, as a rule.
// Nine fields, each with a tag of one byte, and the tag and length of the metadata.
constexpr std::size_t kItemOverheadBytesMax = 9 * (1 + kVarintBytesMax) + 2;
constexpr std::size_t kPageBytesAtFirst = 3500;

template <typename M>
void PutLifetime(auto& out, const Lifetime& lifetime) {
  if (!lifetime) return;
  out.Number(M::kExpiresAtMsFieldNumber, Clock::System().ToWall(lifetime.expires_at));
  out.Number(M::kTtlMsFieldNumber, MillisecondsLeft(lifetime.expires_at));
}

template <typename M>
void PutMetadata(BoundedWriter& out, const Metadata& metadata) {
  if (metadata == Metadata()) return;
  out.ShortMessage(M::kMetadataFieldNumber, [&] {
    out.Number(v1::Metadata::kCreatedFieldNumber, metadata.created);
    out.Number(v1::Metadata::kWritesFieldNumber, metadata.writes);
    out.Number(v1::Metadata::kLeaseFieldNumber, metadata.lease);
    if (metadata.delayed_until == 0) return;
    out.Number(v1::Metadata::kDelayedUntilMsFieldNumber,
               Clock::System().ToWall(metadata.delayed_until));
  });
}

// What every message has that tells what a key holds.
template <typename M>
void PutHolding(BoundedWriter& out, Position version, const Lifetime& lifetime,
                const Metadata& metadata) {
  out.Number(M::kVersionFieldNumber, version);
  PutLifetime<M>(out, lifetime);
  PutMetadata<M>(out, metadata);
}

template <typename M>
void PutCommit(FieldWriter& out, const Commit& commit) {
  out.Number(M::kVersionFieldNumber, commit.version);
  out.Number(M::kReplayedFieldNumber, commit.replayed);
}

template <typename M>
void PutResult(FieldWriter& out, const std::optional<std::string>& result) {
  if (result) out.PresentBytes(M::kResultFieldNumber, *result);
}

[[gnu::flatten]] void PutItem(FieldWriter& out, int field, std::string_view key,
                              std::string_view value, Position version, const Lifetime& lifetime,
                              const Metadata& metadata) {
  const std::size_t bytes = key.size() + value.size();
  out.Message(field, bytes + kItemOverheadBytes, [&] {
    out.Bounded(bytes + kItemOverheadBytesMax, [&](BoundedWriter& item) {
      item.Bytes(v1::Item::kKeyFieldNumber, key);
      item.Bytes(v1::Item::kValueFieldNumber, value);
      PutHolding<v1::Item>(item, version, lifetime, metadata);
    });
  });
}

void PutResults(FieldWriter& out, int field, const std::vector<OperationResult>& results) {
  for (const OperationResult& one : results) {
    out.Message(field, [&] {
      using M = v1::OperationResult;
      if (one.value) out.PresentBytes(M::kValueFieldNumber, *one.value);
      out.Bounded(one.key.size() + kItemOverheadBytesMax, [&](BoundedWriter& fields) {
        fields.Bytes(M::kKeyFieldNumber, one.key);
        PutHolding<M>(fields, one.version, one.lifetime, one.metadata);
      });
      for (const auto& [key, value, version, lifetime, metadata] : one.items) {
        PutItem(out, M::kItemsFieldNumber, key, value, version, lifetime, metadata);
      }
      out.Number(M::kCountFieldNumber, one.count);
      out.Number(M::kSucceededFieldNumber, one.succeeded);
      PutResults(out, M::kResultsFieldNumber, one.results);
    });
  }
}

void PutAnswer(FieldWriter& /*out*/, Done /*done*/) {}

[[gnu::flatten]] void PutAnswer(FieldWriter& out, const std::optional<Entry>& entry) {
  using M = v1::GetResponse;
  if (!entry) return;
  out.Bounded(entry->value.size() + kItemOverheadBytesMax, [&](BoundedWriter& fields) {
    fields.PresentBytes(M::kValueFieldNumber, entry->value);
    PutHolding<M>(fields, entry->version, entry->lifetime, entry->metadata);
  });
}

void PutAnswer(FieldWriter& out, const Commit& commit) {
  PutCommit<v1::WriteResponse>(out, commit);
  PutResult<v1::WriteResponse>(out, commit.result);
}

void PutAnswer(FieldWriter& out, const Added& added) {
  using M = v1::AddResponse;
  out.Signed(M::kValueFieldNumber, added.sum);
  PutCommit<M>(out, added.commit);
  PutLifetime<M>(out, added.lifetime);
}

void PutAnswer(FieldWriter& out, const EncodedPage& page) { out.Fields(page.bytes); }

void PutAnswer(FieldWriter& out, const Tally& tally) {
  out.Number(v1::CountResponse::kCountFieldNumber, tally.count);
  out.Number(v1::CountResponse::kVersionFieldNumber, tally.version);
}

void PutAnswer(FieldWriter& out, const OneShotResult& result) {
  std::size_t bytes = 0;
  for (const OperationResult& one : result.results) {
    bytes += kItemOverheadBytes + one.key.size() + (one.value ? one.value->size() : 0);
  }
  out.Reserve(bytes);
  out.Number(v1::ApplyResponse::kSucceededFieldNumber, result.succeeded);
  PutCommit<v1::ApplyResponse>(out, result.commit);
  PutResult<v1::ApplyResponse>(out, result.commit.result);
  PutResults(out, v1::ApplyResponse::kResultsFieldNumber, result.results);
}

void PutAnswer(FieldWriter& out, const LeaseInfo& lease) {
  using M = v1::LeaseResponse;
  out.Number(M::kLeaseFieldNumber, lease.id);
  out.Number(M::kTtlMsFieldNumber, lease.ttl.count());
  out.Number(M::kLeftMsFieldNumber, lease.left.count());
  out.Number(M::kKeyCountFieldNumber, lease.key_count);
  for (const std::string& key : lease.keys) out.PresentBytes(M::kKeysFieldNumber, key);
}

void PutAnswer(FieldWriter& out, const LeasePage& page) {
  for (const LeaseInfo& lease : page.leases) {
    out.Message(v1::LeasesResponse::kLeasesFieldNumber, [&] { PutAnswer(out, lease); });
  }
  out.Number(v1::LeasesResponse::kResumeAfterFieldNumber, page.resume_after);
}

void PutAnswer(FieldWriter& out, const Entries& entries) {
  for (const std::optional<Entry>& entry : entries) {
    out.Message(v1::MGetResponse::kEntriesFieldNumber, entry ? entry->value.size() : 0,
                [&] { PutAnswer(out, entry); });
  }
}

void PutAnswer(FieldWriter& out, const Usage& usage) {
  const auto put = [&out](int field, const PrefixUsage& row) {
    out.Message(field, [&] {
      using M = v1::PrefixUsage;
      out.Bytes(M::kPrefixFieldNumber, row.prefix);
      out.Number(M::kKeysFieldNumber, row.keys);
      out.Number(M::kBytesFieldNumber, row.bytes);
      out.Number(M::kMemoryBytesFieldNumber, row.memory_bytes);
    });
  };
  for (const PrefixUsage& row : usage.prefixes) put(v1::UsageResponse::kPrefixesFieldNumber, row);
  put(v1::UsageResponse::kUnlistedFieldNumber, usage.unlisted);
}

void PutAnswer(FieldWriter& out, const std::optional<StoredId>& id) {
  using M = v1::LookUpIdResponse;
  if (!id) return;
  out.Number(M::kStoredFieldNumber, true);
  out.Number(M::kVersionFieldNumber, id->version);
  out.Number(M::kSucceededFieldNumber, id->succeeded);
  PutResult<M>(out, id->result);
  PutLifetime<M>(out, id->lifetime);
}

}  // namespace

void PageWriter::Add(std::string_view key, std::string_view value, Position version,
                     const Lifetime& lifetime, const Metadata& metadata) {
  FieldWriter& out = *out_;
  if (bytes_.empty()) out.Reserve(kPageBytesAtFirst);
  PutItem(out, v1::ScanResponse::kItemsFieldNumber, key, value, version, lifetime, metadata);
}

void PageWriter::Clear() {
  out_.reset();
  bytes_.clear();
  out_.emplace(bytes_);
}

EncodedPage PageWriter::Finish(const Page& page) {
  for (const Item& item : page.items) {
    Add(item.key, item.value, item.version, item.lifetime, item.metadata);
  }
  out_->Number(v1::ScanResponse::kMoreFieldNumber, page.more);
  out_->Number(v1::ScanResponse::kVersionFieldNumber, page.version);
  out_.reset();
  return {std::move(bytes_)};
}

std::size_t BytesMinOf(const Answer& answer) {
  if (const auto* const page = std::get_if<EncodedPage>(&answer)) return page->bytes.size();
  const auto* const entry = std::get_if<std::optional<Entry>>(&answer);
  return entry != nullptr && *entry ? (*entry)->value.size() : 0;
}

void PutResponse(FieldWriter& out, std::uint64_t id, const Status& status, const Answer& answer) {
  out.Number(v1::Response::kIdFieldNumber, id);
  if (!status.ok()) {
    return out.PresentBytes(v1::Response::kError, ToWire(status).SerializeAsString());
  }
  const auto put = [&]<typename T>(const T& one) {
    out.Message(kAnswerField<T>, BytesMinOf(answer), [&] { PutAnswer(out, one); });
  };
  std::visit(put, answer);
}

std::string EncodeAnswer(const Answer& answer) {
  return Encoded([&](FieldWriter& out) {
    std::visit([&out](const auto& one) { PutAnswer(out, one); }, answer);
  });
}

}  // namespace baton::wire
