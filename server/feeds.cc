// The calls that answer with a stream: Scan, Watch and Backup. Each makes a message only when gRPC
// has taken the last, so a slow reader costs one message of memory.

#include <chrono>
#include <utility>

#include "ops/backup.h"
#include "proto/convert.h"
#include "server/handlers.h"
#include "server/serving.h"
#include "txn/standalone.h"
#include "txn/watch.h"

namespace baton::server {
namespace {

constexpr std::chrono::milliseconds kProgressMin{100};

Task<Status> WritePages(Call& call, const v1::ScanRequest& request, Writer& writer) {
  const Result<ScanOptions> options = StandaloneScan(request);
  BATON_CO_TRY(options);
  PagedScan scan(call.worker.database(), *options, call.worker);
  for (bool more = true; more;) {
    if (call.worker.draining().stop_requested()) co_return ShuttingDown();
    Result<Page> page = co_await scan.Next();
    BATON_CO_TRY(page);
    const v1::ScanResponse response = wire::ToWire(*std::move(page));
    const bool written = co_await Write(writer, response);
    more = written && response.more();
  }
  co_return Status();
}

Result<Watch::Options> WatchOptionsOf(const v1::WatchRequest& request) {
  Watch::Options options{wire::FromWire(request.range())};
  if (request.has_after()) options.after = request.after();
  if (request.progress_ms() == 0) return options;
  const auto progress = wire::DurationFromWire(request.progress_ms());
  BATON_TRY(progress);
  if (*progress < kProgressMin) {
    return Error(Code::kInvalidArgument, "progress marks must be at least {} apart",
                 FormatDuration(kProgressMin));
  }
  options.progress = *progress;
  return options;
}

Task<Status> WriteChanges(Call& call, const v1::WatchRequest& request, Writer& writer) {
  const Result<Watch::Options> options = WatchOptionsOf(request);
  BATON_CO_TRY(options);
  Watch watch(call.worker.database(), *options, call.worker);
  const auto stop = [&watch] { watch.Stop(); };
  const std::stop_callback on_drain(call.worker.draining(), stop);
  const std::stop_callback on_cancel(call.cancelled.get_token(), stop);
  for (bool written = true; written;) {
    Result<Changes> changes = co_await watch.Next();
    if (call.worker.draining().stop_requested()) co_return ShuttingDown();
    BATON_CO_TRY(changes);
    const v1::WatchResponse response = wire::ToWire(*std::move(changes));
    written = co_await Write(writer, response);
  }
  co_return Status();
}

Task<Status> WriteBackup(Call& call, const v1::BackupRequest& /*request*/, Writer& writer) {
  Database& database = call.worker.database();
  Backup backup(database, call.worker);
  v1::BackupChunk message;
  message.set_keys_total(database.engine().store.key_count());
  for (bool more = true; more;) {
    if (call.worker.draining().stop_requested()) co_return ShuttingDown();
    Result<Backup::Chunk> chunk = co_await backup.Next();
    BATON_CO_TRY(chunk);
    message.set_data(std::move(chunk->bytes));
    message.set_version(chunk->version);
    message.set_keys(chunk->keys);
    const bool written = co_await Write(writer, message);
    if (!written) co_return Error(Code::kAborted, "the client has gone");
    more = !chunk->last;
    // A write may finish at once, and gRPC reads the sockets only when its queue is empty.
    co_await call.worker.Yield();
  }
  co_return Status();
}

template <typename Request, auto kWrite>
Task<grpc::Status> Feed(Call& call, grpc::ByteBuffer& bytes, Writer& writer) {
  Request request;
  Status status = call.worker.CheckOpen();
  if (status.ok()) status = Parse(bytes, request);
  if (status.ok()) status = co_await kWrite(call, request, writer);
  co_return Conclude(call, status);
}

}  // namespace

void AcceptFeeds(Services& services, Worker& worker) {
  const auto feed = [&](auto& service, const std::string& method, StreamHandler handle) {
    ServeStreaming(service, worker, service.MethodIndex(method), handle);
  };
  feed(services.baton, "Scan", Feed<v1::ScanRequest, WritePages>);
  feed(services.baton, "Watch", Feed<v1::WatchRequest, WriteChanges>);
  feed(services.admin, "Backup", Feed<v1::BackupRequest, WriteBackup>);
}

}  // namespace baton::server
