#include "client/src/channel.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>

#include "base/error.h"
#include "base/units.h"
#include "client/src/credentials.h"
#include "proto/buffers.h"
#include "proto/grpc_runtime.h"
#include "proto/grpc_status.h"
#include "proto/read_ahead_backoff.h"

namespace baton::client {
namespace {

// A node that is paused or cut off is silent, and its cluster has soon replaced it.
void GiveUpSooner(grpc::ChannelArguments& arguments) {
  constexpr int kConnectMs = 2000;
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectMs);  // It limits the first try too.
  arguments.SetInt(GRPC_ARG_DNS_ARES_QUERY_TIMEOUT_MS, kConnectMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 2000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 3000);
}

std::shared_ptr<grpc::Channel> Dial(const Target& target, const std::optional<Certificates>& tls,
                                    grpc::ChannelArguments arguments = {}) {
  const Endpoint& endpoint = *target.endpoint;
  if (target.in_cluster) GiveUpSooner(arguments);  // First, since a setting's first value counts.
  wire::TuneTransport(arguments);
  if (const std::string& name = endpoint.security.server_name; !name.empty()) {
    arguments.SetSslTargetNameOverride(name);
  }
  return grpc::CreateCustomChannel(endpoint.address,
                                   tls ? grpc::SslCredentials({.pem_root_certs = tls->authorities,
                                                               .pem_private_key = tls->key,
                                                               .pem_cert_chain = tls->chain})
                                       : grpc::InsecureChannelCredentials(),
                                   arguments);
}

// gRPC widens the window of every call on a socket to suit the busiest, to tens of megabytes, and a
// download that nobody reads fills it. Without that, a call gets 64 KiB and the message being read.
std::shared_ptr<grpc::Channel> DialForDownloads(const Target& target,
                                                const std::optional<Certificates>& tls) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  // In case it fails while the Exchange stream lives, and so is not replaced.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
  return Dial(target, tls, arguments);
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
  UnaryCall(Activity& activity, const std::stop_token& cancel, const Endpoint& to,
            std::shared_ptr<grpc::Channel> over, Code lost, Callback<std::string_view> callback)
      : hold(activity),
        endpoint(to),
        channel(std::move(over)),
        on_cancel(cancel, [this] { context.TryCancel(); }),
        if_lost(lost),
        done(std::move(callback)) {}

  void Complete(bool /*ok*/) override {
    const std::unique_ptr<UnaryCall> self(this);
    const std::optional<Status> answer = wire::FromGrpc(status);
    if (!answer) return done(Status(if_lost, DescribeLoss()));
    if (!answer->ok()) return done(*answer);
    const wire::Received received(response);
    if (!received.readable()) return done(Status(if_lost, "the server's answer has no message"));
    done(received.bytes());
  }

  std::string DescribeLoss() const {
    if (status.error_code() == grpc::DEADLINE_EXCEEDED) {
      return fmt::format("no answer came from {} in time", endpoint.address);
    }
    if (channel->GetState(false) == GRPC_CHANNEL_TRANSIENT_FAILURE) {
      return endpoint.Unreached(status.error_message()).message();
    }
    return "the server gave no answer: " + status.error_message();
  }

  Activity::Hold hold;
  const Endpoint& endpoint;
  std::shared_ptr<grpc::Channel> channel;
  grpc::ClientContext context;
  std::stop_callback<std::function<void()>> on_cancel;
  std::unique_ptr<grpc::ClientAsyncResponseReader<grpc::ByteBuffer>> reader;
  grpc::ByteBuffer response;
  grpc::Status status;
  Code if_lost;
  Callback<std::string_view> done;
};

// What stands in for a channel that must not be dialled.
class RefusedChannel final : public Channel {
 public:
  RefusedChannel(const Endpoint& endpoint, Status cause, Loop& loop, Listener& listener)
      : hold_(loop.activity()), endpoint_(endpoint), loop_(loop), cause_(std::move(cause)) {
    loop.Post([&listener, cause = cause_] { listener.OnClosed(cause, true); });
  }

