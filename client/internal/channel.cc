#include "client/internal/channel.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/security/credentials.h>

#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>

#include "base/error.h"
#include "proto/convert.h"
#include "proto/grpc_runtime.h"
#include "proto/grpc_status.h"

namespace baton::client {
namespace {

using google::protobuf::MessageLite;

std::shared_ptr<grpc::Channel> Dial(const std::string& address,
                                    grpc::ChannelArguments arguments = {}) {
  wire::TuneGrpcRuntime();
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // Or all would share one socket.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);          // It would capture even loopback.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);             // Only we know what is safe to repeat.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, wire::kKeepaliveMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, wire::kKeepaliveMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

// gRPC widens the window of every call on a socket to suit the busiest, to tens of megabytes, and a
// download that nobody reads fills it. Without that, a call gets 64 KiB and the message being read.
std::shared_ptr<grpc::Channel> DialForDownloads(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  // In case it fails while the Exchange stream lives, and so is not replaced.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
  return Dial(address, arguments);
}

// gRPC aborts the process on a header that is not printable ASCII.
std::string HeaderValue(std::string_view label) {
  constexpr std::size_t kLabelBytesMax = 256;
  std::string value;
  for (const unsigned char byte : label.substr(0, kLabelBytesMax)) {
    if (byte >= ' ' && byte <= '~') {
      value += static_cast<char>(byte);
    } else {
      value += fmt::format("%{:02X}", byte);
    }
  }
  return value;
}

// Owned by the queue until it has finished.
struct UnaryCall final : Event {
  UnaryCall(Activity& activity, const std::stop_token& cancel, Code lost, StatusCallback callback)
      : hold(activity),
        on_cancel(cancel, [this] { context.TryCancel(); }),
        if_lost(lost),
        done(std::move(callback)) {}

  void Complete(bool /*ok*/) override {
    const std::unique_ptr<UnaryCall> self(this);
    const std::optional<Status> answer = wire::FromGrpc(status);
    done(answer ? *answer
                : Error(if_lost, "the server gave no answer: {}", status.error_message()));
  }

  Activity::Hold hold;
  grpc::ClientContext context;
  std::stop_callback<std::function<void()>> on_cancel;
  std::unique_ptr<grpc::ClientAsyncResponseReader<MessageLite>> reader;
  grpc::Status status;
  Code if_lost;
  StatusCallback done;
};

class GrpcChannel final : public Channel {
 public:
  GrpcChannel(const Endpoint& endpoint, Loop& loop, Listener& listener)
      : hold_(loop.activity()),
        loop_(loop),
        listener_(listener),
        address_(endpoint.address),
        label_(HeaderValue(endpoint.label)),
        channel_(Dial(endpoint.address)) {
    Label(context_);
    stream_ = grpc::TemplatedGenericStub<v1::RequestBatch, v1::ResponseBatch>(channel_).PrepareCall(
        &context_, "/baton.v1.Baton/Exchange", &loop.queue());
    stream_->StartCall(started_.tag());
  }

  void Write(const v1::RequestBatch& batch) override { stream_->Write(batch, written_.tag()); }

  void Call(const std::string& method, const MessageLite& request, MessageLite& response,
            Code if_lost, std::chrono::milliseconds timeout, StatusCallback done) override {
    auto* call = new UnaryCall(loop_.activity(), cancel_.get_token(), if_lost, std::move(done));
    Label(call->context);
    if (timeout.count() != 0) {
      call->context.set_deadline(gpr_time_from_millis(timeout.count(), GPR_TIMESPAN));
    }
    call->reader = grpc::TemplatedGenericStub<MessageLite, MessageLite>(channel_).PrepareUnaryCall(
        &call->context, method, request, &loop_.queue());
    call->reader->StartCall();
    call->reader->Finish(&response, &call->status, static_cast<Event*>(call));
  }

  std::shared_ptr<grpc::Channel> Prepare(grpc::ClientContext& context) override {
    Label(context);
    std::call_once(downloads_dialled_, [this] { downloads_ = DialForDownloads(address_); });
    return downloads_;
  }

  void Cancel() override {
    context_.TryCancel();
    cancel_.request_stop();
  }

 private:
  // One kind of operation on the stream. At most one of each kind is in flight.
  class Step final : public Event {
   public:
    Step(GrpcChannel* channel, void (GrpcChannel::*handler)(bool))
        : channel_(channel), handler_(handler) {}
    void Complete(bool ok) override { (channel_->*handler_)(ok); }
    Event* tag() { return this; }

   private:
    GrpcChannel* channel_;
    void (GrpcChannel::*handler_)(bool);
  };

  void Label(grpc::ClientContext& context) const {
    if (!label_.empty()) context.AddMetadata("baton-client", label_);
  }

  void ReadOrFinish(bool ok) {
    if (ok) {
      stream_->Read(&responses_, read_.tag());
    } else {
      stream_->Finish(&status_, finished_.tag());
    }
  }

  void OnStarted(bool ok) {
    listener_.OnWritable(ok);
    ReadOrFinish(ok);
  }

  void OnRead(bool ok) {
    if (ok) listener_.OnResponses(responses_);
    ReadOrFinish(ok);
  }

  // The listener may destroy the channel in either of these.
  void OnWritten(bool ok) { listener_.OnWritable(ok); }
  void OnFinished(bool /*ok*/) {
    listener_.OnClosed(status_.ok() ? "the server closed it" : status_.error_message());
  }

  Activity::Hold hold_;
  Loop& loop_;
  Listener& listener_;
  const std::string address_;
  const std::string label_;
  const std::shared_ptr<grpc::Channel> channel_;
  std::once_flag downloads_dialled_;
  std::shared_ptr<grpc::Channel> downloads_;
  std::stop_source cancel_;

  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::RequestBatch, v1::ResponseBatch>> stream_;
  v1::ResponseBatch responses_;
  grpc::Status status_;
  Step started_{this, &GrpcChannel::OnStarted};
  Step read_{this, &GrpcChannel::OnRead};
  Step written_{this, &GrpcChannel::OnWritten};
  Step finished_{this, &GrpcChannel::OnFinished};
};

}  // namespace

std::shared_ptr<Channel> Channel::Open(const Endpoint& endpoint, Loop& loop, Listener& listener) {
  return std::make_shared<GrpcChannel>(endpoint, loop, listener);
}

}  // namespace baton::client
