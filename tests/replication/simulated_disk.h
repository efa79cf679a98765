#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "replication/storage.h"
#include "tests/replication/fixtures.h"

namespace baton::replication {

// A node's storage, with no more guarantees than the interface asks for. Its "checkpoint" is a
// digest of the entries that it covers.
class SimulatedDisk final : public Storage {
 public:
  SimulatedDisk(const Millis& now, Dice& dice) : now_(now), dice_(dice) {}

  void Append(LogWrite write) override;
  std::vector<LogEntry> Read(LogIndex first, LogIndex last, std::uint64_t bytes_max) override;
  Status SaveVote(const Vote& vote) override;
  Status Install(const Snapshot& snapshot) override;

  // Completes the writes that are due, and gives the number of the last.
  std::optional<std::uint64_t> Sync();
  // Keeps some prefix of what was not synced.
  void CutPower();
  // Whether a read has come back empty since the last call.
  bool TakeMissedRead() { return std::exchange(missed_read_, false); }

  void Found(const Membership& membership);
  void StageCheckpoint(std::uint64_t digest) { staged_digest_ = digest; }
  void Checkpoint(LogIndex through, LogIndex keep_after, std::uint64_t digest);

  const StoredState& stored() const { return stored_; }
  std::uint64_t checkpoint_digest() const { return digest_; }
  const LogEntry& EntryAt(LogIndex index) const { return written_.at(index); }
  bool HasSynced(EntryId id) const;

  // Faults.
  Millis sync_time = 1;
  Millis stalled_until = 0;
  bool syncs_one_at_a_time = false;
  int read_miss_percent = 0;
  bool fails_next_blocking_write = false;  // It may take effect all the same.
  bool keeps_unsynced = true;              // If not, a power cut takes all of that.

 private:
  using Entries = std::map<LogIndex, LogEntry>;

  struct Pending {
    Millis started_at;
    LogWrite write;
  };

  void MakeDurable(const LogWrite& write, std::size_t count);
  template <typename Change>
  Status WriteAndWait(Change change);

  const Millis& now_;
  Dice& dice_;

  StoredState stored_;
  Entries synced_;
  std::uint64_t digest_ = 0;

  Entries written_;
  std::deque<Pending> pending_;
  std::uint64_t staged_digest_ = 0;
  bool missed_read_ = false;
};

}  // namespace baton::replication
