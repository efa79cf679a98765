#include "txn/commit/idempotency_table.h"

#include <algorithm>
#include <new>
#include <utility>

#include "base/checksum.h"
#include "base/coding.h"
#include "base/error.h"

namespace baton {
namespace {

// Chains are long, so that buckets cost each record no more than three bytes.
constexpr std::size_t kChainMax = 4;
// Between two early searches of a shard. All shards together then cost about 1% of a core.
constexpr std::int64_t kPauseMsEachRecord = 10;

}  // namespace

struct IdempotencyTable::Fields {
  std::string_view key;
  Position commit;
  UnixMillis expires_at;
  std::string_view value;
};

struct IdempotencyTable::Life {
  UnixMillis written_at;
  bool is_own;
};

// Followed by its fields, encoded as one string.
struct IdempotencyTable::Node {
  static Node* Make(const Fields& fields) {
    std::string body;
    PutString(body, fields.key);
    PutVarint(body, fields.commit);
    PutVarint(body, fields.expires_at);
    std::string tail;
    PutString(tail, body.append(fields.value));
    Node* const node = ::new (::operator new(sizeof(Node) + tail.size())) Node;
    tail.copy(reinterpret_cast<char*>(node + 1), tail.size());
    return node;
  }

  std::string_view body() const {
    // The length's varint ends itself, so the decoder reads no further than that.
    Decoder decoder({reinterpret_cast<const char*>(this + 1), kVarintBytesMax});
    const std::uint64_t bytes = decoder.Varint();
    return {decoder.rest().data(), bytes};
  }

  std::string_view key() const { return Decoder(body()).String(); }

  Fields fields() const {
    Decoder decoder(body());
    return {decoder.String(), decoder.Varint(), static_cast<UnixMillis>(decoder.Varint()),
            decoder.rest()};
  }

  // As allocators round it.
  std::int64_t footprint_bytes() const {
    const std::string_view rest = body();
    return (rest.data() + rest.size() - reinterpret_cast<const char*>(this) + 15) / 16 * 16;
  }

