#include "tests/support/file_tree.h"

#include <utility>

namespace baton {
namespace {

using NodePtr = FileTree::NodePtr;

// `copies` keeps two links to one file the same file.
NodePtr CopyOf(const NodePtr& node, std::map<NodePtr, NodePtr>& copies) {
  if (node == nullptr) return nullptr;
  NodePtr& copy = copies[node];
  if (copy != nullptr) return copy;
  copy = std::make_shared<FileTree::Node>(*node);
  for (auto& [name, child] : copy->entries) child = CopyOf(child, copies);
  for (auto& [name, child] : copy->synced_entries) child = CopyOf(child, copies);
  return copy;
}

void CollectFiles(const Path& path, const NodePtr& node, std::map<Path, NodePtr>& files) {
  if (node->file) files[path] = node;
  for (const auto& [name, child] : node->entries) CollectFiles(path / name, child, files);
}

void RevertToMedium(FileTree::Node& node, const Luck& survives) {
  if (node.file) node.file->CutPower(survives);
  node.entries = node.synced_entries;
  for (const auto& [name, child] : node.entries) RevertToMedium(*child, survives);
}

}  // namespace

FileTree FileTree::Clone() const {
  std::map<NodePtr, NodePtr> copies;
  FileTree clone = *this;
  clone.root_ = CopyOf(root_, copies);
  for (Change& change : clone.unsynced_) {
    for (NodePtr* const node : {&change.removed.directory, &change.added.directory, &change.node}) {
      *node = CopyOf(*node, copies);
    }
  }
  return clone;
}

NodePtr FileTree::Find(const Path& path) const {
  NodePtr node = root_;
  for (const Path& step : path.lexically_normal()) {
    if (step.empty() || step.has_root_directory() || step.native() == ".") continue;
    const auto entry = node->entries.find(step);
    if (entry == node->entries.end()) return nullptr;
    node = entry->second;
  }
  return node;
}

std::map<Path, NodePtr> FileTree::Files() const {
  std::map<Path, NodePtr> files;
  CollectFiles("/", root_, files);
  return files;
}

FileTree::Name FileTree::NameOf(const Path& path) const {
  if (!path.has_filename()) return NameOf(path.parent_path());
  return {Find(path.parent_path()), path.filename()};
}

void FileTree::Change::ApplyTo(std::map<std::string, NodePtr> Node::*entries) const {
  if (removed.directory != nullptr) (*removed.directory.*entries).erase(removed.leaf);
  if (added.directory != nullptr) (*added.directory.*entries)[added.leaf] = node;
}

void FileTree::Record(Change change) {
  change.ApplyTo(&Node::entries);
  unsynced_.push_back(std::move(change));
}

void FileTree::Link(const Path& path, NodePtr node) { Record({{}, NameOf(path), std::move(node)}); }

void FileTree::Unlink(const Path& path) { Record({.removed = NameOf(path)}); }

void FileTree::Rename(const Path& from, const Path& to) {
  Record({NameOf(from), NameOf(to), Find(from)});
}

void FileTree::SyncIf(const std::function<bool(const Name&)>& touches) {
  for (Change& change : std::exchange(unsynced_, {})) {
    if (touches(change.removed) || touches(change.added)) {
      change.ApplyTo(&Node::synced_entries);
    } else {
      unsynced_.push_back(std::move(change));
    }
  }
}

void FileTree::SyncDirectory(const NodePtr& directory) {
  SyncIf([&directory](const Name& name) { return name.directory == directory; });
}

void FileTree::SyncName(const Path& path) {
  SyncIf([synced = NameOf(path)](const Name& name) { return name == synced; });
}

void FileTree::CutPower(const Luck& survives) {
  // Pages first and by name, so that a test can script their luck whatever else is under way.
  for (const auto& [path, node] : Files()) node->file->CutPower(survives);
  for (const Change& change : std::exchange(unsynced_, {})) {
    if (survives()) change.ApplyTo(&Node::synced_entries);
  }
  RevertToMedium(*root_, survives);
}

}  // namespace baton
