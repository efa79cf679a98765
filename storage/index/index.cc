#include "storage/index/index.h"

#include <algorithm>
#include <utility>

#include "base/pause_point.h"
#include "baton/check.h"
#include "storage/index/index_node.h"
#include "storage/index/recent_finds.h"

namespace baton {
namespace {

constexpr int kCapacity = IndexNode::kCapacity;
constexpr int kUnderfull = kCapacity / 4;

static_assert(Index::Cursor::kBatchMax >= kCapacity);

void DeleteTree(IndexNode* node) {
  for (int i = 0; i < node->count(); ++i) {
    if (node->level() == 0) {
      delete node->record(i);
    } else {
      DeleteTree(node->child(i));
    }
  }
  delete node;
}

std::size_t CountTree(const IndexNode& node) {
  std::size_t nodes = 1;
  for (int i = 0; node.level() > 0 && i < node.count(); ++i) nodes += CountTree(*node.child(i));
  return nodes;
}

// The low fence for a node that starts at entry `i`. In a leaf, the shortest that will do.
std::string Separator(const IndexNode& node, int i) {
  const std::string_view right = node.key(i);
  if (node.level() > 0) return std::string(right);
  const std::size_t common = std::ranges::mismatch(right, node.key(i - 1)).in1 - right.begin();
  return std::string(right.substr(0, common + 1));
}

// Leaves room in the result, so that a merge is not undone by the next insert.
bool WorthMerging(const IndexNode& left, const IndexNode& right) {
  const int left_count = left.count();
  const int right_count = right.count();
  return left_count == 0 || right_count == 0 || left_count + right_count <= kCapacity - kUnderfull;
}

// One key's way down the tree, in steps that each end by asking the cache for what the next reads.
// It never waits: at a node that a writer has disturbed it stops, and leaves the key to Find.
class Descent {
 public:
  Descent() = default;
  Descent(std::string_view key, const IndexNode* root) : key_(key), node_(root) {}

  void ChooseSlot() {
    if (node_ == nullptr) return;
    version_ = node_->version();
    slot_ = node_->level() > 0 ? std::max(node_->CountUpTo(key_), 1) - 1
                               : std::min(node_->LikelySlot(key_), kCapacity - 1);
    node_->PrefetchEntry(slot_);
  }

  // Only an undisturbed node gives a child whose fences hold the key, which a search there needs.
  void EnterChild() {
    if (node_ == nullptr) return;
    const IndexNode* const child = node_->child(slot_);
    node_ = Undisturbed() ? child : nullptr;
    if (node_ != nullptr) node_->PrefetchHeads();
  }

  void EnterRecord() {
    if (node_ == nullptr || slot_ >= node_->count()) return;
    Record* const likely = node_->record(slot_);
    if (!Undisturbed()) return;
    record_ = likely;
    PrefetchBytes(record_, sizeof(Record) + key_.size());
  }

  Record* found() const {
    return record_ != nullptr && SameKey(record_->key(), key_) ? record_ : nullptr;
  }

 private:
  bool Undisturbed() const {
    return !IndexNode::IsLatched(version_) && !IndexNode::IsObsolete(version_) &&
           node_->version() == version_;
  }

