// The calls that answer with a stream: Scan, Watch and Backup. Each makes a message only when gRPC
// has taken the last, so a slow reader costs one message of memory.

#include <chrono>
#include <string>
#include <utility>

#include "ops/backup.h"
#include "proto/convert.h"
#include "server/access/authorize.h"
#include "server/handlers.h"
#include "server/serving.h"
#include "txn/autocommit.h"
#include "txn/watch/watch.h"

namespace baton::server {
namespace {

constexpr std::chrono::milliseconds kProgressMin{100};

// Three of the longest keys, and a little.
constexpr std::size_t kRangeRequestBytesMax = 100 * kKiB;

// The bytes that a call is about to gather for its next message.
class Gathering {
 public:
  explicit Gathering(Call& call)
      : call_(call),
        buffered_(call.share(), Resource::kBufferBytes),
        reply_(call.share(), Resource::kReplyBytes) {}
  ~Gathering() { End(); }
  Gathering(const Gathering&) = delete;
  Gathering& operator=(const Gathering&) = delete;

  // Counts them once there is room, or the call is stopped.
  Task<> Begin(std::uint64_t bytes) {
    End();
    if (bytes == 0) co_return;
    co_await call_.AwaitBufferRoom();
    const auto may_go = [this, bytes] {
      return call_.HasReplyRoom(bytes) || !call_.why_stopped().ok();
    };
    co_await call_.worker.reply_line().Await(may_go);
    buffered_.Set(bytes);
    reply_.Set(bytes);
  }

  void End() {
    if (reply_.amount() == 0) return;
    buffered_.Set(0);
    reply_.Set(0);
    call_.worker.reply_line().Advance();
  }

 private:
  Call& call_;
  Holding buffered_;
  Holding reply_;
};

Task<Status> WritePages(Call& call, const Received& received, Writer& writer) {
  BATON_CO_TRY(received.CheckSize(kRangeRequestBytesMax));
  wire::Arguments arguments;
  BATON_CO_TRY(wire::DecodeArguments(v1::Request::kScan, received.bytes(), arguments));
  const auto& options = std::get<ScanOptions>(arguments);
  BATON_CO_TRY(CheckStandalone(options));
  BATON_CO_TRY(AuthorizeRead(call.principal(), options.range));
  PagedScan scan(call.worker.database(), options, call.worker);
  for (bool more = true; more;) {
    Gathering gathering(call);
    co_await gathering.Begin(kPageWeightBytes);
    BATON_CO_TRY(call.why_stopped());
    Result<Page> page = co_await scan.Next();
    gathering.End();
    BATON_CO_TRY(page);
    more = page->more;
    std::string message = wire::EncodeAnswer(*std::move(page));
    const Status written = co_await Write(call, writer, std::move(message));
    if (more) BATON_CO_TRY(written);
  }
  co_return Status();
}

Result<Watch::Options> WatchOptionsOf(const v1::WatchRequest& request) {
  Watch::Options options{wire::FromWire(request.range())};
  if (request.has_after()) options.after = request.after();
  options.history = request.history();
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

Task<Status> WriteChanges(Call& call, const Received& received, Writer& writer) {
  v1::WatchRequest request;
  BATON_CO_TRY(received.Parse(request, kRangeRequestBytesMax));
  const Result<Watch::Options> options = WatchOptionsOf(request);
  BATON_CO_TRY(options);
  BATON_CO_TRY(AuthorizeRead(call.principal(), options->range));
  Watch watch(call.worker.database(), *options, call.worker);
  const std::stop_callback on_stop(call.stopped(), [&watch] { watch.Stop(); });
  // One write can wake any number of watches, and each makes a copy of it.
  Gathering gathering(call);
  watch.OnGather([&](std::uint64_t bytes) { return gathering.Begin(bytes); });
  while (true) {
    Result<Changes> changes = co_await watch.Next();
    gathering.End();
    BATON_CO_TRY(call.why_stopped());
    BATON_CO_TRY(changes);
    std::string message = wire::ToWire(*std::move(changes)).SerializeAsString();
    BATON_CO_TRY(co_await Write(call, writer, std::move(message)));
  }
}

Task<Status> WriteBackup(Call& call, const Received& received, Writer& writer) {
  v1::BackupRequest request;
  BATON_CO_TRY(received.Parse(request, kKiB));
  if (!call.principal().admin.has_all()) {
    co_return Error(Code::kPermissionDenied,
                    "a backup needs the admin right for all keys, which the token of {} lacks",
                    call.principal().name);
  }
  Database& database = call.worker.database();
  Backup backup(database, call.worker);
  v1::BackupChunk message;
  message.set_keys_total(database.engine().store.key_count());
  for (bool more = true; more;) {
    Gathering gathering(call);
    co_await gathering.Begin(kPageWeightBytes);
    BATON_CO_TRY(call.why_stopped());
    Result<Backup::Chunk> chunk = co_await backup.Next();
    gathering.End();
    BATON_CO_TRY(chunk);
    message.set_data(std::move(chunk->bytes));
    message.set_version(chunk->version);
    message.set_keys(chunk->keys);
    const Status written = co_await Write(call, writer, message.SerializeAsString());
    more = !chunk->last;
    if (more) BATON_CO_TRY(written);
    // A write may finish at once, and gRPC reads the sockets only when its queue is empty.
    co_await call.worker.GiveWay();
  }
  co_return Status();
}

template <auto kWrite>
Task<grpc::Status> Feed(Call& call, const Received& received, Writer& writer) {
  Status status = call.AdmitIfOpen();
  if (status.ok()) status = co_await kWrite(call, received, writer);
  // A watch has no other way to end than that its client goes.
  if (status.code() != Code::kAborted) call.worker.stats().CountFailure(status.code());
  co_return Conclude(call, status);
}

}  // namespace

void AcceptFeeds(Services& services, Worker& worker) {
  const auto feed = [&](auto& service, const std::string& method, StreamHandler handle) {
    ServeStreaming(service, worker, service.MethodIndex(method), handle);
  };
  feed(services.baton, "Scan", Feed<WritePages>);
  feed(services.baton, "Watch", Feed<WriteChanges>);
  feed(services.admin, "Backup", Feed<WriteBackup>);
}

}  // namespace baton::server
