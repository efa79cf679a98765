#include "server/rpc/forwarder.h"

#include <absl/strings/ascii.h>
#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <chrono>
#include <memory>
#include <optional>

#include "base/not_leader.h"
#include "proto/buffers.h"
#include "proto/convert.h"
#include "txn/database.h"

namespace baton::server {
namespace {

// A client that finds the leader by itself has other nodes to ask, so this is about one election.
constexpr std::chrono::seconds kRedirectWaitMax{1};
constexpr std::chrono::seconds kRelayGrace{1};

}  // namespace

std::string Printable(std::string_view text) {
  std::string printable;
  for (const unsigned char byte : text) {
    printable += absl::ascii_isprint(byte) ? std::string(1, static_cast<char>(byte))
                                           : fmt::format("%{:02X}", byte);
  }
  return printable;
}

void ActFor(const Call& call, grpc::ClientContext& to_leader) {
  to_leader.AddMetadata("baton-route", "leader");
  to_leader.AddMetadata("baton-client", Printable(call.label()));
  to_leader.AddMetadata("authorization", Printable(call.Authorization()));
  to_leader.set_deadline(call.context.raw_deadline());
}

bool RelayPatience::HasRunOut(const Status& why_stopped) {
  if (why_stopped.ok() && call_.worker.cluster()->leader_address() == leader_) {
    ends_.reset();
    return false;
  }
  const Instant now = Clock::System().Now();
  if (!ends_) ends_ = now + kRelayGrace;
  if (now >= *ends_) return true;
  call_.NotifyByNextTick();
  return false;
}

// One call to one leader.
class Forwarder::Relay {
 public:
  Relay(Forwarder& owner, std::string address)
      : owner_(owner), call_(owner.call_), address_(std::move(address)) {}

  // Returns whether it has finished the client's call. If not, nothing has run.
  Task<bool> Run(const RequestMessage* request);

 private:
  Task<> CancelWhenHopeless();
  Task<> PassRequests();
  Task<> PassResponses();
  Task<> CloseRequests();
  Task<grpc::Status> AwaitStatus();
  grpc::Status StatusForClient(const grpc::Status& status);

