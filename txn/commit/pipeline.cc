#include "txn/commit/pipeline.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/pause_point.h"
#include "base/units.h"
#include "txn/commit/commit_record.h"

namespace baton {
namespace {

// The memory of the last record that this thread wrote, unless that was large.
thread_local std::string spare_payload;
constexpr std::size_t kSparePayloadBytesMax = 64 * kKiB;

// No snapshot reads a system table, so its rows need no intents.
void SetIntents(std::span<LockedKey> writes) {
  for (LockedKey& write : writes) {
    if (write.record->space() == KeySpace::kUser) write.intent = &write.record->SetIntent();
  }
}

void PublishPosition(std::span<const LockedKey> writes, Position commit) {
  for (const LockedKey& write : writes) {
    if (write.intent != nullptr) write.intent->SetPosition(commit);
  }
}

void AbandonIntents(std::span<const LockedKey> writes, Store& store) {
  for (const LockedKey& write : writes) {
    if (write.intent != nullptr) store.Abandon(*write.record, *write.intent);
  }
}

// `writes` are the record's mutations in its order, but some of those have stand-ins for keys.
// Gives them their real keys, which have the same lengths, and puts both in order.
void RenameAndSort(std::span<LockedKey> writes, std::string& record) {
  CommitReader reader(record);
  std::vector<Mutation> mutations;
  mutations.reserve(writes.size());
  for (const LockedKey& write : writes) {
    mutations.emplace_back(*reader.Next()).key = write.record->key();
  }
  std::ranges::sort(mutations, {},
                    [](const Mutation& one) { return std::pair(one.space, one.key); });
  std::ranges::sort(writes, {}, [](const LockedKey& one) {
    return std::pair(one.record->space(), one.record->key());
  });
  std::string sorted;
  sorted.reserve(record.capacity());
  BeginCommitRecord(sorted, reader.time(), reader.writer());
  for (const Mutation& mutation : mutations) AppendMutation(sorted, mutation);
  record = std::move(sorted);
}

wal::Log::Priority PriorityOf(const WriteBatch& batch) {
  return batch.is_expiry ? wal::Log::Priority::kExpiry : wal::Log::Priority::kOrdinary;
}

}  // namespace

Task<Result<Position>> CommitPipeline::Commit(WriteBatch& batch, const ReadsToValidate* reads,
                                              Executor& executor) {
  BATON_TRY(env_.leases.Attach(batch.writes, batch.lease_rights));
  std::string payload = Encode(batch);
  if (!env_.log.TryTakeCredit(payload.size(), PriorityOf(batch))) {
    return CommitWithCredit(batch, reads, std::move(payload), executor);
  }
  return AppendAndFlush(batch, reads, std::move(payload));
}

std::optional<Position> CommitPipeline::TryCommit(WriteBatch& batch) {
  std::string payload = Encode(batch);
  if (!env_.log.TryTakeCredit(payload.size(), PriorityOf(batch))) return std::nullopt;
  return *AppendAndFlush(batch, nullptr, std::move(payload));
}

Task<Result<Position>> CommitPipeline::CommitWithCredit(WriteBatch& batch,
                                                        const ReadsToValidate* reads,
                                                        std::string payload, Executor& executor) {
  const Status credit = co_await env_.log.TakeCredit(payload.size(), PriorityOf(batch), executor);
  if (!credit.ok()) env_.leases.Revert(batch.writes);
  BATON_CO_TRY(credit);
  co_return AppendAndFlush(batch, reads, std::move(payload));
}

std::string CommitPipeline::Encode(WriteBatch& batch) const {
  std::size_t bytes = kMutationOverheadBytes + batch.writer.size();
  for (auto& [record, version, is_put, intent] : batch.writes) {
    Version::Succeed(record->newest(), version);
    bytes += kMutationOverheadBytes + record->key().size() + version->value().size();
  }
  std::string payload = std::move(spare_payload);
  payload.clear();
  payload.reserve(bytes);
  BeginCommitRecord(payload, env_.leadership.Time(), batch.writer);
  const auto removal = batch.is_expiry ? Mutation::Kind::kExpire : Mutation::Kind::kDelete;
  const auto append = [&](KeySpace space, std::string_view key, const Version& version) {
    AppendMutation(
        payload, {version.present() ? Mutation::Kind::kPut : removal, space, key, version.value(),
                  env_.clock.ToWall(version.expires_at()), ToWall(version.metadata(), env_.clock)});
  };
  for (const auto& [record, version, is_put, intent] : batch.writes) {
    append(record->space(), record->key(), *version);
  }
  if (batch.versioned == nullptr) return payload;
  for (const auto& put : batch.versioned->puts()) {
    append(KeySpace::kUser, put.stand_in, *put.version);
  }
  return payload;
}

Result<Position> CommitPipeline::AppendAndFlush(WriteBatch& batch, const ReadsToValidate* reads,
                                                std::string&& payload) {
  Result<Position> commit = AppendAndInstall(batch, reads, payload);
  if (payload.capacity() <= kSparePayloadBytesMax) spare_payload = std::move(payload);
  // Even after a failure, which has moved V too.
  batch.unhurried ? env_.log.RequestFlushSoon() : env_.log.RequestFlush();
  return commit;
}

Result<Position> CommitPipeline::AppendAndInstall(WriteBatch& batch, const ReadsToValidate* reads,
                                                  std::string& payload) {
  if (reads != nullptr) env_.validator.BeginValidation(*reads);
  BATON_PAUSE("commit: about to claim");

  // The slot comes before the intents. Otherwise the commits that hold all the slots could be
  // waiting for our intents to end, while we wait for one of their slots.
  wal::Inserter& inserter = env_.log.inserter();
  wal::Inserter::Slot slot = inserter.Claim();
  SetIntents(batch.writes);
  if (batch.versioned != nullptr) env_.validator.BeginLateIntents();
  BATON_PAUSE("commit: intents set");
  const Position commit = slot.Reserve(payload.size());
  PublishPosition(batch.writes, commit);
  inserter.Announce();
  BATON_PAUSE("commit: reserved");

  const auto give_up = [&](const Status& failure) {
    slot.Skip();
    AbandonIntents(batch.writes, env_.store);
    env_.leases.Revert(batch.writes);
    return failure;
  };
  if (batch.versioned != nullptr) {
    const Status added = AddVersionedKeys(batch, commit, payload);
    env_.validator.EndLateIntents();
    if (!added.ok()) {
      if (reads != nullptr) env_.validator.CancelValidation(*reads, slot.start());
      return give_up(added);
    }
  }
  Position serial = commit;
  if (reads != nullptr) {
    const Result<Position> valid =
        env_.validator.Validate(*reads, batch.writes, slot.start(), commit);
    if (!valid.ok()) return give_up(valid.status());
    serial = *valid;
  }

  env_.validator.NoteWrites(batch.writes, serial);
  BATON_PAUSE("commit: about to install");
  slot.Write(std::move(payload));
  InstallAll(batch, commit, serial);
  BATON_PAUSE("commit: installed");
  return commit;
}

Status CommitPipeline::AddVersionedKeys(WriteBatch& batch, Position commit, std::string& payload) {
  Result<std::vector<LockedKey>> locked = batch.versioned->LockAt(commit, *batch.lock_versioned);
  BATON_TRY(locked);
  std::vector<LockedKey>& keys = *locked;
  SetIntents(keys);
  PublishPosition(keys, commit);
  // Until just now they were not locked, so a later one-shot may have found them absent.
  const std::optional<std::string_view> missed = env_.validator.FindMissed(keys, commit);
  Status usable =
      missed ? VersionedKeyIsBusy(*missed) : env_.leases.Attach(keys, batch.lease_rights);
  if (!usable.ok()) {
    AbandonIntents(keys, env_.store);
    batch.versioned->TakeBack(keys);
    return usable;
  }
  std::ranges::move(keys, std::back_inserter(batch.writes));
  RenameAndSort(batch.writes, payload);
  return {};
}

void CommitPipeline::InstallDecided(WriteBatch& batch, Position commit) {
  wal::Inserter::Slot slot = env_.log.inserter().Claim();
  SetIntents(batch.writes);
  slot.SkipTo(commit);
  PublishPosition(batch.writes, commit);
  env_.leases.AttachDecided(batch.writes, commit);
  InstallAll(batch, commit, commit);
}

void CommitPipeline::InstallAll(WriteBatch& batch, Position commit, Position serial) {
  for (LockedKey& write : batch.writes) Install(write, commit, serial);
  events_.Add(Event::kMutations, std::ssize(batch.writes));
  events_.Add(Event::kCommits);
  if (batch.is_expiry) events_.Add(Event::kExpiries, std::ssize(batch.writes));
}

// Ends the intent. Those who wait for that are woken, with a full barrier, when the slot is freed.
void CommitPipeline::Install(LockedKey& write, Position commit, Position serial) {
  auto& [record, version, is_put, intent] = write;
  version->commit = commit;
  if (record->space() == KeySpace::kUser) {
    if (const LeaseId old = record->newest().lease(); old != 0 && old != version->lease()) {
      env_.leases.Detach(old, record->key());
    }
    return env_.store.Install(*record, *intent, std::move(version), serial);
  }
  // The record of a system table's row is only there to be locked, and stays empty.
  SystemTable& table = env_.system_tables.Of(record->space());
  if (version->present()) {
    table.Put(record->key(), version->value(), commit, version->expires_at());
  } else {
    table.Erase(record->key());
  }
}

Task<Result<Position>> CommitPipeline::CommitExpiry(std::span<Record* const> overdue,
                                                    Executor& executor) {
  WriteBatch batch{.is_expiry = true};
  batch.writes.reserve(overdue.size());
  for (Record* const record : overdue) {
    batch.writes.push_back({record, Version::Make(std::nullopt)});
  }
  co_return co_await Commit(batch, nullptr, executor);
}

Task<Status> CommitPipeline::CommitFence(const std::function<void(Position)>& at_position,
                                         Executor& executor) {
  wal::Log& log = env_.log;
  if (!log.TryTakeCredit(0, wal::Log::Priority::kEssential)) {
    BATON_CO_TRY(co_await log.TakeCredit(0, wal::Log::Priority::kEssential, executor));
  }
  {
    wal::Inserter::Slot slot = log.inserter().Claim();
    const Position position = slot.Reserve(0);
    log.inserter().Announce();
    BATON_PAUSE("fence: reserved");
    at_position(position);
    slot.Write({});
  }
  log.RequestFlush();
  co_return Status();
}

Status CommitPipeline::OutcomeOfSync(bool durable) const {
  if (durable) return {};
  return Error(Code::kOutcomeUnknown, "{} before the commit was known to be durable",
               env_.leadership.in_cluster() ? "this node lost the lead" : "the log failed");
}

Status CommitPipeline::OutcomeOfWrite(bool durable) const {
  if (!env_.log.lost()) return OutcomeOfSync(durable);
  return Error(Code::kOutcomeUnknown, "the commit may be in memory alone: {}",
               env_.log.refusal().message());
}

}  // namespace baton
