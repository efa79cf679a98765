#include "tests/simulation/machine.h"

#include <utility>

#include "base/error.h"
#include "replication/snapshot_files.h"
#include "tests/simulation/images.h"

namespace baton::simulation {
namespace {

using replication::Message;
using replication::Node;

constexpr Millis kTickPause = 5;
constexpr Millis kSweepPause = 100;
constexpr Millis kRetryPause = 25;  // Of making segments on a full disk.

Result<std::vector<std::string>> ReadAll(replication::SnapshotSender& sender) {
  std::vector<std::string> chunks;
  while (true) {
    Result<std::optional<std::string>> chunk = sender.NextChunk();
    BATON_TRY(chunk);
    if (!*chunk) return chunks;
    chunks.push_back(std::move(**chunk));
  }
}

}  // namespace

Machine::Machine(Surroundings& surroundings, MemberId id, std::unique_ptr<FakeDisk> disk)
    : around_(surroundings), id_(id), disk_(std::move(disk)) {}

std::shared_ptr<Process> Machine::process() const {
  return process_ != nullptr && !process_->is_closing && !process_->has_crashed ? process_
                                                                                : nullptr;
}

bool Machine::leads() const {
  return process() != nullptr && process_->database->leadership().leads();
}

void Machine::Step() {
  clock_remainder_ += clock_percent;
  clock_.Advance(std::chrono::milliseconds(clock_remainder_ / 100));
  clock_remainder_ %= 100;
  if (process_ == nullptr && around_.now >= down_until && failure.ok()) Start();
  if (process() == nullptr) {
    while (around_.network.Take(id_)) {
    }
  }
  if (process_ == nullptr) return;

  Database& database = *process_->database;
  if (around_.now % kTickPause == 0) database.maintenance().Tick();
  if (around_.now % kSweepPause == 0) database.maintenance().Sweep();
  if (process() != nullptr && around_.now >= paused_until) {
    Receive();
    if (around_.now % kTickPause == 0) process_->node->Tick();
    RunJobs();
    SendSnapshots();
    database.replica()->log.AwaitRest(around_.now % kRetryPause == 0);
  }
  CloseIfEnded();
}

// Starting and stopping.

void Machine::Start() {
  disk_->SetCapacity(std::nullopt);
  disk_->Intercept(std::bind_front(&Machine::BeforeIo, this));
  process_ = std::make_shared<Process>();
  process_->database = Must(Database::Open(OptionsOn(*disk_, clock_)));
  replication::NodeOptions options = around_.node_options;
  options.raft.seed = around_.dice.Below(1 << 30);
  const auto wake = [this](Job job) { woken_.at(static_cast<std::size_t>(job)) = true; };
  process_->node = Must(Node::Open({*process_->database, *this, clock_, wake, [] {}}, options));
}

void Machine::Stop() {
  if (process_ == nullptr) return;
  process_->is_closing = true;
  process_->node->Stop();
}

void Machine::CloseIfEnded() {
  const auto view = process_->node->view();
  if (!view->ended.ok() && process() != nullptr) {
    if (!view->needs_reload) failure = view->ended;
    around_.counts.reloads += view->ended.code() == Code::kAborted;
  }
  if (!view->ended.ok() || process_->has_crashed) Stop();
  if (process_->is_closing && process_.use_count() == 1) Close();
}

void Machine::Close() {
  if (flush_) process_->node->Write(*std::exchange(flush_, std::nullopt));
  process_->node->Seal();
  process_->watch.reset();
  process_->node.reset();
  process_->database.reset();
  process_.reset();
  wanted_snapshots_.clear();
  transfers_.clear();
  if (disk_after_crash_ != nullptr) disk_ = std::move(disk_after_crash_);
}

void Machine::CrashNow(Crash how) {
  ios_until_crash_.reset();
  if (process_ == nullptr || process_->has_crashed) return;
  process_->has_crashed = true;
  ++around_.counts.crashes;
  // How many pages there are to ask about depends on RocksDB's threads, and must not move the dice.
  Dice luck(around_.dice.Below(1 << 30));
  const auto percent = static_cast<int>(luck.Below(3) * 50);
  disk_after_crash_ = how == Crash::kKill
                          ? disk_->AfterKill()
                          : disk_->AfterPowerCut([&] { return luck.Percent(percent); });
}

void Machine::CrashAndReplace(std::unique_ptr<FakeDisk> disk) {
  CrashNow(Crash::kKill);
  disk_after_crash_ = std::move(disk);
}

void Machine::CrashInIo(Crash how, std::int64_t after) {
  coming_crash_ = how;
  ios_until_crash_ = after;
}

// What other threads and RocksDB do is not counted, since the seed does not decide it.
bool Machine::BeforeIo(const FakeDisk::Io& io) {
  if (std::this_thread::get_id() != thread_ || !ios_until_crash_) return true;
  if (io.path.parent_path().filename().native().starts_with("tier")) return true;
  if ((*ios_until_crash_)-- == 0) {
    ++around_.counts.crashes_in_io;
    CrashNow(coming_crash_);
  }
  return true;
}

void Machine::Checkpoint() {
  if (process() == nullptr) return;
  (void)process_->database->maintenance().Checkpoint();  // The disk may be full.
}

void Machine::Restore() {
  down_until = paused_until = stalled_until = applier_paused_until = 0;
  sync_time = 1;
  clock_percent = 100;
  ios_until_crash_.reset();
  disk_->SetCapacity(std::nullopt);
}

// The network.

void Machine::Send(Message message) {
  if (!process_->has_crashed) around_.network.Send(message);
}

void Machine::SendSnapshot(Message message) { wanted_snapshots_.push_back(std::move(message)); }

void Machine::SendSnapshots() {
  for (const Message& request : std::exchange(wanted_snapshots_, {})) {
    transfers_.push_back({request.to, request.term, around_.now + around_.snapshot_time + 5});
    const auto sender = replication::SnapshotSender::Open(*process_->database->replica(), request);
    if (!sender.ok() || process_->has_crashed) continue;  // The disk may be full.
    transfers_.back().was_sent_whole = true;
    around_.snapshots.push_back(Must(ReadAll(**sender)));
    around_.network.Send((*sender)->install(), around_.snapshots.size() - 1, around_.snapshot_time);
  }
  std::erase_if(transfers_, [this](const Transfer& transfer) {
    if (around_.now < transfer.ends_at) return false;
    process_->node->OnSnapshotEnded(transfer.to, transfer.term, transfer.was_sent_whole);
    return true;
  });
}

void Machine::Receive() {
  while (const auto delivery = around_.network.Take(id_)) {
    if (!delivery->checkpoint) {
      EXPECT_OK(process_->node->Receive(delivery->message));
    } else if (process_->node->view()->ended.ok()) {
      const Status received = ReceiveSnapshot(delivery->message, *delivery->checkpoint);
      EXPECT_TRUE(received.ok() || disk_->free_bytes() < kGiB) << received.ToString();
      around_.counts.snapshots += process_->node->view()->needs_reload;
    }
  }
}

Status Machine::ReceiveSnapshot(const Message& install, std::uint64_t number) {
  const auto receiver =
      replication::SnapshotReceiver::Open(*process_->database->replica(), *process_->node);
  BATON_TRY(receiver);
  for (const std::string& chunk : around_.snapshots.at(number)) BATON_TRY((*receiver)->Add(chunk));
  return (*receiver)->Finish(install);
}

// The jobs. Each runs only when its thread would, so a lost wake-up shows.

void Machine::RunJobs() {
  Node& node = *process_->node;
  if (Take(Job::kConfirm)) node.Confirm();
  Flush();
  if (around_.now >= applier_paused_until && Take(Job::kApply)) {
    while (node.Apply()) {
    }
  }
  if (around_.now >= stalled_until && Take(Job::kFetch)) {
    while (node.Fetch()) {
    }
  }
}

void Machine::Flush() {
  Node& node = *process_->node;
  if (flush_ && around_.now >= std::max(flush_at_, stalled_until)) {
    node.Write(*std::exchange(flush_, std::nullopt));
  }
  if (flush_ || (around_.now < flush_at_ && !node.has_flush())) return;
  flush_ = node.NextFlush();
  const Millis sleep = node.is_held_up() ? kTickPause : around_.node_options.seal_after.count();
  flush_at_ = around_.now + (flush_ ? sync_time : sleep);
}

}  // namespace baton::simulation
