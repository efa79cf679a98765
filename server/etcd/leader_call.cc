#include "server/etcd/leader_call.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <string>

#include "proto/buffers.h"
#include "proto/convert.h"
#include "server/rpc/forwarder.h"
#include "server/rpc/reply_reservation.h"
#include "server/session/decoded_request.h"

namespace baton::server::etcd {

// One call to one leader.
class LeaderCall::Attempt {
 public:
  Attempt(const LeaderCall& owner, std::string address)
      : owner_(owner), call_(owner.context_.rpc), address_(std::move(address)) {}

  // Gives nothing if the request can be sent again.
  Task<std::optional<Status>> Run(const google::protobuf::MessageLite& request,
                                  google::protobuf::MessageLite& response) {
    ActFor(call_, context_);
    if (owner_.context_.if_stopped == IfStopped::kGoOn) {
      context_.set_deadline(std::chrono::system_clock::now() + kLeaderlessTimeMax);
    } else if (owner_.context_.if_stopped == IfStopped::kAwaitAnswer) {
      context_.set_deadline(std::chrono::system_clock::time_point::max());  // The guard ends it.
    }
    const auto leader =
        grpc::GenericStub(call_.worker.cluster()->ChannelTo(address_))
            .PrepareCall(&context_, std::string(owner_.path_), call_.worker.queue());
    Completion step;
    leader->StartCall(step.tag());
    Task<> guard = CancelWhenHopeless();
    const bool is_connected = co_await step.Wait();
    grpc::ByteBuffer received;
    ReplyReservation reservation(call_);
    if (is_connected) {
      leader->WriteLast(wire::ToBuffer(request.SerializeAsString()), {}, step.tag());
      co_await step.Wait();
      // They come with the reply, which stays with the leader until there is room for it here.
      leader->ReadInitialMetadata(step.tag());
      co_await step.Wait();
      co_await reservation.BeginInRequest(kPageMemoryBytes);
      leader->Read(&received, step.tag());
      co_await step.Wait();
      if (received.Length() <= ConnectionQuota::kGuaranteedBytes) reservation.End();
    }
    grpc::Status status;
    leader->Finish(&status, step.tag());
    co_await step.Wait();
    has_ended_ = true;
    call_.changed().Notify();
    co_await std::move(guard);

    if (!is_connected) co_return std::nullopt;
    if (received.Valid()) co_return wire::Parse(wire::Received(received).bytes(), response);
    const std::optional<Status> answer = status.ok() ? std::nullopt : wire::FromGrpc(status);
    if (answer) co_return IsNotLeader(*answer) ? std::nullopt : answer;
    if (owner_.effect_ == Effect::kRead) co_return std::nullopt;
    co_return Error(Code::kOutcomeUnknown,
                    "the call was forwarded to the leader, {}, and no answer came", address_);
  }

 private:
  Task<> CancelWhenHopeless() {
    RelayPatience patience(call_, address_);
    while (!has_ended_) {
      const Status& stopped = owner_.why_stopped();
      const bool is_unwanted =
          stopped.code() == Code::kAborted && owner_.context_.if_stopped == IfStopped::kCancel;
      if (is_unwanted || patience.HasRunOut(stopped)) co_return context_.TryCancel();
      co_await call_.changed().Wait();
    }
  }

  const LeaderCall& owner_;
  Call& call_;
  const std::string address_;
  grpc::ClientContext context_;
  bool has_ended_ = false;
};

const Status& LeaderCall::why_stopped() const {
  static const Status kGoesOn;
  return context_.if_stopped == IfStopped::kGoOn ? kGoesOn : context_.call.why_stopped();
}

Task<std::optional<Status>> LeaderCall::Forward(const google::protobuf::MessageLite& request,
                                                google::protobuf::MessageLite& response) {
  CallContext& call = context_.call;
  if (call.route() != Route::kAny) co_return NotLeader();  // So it takes one hop at most.
  const std::string leader = call.worker.cluster()->leader_address();
  if (!leader.empty() && why_stopped().ok()) {
    Attempt attempt(*this, leader);
    std::optional<Status> answer = co_await attempt.Run(request, response);
    context_.was_forwarded = answer.has_value();
    if (answer) co_return answer;
  }
  BATON_CO_TRY(why_stopped());
  if (Clock::System().Now() - began_ >= kLeaderlessTimeMax) co_return NotLeader();
  if (!context_.database.leadership().leads()) {
    call.NotifyByNextTick();
    co_await call.changed().Wait();
  }
  co_return std::nullopt;
}

}  // namespace baton::server::etcd
