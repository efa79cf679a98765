#include "txn/recovery/checkpointer.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/error.h"

namespace baton {
namespace {

using std::chrono::steady_clock;

// So that replaying never takes much longer than loading the keys that are left.
constexpr std::uint64_t kMutationsPerKey = 2;
constexpr std::uint64_t kMutationsMin = 1'000'000;

constexpr std::chrono::seconds kScrubRoundPause{5};
constexpr int kScrubRestFactor = 100;
constexpr std::chrono::milliseconds kScrubBurst{5};
constexpr std::chrono::seconds kLastScrubTime{1};

}  // namespace

Checkpointer::Checkpointer(Env env, Options options, std::unique_ptr<Tier> tier)
    : env_(std::move(env)),
      options_(std::move(options)),
      position_(tier->position()),
      tier_(std::move(tier)),
      scrubber_(env_.log),
      keeper_(env_.history, env_.clock,
              {options_.history_age, options_.history_bytes, options_.on_warning}),
      last_checkpoint_(env_.clock.Now()),
      next_scrub_(last_checkpoint_ + kScrubRoundPause) {
  env_.log.Cut(position());
}

Checkpointer::~Checkpointer() {
  env_.log.SetReserve(std::nullopt);
  env_.history.ReplaceTier(nullptr);
}

void Checkpointer::CheckInPlace() {
  if (const Status in_place = env_.directory.CheckInPlace(); !in_place.ok()) {
    env_.log.Lose(in_place);
  }
  if (!env_.log.lost()) env_.log.CheckFiles();
}

Status Checkpointer::Checkpoint() {
  const std::scoped_lock lock(mutex_);
  return MoveToDurable();
}

Status Checkpointer::Compact(Position floor, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  BATON_TRY(MoveToDurable());
  if (position() < floor) {
    return Error(Code::kUnavailable, "the server is shutting down; run the compaction again");
  }
  BATON_TRY(keeper_.RaiseFloor(floor));

  BATON_TRY(PrepareTier());
  const Status purged = tier_->Purge(lock, stop);
  if (tier_ == nullptr) return purged.ok() ? Rewrite() : purged;  // Damage was found meanwhile.
  if (purged.code() == Code::kCorruption) return RepairIfDamaged(purged);
  // Also after a failure, which RocksDB would remember.
  const Status reopened = env_.history.ChangeTier([this] { return tier_->Reopen(); });
  return purged.ok() ? reopened : purged;
}

Result<Checkpointer::Links> Checkpointer::LinkInto(const Path& folder) {
  const std::scoped_lock lock(mutex_);
  FileSystem& files = env_.directory.files();
  BATON_TRY(PrepareTier());
  BATON_TRY(env_.history.RemoveStrays());  // So that each name has the file that is open.
  BATON_TRY(files.CreateDirectory(folder / "tier"));
  BATON_TRY(files.CreateDirectory(folder / "history"));

  Links links{tier_->state()};
  const auto tier_sizes = tier_->LinkFiles(folder / "tier");
  BATON_TRY(tier_sizes);
  for (const auto& [name, bytes] : *tier_sizes) links.sizes[Path("tier") / name] = bytes;
  for (const auto& file : env_.history.files()) {
    const Path path = env_.history.folder().PathOf(file->summary().to);
    const Path name = "history" / path.filename();
    BATON_TRY(files.Link(path, folder / name));
    links.sizes[name] = file->bytes();
  }
  return links;
}

Status Checkpointer::PrepareTier() {
  if (tier_ == nullptr) BATON_TRY(Rewrite());
  return env_.history.ChangeTier([this] { return tier_->PrepareToWrite(); });
}

Status Checkpointer::MoveToDurable() {
  // The log publishes S a moment before D.
  const Position durable = std::max(env_.durable.position(), env_.log.synced());
  BATON_TRY(env_.log.BlockUntilSynced(durable));
  if (tier_ == nullptr) return Rewrite();
  return RepairIfDamaged(MoveTo(std::min(durable, env_.log.stored())));
}

Status Checkpointer::Verify() {
  const std::scoped_lock lock(mutex_);
  if (tier_ == nullptr) return Rewrite();
  scrubber_.EndRound();
  do {
    BATON_TRY(RepairIfDamaged(scrubber_.Step(*tier_)));
  } while (scrubber_.in_round());
  return {};
}

void Checkpointer::Start() {
  const std::scoped_lock lock(mutex_);
  started_ = true;
  ReserveRoom();
}

Status Checkpointer::RunIfDue() {
  const std::scoped_lock lock(mutex_);
  if (env_.log.lost()) return {};
  if (tier_ == nullptr) return Rewrite();
  ReserveRoom();
  const Status trimmed = TrimHistory();
  // First, since a checkpoint that fails again and again may be failing for damage.
  Status scrubbed = RepairIfDamaged(ScrubIfDue());
  if (tier_ != nullptr && IsDue()) {
    BATON_TRY(RepairIfDamaged(MoveTo(std::min(env_.log.synced(), env_.log.stored()))));
  }
  return scrubbed.ok() ? trimmed : scrubbed;
}

Status Checkpointer::Close() {
  const std::scoped_lock lock(mutex_);
  env_.log.SetReserve(std::nullopt);
  if (env_.log.lost() || !started_) return {};
  if (tier_ == nullptr) return Rewrite();
  scrubber_.EndRound();
  const Instant end = steady_clock::now() + kLastScrubTime;
  do {
    BATON_TRY(RepairIfDamaged(scrubber_.Step(*tier_)));
  } while (scrubber_.in_round() && steady_clock::now() < end);
  return {};
}

bool Checkpointer::IsDue() const {
  if (env_.log.stored() == position()) return false;
  const wal::Log::Stats log = env_.log.stats();
  const std::uint64_t keys = env_.writer.row_count();
  const std::uint64_t mutations = env_.mutations() - mutations_covered_;
  return log.unapplied_bytes >= options_.checkpoint_bytes ||
         ((log.short_of_room || log.awaits_cut) && log.unapplied_bytes > 0) ||
         mutations >= std::max(kMutationsMin, kMutationsPerKey * keys) ||
         env_.clock.Now() - last_checkpoint_ >= options_.checkpoint_interval;
}

void Checkpointer::ReserveRoom() {
  if (!started_ || interrupted_) return;  // Nobody would answer the log's wait.
  env_.log.SetReserve(
      {{std::min(tier_->bytes_on_disk(), Tier::kCompactionBytesMax), env_.writer.run_bytes_max()}});
}

// The history leaves what the log does, and a few segments besides. Its file has each value of a
// run twice, and a base.
Status Checkpointer::TrimHistory() {
  const std::uint64_t run_bytes = env_.writer.run_bytes_max();
  const bool lacks_descriptors =
      env_.log.writer()->segments().failure().code() == Code::kOverloaded;
  keeper_.SetNeeds({.reserved_bytes = std::min(tier_->bytes_on_disk(), Tier::kCompactionBytesMax) +
                                      run_bytes + 4 * options_.segment_bytes,
                    .file_bytes = 3 * run_bytes,
                    .log_is_short = env_.log.stats().short_of_room && !lacks_descriptors});
  return keeper_.Trim();
}

void Checkpointer::Cut() {
  position_ = tier_->position();
  // The tier has grown, so the segments that are now cut may have to make room for its next step.
  ReserveRoom();
  env_.log.Cut(position());
  env_.log.AwaitReserve();
}

Status Checkpointer::MoveTo(Position target) {
  const std::uint64_t mutations = env_.mutations();
  // A failure to trim must not keep the log from being cut. RunIfDue reports it.
  (void)TrimHistory();
  const auto go_on = [this] {
    Cut();
    (void)TrimHistory();
    return !interrupted_;
  };
  Status status = PrepareTier();
  if (status.ok() && tier_->position() < target) {
    status = env_.writer.CopyLog(*tier_, tier_->position(), target, go_on, &keeper_);
  }
  if (!status.ok()) {
    env_.log.ShedSpares();  // In case it failed for lack of room.
    return status;
  }
  go_on();
  mutations_covered_ = mutations;
  last_checkpoint_ = env_.clock.Now();
  ++checkpoints_;
  return {};
}

// It takes a hundredth of this thread's time.
Status Checkpointer::ScrubIfDue() {
  if (env_.clock.Now() < next_scrub_) return {};
  const Instant start = steady_clock::now();
  Status verdict;
  do {
    verdict = scrubber_.Step(*tier_);
  } while (verdict.ok() && scrubber_.in_round() && steady_clock::now() - start < kScrubBurst);
  next_scrub_ = env_.clock.Now() + kScrubRestFactor * (steady_clock::now() - start);
  if (!scrubber_.in_round()) next_scrub_ += kScrubRoundPause;
  return verdict;
}

Status Checkpointer::RepairIfDamaged(const Status& outcome) {
  if (outcome.code() != Code::kCorruption) return outcome;
  CheckInPlace();
  if (env_.log.lost()) return env_.log.refusal();
  ++damaged_files_;
  if (options_.on_warning) {
    options_.on_warning(outcome.message() + "; writing a new tier from memory");
  }
  env_.history.ReplaceTier(nullptr);
  tier_.reset();
  scrubber_.EndRound();
  return Rewrite();
}

Status Checkpointer::Rewrite() {
  FileSystem& files = env_.directory.files();
  const auto build = [&] {
    BATON_TRY(env_.directory.CheckInPlace());
    BATON_TRY(env_.directory.SettleTier());
    BATON_TRY(files.Remove(env_.directory.unfinished_tier_path()));
    BATON_TRY(files.CreateDirectory(env_.directory.unfinished_tier_path()));
    const auto fresh =
        Tier::Create(files, env_.directory.unfinished_tier_path(), env_.directory.id());
    BATON_TRY(fresh);
    return env_.writer.CopyMemory(**fresh);
  };
  const auto replace = [&] {
    BATON_TRY(build());
    BATON_TRY(env_.directory.ReplaceTier());
    auto opened = Tier::Open(files, env_.directory.tier_path(), env_.directory.id());
    BATON_TRY(opened);
    tier_ = *std::move(opened);
    env_.history.ReplaceTier(tier_.get());
    return Status();
  };
  if (const Status replaced = replace(); !replaced.ok()) {
    (void)files.Remove(env_.directory.unfinished_tier_path());  // The log may need that room.
    env_.log.ShedSpares();
    return Error(replaced.code(),
                 "the data directory is damaged, and a restart would be refused until a new tier "
                 "has been written: {}",
                 replaced.message());
  }
  Cut();
  ++checkpoints_;
  if (options_.on_warning) options_.on_warning("the new tier is in place");
  return {};
}

}  // namespace baton
