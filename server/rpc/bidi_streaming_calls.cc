// Exchange and Transact: a coroutine that reads into a session, and one that writes what comes out.

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "proto/buffers.h"
#include "proto/convert.h"
#include "server/rpc/forwarder.h"
#include "server/rpc/read_ahead_policy.h"
#include "server/rpc/read_delay_policy.h"
#include "server/rpc/request_message.h"
#include "server/rpc/services.h"
#include "server/session/scoped_count.h"
#include "server/session/session.h"
#include "txn/database.h"

namespace baton::server {
namespace {

enum class Kind : std::uint8_t { kExchange, kTransact };

// Requests are decoded some at a time, so that their keys can be looked up together.
using Group = std::vector<DecodedRequest>;

// Fills an empty group. On failure, it has the requests that came before the broken one.
Status DecodeGroup(wire::FieldReader& fields, Group& group) {
  // Until it is submitted, what has been decoded is not counted. So large requests go one by one.
  for (std::size_t seen = 0, bytes = 0; seen < Index::kPrefetchMax && bytes < 8 * kKiB; ++seen) {
    wire::Field field;
    if (!fields.Next(field)) {
      return fields.broken() ? wire::NotA(v1::RequestBatch().GetTypeName()) : Status();
    }
    const bool resent = field.tag == wire::BytesTag(v1::RequestBatch::kResentFieldNumber);
    if (field.tag != wire::BytesTag(v1::RequestBatch::kRequestsFieldNumber) && !resent) continue;
    bytes += field.bytes.size();
    if (Status decoded = group.emplace_back().Decode(field.bytes); !decoded.ok()) {
      group.pop_back();
      return decoded;
    }
    group.back().resent = resent;
  }
  return {};
}

bool CanResend(std::string_view batch) {
  bool can = false;
  (void)wire::ForEachField(batch, [&can](const wire::Field& field) {
    if (field.tag != wire::NumberTag(v1::RequestBatch::kCanResendFieldNumber)) return;
    can = field.number != 0;
  });
  return can;
}

void PrefetchGroup(const Database& database, const Group& group) {
  std::array<std::string_view, Index::kPrefetchMax> keys;
  std::size_t count = 0;
  for (const DecodedRequest& request : group) {
    // A transaction only buffers its writes. A hot key comes again and again, and is in the cache.
    if (request.transaction != 0 && request.verb != v1::Request::kGet) continue;
    const std::string_view key = request.key();
    if (!key.empty() && (count == 0 || key != keys[count - 1])) keys[count++] = key;
  }
  if (count > 1) database.Prefetch(std::span(keys).first(count));
}

// Connects one gRPC stream to its Session, from when the call is admitted until it is finished.
class SessionStream {
 public:
  SessionStream(Call& call, RawStream& raw_stream, Kind kind)
      : call_(call),
        raw_stream_(raw_stream),
        kind_(kind),
        session_(call,
                 kind == Kind::kExchange ? Outbox::Framing::kBatches : Outbox::Framing::kSingle) {}

  Task<> Run();

 private:
  Task<> ReadBatches();
  Task<> ReadTransaction();
  // Gives nothing at the end of the client's messages, or of the stream.
  Task<std::optional<RequestMessage>> Read();
  Task<> WriteUntilIdle();

  // The stream will end, with this status unless it has one, once all is answered.
  void End(const Status& status) {
    if (!ending_) status_ = status;
    ending_ = true;
    session_.Close();
  }

