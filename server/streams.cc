// Exchange and Transact: a coroutine that reads into a session, and one that writes what comes out.

#include <algorithm>
#include <string>

#include "server/services.h"
#include "server/session.h"

namespace baton::server {
namespace {

using Transport = grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

enum class Kind : std::uint8_t { kExchange, kTransact };

// How many requests of one batch run before the worker's other streams get a turn.
constexpr int kRequestsPerTurn = 1024;

Session::Origin OriginOf(const grpc::ServerContext& context) {
  constexpr std::size_t kLabelBytesMax = 256;
  Session::Origin origin{.peer = context.peer()};
  const auto& headers = context.client_metadata();
  if (const auto label = headers.find("baton-client"); label != headers.end()) {
    origin.label.assign(label->second.data(), std::min(label->second.size(), kLabelBytesMax));
  }
  return origin;
}

class Stream {
 public:
  Stream(Call& call, Transport& transport, Kind kind)
      : call_(call),
        transport_(transport),
        kind_(kind),
        session_(call.worker, OriginOf(call.context),
                 kind == Kind::kExchange ? Outbox::Framing::kBatches : Outbox::Framing::kSingle) {}

  Task<> Run();

 private:
  Task<> ReadBatches();
  Task<> ReadTransaction();
  // Gives false at the end of the client's messages.
  Task<bool> Read(google::protobuf::MessageLite& message);
  Task<> WriteUntilIdle();

  // The stream will end, with this status unless it has one, once all is answered.
  void End(const Status& status) {
    if (!ending_) status_ = status;
    ending_ = true;
    session_.Close();
  }

  void Abort(const Status& why) {
    session_.Abort(why);
    End(why);
  }

  Call& call_;
  Transport& transport_;
  const Kind kind_;
  Session session_;
  bool ending_ = false;
  bool finished_ = false;
  Status status_;
};

Task<> Stream::Run() {
  const std::stop_callback on_cancel(
      call_.cancelled.get_token(), [this] { Abort(Error(Code::kAborted, "the client has gone")); });
  const std::stop_callback on_drain(call_.worker.draining(), [this] { Abort(ShuttingDown()); });

  Task<> reading = kind_ == Kind::kExchange ? ReadBatches() : ReadTransaction();
  co_await WriteUntilIdle();
  if (kind_ == Kind::kTransact && status_.ok()) status_ = session_.commit_status();

  // This also ends a read that is still waiting.
  finished_ = true;
  Completion finish;
  transport_.Finish(Conclude(call_, status_), finish.tag());
  co_await finish.Wait();
  co_await std::move(reading);
}

Task<bool> Stream::Read(google::protobuf::MessageLite& message) {
  if (finished_) co_return false;
  grpc::ByteBuffer bytes;
  Completion read;
  transport_.Read(&bytes, read.tag());
  const bool got = co_await read.Wait();
  if (!got || finished_) co_return false;
  const Status parsed = Parse(bytes, message);
  if (!parsed.ok()) End(parsed);
  co_return parsed.ok();
}

Task<> Stream::ReadBatches() {
  v1::RequestBatch batch;
  while (true) {
    const bool got = co_await Read(batch);
    if (!got) break;
    for (int i = 0; i < batch.requests_size(); ++i) {
      if (i % kRequestsPerTurn == kRequestsPerTurn - 1) co_await call_.worker.Yield();
      while (!session_.has_room()) co_await session_.changed().Wait();
      if (finished_) co_return;
      session_.Submit(*batch.mutable_requests(i));
    }
    // The batch keeps its elements for the next, which is worth it only for a usual number.
    if (batch.requests_size() > kRequestsPerTurn) batch = {};
  }
  End({});
}

Task<> Stream::ReadTransaction() {
  constexpr std::uint64_t kName = 1;
  if (const Status open = call_.worker.CheckOpen(); !open.ok()) co_return End(open);
  v1::Request request;
  for (bool first = true;; first = false) {
    const bool got = co_await Read(request);
    if (!got) break;
    while (!session_.has_room()) co_await session_.changed().Wait();
    if (ending_) co_return;
    if (first && !request.has_begin()) session_.BeginSilently(kName);
    const bool last = request.has_commit() || request.has_rollback();
    request.set_transaction(kName);
    session_.Submit(request);
    if (last) End({});
    if (last) co_return;
  }
  End(Error(Code::kAborted, "the stream was closed before a commit, so nothing was written"));
}

Task<> Stream::WriteUntilIdle() {
  for (bool connected = true; session_.has_message() || !ending_ || !session_.idle();) {
    if (!session_.has_message()) {
      co_await session_.changed().Wait();
      continue;
    }
    const std::string message = session_.TakeMessage();
    if (!connected) continue;
    Completion write;
    transport_.Write(ToBuffer(message), write.tag());
    connected = co_await write.Wait();
    if (!connected) Abort(Error(Code::kAborted, "the client has gone"));
  }
}

Detached Serve(Services& services, Worker& worker, Kind kind) {
  Call call(worker);
  Transport transport(&call.context);
  Completion arrival;
  services.baton.RequestAsyncBidiStreaming(
      services.baton.MethodIndex(kind == Kind::kExchange ? "Exchange" : "Transact"), &call.context,
      &transport, worker.queue(), worker.queue(), arrival.tag());
  const bool arrived = co_await arrival.Wait();
  if (!arrived) co_return;
  Serve(services, worker, kind);

  const Worker::Count served(worker.calls_served);
  Stream stream(call, transport, kind);
  co_await stream.Run();
  co_await call.Wait();
}

}  // namespace

void AcceptStreams(Services& services, Worker& worker) {
  Serve(services, worker, Kind::kExchange);
  Serve(services, worker, Kind::kTransact);
}

}  // namespace baton::server
