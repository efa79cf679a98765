#include "txn/commit/pipeline.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/pause_point.h"
#include "txn/commit/commit_record.h"

namespace baton {
namespace {

// Each is some hundreds of microseconds of work.
constexpr std::size_t kLargeKeys = 1024;
constexpr std::uint64_t kLargeBytes = kMiB;
constexpr std::size_t kLargeReads = 2048;

bool IsLarge(const ReadSet* reads) {
  return reads != nullptr && (reads->coarsened() || reads->records() > kLargeReads);
}

std::string Encode(const CommitPlan& plan, const Clock& clock) {
  std::size_t bytes = kMutationOverheadBytes;
  for (const auto& [record, version] : plan.writes) {
    bytes += kMutationOverheadBytes + record->key().size() + version->value().size();
  }
  std::string encoded;
  encoded.reserve(bytes);
  BeginCommitRecord(encoded, clock.SettledTime());
  const auto removal = plan.is_expiry ? Mutation::Kind::kExpire : Mutation::Kind::kDelete;
  for (const auto& [record, version] : plan.writes) {
    AppendMutation(encoded, {version->present() ? Mutation::Kind::kPut : removal, record->space(),
                             record->key(), version->value(), clock.ToWall(version->expires_at)});
  }
  return encoded;
}

void SetMarks(const CommitPlan& plan, Position mark) {
  for (const PendingWrite& write : plan.writes) write.record->newest().SetMark(mark);
}

// The record is only there to be locked, and stays empty.
void InstallReceipt(IdempotencyTable& receipts, Record& record, const Version& version) {
  if (version.present()) {
    receipts.Put(record.key(), version.value(), version.commit, version.expires_at);
  } else {
    receipts.Erase(record.key());
  }
  record.newest().SetMark(Version::kUnmarked);
}

// Steps 2 to 6. A plain function, because nothing here may suspend.
Result<Position> Sequence(Engine& engine, CommitPlan& plan, std::string&& encoded) {
  const Position snapshot = plan.reads != nullptr ? plan.snapshot->position() : 0;
  const bool watched = IsLarge(plan.reads);
  if (watched) engine.overwrite_watch.Begin(engine, *plan.reads, snapshot);
  BATON_PAUSE("commit: about to claim");

  // The slot comes first. Otherwise its holders could be waiting on our marks, and we on them.
  wal::Inserter::Slot slot = engine.inserter().Claim();
  SetMarks(plan, Version::kMarkPending);
  BATON_PAUSE("commit: marked");
  const Position commit = slot.Reserve(encoded.size());
  SetMarks(plan, commit);
  engine.inserter().Announce();
  BATON_PAUSE("commit: reserved");

  Position serial = commit;
  if (plan.reads != nullptr) {
    const Staleness stale = watched ? engine.overwrite_watch.End(engine, slot.start())
                                    : RevisitReads(engine, *plan.reads, snapshot, commit);
    serial = std::min(commit, stale.any.serial);
    Status verdict = plan.snapshot->Check();
    if (verdict.ok() && serial < commit) {
      verdict = CheckOrder(engine, plan, stale, slot.start(), commit);
    }
    if (!verdict.ok()) {
      slot.Skip();
      SetMarks(plan, Version::kUnmarked);
      return verdict;
    }
    BATON_PAUSE("commit: validated");
    StampReads(engine, *plan.reads, serial);
  }

  engine.overwrite_watch.Report(plan.writes, serial);
  BATON_PAUSE("commit: about to install");
  slot.Write(std::move(encoded));
  for (auto& [record, version] : plan.writes) {
    version->commit = commit;
    // Either ends the mark. Its sleepers are woken, with a full barrier, when the slot is freed.
    if (record->space() == KeySpace::kUser) {
      engine.store.Install(*record, std::move(version), serial);
    } else {
      InstallReceipt(engine.receipts, *record, *version);
    }
  }
  engine.events.Add(Engine::Event::kMutations, std::ssize(plan.writes));
  engine.events.Add(Engine::Event::kCommits);
  if (plan.is_expiry) engine.events.Add(Engine::Event::kExpiries, std::ssize(plan.writes));
  BATON_PAUSE("commit: installed");
  return commit;
}

Result<Position> SequenceAndKick(Engine& engine, CommitPlan& plan, std::string&& encoded) {
  Result<Position> commit = Sequence(engine, plan, std::move(encoded));
  engine.log->RequestFlush();
  return commit;
}

wal::Log::Priority PriorityOf(const CommitPlan& plan) {
  return plan.is_expiry ? wal::Log::Priority::kExpiry : wal::Log::Priority::kOrdinary;
}

Task<Result<Position>> PublishWithCredit(Engine& engine, CommitPlan& plan, std::string encoded,
                                         Executor& here) {
  BATON_CO_TRY(co_await engine.log->TakeCredit(encoded.size(), PriorityOf(plan), here));
  co_return SequenceAndKick(engine, plan, std::move(encoded));
}

}  // namespace

Task<Result<Position>> Publish(Engine& engine, CommitPlan& plan, Executor& here) {
  std::string encoded = Encode(plan, engine.clock());
  if (!engine.log->TryTakeCredit(encoded.size(), PriorityOf(plan))) {
    return PublishWithCredit(engine, plan, std::move(encoded), here);
  }
  return SequenceAndKick(engine, plan, std::move(encoded));
}

std::optional<Position> TryPublish(Engine& engine, CommitPlan& plan) {
  std::string encoded = Encode(plan, engine.clock());
  if (!engine.log->TryTakeCredit(encoded.size(), PriorityOf(plan))) return std::nullopt;
  return *SequenceAndKick(engine, plan, std::move(encoded));
}

Status OutcomeOfSync(bool durable) {
  if (durable) return {};
  return Error(Code::kOutcomeUnknown, "the log failed before the commit was known to be durable");
}

Status OutcomeOfWrite(const wal::Log& log, bool durable) {
  if (!log.lost()) return OutcomeOfSync(durable);
  return Error(Code::kOutcomeUnknown, "the commit may be in memory alone: {}",
               log.refusal().message());
}

CommitSite::CommitSite(Engine& engine, Caller caller, std::size_t keys, std::uint64_t bytes,
                       const ReadSet* reads)
    : engine_(engine),
      caller_(std::move(caller)),
      large_(keys > kLargeKeys || bytes > kLargeBytes || IsLarge(reads)),
      // Steps 4 and 5 block their thread behind earlier commits. Behind a large one that would stop
      // all of a request thread's reads, so then those steps are done elsewhere too.
      away_(large_ || (reads != nullptr && engine.large_commit_count.load() > 0)) {
  if (large_) ++engine.large_commit_count;
  if (away_) caller_.executor = &engine.large_commits;
}

CommitSite::~CommitSite() {
  if (large_) --engine_.large_commit_count;
}

}  // namespace baton
