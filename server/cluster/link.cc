#include "server/cluster/link.h"

#include <utility>

#include "base/error.h"

namespace baton::server {
namespace {

using replication::Message;

constexpr std::size_t kBundleBytes = kMiB;
constexpr std::size_t kPeerMessageBytesMax = wal::kRecordBytesMax + 4 * kMiB;
// Several pings.
constexpr std::chrono::seconds kLinkPatience{3};

}  // namespace

Task<Status> Link::Run() {
  call_.SetPatience(kLinkPatience);
  Task<> writing = WriteAll();
  Status outcome = co_await ReadAll();
  has_ended_ = true;
  // Otherwise the caller should hear why the call has ended.
  if (end_ == End::kCaller ? !outcome.ok() : !idle_writer_) call_.Cancel();
  Flush();
  co_await std::move(writing);
  co_return outcome;
}

void Link::Flush() {
  const bool has_work = !queue_.empty() || owes_ping_ || has_ended_;
  if (has_work && idle_writer_) std::exchange(idle_writer_, {}).resume();
}

void Link::Ping() {
  owes_ping_ = true;
  Flush();
}

Task<Status> Link::ReadAll() {
  for (peer::Bundle bundle;;) {
    const bool has_more = co_await call_.Read(bundle);
    if (!has_more) co_return Status();
    BATON_CO_TRY(Receive(bundle));
    if (end_ == End::kCalled && bundle.messages().empty() && bundle.piece().empty()) Ping();
  }
}

Status Link::Receive(const peer::Bundle& bundle) {
  for (const std::string& message : bundle.messages()) BATON_TRY(Deliver(message));
  if (pieces_.size() + bundle.piece().size() > kPeerMessageBytesMax) {
    return Error(Code::kTooLarge, "a peer's message exceeds {}", FormatSize(kPeerMessageBytesMax));
  }
  pieces_ += bundle.piece();
  return bundle.is_last_piece() ? Deliver(std::exchange(pieces_, {})) : Status();
}

Status Link::Deliver(std::string_view bytes) {
  const Result<Message> message = Message::Decode(bytes);
  BATON_TRY(message);
  if (message->from != other_) {
    return Error(Code::kInvalidArgument, "a peer's message claims to be from another");
  }
  return node_.Receive(*message);
}

Task<> Link::WriteAll() {
  while (!has_ended_) {
    if (queue_.empty() && !owes_ping_) {
      const Idle idle{{}, this};
      co_await idle;
      continue;
    }
    const bool written = co_await WriteQueued();
    has_ended_ |= !written;
  }
}

Task<bool> Link::WriteQueued() {
  peer::Bundle bundle;
  // A ping goes alone, since not every message is answered.
  if (std::exchange(owes_ping_, false)) co_return co_await call_.Write(bundle);

  for (std::size_t size = 0; !queue_.empty() && size < kBundleBytes;) {
    const Message message = std::move(queue_.front());
    queue_.pop_front();
    std::string bytes = message.Encode();
    if (bytes.size() > 2 * kBundleBytes) {
      // Every log follows the start of all logs, so this is a request that nobody rejects.
      const Message heartbeat{message.from, message.to, message.term, replication::AppendRequest()};
      co_return co_await WriteInPieces(bundle, bytes, heartbeat.Encode());
    }
    size += bytes.size();
    bundle.add_messages(std::move(bytes));
  }
  co_return co_await call_.Write(bundle);
}

// A large commit may take longer than an election timeout to arrive, and the leader's heartbeats
// are stuck behind it. So each piece brings one.
Task<bool> Link::WriteInPieces(peer::Bundle& bundle, const std::string& bytes,
                               std::string heartbeat) {
  bool written = true;
  for (std::size_t offset = 0; written && offset < bytes.size(); offset += kBundleBytes) {
    bundle.add_messages(heartbeat);
    bundle.set_piece(bytes.substr(offset, kBundleBytes));
    bundle.set_is_last_piece(offset + kBundleBytes >= bytes.size());
    written = co_await call_.Write(bundle);
    bundle.Clear();
  }
  co_return written;
}

}  // namespace baton::server