  Forwarder& owner_;
  Call& call_;
  const std::string address_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> leader_;
  bool takes_requests_ = false;
  bool is_writing_ = false;
  bool was_cut_short_ = false;  // By us, and not by the client.
  bool has_responded_ = false;
  bool has_ended_ = false;
};

Task<bool> Forwarder::Relay::Run(const RequestMessage* request) {
  ActFor(call_, context_);
  leader_ = grpc::GenericStub(call_.worker.cluster()->ChannelTo(address_))
                .PrepareCall(&context_, owner_.method_, call_.worker.queue());
  Completion step;
  leader_->StartCall(step.tag());
  Task<> guard = CancelWhenHopeless();
  const bool is_connected = co_await step.Wait();

  std::optional<Task<>> requests;
  if (is_connected && request != nullptr) {
    leader_->WriteLast(wire::ToBuffer(request->bytes()), {}, step.tag());
    co_await step.Wait();
  } else if (is_connected) {
    takes_requests_ = true;
    requests.emplace(PassRequests());
  }
  if (is_connected) co_await PassResponses();
  const grpc::Status status = co_await AwaitStatus();
  co_await std::move(guard);

  const std::optional<Status> answer = wire::FromGrpc(status);
  const bool was_turned_down = !requests && !has_responded_ && answer && IsNotLeader(*answer);
  if (!is_connected || was_turned_down) co_return false;
  co_await owner_.Finish(StatusForClient(status));  // That ends a read from the client too.
  if (requests) co_await *std::move(requests);
  co_return true;
}

Task<> Forwarder::Relay::CancelWhenHopeless() {
  RelayPatience patience(call_, address_);
  while (!has_ended_) {
    const Status& stopped = call_.why_stopped();
    if (!stopped.ok() && takes_requests_ && !is_writing_) {
      was_cut_short_ = true;
      co_await CloseRequests();
      continue;
    }
    if (stopped.code() == Code::kAborted || patience.HasRunOut(stopped)) {
      co_return context_.TryCancel();
    }
    co_await call_.changed().Wait();
  }
}

Task<> Forwarder::Relay::PassRequests() {
  Completion step;
  while (takes_requests_) {
    grpc::ByteBuffer buffer;
    owner_.stream_.Read(&buffer, step.tag());
    const bool has_more = co_await step.Wait();
    if (!takes_requests_) co_return;
    if (!has_more) co_return co_await CloseRequests();
    const RequestMessage message(buffer, wire::kRequestMessageBytesMax);
    if (!message.status().ok()) co_return call_.Stop(message.status());

    const Reservation held(call_.quota(), Resource::kBufferBytes, message.bytes().size());
    is_writing_ = true;
    leader_->Write(wire::ToBuffer(message.bytes()), step.tag());
    const bool written = co_await step.Wait();
    is_writing_ = false;
    takes_requests_ &= written;
    if (has_ended_ || !call_.why_stopped().ok()) call_.changed().Notify();
  }
}

Task<> Forwarder::Relay::CloseRequests() {
  takes_requests_ = false;
  is_writing_ = true;
  Completion closed;
  leader_->WritesDone(closed.tag());
  co_await closed.Wait();
  is_writing_ = false;
  call_.changed().Notify();
}

Task<> Forwarder::Relay::PassResponses() {
  Completion step;
  while (true) {
    grpc::ByteBuffer response;
    leader_->Read(&response, step.tag());
    const bool has_more = co_await step.Wait();
    if (!has_more) co_return;
    has_responded_ = true;
    owner_.stream_.Write(response, step.tag());
    const bool sent = co_await call_.AwaitSent(step, response.Length());
    if (sent) continue;
    call_.Stop(ClientGone());
    co_return context_.TryCancel();
  }
}

Task<grpc::Status> Forwarder::Relay::AwaitStatus() {
  takes_requests_ = false;
  grpc::Status status;
  Completion finished;
  leader_->Finish(&status, finished.tag());
  co_await finished.Wait();
  has_ended_ = true;
  call_.changed().Notify();
  while (is_writing_) co_await call_.changed().Wait();
  co_return status;
}

grpc::Status Forwarder::Relay::StatusForClient(const grpc::Status& status) {
  const Kind kind = owner_.kind_;
  const std::optional<Status> answer = wire::FromGrpc(status);
  // When gRPC drops unread answers it replaces the status's message, but not its details.
  if (answer && (answer->ok() || status.error_message().starts_with(CodeName(answer->code())))) {
    // How the leader ends a stream that has merely been closed. Any other answer must get through.
    const Code of_closing = kind == Kind::kTransact ? Code::kAborted : Code::kOk;
    const bool is_our_doing = was_cut_short_ && answer->code() == of_closing;
    return FinalStatus(call_, is_our_doing ? call_.why_stopped() : *answer);
  }

  const std::string loss =
      fmt::format("the call was forwarded to the leader, {}, and no answer came", address_);
  if (kind == Kind::kRead) return FinalStatus(call_, {Code::kUnavailable, loss, {.leader = ""}});
  const Status unknown(Code::kOutcomeUnknown, loss);
  const grpc::Status detailed = FinalStatus(call_, unknown);
  // On a stream, details would say that its unanswered requests have not run.
  return kind == Kind::kWrite ? detailed : grpc::Status(detailed.error_code(), unknown.ToString());
}

Task<> Forwarder::Finish(grpc::Status status) {
  Completion finished;
  stream_.Finish(status, finished.tag());
  co_await finished.Wait();
}

Task<bool> Forwarder::Forward(const RequestMessage* request) {
  Worker& worker = call_.worker;
  const Reservation held(call_.quota(), Resource::kBufferBytes,
                         request != nullptr ? request->bytes().size() : 0);
  const bool forwards = call_.route() == Route::kAny;
  const std::string leader = worker.cluster()->leader_address();
  if (forwards && !leader.empty() && call_.why_stopped().ok()) {
    Relay relay(*this, leader);
    const bool has_finished = co_await relay.Run(request);
    if (has_finished) co_return true;
  }

  const bool redirects = !forwards && (!leader.empty() || call_.route() == Route::kHere);
  const auto waited = Clock::System().Now() - began_;
  if (!redirects && call_.why_stopped().ok() &&
      waited < (forwards ? kLeaderlessTimeMax : kRedirectWaitMax)) {
    if (!worker.database().leadership().leads()) {
      call_.NotifyByNextTick();
      co_await call_.changed().Wait();
    }
    co_return false;
  }

  if (!redirects) worker.stats().CountFailure(Code::kUnavailable);
  Status failure = call_.why_stopped().ok() ? worker.NotLeader() : call_.why_stopped();
  if (forwards && call_.why_stopped().ok()) {
    failure = {Code::kUnavailable,
               fmt::format("no leader has answered for {}; the cluster may have lost its quorum",
                           FormatDuration(kLeaderlessTimeMax)),
               failure.details()};
  }
  co_await Finish(FinalStatus(call_, failure));
  co_return true;
}

}  // namespace baton::server
