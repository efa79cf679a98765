// The calls that answer with a stream: Scan, Watch, History and Backup. Each makes a message only
// when gRPC has taken the last, so a slow reader costs one message of memory.

#include <chrono>
#include <string>
#include <utility>

#include "ops/backup.h"
#include "proto/convert.h"
#include "server/access/authorize.h"
#include "server/rpc/call_lifecycle.h"
#include "server/rpc/cluster_service.h"
#include "server/rpc/reply_reservation.h"
#include "server/session/handlers.h"
#include "server/session/page_encoder.h"
#include "txn/autocommit.h"
#include "txn/history/history_listing.h"
#include "txn/watch/watch.h"

namespace baton::server {
namespace {

constexpr std::chrono::milliseconds kProgressMin{100};

// Three of the longest keys, and a little.
constexpr std::size_t kRangeRequestBytesMax = 100 * kKiB;

Task<Status> WritePages(Call& call, const RequestMessage& received, RawStream& raw_stream) {
  BATON_CO_TRY(received.CheckSize(kRangeRequestBytesMax));
  wire::Arguments arguments;
  BATON_CO_TRY(wire::DecodeArguments(v1::Request::kScan, received.bytes(), arguments));
  const auto& options = std::get<ScanOptions>(arguments);
  BATON_CO_TRY(CheckStandalone(options));
  BATON_CO_TRY(AuthorizeRead(call.principal(), options.range));
  PagedScan scan(call.worker.database(), options, call.worker);
  for (bool more = true; more;) {
    ReplyReservation reservation(call);
    co_await reservation.Begin(kPageMemoryBytes);
    BATON_CO_TRY(call.why_stopped());
    PageEncoder encoder;
    const Result<Page> page = co_await scan.Next(&encoder);
    reservation.End();
    BATON_CO_TRY(page);
    more = page->more;
    std::string message = encoder.Finish(*page).bytes;
    const Status written = co_await Write(call, raw_stream, std::move(message));
    if (more) BATON_CO_TRY(written);
  }
  co_return Status();
}

Result<Watch::Options> WatchOptionsOf(const v1::WatchRequest& request) {
  Watch::Options options{wire::FromWire(request.range())};
  if (request.has_after()) options.after = request.after();
  options.history = request.history();
  options.with_previous = request.with_previous();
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

// A node that hears no leader would be silent for no reason that its watchers could tell. One that
// lags a moment behind the node that a watch comes from is worth waiting for.
Task<Status> PrepareToWatchInCluster(Call& call, Position after) {
  constexpr std::chrono::seconds kLagWaitMax{1};
  if (call.worker.cluster()->leaderless_for() >= kLeaderlessTimeMax) co_return NotLeader();
  const Database& database = call.worker.database();
  for (const Instant start = Clock::System().Now();
       database.durable() < after && !database.leadership().leads() && call.why_stopped().ok() &&
       Clock::System().Now() - start < kLagWaitMax;) {
    call.NotifyByNextTick();
    co_await call.changed().Wait();
  }
  call.BindToQuorum();
  co_return Status();
}

Task<Status> WriteChanges(Call& call, const RequestMessage& received, RawStream& raw_stream) {
  v1::WatchRequest request;
  BATON_CO_TRY(received.Parse(request, kRangeRequestBytesMax));
  const Result<Watch::Options> options = WatchOptionsOf(request);
  BATON_CO_TRY(options);
  BATON_CO_TRY(AuthorizeRead(call.principal(), options->range));
  if (call.worker.cluster() != nullptr) {
    BATON_CO_TRY(co_await PrepareToWatchInCluster(call, options->after.value_or(0)));
  }
  const std::unique_ptr<Watch> watch = call.worker.database().OpenWatch(*options, call.worker);
  const std::stop_callback on_stop(call.stopped(), [&watch] { watch->Stop(); });
  // One write can wake any number of watches, and each makes a copy of it.
  ReplyReservation reservation(call);
  watch->OnGather([&](std::uint64_t bytes) { return reservation.Begin(bytes); });
  while (true) {
    Result<Changes> changes = co_await watch->Next();
    reservation.End();
    BATON_CO_TRY(call.why_stopped());
    BATON_CO_TRY(changes);
    std::string message = wire::ToWire(*std::move(changes)).SerializeAsString();
    BATON_CO_TRY(co_await Write(call, raw_stream, std::move(message)));
  }
}

Task<Status> WriteHistory(Call& call, const RequestMessage& received, RawStream& raw_stream) {
  BATON_CO_TRY(received.CheckSize(kRangeRequestBytesMax));
  HistoryOptions options;
  BATON_CO_TRY(wire::DecodeHistory(received.bytes(), options));
  const KeyRange range = options.key.empty() ? options.range : KeyRange::Only(options.key);
  BATON_CO_TRY(AuthorizeRead(call.principal(), range));
  HistoryListing listing(call.worker.database().history(), std::move(options),
                         {.executor = &call.worker, .stop = call.stopped()});
  while (!listing.done()) {
    ReplyReservation reservation(call);
    co_await reservation.Begin(kPageMemoryBytes);
    BATON_CO_TRY(call.why_stopped());
    Result<std::vector<KeyEvent>> events = co_await listing.Next();
    reservation.End();
    BATON_CO_TRY(call.why_stopped());
    BATON_CO_TRY(events);
    // Even an empty page, which shows a client with a timeout that the search goes on.
    std::string message = wire::ToWire(*std::move(events)).SerializeAsString();
    const Status written = co_await Write(call, raw_stream, std::move(message));
    if (!listing.done()) BATON_CO_TRY(written);
  }
  co_return Status();
}

Task<Status> WriteBackup(Call& call, const RequestMessage& received, RawStream& raw_stream) {
  v1::BackupRequest request;
  BATON_CO_TRY(received.Parse(request, kKiB));
  BATON_CO_TRY(CheckAdminOfAll(call, "a backup"));
  Database& database = call.worker.database();
  BATON_CO_TRY(database.leadership().Check(database.leadership().tenure()));
  Backup backup(database, call.worker);
  v1::BackupChunk message;
  message.set_keys_total(database.store().key_count());
  for (bool more = true; more;) {
    ReplyReservation reservation(call);
    co_await reservation.Begin(kPageMemoryBytes);
    BATON_CO_TRY(call.why_stopped());
    Result<Backup::Chunk> chunk = co_await backup.Next();
    reservation.End();
    BATON_CO_TRY(chunk);
    message.set_data(std::move(chunk->bytes));
    message.set_version(chunk->version);
    message.set_keys(chunk->keys);
    const Status written = co_await Write(call, raw_stream, message.SerializeAsString());
    more = !chunk->last;
    if (more) BATON_CO_TRY(written);
    // A write may finish at once, and gRPC reads the sockets only when its queue is empty.
    co_await call.worker.GiveWay();
  }
  co_return Status();
}

template <auto kWrite>
Task<Status> HandleStreaming(Call& call, const RequestMessage& received, RawStream& raw_stream) {
  Status status = call.AdmitIfOpen();
  if (status.ok()) status = co_await kWrite(call, received, raw_stream);
  // A watch has no other way to end than that its client goes.
  if (status.code() != Code::kAborted && !IsNotLeader(status)) {
    call.worker.stats().CountFailure(status.code());
  }
  co_return status;
}

}  // namespace

void AcceptServerStreamingCalls(Services& services, Worker& worker) {
  const auto serve = [&](auto& service, const std::string& method, StreamHandler handle) {
    ServeStreaming(service, worker, service.MethodIndex(method), handle);
  };
  serve(services.baton, "Scan", HandleStreaming<WritePages>);
  serve(services.baton, "Watch", HandleStreaming<WriteChanges>);
  serve(services.baton, "History", HandleStreaming<WriteHistory>);
  serve(services.admin, "Backup", HandleStreaming<WriteBackup>);
}

}  // namespace baton::server
