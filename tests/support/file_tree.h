#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/cached_file.h"

namespace baton {

// The names of a FakeDisk: what directories show, what the medium holds, and the changes between.
//
// Each creation, removal and rename is atomic, and a power cut keeps any subset of the unsynced
// ones. A relative path starts at the root.
//
// Threads: one at a time.
class FileTree {
 public:
  struct Node;
  using NodePtr = std::shared_ptr<Node>;

  struct Node {
    std::optional<CachedFile> file;  // Otherwise it is a directory.
    std::map<std::string, NodePtr> entries;
    std::map<std::string, NodePtr> synced_entries;
  };

  // A copy that shares nothing that can change, and has the same things unsynced.
  FileTree Clone() const;

  NodePtr Find(const Path& path) const;  // Null if there is none.
  // Every file, under each of its names.
  std::map<Path, NodePtr> Files() const;

  // The paths' directories must exist.
  void Link(const Path& path, NodePtr node);
  void Unlink(const Path& path);
  void Rename(const Path& from, const Path& to);

  void SyncDirectory(const NodePtr& directory);
  void SyncName(const Path& path);
  void CutPower(const Luck& survives);

 private:
  struct Name {
    NodePtr directory;  // Null for no name.
    std::string leaf;

    bool operator==(const Name&) const = default;
  };

  struct Change {
    Name removed;
    Name added;
    NodePtr node;

    void ApplyTo(std::map<std::string, NodePtr> Node::*entries) const;
  };

  Name NameOf(const Path& path) const;
  void Record(Change change);
  void SyncIf(const std::function<bool(const Name&)>& touches);

  NodePtr root_ = std::make_shared<Node>();
  std::vector<Change> unsynced_;  // Oldest first.
};

}  // namespace baton
