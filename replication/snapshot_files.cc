#include "replication/snapshot_files.h"

#include <algorithm>
#include <atomic>
#include <utility>
#include <variant>

#include "base/coding.h"
#include "base/error.h"
#include "base/quote.h"

namespace baton::replication {
namespace {

constexpr std::uint64_t kChunkBytes = kMiB;
// A trickle of writeback, where one great sync would stall the log's.
constexpr std::uint64_t kUnsyncedBytesMax = 16 * kMiB;

bool IsPlainName(std::string_view name) {
  return !name.empty() && name.size() < 256 && name.front() != '.' &&
         std::ranges::all_of(name, [](char c) {
           return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                  c == '.' || c == '-';
         });
}

Result<Snapshot> SnapshotOf(const Tier::State& tier) {
  const std::optional<wal::EntrySummary> summary = wal::EntrySummary::Decode(tier.consensus);
  if (!summary) return Error(Code::kCorruption, "the tier's place in the log is malformed");
  return replication::SnapshotOf(*summary);
}

Status CheckRunning(const Node& node) {
  return node.view()->ended.ok() ? Status() : Error(Code::kUnavailable, "the node is not running");
}

}  // namespace

Result<std::unique_ptr<SnapshotSender>> SnapshotSender::Open(Replica& replica, Message request) {
  static std::atomic<std::uint64_t> count = 0;
  const Path folder = replica.directory.outgoing_path() / std::to_string(++count);
  std::unique_ptr<SnapshotSender> sender(
      new SnapshotSender(replica.directory.files(), folder, std::move(request)));
  Result<Checkpointer::Links> links = replica.checkpointer.LinkInto(folder);
  BATON_TRY(links);
  Result<Snapshot> snapshot = SnapshotOf(links->state);
  BATON_TRY(snapshot);
  sender->install_.body = InstallSnapshot{*std::move(snapshot)};
  sender->unsent_ = std::move(links->sizes);
  return sender;
}

SnapshotSender::~SnapshotSender() { (void)files_.Remove(folder_); }  // Or the next start will.

Result<std::optional<std::string>> SnapshotSender::NextChunk() {
  if (unsent_.empty()) return std::nullopt;
  const auto [name, size] = *unsent_.begin();
  const std::uint64_t wanted = std::min(kChunkBytes, size - offset_);
  const Result<std::string> bytes = files_.ReadAt(folder_ / name, offset_, wanted);
  BATON_TRY(bytes);
  if (bytes->size() < wanted) {
    return Error(Code::kCorruption, "{} is cut short", Quote((folder_ / name).native()));
  }
  offset_ += wanted;
  if (offset_ == size) {
    (void)files_.Remove(folder_ / name);  // It may be all that keeps that room taken.
    unsent_.erase(unsent_.begin());
    offset_ = 0;
  }
  std::string chunk;
  PutString(chunk, name.native());
  return chunk.append(*bytes);
}

// A node that has ended may have installed the files that are there.
Result<std::unique_ptr<SnapshotReceiver>> SnapshotReceiver::Open(Replica& replica, Node& node) {
  BATON_TRY(CheckRunning(node));
  std::unique_ptr<SnapshotReceiver> receiver(new SnapshotReceiver(replica.directory, node));
  BATON_TRY(replica.directory.RemoveIncoming());
  for (const char* const part : {"tier", "history"}) {
    BATON_TRY(replica.directory.files().CreateDirectory(receiver->FolderOf(part)));
  }
  return receiver;
}

SnapshotReceiver::~SnapshotReceiver() {
  if (node_.view()->ended.ok()) (void)directory_.RemoveIncoming();  // Or the next one will.
}

Path SnapshotReceiver::FolderOf(const Path& part) const {
  return part == "tier" ? directory_.incoming_tier_path()
                        : DataDirectory::Incoming(directory_.history_path());
}

Status SnapshotReceiver::StartFile(const Path& name) {
  const Path part = name.parent_path();
  if ((part != "tier" && part != "history") || !IsPlainName(name.filename().native())) {
    return Error(Code::kInvalidArgument, "no snapshot has a file named {}",
                 QuoteBriefly(name.native()));
  }
  if (file_ != nullptr) BATON_TRY(file_->Sync());
  auto file =
      directory_.files().Create(FolderOf(part) / name.filename(), FileSystem::Access::kBytes);
  BATON_TRY(file);
  file_ = *std::move(file);
  name_ = name;
  offset_ = unsynced_bytes_ = 0;
  return {};
}

Status SnapshotReceiver::Add(std::string_view chunk) {
  Decoder decoder(chunk);
  const Path name = decoder.String();
  if (file_ == nullptr || name != name_) BATON_TRY(StartFile(name));
  BATON_TRY(file_->WriteAt(offset_, decoder.rest()));
  offset_ += decoder.rest().size();
  unsynced_bytes_ += decoder.rest().size();
  if (unsynced_bytes_ < kUnsyncedBytesMax) return {};
  unsynced_bytes_ = 0;
  return file_->Sync();
}

Status SnapshotReceiver::Finish(const Message& install) {
  const auto* const request = std::get_if<InstallSnapshot>(&install.body);
  if (request == nullptr || file_ == nullptr) {
    return Error(Code::kInvalidArgument, "a snapshot lacks its files or its description");
  }
  BATON_TRY(file_->Sync());
  for (const char* const part : {"tier", "history"}) {
    BATON_TRY(directory_.files().SyncDirectory(FolderOf(part)));
  }
  BATON_TRY(Verify(request->snapshot));
  return node_.ReceiveSnapshot(install);
}

// The node is about to give up its own data for this. Damage to the history would cost only that.
Status SnapshotReceiver::Verify(const Snapshot& snapshot) const {
  const auto tier =
      Tier::Open(directory_.files(), directory_.incoming_tier_path(), directory_.id());
  BATON_TRY(tier);
  for (const std::string& table : (*tier)->ListTables()) {
    BATON_TRY(CheckRunning(node_));
    BATON_TRY((*tier)->VerifyTable(table));
  }
  const Result<Snapshot> held = SnapshotOf((*tier)->state());
  BATON_TRY(held);
  if (*held == snapshot) return {};
  return Error(Code::kInvalidArgument, "a snapshot's files are not those that it describes");
}

}  // namespace baton::replication
