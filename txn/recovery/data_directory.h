#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_system.h"
#include "baton/status.h"
#include "wal/reader.h"

namespace baton {

// A data directory, locked against other servers for as long as this lives.
//
// It is ours if it has a FORMAT file. While it is being set up that file has another name, so that
// a half-made directory is told from a damaged one, and is simply made again. One that is being
// filled with data has a third name, so that an unfinished restore is never served.
//
// That file is also what is locked, so it is renamed and overwritten but never replaced.
//
// Threads: one at a time, but for Upgrade and the const methods other than tier_path.
class DataDirectory {
 public:
  static constexpr int kFormat = 2;

  // Whether there is one at `path` that is a member of a cluster, or about to be.
  static bool IsMember(FileSystem& files, const Path& path);

  // Each locks the directory.

  // Starts a new one if `path` is missing or empty. Changes nothing in a directory that is not
  // ours.
  static Result<DataDirectory> Open(FileSystem& files, const Path& path);
  // Only one that is set up. Changes nothing.
  static Result<DataDirectory> OpenExisting(FileSystem& files, const Path& path);
  // Only a new one, to be filled.
  static Result<DataDirectory> CreateToFill(FileSystem& files, const Path& path);

  // If so, the caller creates the tier and the log, and then calls FinishSetUp.
  bool is_new() const { return !unfinished_name_.empty(); }
  Status FinishSetUp();

  FileSystem& files() const { return *files_; }
  // Identifies the data, in the tier, the history, backups and the archive. The members of a
  // cluster share one.
  std::uint64_t id() const { return cluster_.value_or(id_); }
  // Identifies this directory and its log, and in a cluster the member.
  std::uint64_t own_id() const { return id_; }
  wal::Location log() const { return {files_, path_ / "wal", id_}; }
  Path history_path() const { return path_ / "history"; }
  Path tier_path() const { return path_ / (tier_is_moving_ ? "tier.new" : "tier"); }

  // Marks one of an older format as of this one, before anything new is written to it. All that the
  // older holds is valid in this.
  Status Upgrade();

  // Fails if the directory has been removed, renamed or replaced.
  Status CheckInPlace() const;

  // A new tier is built beside the old one, and then takes its place whole or not at all. Neither
  // may be open during ReplaceTier.
  Path unfinished_tier_path() const { return path_ / "tier.partial"; }
  Status ReplaceTier();
  // Finishes a replacement that was interrupted, or removes what was built for one.
  Status SettleTier();

  bool is_member() const { return cluster_.has_value(); }
  Path member_file_path() const { return path_ / "CLUSTER"; }

  // A member's data is replaced as a whole when it joins, or is sent a snapshot. Any of the tier,
  // the history and the member's file are made under these names. Once Install has returned, the
  // next Open puts those in place and drops the log. Before that, it drops them.
  static Path Incoming(Path part) { return part += ".incoming"; }
  Path incoming_tier_path() const { return Incoming(path_ / "tier"); }
  Status RemoveIncoming() const;
  Status Install() const;
  // If so, the caller makes a log that goes on from the tier, and then calls FinishInstall.
  bool is_installing() const { return is_installing_; }
  Status FinishInstall();

  // For the second names of files that are on their way to other members. Open empties it.
  Path outgoing_path() const { return path_ / "outgoing"; }

 private:
  DataDirectory(FileSystem& files, Path path) : files_(&files), path_(std::move(path)) {}

  using IfMissing = FileSystem::IfMissing;

  static Result<DataDirectory> Lock(FileSystem& files, const Path& path, IfMissing if_missing);
  Status ListNames();
  Status LockFile(std::string_view name, IfMissing if_missing);
  bool Has(std::string_view name) const;
  Status CheckSetUp();
  Status ReadFormat();
  Status ReadCluster();
  Status MoveIncomingIntoPlace();
  Status BeginSetUp(std::string_view unfinished_name);

  FileSystem* files_;
  Path path_;
  std::unique_ptr<FileLock> directory_lock_;  // Works before there is any file.
  std::unique_ptr<FileLock> file_lock_;       // Works across hosts.
  std::uint64_t locked_identity_ = 0;
  int format_ = kFormat;
  bool tier_is_moving_ = false;
  bool is_installing_ = false;
  std::uint64_t id_ = 0;
  std::optional<std::uint64_t> cluster_;
  std::vector<std::string> names_;  // As found.
  std::string_view unfinished_name_;
};

}  // namespace baton