  const Endpoint& endpoint() const override { return endpoint_; }

  void Write(std::string /*batch*/) override { BATON_CHECK(false); }  // Never writable.

  void Call(const std::string& /*method*/, std::string_view /*request*/, Code /*if_lost*/,
            std::chrono::milliseconds /*timeout*/, Callback<std::string_view> done) override {
    loop_.Post([done = std::move(done), cause = cause_] { done(cause); });
  }

  Result<std::shared_ptr<grpc::Channel>> Prepare(grpc::ClientContext& /*context*/) override {
    return cause_;
  }

 private:
  Activity::Hold hold_;
  const Endpoint& endpoint_;
  Loop& loop_;
  const Status cause_;
};

class GrpcChannel final : public Channel {
 public:
  GrpcChannel(const Target& target, const std::optional<Certificates>& tls,
              std::string authorization, Loop& loop, Listener& listener, std::stop_token closing)
      : hold_(loop.activity()),
        target_(target),
        endpoint_(*target.endpoint),
        loop_(loop),
        listener_(listener),
        closing_(std::move(closing)),
        label_(HeaderValue(endpoint_.label)),
        authorization_(std::move(authorization)),
        channel_(Dial(target, tls)),
        on_closing_(closing_, [this] { context_.TryCancel(); }) {
    AddHeaders(context_);
    if (target.route != Route::kForwarded) {
      context_.AddMetadata("baton-route", target.route == Route::kLeader ? "leader" : "here");
    }
    stream_ = grpc::GenericStub(channel_).PrepareCall(&context_, "/baton.v1.Baton/Exchange",
                                                      &loop.queue());
    stream_->StartCall(started_.tag());
  }

  const Endpoint& endpoint() const override { return endpoint_; }

  void Write(std::string batch) override {
    stream_->Write(wire::ToBuffer(std::move(batch)), written_.tag());
  }

  void Call(const std::string& method, std::string_view request, Code if_lost,
            std::chrono::milliseconds timeout, Callback<std::string_view> done) override {
    auto* call =
        new UnaryCall(loop_.activity(), closing_, endpoint_, channel_, if_lost, std::move(done));
    AddHeaders(call->context);
    if (timeout.count() != 0) {
      call->context.set_deadline(gpr_time_from_millis(timeout.count(), GPR_TIMESPAN));
    }
    call->reader = grpc::GenericStub(channel_).PrepareUnaryCall(
        &call->context, method, wire::ToBuffer(request), &loop_.queue());
    call->reader->StartCall();
    call->reader->Finish(&call->response, &call->status, static_cast<Event*>(call));
  }

