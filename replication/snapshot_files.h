#pragma once

// A snapshot on its way: the files of a member's tier and history, as a row of *chunks*. A chunk is
// a file's name below the data directory as a string, followed by the next bytes of that file.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "replication/node.h"

namespace baton::replication {

// Reads the latest checkpoint through hard links, so that later ones can go on meanwhile.
//
// Threads:  one at a time. It blocks on the disk.
// Lifetime: the replica outlives it.
class SnapshotSender {
 public:
  // `request` is what Transport::SendSnapshot was given.
  static Result<std::unique_ptr<SnapshotSender>> Open(Replica& replica, Message request);
  ~SnapshotSender();

  // Nothing after the last.
  Result<std::optional<std::string>> NextChunk();
  // To be sent then. It describes these files, which may be newer than those that were asked for.
  const Message& install() const { return install_; }

 private:
  SnapshotSender(FileSystem& files, Path folder, Message request)
      : files_(files), folder_(std::move(folder)), install_(std::move(request)) {}

  FileSystem& files_;
  const Path folder_;
  Message install_;
  std::map<Path, std::uint64_t> unsent_;  // With their sizes.
  std::uint64_t offset_ = 0;              // In the first of those.
};

// Writes them beside the node's own, and hands them to it once they are durable and sound. A
// failure ends it, and destroying it removes what has not been installed.
//
// Threads:  one at a time. It blocks on the disk.
// Lifetime: a node has one at a time, and outlives that.
class SnapshotReceiver {
 public:
  static Result<std::unique_ptr<SnapshotReceiver>> Open(Replica& replica, Node& node);
  ~SnapshotReceiver();

  // The bytes are not trusted.
  Status Add(std::string_view chunk);
  Status Finish(const Message& install);

 private:
  SnapshotReceiver(const DataDirectory& directory, Node& node)
      : directory_(directory), node_(node) {}

  Path FolderOf(const Path& part) const;
  Status StartFile(const Path& name);
  Status Verify(const Snapshot& snapshot) const;

  const DataDirectory& directory_;
  Node& node_;
  Path name_;
  std::unique_ptr<File> file_;
  std::uint64_t offset_ = 0;
  std::uint64_t unsynced_bytes_ = 0;
};

}  // namespace baton::replication