  std::string_view key_;
  const IndexNode* node_ = nullptr;
  std::uint64_t version_ = 0;
  int slot_ = 0;
  Record* record_ = nullptr;
};

}  // namespace

Index::Index(Reclaimer& reclaimer, WaitStats& stats)
    : reclaimer_(reclaimer),
      stats_(stats),
      root_(new IndexNode(0, "", "")),
      generation_(RecentFinds::NewGeneration()),
      leaf_generation_(RecentFinds::NewGeneration()) {}

Index::~Index() { DeleteTree(root_.load()); }

std::size_t Index::CountNodes() const { return CountTree(*root_.load()); }

std::uint64_t Index::StableVersion(const IndexNode& node) const {
  std::uint64_t version = node.version();
  if (IndexNode::IsLatched(version)) [[unlikely]] {
    const WaitStats::Timer timer(stats_, WaitKind::kIndex);
    SpinUntil([&] { return !IndexNode::IsLatched(version = node.version()); });
  }
  return version;
}

Index::Path Index::Descend(std::string_view key, int level, Seek seek) const {
  stats_.CountCall(WaitKind::kIndex);
  for (Path path{.node = root_.load()};;) {
    IndexNode& node = *path.node;
    path.version = StableVersion(node);
    if (IndexNode::IsObsolete(path.version)) {
      path = {.node = root_.load()};
      continue;
    }
    if (node.level() <= level) return path;

    int children = node.count();
    if (seek == Seek::kAt) {
      children = node.CountUpTo(key);
    } else if (!key.empty()) {
      children = node.CountBelow(key);
    }
    IndexNode* const child = node.child(std::max(children, 1) - 1);
    if (node.level() == 1) child->Prefetch();
    if (node.version() == path.version) path = {child, 0, &node, path.version};
  }
}

// A commit locks its keys in order, and they are often neighbours.
[[gnu::always_inline]] inline Index::Path Index::FindLeaf(std::string_view key) const {
  const std::uint64_t generation = leaf_generation_.load();
  if (IndexNode* const last = RecentFinds::RecallLeaf(generation); last && last->Covers(key)) {
    const std::uint64_t version = StableVersion(*last);
    if (!IndexNode::IsObsolete(version)) return {last, version};
  }
  const Path path = Descend(key, 0);
  RecentFinds::RememberLeaf(path.node, generation);
  return path;
}

Record* Index::Find(std::string_view key) const {
  Path path;
  return Find(key, path);
}

Record* Index::Find(std::string_view key, Path& path) const {
  const RecentFinds recent(key, generation_.load());
  if (Record* const known = recent.Recall()) return known;
  while (true) {
    path = FindLeaf(key);
    const IndexNode& leaf = *path.node;
    const int i = path.slot = leaf.CountBelow(key);
    BATON_PAUSE("index: reached leaf");
    Record* const next = i < leaf.count() ? leaf.record(i) : nullptr;
    if (leaf.version() != path.version) continue;
    if (next == nullptr || !SameKey(next->key(), key)) return nullptr;
    next->newest().Prefetch();
    recent.Remember(next);
    return next;
  }
}

// The keys go down in step, and each loop reads what the one before has asked the cache for.
void Index::Prefetch(std::span<const std::string_view> keys) const {
  BATON_CHECK(keys.size() <= kPrefetchMax);
  const std::uint64_t generation = generation_.load();
  const IndexNode* const root = root_.load();
  std::array<Descent, kPrefetchMax> all;
  const std::span descents = std::span(all).first(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) descents[i] = Descent(keys[i], root);

  for (int level = root->level(); level > 0; --level) {
    for (Descent& descent : descents) descent.ChooseSlot();
    BATON_PAUSE("index: chose children");
    for (Descent& descent : descents) descent.EnterChild();
  }
  for (Descent& descent : descents) descent.ChooseSlot();
  for (Descent& descent : descents) descent.EnterRecord();
  BATON_PAUSE("index: chose records");
  for (const Descent& descent : descents) {
    Record* const record = descent.found();
    if (record == nullptr) continue;
    record->newest().Prefetch();
    RecentFinds(record->key(), generation).Remember(record);
  }
}

Record* Index::Insert(std::unique_ptr<Record> record) {
  Path path;
  Record* const found = Find(record->key(), path);
  return found != nullptr ? found : Insert(std::move(record), path);
}

Record* Index::Insert(std::unique_ptr<Record> record, Path path) {
  for (const std::string_view key = record->key();;) {
    IndexNode& leaf = *path.node;
    if (leaf.count() == kCapacity) {
      TrySplit(key, 0);
    } else if (leaf.TryLatch(path.version)) {
      leaf.InsertAt(path.slot, record.get());
      leaf.Unlatch();
      return record.release();
    }
    if (Record* const found = Find(key, path)) return found;
  }
}

void Index::TrySplit(std::string_view key, int level) {
  const auto [node, version, parent, parent_version, slot] = Descend(key, level);
  if (node->level() != level || node->count() < kCapacity) return;
  if (parent != nullptr && parent->count() == kCapacity) return TrySplit(key, level + 1);
  if (parent != nullptr && !parent->TryLatch(parent_version)) return;
  if (!node->TryLatch(version)) {
    if (parent != nullptr) parent->Unlatch();
    return;
  }

  // Keys that arrive in order would leave every node half empty, so then cut near the end.
  // The key must go to the right, or a descending run would split the same full node for ever.
  const int below = node->CountBelow(key);
  const int cut = below >= kCapacity - kCapacity / 8
                      ? std::min(below - 1, kCapacity - kCapacity / 16)
                      : kCapacity / 2;
  auto* const left = new IndexNode(level, node->low(), Separator(*node, cut));
  auto* const right = new IndexNode(level, left->high(), node->high());
  left->Append(*node, 0, cut);
  right->Append(*node, cut, kCapacity);

  if (parent == nullptr) {
    auto* const root = new IndexNode(level + 1, "", "");
    root->InsertAt(0, left);
    root->InsertAt(1, right);
    root_.store(root);
  } else {
    const int i = parent->CountBelow(node->low());
    parent->ReplaceChild(i, left);
    parent->InsertAt(i + 1, right);
  }
  // Obsolete before the new nodes can change, or a reader could trust the stale copy.
  node->UnlatchAsObsolete();
  if (parent != nullptr) parent->Unlatch();
  leaf_generation_.store(RecentFinds::NewGeneration());
  reclaimer_.Retire(node);
}

std::pair<IndexNode*, int> Index::LatchLeafOf(const Record& record) {
  Path path = Descend(record.key(), 0);
  while (!path.node->TryLatch(path.version)) path = Descend(record.key(), 0);
  const int i = path.node->CountBelow(record.key());
  BATON_CHECK(i < path.node->count() && path.node->record(i) == &record);
  return {path.node, i};
}

void Index::Replace(const Record& record, std::unique_ptr<Record> other) {
  const auto [leaf, i] = LatchLeafOf(record);
  leaf->ReplaceRecord(i, other.release());
  generation_.store(RecentFinds::NewGeneration());  // As in Remove.
  leaf->Unlatch();
  reclaimer_.Retire(&record);
}

void Index::Remove(const Record& record) {
  const std::string_view key = record.key();
  const auto [leaf, i] = LatchLeafOf(record);
  leaf->EraseAt(i);
  // Under the latch. Whoever loads the new generation can no longer find the record in the tree.
  generation_.store(RecentFinds::NewGeneration());
  const bool underfull = leaf->count() < kUnderfull;
  leaf->Unlatch();

  for (int level = 0; underfull && TryMerge(key, level);) ++level;
  reclaimer_.Retire(&record);
}

// Returns whether the level above is worth a look too.
bool Index::TryMerge(std::string_view key, int level) {
  const auto [node, version, parent, parent_version, slot] = Descend(key, level);
  if (node->count() >= kUnderfull) return false;
  if (parent == nullptr) {
    if (node->level() == 0 || node->count() > 1 || !node->TryLatch(version)) return false;
    root_.store(node->child(0));
    node->UnlatchAsObsolete();
    reclaimer_.Retire(node);
    return true;
  }
  if (!parent->TryLatch(parent_version)) return false;

  const int own = parent->CountBelow(node->low());
  const int last = parent->count() - 1;
  const bool with_left =
      own == last || (own > 0 && parent->child(own - 1)->count() < parent->child(own + 1)->count());
  const int i = with_left ? own - 1 : own;
  bool merged = false;
  if (last > 0) {
    IndexNode* const left = parent->child(i);
    IndexNode* const right = parent->child(i + 1);
    left->Latch();
    right->Latch();
    merged = WorthMerging(*left, *right);
    if (merged) {
      auto* const both = new IndexNode(level, left->low(), right->high());
      both->Append(*left, 0, left->count());
      both->Append(*right, 0, right->count());
      parent->ReplaceChild(i, both);
      parent->EraseAt(i + 1);
    }
    for (IndexNode* const old : {left, right}) {
      merged ? old->UnlatchAsObsolete() : old->Unlatch();
    }
    if (merged) {
      leaf_generation_.store(RecentFinds::NewGeneration());
      reclaimer_.Retire(left);
      reclaimer_.Retire(right);
    }
  }
  parent->Unlatch();
  return merged || last == 0;
}

std::span<Record* const> Index::Cursor::Next() {
  while (!done_) {
    const std::string_view start = start_;
    const std::string_view end = end_;
    const Path path = reverse_ ? index_.Descend(end, 0, Seek::kBefore) : index_.FindLeaf(start);
    const IndexNode& leaf = *path.node;
    const bool holds_start = CompareKeys(leaf.low(), start) <= 0;
    const bool holds_end =
        leaf.high().empty() || (!end.empty() && CompareKeys(end, leaf.high()) <= 0);
    const int first = holds_start ? leaf.CountBelow(start) : 0;
    const int last = holds_end && !end.empty() ? leaf.CountBelow(end) : leaf.count();
    BATON_PAUSE("index: reached leaf");

    std::size_t filled = 0;
    for (int i = first; i < last; ++i) {
      batch_[filled++] = leaf.record(reverse_ ? first + last - 1 - i : i);
    }
    if (leaf.version() != path.version) continue;
    for (std::size_t i = 0; i < filled; ++i) __builtin_prefetch(batch_[i]);

    done_ = reverse_ ? holds_start : holds_end;
    if (!done_ && reverse_) end_ = leaf.low();
    if (!done_ && !reverse_) start_ = leaf.high();
    return {batch_.data(), filled};
  }
  return {};
}

}  // namespace baton
