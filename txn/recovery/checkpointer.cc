#include "txn/recovery/checkpointer.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/error.h"
#include "txn/recovery/tier_writer.h"
#include "txn/waiting.h"

namespace baton {
namespace {

using std::chrono::steady_clock;

// So that replaying never takes much longer than loading the keys that are left.
constexpr std::uint64_t kMutationsPerKey = 2;
constexpr std::uint64_t kMutationsMin = 1'000'000;

// A compaction may need as much room again as its tables have, and takes only so many.
constexpr std::uint64_t kCompactionBytesMax = kGiB;

constexpr std::chrono::seconds kScrubRoundPause{5};
constexpr int kScrubRestFactor = 100;
constexpr std::chrono::milliseconds kScrubBurst{5};
constexpr std::chrono::seconds kLastScrubTime{1};

}  // namespace

Checkpointer::Checkpointer(Engine& engine, DataDirectory& directory, std::unique_ptr<Tier> tier)
    : engine_(engine),
      directory_(directory),
      position_(tier->position()),
      tier_(std::move(tier)),
      scrubber_(*engine.log),
      last_checkpoint_(engine.clock().Now()),
      next_scrub_(last_checkpoint_ + kScrubRoundPause) {
  engine_.log->Cut(position());
}

Checkpointer::~Checkpointer() { engine_.log->SetReserve(std::nullopt); }

void Checkpointer::CheckInPlace() {
  if (const Status in_place = directory_.CheckInPlace(); !in_place.ok())
    engine_.log->Lose(in_place);
  if (!engine_.log->lost()) engine_.log->CheckFiles();
}

Status Checkpointer::Checkpoint() {
  const std::scoped_lock lock(mutex_);
  const Position durable = engine_.log->durable();
  BATON_TRY(BlockUntilSynced(engine_, durable));
  if (tier_ == nullptr) return Rewrite();
  return Mending(MoveTo(std::min(durable, engine_.log->stored())));
}

Status Checkpointer::Verify() {
  const std::scoped_lock lock(mutex_);
  if (tier_ == nullptr) return Rewrite();
  scrubber_.EndRound();
  do {
    BATON_TRY(Mending(scrubber_.Step(*tier_)));
  } while (scrubber_.in_round());
  return {};
}

void Checkpointer::StartTending() {
  const std::scoped_lock lock(mutex_);
  tended_ = true;
  ReserveRoom();
}

Status Checkpointer::Tend() {
  const std::scoped_lock lock(mutex_);
  if (engine_.log->lost()) return {};
  if (tier_ == nullptr) return Rewrite();
  ReserveRoom();
  // First, since a checkpoint that fails again and again may be failing for damage.
  Status scrubbed = Mending(ScrubIfDue());
  if (tier_ != nullptr && IsDue()) {
    BATON_TRY(Mending(MoveTo(std::min(engine_.log->synced(), engine_.log->stored()))));
  }
  return scrubbed;
}

Status Checkpointer::Close() {
  const std::scoped_lock lock(mutex_);
  engine_.log->SetReserve(std::nullopt);
  if (engine_.log->lost() || !tended_) return {};
  if (tier_ == nullptr) return Rewrite();
  scrubber_.EndRound();
  const Instant end = steady_clock::now() + kLastScrubTime;
  do {
    BATON_TRY(Mending(scrubber_.Step(*tier_)));
  } while (scrubber_.in_round() && steady_clock::now() < end);
  return {};
}

bool Checkpointer::IsDue() const {
  if (engine_.log->stored() == position()) return false;
  const DatabaseOptions& options = engine_.options;
  const wal::Log::Stats log = engine_.log->stats();
  const std::uint64_t keys = engine_.store.key_count() + engine_.receipts.count();
  const std::uint64_t mutations = engine_.events[Engine::Event::kMutations] - mutations_covered_;
  return log.unapplied_bytes >= options.checkpoint_bytes ||
         ((log.short_of_room || log.awaits_cut) && log.unapplied_bytes > 0) ||
         mutations >= std::max(kMutationsMin, kMutationsPerKey * keys) ||
         engine_.clock().Now() - last_checkpoint_ >= options.checkpoint_interval;
}

void Checkpointer::ReserveRoom() {
  if (!tended_ || interrupted_) return;  // Nobody would answer the log's wait.
  engine_.log->SetReserve(
      {{std::min(tier_->bytes_on_disk(), kCompactionBytesMax), RunBytesMax(engine_)}});
}

void Checkpointer::Cut() {
  position_ = tier_->position();
  engine_.log->Cut(position());
  ReserveRoom();
}

Status Checkpointer::MoveTo(Position target) {
  const std::uint64_t mutations = engine_.events[Engine::Event::kMutations];
  Status status = tier_->PrepareToWrite();
  if (status.ok() && tier_->position() < target) {
    status = CopyLogToTier(engine_, *tier_, tier_->position(), target, [this] {
      Cut();
      return !interrupted_;
    });
  }
  if (!status.ok()) {
    engine_.log->ShedSpares();  // In case it failed for lack of room.
    return status;
  }
  Cut();
  mutations_covered_ = mutations;
  last_checkpoint_ = engine_.clock().Now();
  ++checkpoints_;
  return {};
}

// It takes a hundredth of this thread's time.
Status Checkpointer::ScrubIfDue() {
  if (engine_.clock().Now() < next_scrub_) return {};
  const Instant start = steady_clock::now();
  Status verdict;
  do {
    verdict = scrubber_.Step(*tier_);
  } while (verdict.ok() && scrubber_.in_round() && steady_clock::now() - start < kScrubBurst);
  next_scrub_ = engine_.clock().Now() + kScrubRestFactor * (steady_clock::now() - start);
  if (!scrubber_.in_round()) next_scrub_ += kScrubRoundPause;
  return verdict;
}

Status Checkpointer::Mending(const Status& outcome) {
  if (outcome.code() != Code::kCorruption) return outcome;
  CheckInPlace();
  if (engine_.log->lost()) return engine_.log->refusal();
  ++damaged_files_;
  if (engine_.options.on_warning) {
    engine_.options.on_warning(outcome.message() + "; writing a new tier from memory");
  }
  tier_.reset();
  scrubber_.EndRound();
  return Rewrite();
}

Status Checkpointer::Rewrite() {
  FileSystem& files = *engine_.options.files;
  const auto build = [&] {
    BATON_TRY(directory_.CheckInPlace());
    BATON_TRY(directory_.SettleTier());
    BATON_TRY(files.Remove(directory_.unfinished_tier_path()));
    BATON_TRY(files.CreateDirectory(directory_.unfinished_tier_path()));
    const auto fresh = Tier::Create(files, directory_.unfinished_tier_path(), directory_.id());
    BATON_TRY(fresh);
    return CopyMemoryToTier(engine_, **fresh);
  };
  const auto replace = [&] {
    BATON_TRY(build());
    BATON_TRY(directory_.ReplaceTier());
    auto opened = Tier::Open(files, directory_.tier_path(), directory_.id());
    BATON_TRY(opened);
    tier_ = *std::move(opened);
    return Status();
  };
  if (const Status replaced = replace(); !replaced.ok()) {
    (void)files.Remove(directory_.unfinished_tier_path());  // The log may need that room.
    engine_.log->ShedSpares();
    return Error(replaced.code(),
                 "the data directory is damaged, and a restart would be refused until a new tier "
                 "has been written: {}",
                 replaced.message());
  }
  Cut();
  ++checkpoints_;
  if (engine_.options.on_warning) engine_.options.on_warning("the new tier is in place");
  return {};
}

}  // namespace baton
