// The life of a call of etcd's API: which method it is, who may make it, and how it ends.

#include "server/etcd/service.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>

#include <array>
#include <utility>

#include "base/quote.h"
#include "server/access/authorize.h"
#include "server/etcd/errors.h"
#include "server/etcd/handlers.h"
#include "server/etcd/reply_batch.h"
#include "server/etcd/watch_stream.h"
#include "server/rpc/call_lifecycle.h"
#include "server/session/handlers.h"
#include "server/session/unary_request.h"
#include "txn/database.h"

namespace baton::server::etcd {
namespace {

// gRPC parks a call that finds nobody waiting, which costs more than to hand it over at once.
constexpr int kCallsAwaited = 16;
// A message takes more memory once it is parsed, and again as a one-shot.
constexpr std::size_t kBytesEachByteParsed = 8;
constexpr std::size_t kBatchedReplyBytesMax = 4 * kKiB;

constexpr wire::Verb kNoVerb = v1::Request::OPERATION_NOT_SET;

struct Exchange {
  Call& call;
  RawStream& stream;
  SharedState& shared;
  ReplyBatch& replies;
};

Status Admit(Call& call, Call::Kind kind) {
  Status admitted = call.Admit(kind);
  if (admitted.code() == Code::kUnauthenticated && call.Authorization().empty()) {
    return ErrorOf(Fault::kNoUser);
  }
  BATON_TRY(admitted);
  BATON_TRY(call.worker.CheckOpen());
  const Cluster* const cluster = call.worker.cluster();
  if (cluster == nullptr || call.Header("hasleader") != "true") return {};
  call.BindToQuorum();
  return cluster->leaderless_for().count() > 0 ? NotLeader() : Status();
}

grpc::Status Conclude(Call& call, Status status) {
  if (status.code() == Code::kAborted && !call.why_stopped().ok()) status = call.why_stopped();
  // The member that has forwarded it will find the words.
  if (call.Header("baton-route") == "leader") {
    return FinalStatus(call, call.admitted() ? Redact(call.principal(), status) : status);
  }
  if (status.code() != Code::kUnavailable) return ToEtcd(status);
  if (call.worker.draining()) return ToEtcd(ErrorOf(Fault::kStopped));
  // It is not for lack of a leader that a member cannot serve yet.
  return ToEtcd(call.worker.CheckOpen().ok() ? status : Status(status.code(), status.message()));
}

Task<> Finish(Exchange& exchange, Status status) {
  Completion finished;
  exchange.stream.Finish(Conclude(exchange.call, std::move(status)), finished.tag());
  co_await finished.Wait();
}

Status Parse(const RequestMessage& received, google::protobuf::MessageLite& request) {
  if (received.status().code() == Code::kTooLarge || received.bytes().size() > kRequestBytesMax) {
    return ErrorOf(Fault::kRequestTooLarge);
  }
  return received.Parse(request, kRequestBytesMax);
}

// Gives nothing once the client has no more to say.
Task<std::optional<RequestMessage>> Read(Exchange& exchange) {
  grpc::ByteBuffer buffer;
  Completion read;
  exchange.stream.Read(&buffer, read.tag());
  const bool has_more = co_await read.Wait();
  if (!has_more) co_return std::nullopt;
  co_return RequestMessage(buffer, kRequestBytesMax);
}

template <typename Request, typename Response>
Task<Status> Run(Answer<Response> (*handle)(Context&, const Request&), Context& context,
                 RequestMessage& received, std::string& reply) {
  Request request;
  BATON_CO_TRY(Parse(received, request));
  received.Clear();
  Result<Response> response = co_await handle(context, request);
  if (response.status().code() == Code::kUnavailable && !IsNotLeader(response.status()) &&
      !context.was_forwarded && context.database.log().stats().short_of_room) {
    co_return ErrorOf(Fault::kNoSpace);
  }
  BATON_CO_TRY(response);
  context.Complete(*response->mutable_header());
  reply = response->SerializeAsString();
  co_return Status();
}

using Runner = Task<Status> (*)(Context&, RequestMessage&, std::string& reply);

template <auto kHandle>
Task<Status> RunWith(Context& context, RequestMessage& received, std::string& reply) {
  return Run(kHandle, context, received, reply);
}

// Runs one request within the connection's quota. The metrics count it as `verb`.
Task<Status> Respond(Exchange& exchange, Runner run, wire::Verb verb, RequestMessage& received,
                     std::string& reply) {
  Call& call = exchange.call;
  const Instant arrived = Clock::System().Now();
  DecodedRequest charged;
  charged.verb = verb;
  const std::size_t bytes = received.bytes().size();
  charged.payload_bytes = std::min(kBytesEachByteParsed * bytes, 3 * bytes + kMiB);
  UnaryRequest flow_control(call, charged);
  Context context(call, exchange.shared,
                  flow_control.MakeCaller(call.stopped(), call.WaitDeadline(arrived)));
  Status status = co_await flow_control.Finish(run(context, received, reply));
  if (context.was_forwarded) co_return status;
  if (verb != kNoVerb) {
    RecordAnswer(call, charged, status, arrived);
  } else if (!IsNotLeader(status)) {
    call.worker.stats().CountFailure(status.code());
  }
  co_return status;
}

struct Method {
  Task<> (*serve)(Exchange&, const Method&);
  Runner run = nullptr;
  wire::Verb verb = kNoVerb;
  Call::Kind kind = Call::Kind::kData;
};

Task<> ServeOne(Exchange& exchange, const Method& method) {
  Call& call = exchange.call;
  RequestMessage received = co_await AdmitAndRead(call, method.kind, exchange.stream);
  const ScopedCount served(call.worker.calls_served);
  Status status = Admit(call, method.kind);
  if (status.ok() && method.kind == Call::Kind::kData && !call.HasBufferRoom()) {
    status = call.NoBufferRoom();
  }
  std::string reply;
  if (status.ok()) {
    status = co_await Respond(exchange, method.run, method.verb, received, reply);
  } else {
    call.worker.stats().CountFailure(status.code());
  }
  received.Clear();  // The client can put off the end of the call for as long as it likes.
  if (!status.ok()) co_return co_await Finish(exchange, std::move(status));
  if (reply.size() <= kBatchedReplyBytesMax) co_await exchange.replies.AwaitTurn(call);
  Completion finished;
  exchange.stream.WriteAndFinish(wire::ToBuffer(reply), {}, grpc::Status::OK, finished.tag());
  const std::size_t bytes = std::exchange(reply, {}).size();
  co_await call.AwaitSent(finished, bytes);
}

// Ends the call once it has been stopped and is not `busy`. That also ends a read which is under
// way.
Task<> FinishWhenStopped(Exchange& exchange, const bool& busy, const bool& is_complete) {
  Call& call = exchange.call;
  while (busy || (call.why_stopped().ok() && !is_complete)) co_await call.changed().Wait();
  const Status status = is_complete ? Status() : call.why_stopped();
  co_await Finish(exchange, status);
}

// A response for each request, in turn.
Task<> ServeEach(Exchange& exchange, const Method& method) {
  Call& call = exchange.call;
  const ScopedCount served(call.worker.calls_served);
  if (Status admitted = Admit(call, method.kind); !admitted.ok()) {
    co_return co_await Finish(exchange, std::move(admitted));
  }
  bool busy = false;
  bool is_complete = false;
  Task<> finishing = FinishWhenStopped(exchange, busy, is_complete);
  while (call.why_stopped().ok() && !is_complete) {
    std::optional<RequestMessage> received = co_await Read(exchange);
    if (!call.why_stopped().ok()) break;
    is_complete = !received;
    if (is_complete) break;
    busy = true;
    std::string reply;
    Status status = co_await Respond(exchange, method.run, method.verb, *received, reply);
    if (status.ok()) status = co_await Write(call, exchange.stream, std::move(reply));
    busy = false;
    if (!status.ok()) call.Stop(status);
  }
  call.changed().Notify();
  co_await std::move(finishing);
}

Context StreamContext(Exchange& exchange) {
  Call& call = exchange.call;
  return {call,
          exchange.shared,
          {.executor = &call.worker, .stop = call.stopped(), .budget = &call.memory_budget()}};
}

Task<> PassWatchRequests(Exchange& exchange, WatchStream& watches) {
  Call& call = exchange.call;
  while (true) {
    co_await watches.AwaitRoom();
    if (!call.why_stopped().ok()) co_return;
    const std::optional<RequestMessage> received = co_await Read(exchange);
    if (!received || !call.why_stopped().ok()) co_return;
    pb::WatchRequest request;
    if (const Status parsed = Parse(*received, request); !parsed.ok()) co_return call.Stop(parsed);
    watches.Handle(request);
  }
}

Task<> ServeWatch(Exchange& exchange, const Method& method) {
  Call& call = exchange.call;
  const ScopedCount served(call.worker.calls_served);
  if (Status admitted = Admit(call, method.kind); !admitted.ok()) {
    co_return co_await Finish(exchange, std::move(admitted));
  }
  Context context = StreamContext(exchange);
  WatchStream watches(context, exchange.stream);
  Task<> reading = PassWatchRequests(exchange, watches);
  co_await watches.Run();
  co_await Finish(exchange, call.why_stopped());  // That ends a read too.
  co_await std::move(reading);
}

Task<> ServeObserve(Exchange& exchange, const Method& method) {
  Call& call = exchange.call;
  RequestMessage received = co_await AdmitAndRead(call, method.kind, exchange.stream);
  const ScopedCount served(call.worker.calls_served);
  election_pb::LeaderRequest request;
  Status status = Admit(call, method.kind);
  if (status.ok()) status = Parse(received, request);
  received.Clear();
  if (status.ok()) {
    Context context = StreamContext(exchange);
    const auto send = [&](election_pb::LeaderResponse& response) {
      context.Complete(*response.mutable_header());
      return Write(call, exchange.stream, response.SerializeAsString());
    };
    status = co_await Observe(context, request, send);
  }
  co_await Finish(exchange, std::move(status));
}

const Method* FindMethod(std::string_view path) {
  using enum Call::Kind;
  using V = v1::Request;
  static const auto& methods = *new absl::flat_hash_map<std::string_view, Method>{
      {"/etcdserverpb.KV/Range", {ServeOne, RunWith<Range>, V::kScan}},
      {"/etcdserverpb.KV/Put", {ServeOne, RunWith<Put>, V::kPut}},
      {"/etcdserverpb.KV/DeleteRange", {ServeOne, RunWith<DeleteRange>, V::kClear}},
      {"/etcdserverpb.KV/Txn", {ServeOne, RunWith<Txn>, V::kApply}},
      {"/etcdserverpb.KV/Compact", {ServeOne, RunWith<Compact>}},
      {"/etcdserverpb.Watch/Watch", {ServeWatch}},
      {"/etcdserverpb.Lease/LeaseGrant", {ServeOne, RunWith<LeaseGrant>, V::kLeaseGrant}},
      {"/etcdserverpb.Lease/LeaseRevoke", {ServeOne, RunWith<LeaseRevoke>, V::kLeaseRevoke}},
      {"/etcdserverpb.Lease/LeaseKeepAlive", {ServeEach, RunWith<LeaseKeepAlive>, V::kLeaseRenew}},
      {"/etcdserverpb.Lease/LeaseTimeToLive", {ServeOne, RunWith<LeaseTimeToLive>, V::kLeaseShow}},
      {"/etcdserverpb.Lease/LeaseLeases", {ServeOne, RunWith<LeaseLeases>, V::kLeases}},
      {"/etcdserverpb.Cluster/MemberList", {ServeOne, RunWith<MemberList>, kNoVerb, kAdmin}},
      {"/etcdserverpb.Maintenance/Alarm", {ServeOne, RunWith<Alarm>, kNoVerb, kAdmin}},
      {"/etcdserverpb.Maintenance/Status", {ServeOne, RunWith<ReportStatus>, kNoVerb, kAdmin}},
      {"/etcdserverpb.Maintenance/Defragment", {ServeOne, RunWith<Defragment>, kNoVerb, kAdmin}},
      {"/etcdserverpb.Maintenance/MoveLeader", {ServeOne, RunWith<MoveLeader>, kNoVerb, kAdmin}},
      {"/etcdserverpb.Auth/Authenticate", {ServeOne, RunWith<Authenticate>, kNoVerb, kHealthCheck}},
      {"/v3lockpb.Lock/Lock", {ServeOne, RunWith<Lock>}},
      {"/v3lockpb.Lock/Unlock", {ServeOne, RunWith<Unlock>}},
      {"/v3electionpb.Election/Campaign", {ServeOne, RunWith<Campaign>}},
      {"/v3electionpb.Election/Proclaim", {ServeOne, RunWith<Proclaim>}},
      {"/v3electionpb.Election/Leader", {ServeOne, RunWith<Leader>}},
      {"/v3electionpb.Election/Observe", {ServeObserve}},
      {"/v3electionpb.Election/Resign", {ServeOne, RunWith<Resign>}},
  };
  const auto found = methods.find(path);
  return found == methods.end() ? nullptr : &found->second;
}

Detached Serve(grpc::AsyncGenericService& service, SharedState& shared, Worker& worker,
               std::shared_ptr<ReplyBatch> replies) {
  Call call(worker);
  RawStream stream(&call.context);
  Completion step;
  service.RequestCall(&call.context, &stream, worker.queue(), worker.queue(), step.tag());
  const bool arrived = co_await step.Wait();
  if (!arrived) co_return;
  Serve(service, shared, worker, replies);

  const std::string& path = call.context.method();
  const Method* const method = FindMethod(path);
  const bool is_on = !shared.address.empty() || call.Header("baton-route") == "leader";
  if (method != nullptr && is_on) {
    Exchange exchange{call, stream, shared, *replies};
    co_await method->serve(exchange, *method);
  } else {
    stream.Finish({grpc::UNIMPLEMENTED,
                   method != nullptr ? "etcd's API is off; start the server with --etcd-listen"
                                     : WhyUnimplemented(path)},
                  step.tag());
    co_await step.Wait();
  }
  co_await call.Wait();
}

}  // namespace

Service::Service() : shared_(std::make_unique<SharedState>()) {}

Service::~Service() = default;

void Service::Register(grpc::ServerBuilder& builder, std::string address, bool has_tls) {
  shared_->address = std::move(address);
  shared_->has_tls = has_tls;
  builder.RegisterAsyncGenericService(&generic_);
}

void Service::Accept(Worker& worker) {
  const auto replies = std::make_shared<ReplyBatch>(worker);
  for (int i = 0; i < kCallsAwaited; ++i) Serve(generic_, *shared_, worker, replies);
}

std::string WhyUnimplemented(std::string_view path) {
  static constexpr auto kAdvice = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"auth/", "make tokens and their rights with `baton-server token`"},
      {"member", "change the members with `baton cluster add` and `baton cluster remove`"},
      {"snapshot", "take a backup with `baton backup`"},
      {"hash", "verify a data directory with `baton-server check`"},
      {"downgrade", "stop each node in turn, and start the other release"},
      {"rangestream", "use Range with a limit"},
  });
  const std::string lower = absl::AsciiStrToLower(std::string(path));
  std::string refusal = "Baton does not serve " + QuoteBriefly(path);
  for (const auto& [part, advice] : kAdvice) {
    if (lower.find(part) != std::string::npos) return fmt::format("{}; {}", refusal, advice);
  }
  return refusal;
}

}  // namespace baton::server::etcd