  Node* next = nullptr;
};

IdempotencyTable::~IdempotencyTable() {
  for (const Shard& shard : shards_) {
    for (Node* node : shard.buckets) {
      while (node != nullptr) ::operator delete(std::exchange(node, node->next));
    }
  }
}

std::size_t IdempotencyTable::ShardOf(std::string_view key) { return Checksum(key) % kShards; }

std::size_t IdempotencyTable::BucketOf(std::string_view key, std::size_t buckets) {
  return Checksum(key) / kShards % buckets;
}

IdempotencyTable::Life IdempotencyTable::LifeOf(const Fields& fields) const {
  const std::optional<IdempotencyTtl> ttl = TtlOfIdempotencyRecord(fields.value);
  // Format 1 does not say, so take the latest that it can have been written.
  if (!ttl) return {opened_at_, false};
  return {fields.expires_at - ttl->length.count(), ttl->is_own};
}

UnixMillis IdempotencyTable::EndOf(const Fields& fields) const {
  const auto [written_at, is_own] = LifeOf(fields);
  const auto limit = is_own ? limits_->longest_idempotency_ttl() : limits_->idempotency_ttl;
  return written_at < fields.expires_at - limit.count() ? written_at + limit.count()
                                                        : fields.expires_at;
}

void IdempotencyTable::NoteTimes(Shard& shard, const Fields& fields) const {
  const auto [written_at, is_own] = LifeOf(fields);
  Earliest& earliest = is_own ? shard.own : shard.by_default;
  if (fields.expires_at < earliest.expiry) earliest.expiry = fields.expires_at;
  if (written_at < earliest.written) earliest.written = written_at;
}

void IdempotencyTable::Resize(Shard& shard) {
  std::vector<Node*> buckets(shard.size * 3 / (2 * kChainMax) + (shard.size == 0 ? 0 : 1));
  for (Node* chain : shard.buckets) {
    while (chain != nullptr) {
      Node* const node = std::exchange(chain, chain->next);
      node->next = std::exchange(buckets[BucketOf(node->key(), buckets.size())], node);
    }
  }
  const std::int64_t added = std::ssize(buckets) - std::ssize(shard.buckets);
  counts_.Add(Count::kBytes, added * std::int64_t{sizeof(void*)});
  shard.buckets = std::move(buckets);
}

const IdempotencyTable::Node* IdempotencyTable::Find(const Shard& shard, std::string_view key) {
  if (shard.size == 0) return nullptr;
  const Node* node = shard.buckets[BucketOf(key, shard.buckets.size())];
  while (node != nullptr && node->key() != key) node = node->next;
  return node;
}

void IdempotencyTable::Unlink(Shard& shard, std::string_view key) {
  if (shard.size == 0) return;
  Node** link = &shard.buckets[BucketOf(key, shard.buckets.size())];
  while (*link != nullptr && (*link)->key() != key) link = &(*link)->next;
  if (*link == nullptr) return;
  counts_.Add(Count::kRecords, -1);
  counts_.Add(Count::kBytes, -(*link)->footprint_bytes());
  ::operator delete(std::exchange(*link, (*link)->next));
  --shard.size;
}

void IdempotencyTable::Put(std::string_view key, std::string_view value, Position commit,
                           UnixMillis expires_at) {
  const Fields fields{key, commit, expires_at, value};
  Node* const node = Node::Make(fields);
  counts_.Add(Count::kRecords);
  counts_.Add(Count::kBytes, node->footprint_bytes());

  Shard& shard = shards_[ShardOf(key)];
  const std::scoped_lock lock(shard.mutex);
  Unlink(shard, key);
  if (++shard.size > kChainMax * shard.buckets.size()) Resize(shard);
  node->next = std::exchange(shard.buckets[BucketOf(key, shard.buckets.size())], node);
  NoteTimes(shard, fields);
}

void IdempotencyTable::Erase(std::string_view key) {
  Shard& shard = shards_[ShardOf(key)];
  const std::scoped_lock lock(shard.mutex);
  Unlink(shard, key);
  if (shard.size < shard.buckets.size()) Resize(shard);
}

std::optional<StoredIdempotencyRecord> IdempotencyTable::FindLive(std::string_view key) const {
  const Shard& shard = shards_[ShardOf(key)];
  const std::scoped_lock lock(shard.mutex);
  const Node* const node = Find(shard, key);
  if (node == nullptr) return std::nullopt;
  const Fields fields = node->fields();
  const UnixMillis end = EndOf(fields);
  if (end <= clock_.SteadyTime()) return std::nullopt;
  return StoredIdempotencyRecord{std::string(fields.value), fields.commit, fields.expires_at, end};
}

bool IdempotencyTable::IsWorthSearching(const Shard& shard, UnixMillis now) const {
  const std::chrono::milliseconds ttl = limits_->idempotency_ttl;
  const std::int64_t rested = now - shard.searched_at;
  if (shard.own.MayHaveEnded(now, limits_->longest_idempotency_ttl())) {
    return rested >= std::min(ttl.count() / 64, shard.searched_size * kPauseMsEachRecord);
  }
  return shard.by_default.MayHaveEnded(now, ttl) && rested >= ttl.count() / 64;
}

std::vector<std::string> IdempotencyTable::FindEnded(std::size_t number, UnixMillis now) {
  Shard& shard = shards_[number];
  if (!IsWorthSearching(shard, now)) return {};

  const std::scoped_lock lock(shard.mutex);
  shard.searched_at = now;
  shard.searched_size = static_cast<std::int64_t>(shard.size);
  for (Earliest* const one : {&shard.by_default, &shard.own}) {
    one->expiry = one->written = INT64_MAX;
  }
  std::vector<std::string> ended;
  for (const Node* node : shard.buckets) {
    for (; node != nullptr; node = node->next) {
      const Fields fields = node->fields();
      NoteTimes(shard, fields);  // Even if it has ended, since its delete may fail.
      if (EndOf(fields) <= now) ended.emplace_back(fields.key);
    }
  }
  return ended;
}

Status IdempotencyTable::CheckRoom() const {
  if (bytes() < budget_bytes()) return {};
  return Error(Code::kTooManyIds,
               "the {} stored idempotency ids fill their quarter of the memory limit, {}; lower "
               "idempotency-ttl or max-idempotency-ttl, or raise max-memory",
               count(), FormatSize(budget_bytes()));
}

void IdempotencyTable::VisitShard(std::size_t number, const Visitor& visit) const {
  const Shard& shard = shards_[number];
  const std::scoped_lock lock(shard.mutex);
  for (const Node* node : shard.buckets) {
    for (; node != nullptr; node = node->next) visit(RowOf(*node));
  }
}

void IdempotencyTable::VisitKey(std::string_view key, const Visitor& visit) const {
  const Shard& shard = shards_[ShardOf(key)];
  const std::scoped_lock lock(shard.mutex);
  if (const Node* const node = Find(shard, key)) visit(RowOf(*node));
}

Row IdempotencyTable::RowOf(const Node& node) const {
  const auto [key, commit, expires_at, value] = node.fields();
  return {KeySpace::kIdempotency, key, value, commit, clock_.ToWall(expires_at)};
}

}  // namespace baton
