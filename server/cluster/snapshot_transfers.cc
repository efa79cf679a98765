#include "server/cluster/snapshot_transfers.h"

#include <utility>

#include "base/error.h"
#include "replication/snapshot_files.h"

namespace baton::server {
namespace {

using replication::Message;

// A step may wait for a checkpoint, or verify all the files. A connection that is dead is found
// much sooner, by gRPC's pings.
constexpr std::chrono::minutes kSnapshotPatience{10};

}  // namespace

Task<Result<bool>> SnapshotTransfers::Send(OutgoingCall& call, Message request) {
  call.SetPatience(kSnapshotPatience);
  co_await disk_.Enter();
  Result<bool> sent = co_await SendParts(call, std::move(request));
  co_await loop_.Enter();
  if (sent.ok()) co_await call.Close();
  if (!sent.ok()) call.Cancel();
  co_return sent;
}

// It starts and ends on the disk's thread.
Task<Result<bool>> SnapshotTransfers::SendParts(OutgoingCall& call, Message request) {
  const auto sender = replication::SnapshotSender::Open(replica_, std::move(request));
  BATON_CO_TRY(sender);
  while (true) {
    Result<std::optional<std::string>> chunk = (*sender)->NextChunk();
    BATON_CO_TRY(chunk);
    peer::SnapshotPart part;
    *chunk ? part.set_chunk(**std::move(chunk)) : part.set_install((*sender)->install().Encode());

    co_await loop_.Enter();
    const bool written = co_await call.Write(part);
    call.SetPatience(kSnapshotPatience);
    co_await disk_.Enter();
    if (!written || !part.has_chunk()) co_return written;
  }
}

Task<Status> SnapshotTransfers::Receive(IncomingCall& call, replication::MemberId sender) {
  if (receiving_ != nullptr) {
    receiving_->Cancel();
    co_return Error(Code::kUnavailable, "it is still taking in an earlier snapshot");
  }
  receiving_ = &call;
  call.SetPatience(kSnapshotPatience);
  co_await disk_.Enter();
  Status received = co_await ReceiveParts(call, sender);
  co_await loop_.Enter();
  receiving_ = nullptr;
  co_return received;
}

// Likewise.
Task<Status> SnapshotTransfers::ReceiveParts(IncomingCall& call, replication::MemberId sender) {
  const auto receiver = replication::SnapshotReceiver::Open(replica_, node_);
  BATON_CO_TRY(receiver);
  peer::SnapshotPart part;
  while (true) {
    co_await loop_.Enter();
    const bool has_more = co_await call.Read(part);
    co_await disk_.Enter();
    if (!has_more) co_return Error(Code::kUnavailable, "the snapshot was cut off");
    if (!part.has_chunk()) break;
    BATON_CO_TRY((*receiver)->Add(part.chunk()));
  }
  const Result<Message> install = Message::Decode(part.install());
  BATON_CO_TRY(install);
  if (install->from != sender) {
    co_return Error(Code::kInvalidArgument, "a peer's snapshot claims to be from another");
  }
  co_return (*receiver)->Finish(*install);
}

}  // namespace baton::server