  Call& call_;
  RawStream& raw_stream_;
  const Kind kind_;
  Session session_;
  ReadAheadPolicy read_ahead_;
  ReadDelayPolicy read_delay_;
  Instant wrote_at_;
  bool holding_replies_ = false;  // For one turn of the worker.
  bool ending_ = false;
  bool finished_ = false;
  Status status_;
};

Task<> SessionStream::Run() {
  const std::stop_callback on_stop(call_.stopped(), [this] {
    session_.Abort();
    End(call_.why_stopped());
  });

  Task<> reading = kind_ == Kind::kExchange ? ReadBatches() : ReadTransaction();
  co_await WriteUntilIdle();
  if (status_.ok()) status_ = session_.final_status();

  // This also ends a read that is still waiting.
  finished_ = true;
  call_.changed().Notify();
  Completion finish;
  raw_stream_.Finish(FinalStatus(call_, status_), finish.tag());
  co_await finish.Wait();
  co_await std::move(reading);
}

Task<std::optional<RequestMessage>> SessionStream::Read() {
  const Instant began = Clock::System().Now();
  const bool ahead = kind_ == Kind::kExchange && session_.has_message() && call_.HasBufferRoom() &&
                     read_ahead_.ShouldReadAhead(began);
  const bool lone = session_.awaits_one_sync() && !session_.has_message();
  if (lone && read_delay_.ShouldWait()) {
    call_.NotifyByNextTick();  // The disk may have stalled.
    co_await call_.changed().Wait();
  }
  if (!ahead) {
    // The replies and the flusher go first, and so does the next holder of a lock that was freed.
    if (call_.worker.has_posted_to_itself()) co_await call_.worker.Yield();
    co_await call_.worker.Later();
    while (!finished_ && !session_.MayRead()) co_await call_.changed().Wait();
  }
  if (finished_) co_return std::nullopt;
  grpc::ByteBuffer buffer;
  Completion read;
  raw_stream_.Read(&buffer, read.tag());
  if (ahead) {
    holding_replies_ = true;
    co_await call_.worker.Yield();
    holding_replies_ = false;
    call_.changed().Notify();
    read_ahead_.NoteReadAhead(read.Wait().await_ready());
  }
  const bool got = co_await read.Wait();
  if (!got || finished_) co_return std::nullopt;
  if (lone) {
    read_delay_.NoteReply(wrote_at_ > began ? std::optional(wrote_at_ - began) : std::nullopt);
  }

  RequestMessage received(buffer, wire::kRequestMessageBytesMax);
  Status usable = received.status();
  // Any number of a connection's streams may have been reading since it had room. The limit on
  // calls bounds their small messages, such as commits.
  const auto of_others = call_.quota().held(Resource::kBufferBytes) - session_.buffer_bytes();
  const std::uint64_t limit = call_.worker.server_state().limits->buffer_bytes();
  if (usable.ok() && received.bytes().size() > ConnectionQuota::kGuaranteedBytes &&
      of_others > std::max(limit, 2 * wire::kRequestMessageBytesMax)) {
    usable = call_.NoBufferRoom();
  }
  if (usable.ok()) co_return received;
  End(usable);
  co_return std::nullopt;
}

Task<> SessionStream::ReadBatches() {
  Group group;
  for (bool first = true;; first = false) {
    const std::optional<RequestMessage> batch = co_await Read();
    if (!batch) break;
    if (first && !ending_ && CanResend(batch->bytes())) session_.AllowShedding();
    const Reservation unread(call_.quota(), Resource::kBufferBytes, batch->bytes().size());
    session_.NoteMessage();
    Instant now = Clock::System().Now();
    Instant turn_began = now;
    for (wire::FieldReader fields(batch->bytes()); !fields.done();) {
      const Status decoded = DecodeGroup(fields, group);
      PrefetchGroup(call_.worker.database(), group);
      for (DecodedRequest& request : group) {
        // A write that has to make room in memory takes far longer than a time slice by itself.
        if (Clock::System().CoarseNow() - turn_began >= kTimeSlice) {
          co_await call_.worker.GiveWay();
          turn_began = Clock::System().Now();
        }
        while (!session_.HasRoom()) co_await session_.changed().Wait();
        if (finished_) co_return;
        session_.Submit(std::move(request), now);
      }
      group.clear();  // What was not moved from is no longer counted.
      if (!decoded.ok()) co_return End(decoded);
      now = Clock::System().Now();
      if (now - turn_began < kTimeSlice || fields.done()) continue;
      co_await call_.worker.GiveWay();
      turn_began = now = Clock::System().Now();
    }
  }
  End({});
}

Task<> SessionStream::ReadTransaction() {
  constexpr std::uint64_t kNumber = 1;
  for (bool first = true;; first = false) {
    const std::optional<RequestMessage> message = co_await Read();
    if (!message) break;
    const Reservation unread(call_.quota(), Resource::kBufferBytes, message->bytes().size());
    while (!session_.HasRoom()) co_await session_.changed().Wait();
    if (ending_) co_return;
    DecodedRequest request;
    Status usable = request.Decode(message->bytes());
    if (usable.ok() && first) usable = call_.CheckRoomForTransaction();
    if (!usable.ok()) co_return End(usable);

    if (first && request.verb != v1::Request::kBegin) session_.BeginSilently(kNumber);
    const bool last = request.ends_transaction();
    request.transaction = kNumber;
    session_.Submit(std::move(request), Clock::System().Now());
    if (last) co_return End({});
  }
  End(Error(Code::kAborted, "the stream was closed before a commit, so nothing was written"));
}

Task<> SessionStream::WriteUntilIdle() {
  for (bool connected = true; session_.has_message() || !ending_ || !session_.idle();) {
    if (!session_.has_message() || holding_replies_) {
      co_await session_.changed().Wait();
      continue;
    }
    std::string bytes = session_.TakeMessage();
    const std::size_t held_bytes = wire::BufferBytesOf(bytes);
    const grpc::ByteBuffer message = wire::ToBuffer(std::move(bytes));
    read_ahead_.NoteWrite();
    wrote_at_ = Clock::System().Now();
    if (!connected) continue;
    Completion write;
    raw_stream_.Write(message, write.tag());
    connected = co_await call_.AwaitSent(write, held_bytes);
    if (!connected) call_.Stop(ClientGone());
    call_.changed().Notify();  // That has made room.
  }
}

// In a cluster, a stream runs on the leader for as long as that leads, unless its client wants it
// here. Returns whether it has been finished instead.
Task<bool> RouteStream(Call& call, RawStream& raw_stream, std::string method, Kind kind) {
  Forwarder forwarder(
      call, raw_stream, std::move(method),
      kind == Kind::kExchange ? Forwarder::Kind::kExchange : Forwarder::Kind::kTransact);
  const Leadership& leadership = call.worker.database().leadership();
  while (call.route() != Route::kHere) {
    call.BindToLead(leadership.tenure());
    if (call.is_bound_to_lead()) break;
    const bool has_finished = co_await forwarder.Forward(nullptr);
    if (has_finished) co_return true;
  }
  co_return false;
}

Detached Serve(Services& services, Worker& worker, Kind kind) {
  Call call(worker);
  RawStream raw_stream(&call.context);
  Completion arrival;
  const int method = services.baton.MethodIndex(kind == Kind::kExchange ? "Exchange" : "Transact");
  services.baton.RequestAsyncBidiStreaming(method, &call.context, &raw_stream, worker.queue(),
                                           worker.queue(), arrival.tag());
  const bool arrived = co_await arrival.Wait();
  if (!arrived) co_return;
  Serve(services, worker, kind);

  const ScopedCount served(worker.calls_served);
  const Status admitted = call.AdmitIfOpen();
  bool has_finished = false;
  if (admitted.ok() && worker.cluster() != nullptr) {
    has_finished =
        co_await RouteStream(call, raw_stream, decltype(services.baton)::PathOf(method), kind);
  }
  if (admitted.ok() && !has_finished) {
    SessionStream stream(call, raw_stream, kind);
    co_await stream.Run();
  } else if (!admitted.ok()) {
    worker.stats().CountFailure(admitted.code());
    raw_stream.Finish(FinalStatus(call, admitted), arrival.tag());
    co_await arrival.Wait();
  }
  co_await call.Wait();
}

}  // namespace

void AcceptBidiStreamingCalls(Services& services, Worker& worker) {
  Serve(services, worker, Kind::kExchange);
  Serve(services, worker, Kind::kTransact);
}

}  // namespace baton::server