  Result<std::shared_ptr<grpc::Channel>> Prepare(grpc::ClientContext& context) override {
    AddHeaders(context);
    const std::scoped_lock lock(downloads_mutex_);
    if (downloads_ && downloads_->GetState(false) == GRPC_CHANNEL_READY) return downloads_;
    // This socket may open long after the first, whose certificates may have expired since.
    Result<std::optional<Certificates>> tls = LoadCertificates(endpoint_.security);
    BATON_TRY(tls);
    if (!downloads_ || *tls != downloads_tls_) {
      downloads_tls_ = *std::move(tls);
      downloads_ = DialForDownloads(target_, downloads_tls_);
    }
    return downloads_;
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

  void AddHeaders(grpc::ClientContext& context) const {
    if (!label_.empty()) context.AddMetadata("baton-client", label_);
    if (!authorization_.empty()) context.AddMetadata("authorization", authorization_);
  }

  void ReadOrFinish(bool ok) {
    if (ok) {
      stream_->Read(&responses_, read_.tag());
    } else {
      stream_->Finish(&status_, finished_.tag());
    }
  }

  void OnStarted(bool ok) {
    reached_server_ = ok;
    listener_.OnWritable(ok);
    ReadOrFinish(ok);
  }

  void OnRead(bool ok) {
    if (!ok) return ReadOrFinish(false);
    if (read_ahead_in_) backoff_.NoteReadAhead(read_ahead_in_ == loop_.turn());
    read_ahead_in_.reset();
    const wire::Received batch(responses_);
    const auto next =
        batch.readable() ? listener_.OnResponses(batch.bytes()) : Listener::Next::kBreak;
    if (next == Listener::Next::kBreak) {
      garbled_ = true;
      context_.TryCancel();
      return ReadOrFinish(false);
    }
    if (next == Listener::Next::kRead && backoff_.Allows()) {
      read_ahead_in_ = loop_.turn();
      return ReadOrFinish(true);
    }
    // After the write that the callbacks have deferred. See proto/grpc_runtime.h.
    loop_.Defer([this] { ReadOrFinish(true); });
  }

  // The listener may destroy the channel in either of these.
  void OnWritten(bool ok) { listener_.OnWritable(ok); }
  void OnFinished(bool /*ok*/) {
    if (garbled_) {
      return listener_.OnClosed(endpoint_.Lost("the server's answer is garbled"), false);
    }
    if (status_.ok()) return listener_.OnClosed(endpoint_.Lost("the server closed it"), false);
    // When gRPC drops unread answers it replaces the status's message, but not its details.
    std::optional<Status> refusal = wire::FromGrpc(status_);
    if (refusal && status_.error_message().starts_with(CodeName(refusal->code()))) {
      return listener_.OnClosed(*std::move(refusal), true);
    }
    const std::string reason =
        closing_.stop_requested() ? "the client is shutting down" : status_.error_message();
    listener_.OnClosed(reached_server_ ? endpoint_.Lost(reason) : endpoint_.Unreached(reason),
                       false);
  }

  Activity::Hold hold_;
  const Target target_;
  const Endpoint& endpoint_;
  Loop& loop_;
  Listener& listener_;
  const std::stop_token closing_;
  const std::string label_;
  const std::string authorization_;
  const std::shared_ptr<grpc::Channel> channel_;

  std::mutex downloads_mutex_;  // A leaf lock, for these two.
  std::shared_ptr<grpc::Channel> downloads_;
  std::optional<Certificates> downloads_tls_;

  grpc::ClientContext context_;
  std::stop_callback<std::function<void()>> on_closing_;
  bool reached_server_ = false;
  bool garbled_ = false;
  wire::ReadAheadBackoff backoff_;
  // The loop's turn, if this read is ahead of that turn's write. It is in vain if it ends later.
  std::optional<std::uint64_t> read_ahead_in_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  grpc::ByteBuffer responses_;
  grpc::Status status_;
  Step started_{this, &GrpcChannel::OnStarted};
  Step read_{this, &GrpcChannel::OnRead};
  Step written_{this, &GrpcChannel::OnWritten};
  Step finished_{this, &GrpcChannel::OnFinished};
};

}  // namespace

Status Endpoint::Unreached(const std::string& reason) const {
  return Error(Code::kUnavailable, "could not connect to {}: {}", address,
               ExplainUnreached(security, reason));
}

Status Endpoint::Lost(const std::string& reason) const {
  return Error(Code::kUnavailable, "lost the connection to {}: {}", address, reason);
}

std::shared_ptr<Channel> Channel::Open(const Target& target, Loop& loop, Listener& listener,
                                       const std::stop_token& closing) {
  wire::TuneGrpcRuntime();
  const Endpoint& endpoint = *target.endpoint;
  const auto refuse = [&](const Status& cause) {
    return std::make_shared<RefusedChannel>(endpoint, cause, loop, listener);
  };
  if (!endpoint.refusal.ok()) return refuse(endpoint.refusal);
  const Result<std::optional<Certificates>> tls = LoadCertificates(endpoint.security);
  if (!tls.ok()) return refuse(tls.status());
  Result<std::string> authorization = LoadAuthorization(endpoint.security, endpoint.address);
  if (!authorization.ok()) return refuse(authorization.status());
  return std::make_shared<GrpcChannel>(target, *tls, *std::move(authorization), loop, listener,
                                       closing);
}

}  // namespace baton::client
