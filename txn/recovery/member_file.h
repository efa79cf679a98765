#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "base/file_system.h"
#include "baton/types.h"

namespace baton {

// What a member of a cluster must remember apart from its log. docs/storage.md has the byte layout.
//
// The file has two copies, which are overwritten and synced one after the other. So a vote needs no
// free space, a power cut leaves one copy whole, and damage to either forgets nothing.
//
// Threads: any method, from any thread. Those that give a Status block on the disk.
class MemberFile {
 public:
  struct State {
    std::uint64_t cluster = 0;
    std::uint64_t term = 0;       // The latest that it has seen,
    std::uint64_t candidate = 0;  // and whom it chose in that.
    Position compacted = 0;       // The floor of the last compaction that it has finished.
  };

  // `owner` identifies the data directory, so that another's file is refused.
  static Status Create(FileSystem& files, const Path& path, std::uint64_t owner, State state);
  static Result<State> Read(FileSystem& files, const Path& path, std::uint64_t owner);
  // Also makes sure that both copies are durable.
  static Result<std::unique_ptr<MemberFile>> Open(FileSystem& files, const Path& path,
                                                  std::uint64_t owner);

  State state() const;
  Status SaveVote(std::uint64_t term, std::uint64_t candidate);
  Status SaveCompacted(Position floor);

 private:
  MemberFile(std::unique_ptr<File> file, std::uint64_t owner, State state)
      : file_(std::move(file)), owner_(owner), state_(state) {}

  Status Save();

  mutable std::mutex mutex_;  // A leaf.
  const std::unique_ptr<File> file_;
  const std::uint64_t owner_;
  State state_;
  Status failure_;  // Final, since a second sync could report success for what the first dropped.
};

}  // namespace baton
